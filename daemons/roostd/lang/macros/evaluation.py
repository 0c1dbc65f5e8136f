"""Reads numbers and truth values, which may be written as ClassAd expressions."""

from __future__ import annotations

import math
import operator
import re

from roostd.lang import classad

_TRUTH = {"true": True, "yes": True, "false": False, "no": False}
# `$(Process) + 1` is evaluated for every job of a sweep, so it does without the parser.
_SIMPLE_SUM = re.compile(r"\s*(-?[0-9]{1,9})\s*(?:([-+*])\s*([0-9]{1,9})\s*)?")
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def value_of(text: str) -> classad.Value:
    """What an expression comes to with no ad at hand; `ERROR` if it is not an expression."""
    if simple := _SIMPLE_SUM.fullmatch(text):
        left, sign, right = simple.groups()
        result: int = _OPERATORS[sign](int(left), int(right)) if sign else int(left)
        return result
    try:
        return classad.evaluate(classad.parse(text))
    except classad.ExprError:
        return classad.ERROR


def number_of(text: str) -> float | None:
    value = value_of(text)
    return value if isinstance(value, int | float) and math.isfinite(value) else None


def integer_of(text: str) -> int | None:
    number = number_of(text)
    return None if number is None else int(number)


def truth_of(text: str) -> bool | None:
    word = _TRUTH.get(text.strip().lower())
    if word is not None:
        return word
    number = number_of(text)
    return None if number is None else bool(number)
