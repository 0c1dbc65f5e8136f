"""Values as numbers, as text and as bytes, the way that functions take them."""

from __future__ import annotations

import math
import re

from roostd.lang.classad.operators import INT_MAX, INT_MIN, NUMBERS
from roostd.lang.classad.runtime import PROGRAMS, Datum, Scope
from roostd.lang.classad.times import AbsTime, RelTime
from roostd.lang.classad.unparser import unparse_tree
from roostd.lang.classad.values import ERROR, Expr, quote_name, unparse

_LEADING_NUMBER = re.compile(
    r"\s*([-+]?(?:(0x[0-9a-f]{1,200})|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|nan))",
    re.IGNORECASE | re.ASCII,
)
_WORDS = {"=?=": "is", "=!=": "isnt"}
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t", "\r": "\\r"})


def as_real(value: Datum) -> float | None:
    """A string counts for the number that it starts with, as "12GB" does for 12."""
    if type(value) in NUMBERS:
        return float(value)
    if isinstance(value, (AbsTime, RelTime)):
        return float(value.seconds)
    found = _LEADING_NUMBER.match(value) if type(value) is str else None
    if found is None:
        return None
    return float.fromhex(found[1]) if found[2] else float(found[1])


def to_integer(number: float) -> int:
    """Towards zero. What does not fit becomes the least integer, as it does in HTCondor."""
    return int(number) if INT_MIN <= number <= INT_MAX else INT_MIN


def as_text(value: Datum) -> str:
    """What `string()` makes of a defined value."""
    return str(value) if isinstance(value, (str, AbsTime, RelTime)) else written(value)


def written(value: Datum) -> str:
    """HTCondor's own way to write a value, which is what `string()` and `unparse()` give."""
    if isinstance(value, str):
        return f'"{value.translate(_ESCAPES)}"'
    if isinstance(value, float) and math.isfinite(value) and value != 0:
        return f"{value:.15E}"
    if isinstance(value, (AbsTime, RelTime)):
        return value.expression()
    if isinstance(value, list):
        return "{ " + ",".join(map(written, value)) + " }"
    if isinstance(value, (Scope, dict)):
        ad = value.ad if isinstance(value, Scope) else value
        names = sorted(ad, key=lambda name: (len(name), name.lower()))
        return "[ " + "; ".join([f"{quote_name(name)} = {written(ad[name])}" for name in names]) + " ]"
    if isinstance(value, Expr):
        return unparse_tree(PROGRAMS[value.text].tree, written, lambda symbol: _WORDS.get(symbol, symbol))
    return unparse(value)


def to_bytes(text: str) -> bytes:
    """Lengths, offsets and patterns count the bytes of UTF-8."""
    return text.encode(errors="surrogatepass")


def from_bytes(data: bytes) -> str:
    return data.decode(errors="replace")


def lacking(*values: Datum) -> bool:
    return None in values or ERROR in values


def undefined_first(*values: Datum) -> Datum:
    """The result of a function that cannot use these arguments, if an undefined one outweighs an error."""
    return None if None in values else ERROR


def error_first(*values: Datum) -> Datum:
    return ERROR if ERROR in values else undefined_first(*values)


def all_strings(*values: Datum) -> bool:
    return all(type(value) is str for value in values)
