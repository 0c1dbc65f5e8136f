"""Finds the `$(NAME)` and `$FUNCTION(…)` references in a value."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from roostd.errors import RoostError

MAX_NESTING = 32  # references written inside one another
MAX_REFERENCES = 10_000  # in one value

NAME = re.compile(r"[A-Za-z0-9_./]*")

_OPENING = re.compile(
    r"\$\$|\$(|F[abdfnpquwxABDFNPQUWX]*|ENV|INT|REAL|STRING|EVAL|CHOICE|SUBSTR|BASENAME|DIRNAME"
    r"|RANDOM_CHOICE|RANDOM_INTEGER)\("
)
_PARENTHESIS = re.compile(r"[()]")
_ARGUMENT_MARK = r"[(){},]"
# HTCondor takes a reference with any other character for plain text, which spares `$(date +%s)`.
_REFERENCE_BODY = re.compile(r"[A-Za-z0-9_./]*(?:\$.*|:[A-Za-z0-9_./$ ,\\:()]*)?", re.S)


class Reference(NamedTuple):
    """`$(name)` or `$(name:default)`."""

    name: Template
    default: Template | None


class Call(NamedTuple):
    function: str
    arguments: tuple[Template, ...]


Template: TypeAlias = "tuple[str | Reference | Call, ...]"


@lru_cache(maxsize=512)
def parse(text: str) -> Template:
    if text.count("$") > MAX_REFERENCES:
        raise RoostError(f"this value is over the limit of {MAX_REFERENCES:,} macros.")
    return _parse(text, 0)


def unparse(template: Template, replace: Callable[[Reference | Call], str | None]) -> str:
    """The text of a template, with the references for which `replace` has a text replaced by it."""
    pieces = []
    for node in template:
        if isinstance(node, str):
            pieces.append(node)
        elif (replacement := replace(node)) is not None:
            pieces.append(replacement)
        elif isinstance(node, Call):
            arguments = ",".join(unparse(argument, replace) for argument in node.arguments)
            pieces.append(f"${node.function}({arguments})")
        else:
            default = "" if node.default is None else ":" + unparse(node.default, replace)
            pieces.append(f"$({unparse(node.name, replace)}{default})")
    return "".join(pieces)


def escape(text: str) -> str:
    """Text in which nothing is taken for a reference."""
    return _OPENING.sub(lambda found: found[0] if found[1] is None else f"$(DOLLAR){found[1]}(", text)


def _parse(text: str, depth: int) -> Template:
    if "$" not in text:
        return (text,)
    if depth > MAX_NESTING:
        raise RoostError(f"macros are written more than {MAX_NESTING} deep inside one another.")
    closing = _pair_parentheses(text)
    nodes: list[str | Reference | Call] = []
    taken = position = 0
    while opening := _OPENING.search(text, position):
        position = opening.end()
        end = closing.get(position - 1)
        if end is None:  # `$$`, which is filled in when the job is matched, or a reference never closed
            continue
        if opening[1]:
            arguments = _split_arguments(text[position:end])
            node: Reference | Call = Call(opening[1], tuple(_parse(each, depth + 1) for each in arguments))
        elif _REFERENCE_BODY.fullmatch(text, position, end):
            node = _reference(text[position:end], depth + 1)
        else:
            continue
        nodes += text[taken : opening.start()], node
        taken = position = end + 1
    nodes.append(text[taken:])
    return tuple(node for node in nodes if node != "")


def _reference(body: str, depth: int) -> Reference:
    nesting = 0
    for mark in re.finditer(r"[():]", body):
        if mark[0] != ":":
            nesting += 1 if mark[0] == "(" else -1
        elif not nesting:
            return Reference(_parse(body[: mark.start()], depth), _parse(body[mark.end() :], depth))
    return Reference(_parse(body, depth), None)


def _pair_parentheses(text: str) -> dict[int, int]:
    pairs = {}
    opened = []
    for mark in _PARENTHESIS.finditer(text):
        if mark[0] == "(":
            opened.append(mark.start())
        elif opened:
            pairs[opened.pop()] = mark.start()
    return pairs


def _split_arguments(body: str) -> list[str]:
    arguments = []
    nesting = start = 0
    for mark in re.finditer(_ARGUMENT_MARK, body):
        if mark[0] != ",":
            nesting += 1 if mark[0] in "({" else -1
        elif nesting <= 0:
            arguments.append(body[start : mark.start()])
            start = mark.end()
    return [*arguments, body[start:]]
