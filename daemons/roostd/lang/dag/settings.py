"""The statements that set something about a node. Each is read once, however many nodes it is for."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from roostd.lang.dag.graph import Node, Script, Variable
from roostd.lang.dag.statements import Statement, Words
from roostd.lang.macros.table import shorten

_VARS = re.compile(r"\S+\s+\S+(?:\s+(PREPEND|APPEND)(?=\s+[^\s=]))?", re.I)
_ASSIGNMENT = re.compile(r'\s*(\+?[A-Za-z_][A-Za-z0-9_.]*)\s*=\s*"([^"\\]*(?:\\.[^"\\]*)*)"')
_ESCAPE = re.compile(r'\\(["\\])')
_AFTER_THE_JOB = (
    *("$JOBID", "$CLUSTERID", "$JOB_COUNT", "$JOB_ABORT_COUNT"),
    *("$RETURN", "$SUCCESS", "$PRE_SCRIPT_RETURN", "$EXIT_CODES", "$EXIT_CODE_COUNTS"),
)


class Setting(NamedTuple):
    target: str  # a node's name, or ALL_NODES
    apply: Callable[[Node], None]
    size: int = 1  # what it adds to each node


def _fields(target: str, words: Words, **values: object) -> Setting:
    words.finish()

    def apply(node: Node) -> None:
        for name, value in values.items():
            setattr(node, name, value)

    return Setting(target, apply)


def _variables(statement: Statement, words: Words, _: str) -> Setting:
    target, text = words.take("the node's name"), statement.line.text
    head = _VARS.match(text)
    assert head
    position, appended = head.end(), (head[1] or "").upper() == "APPEND"
    variables: dict[str, Variable] = {}
    while position < len(text) or not variables:
        found = _ASSIGNMENT.match(text, position)
        if found is None:
            rest = shorten(text[position:].strip(), 40)
            raise words.error(
                f"`{rest}` is not a name and a value in straight double quotes" if rest else "nothing is set"
            )
        name, value = found.groups()
        if name.lower().startswith("queue"):
            raise statement.error(f"a variable's name cannot begin with `queue`. Rename {name}.")
        if "\\" in value:
            if "\\" in _ESCAPE.sub("", value):
                raise statement.error(
                    f'in {name}, write each backslash as \\\\. The only other escape is \\".'
                )
            value = _ESCAPE.sub(r"\1", value)
        key = name.lower().replace("+", "my.")
        variables[key] = Variable(name, statement.line._replace(text=value), appended)
        position = found.end()
    return Setting(target, lambda node: node.variables.update(variables), len(variables))


def _script(statement: Statement, words: Words, _: str) -> Setting:
    script = Script((), statement.line)
    while option := words.among(("DEFER", "DEBUG")):
        if option == "DEFER":
            script = script._replace(
                defer_on=words.number("the exit code"), defer_seconds=words.number("the pause", 0)
            )
        else:
            script = script._replace(output=words.take("the file"))
            script = script._replace(streams=words.among(("STDOUT", "STDERR", "ALL")))
            if not script.streams:
                raise words.error("STDOUT, STDERR or ALL is missing")
    if not (when := words.among(("PRE", "POST", "HOLD"))):
        raise words.error("PRE or POST is missing")
    target = words.take("the node's name")
    script = script._replace(words=(words.take("the program"), *words.rest()))
    if when == "PRE" and (early := [word for word in script.words if word.upper() in _AFTER_THE_JOB]):
        raise statement.error(
            f"{early[0]} has no value before the job has run. Only a POST script can use it."
        )
    return _fields(target, words, **({} if when == "HOLD" else {when.lower(): script}))


def is_hold_script(statement: Statement) -> bool:
    words = statement.line.text.upper().split()
    return next((word for word in words if word in ("PRE", "POST", "HOLD")), "") == "HOLD"


def _retry(_: Statement, words: Words, __: str) -> Setting:
    target, retries = words.take("the node's name"), words.number("the number of retries", 0)
    unless = words.number("the exit code") if words.among(("UNLESS-EXIT", "UNLESS_EXIT")) else None
    return _fields(target, words, retries=retries, **({} if unless is None else {"unless_exit": unless}))


def _abort(_: Statement, words: Words, __: str) -> Setting:
    target, code = words.take("the node's name"), words.number("the exit code")
    status = words.number("the code to return", 0, 255) if words.among(("RETURN",)) else None
    return _fields(target, words, abort_on=code, abort_with=status)


def _pre_skip(_: Statement, words: Words, __: str) -> Setting:
    return _fields(words.take("the node's name"), words, pre_skip=words.number("the exit code", 0, 255))


def _priority(_: Statement, words: Words, __: str) -> Setting:
    return _fields(words.take("the node's name"), words, priority=words.number("the priority"))


def _category(_: Statement, words: Words, prefix: str) -> Setting:
    return _fields(words.take("the node's name"), words, category=category(words, prefix))


def category(words: Words, prefix: str) -> str:
    """Each splice has categories of its own, but those that begin with `+` are the whole workflow's."""
    name = words.take("the category")
    return name if name.startswith("+") else prefix + name


def _done(_: Statement, words: Words, __: str) -> Setting:
    return _fields(words.take("the node's name"), words, done=True)


# Each is also given the prefix of names in the splice at hand.
READERS: dict[str, Callable[[Statement, Words, str], Setting]] = {
    "VARS": _variables,
    "SCRIPT": _script,
    "RETRY": _retry,
    "ABORT-DAG-ON": _abort,
    "PRE_SKIP": _pre_skip,
    "PRIORITY": _priority,
    "CATEGORY": _category,
    "DONE": _done,
}
