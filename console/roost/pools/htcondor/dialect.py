"""Ads as the tools print them, and expressions as they read them."""

from __future__ import annotations

import json
import re
from functools import lru_cache
from typing import Any

from roostd.errors import RoostError
from roostd.lang.classad import Ad, Expr, Value, parse, quote, spelling

_END_OF_AD = b"\n}\n"
_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(r"\\([0-7]{1,3}|.)")
_ESCAPED = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


class AdReader:
    """Takes the output of `-json` in pieces. With no ads, that is `[]` or nothing at all."""

    def __init__(self, tool: str) -> None:
        self._tool = tool
        self._rest = b""
        self._well_spelt: set[str] = set()

    def take(self, data: bytes) -> list[Ad]:
        whole, end, self._rest = (self._rest + data).rpartition(_END_OF_AD)
        if not end:
            return []
        # Only its escaped slashes tell an expression from a string, and a JSON parser drops them.
        marked = whole[whole.find(b"{\n") :].replace(b'"\\/Expr(', b'{"":"').replace(b')\\/"', b'"}')
        text = "[" + marked.decode(errors="replace") + "}]"
        try:
            ads: list[Ad] = json.loads(text, strict=False, object_hook=_unmarked if '{"":' in text else None)
        except ValueError as error:
            raise RoostError(f"{self._tool} printed what is not JSON: {error}.") from None
        return [ad if ad.keys() <= self._well_spelt else self._respelt(ad) for ad in ads]

    def finish(self) -> None:
        if b"{\n" in self._rest:
            raise RoostError(f"The answer of {self._tool} was cut short.")

    def _respelt(self, ad: Ad) -> Ad:
        ad = {spelling(name): value for name, value in ad.items()}
        self._well_spelt.update(ad)
        return ad


def _unmarked(fields: dict[str, Any]) -> Value:
    return _expression(fields[""]) if "" in fields else fields


@lru_cache(maxsize=1024)
def _expression(text: str) -> Expr:
    """JSON has it in the syntax where a backslash escapes. Submit files and Roost have the other."""

    def unescaped(found: re.Match[str]) -> str:
        return chr(int(found[1], 8)) if found[1].isdigit() else _ESCAPED.get(found[1], found[1])

    if "\\" in text:
        text = _STRING.sub(lambda found: quote(_ESCAPE.sub(unescaped, found[1])), text)
    return Expr(text)


@lru_cache(maxsize=1024)
def plain(expression: str) -> str:
    """On one line, with no comment or invisible character, and safe to put inside another."""
    from roostd.lang.classad.tokenizer import tokenize

    parse(expression)
    pieces, end = [], None
    for token in tokenize(expression)[:-1]:
        is_text = token.kind == "literal" and isinstance(token.value, str)
        pieces.append(" " * (end is not None and token.start > end))
        pieces.append(one_line(str(token.value)) if is_text else expression[token.start : token.end])
        end = token.end
    return "".join(pieces)


def one_line(text: str) -> str:
    """An expression for this text. The syntax has no escape for a line break, but a time's format has."""
    if "\n" not in text:
        return quote(text)
    return "strcat(" + ', formatTime(0, "%n"), '.join(map(quote, text.split("\n"))) + ")"
