"""What the operators do to values of every type."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TypeAlias

from roostd.lang.classad.runtime import Datum, Scope
from roostd.lang.classad.times import AbsTime, RelTime, time_arithmetic
from roostd.lang.classad.values import ERROR

Binary: TypeAlias = Callable[[Datum, Datum], Datum]

NUMBERS = frozenset({int, float, bool})
INT_MIN, INT_MAX = -(1 << 63), (1 << 63) - 1
_UPPER_TO_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}
_LOWER_TO_UPPER = {lower: upper for upper, lower in _UPPER_TO_LOWER.items()}


def lower(text: str) -> str:
    """ClassAds know the letter case of ASCII only."""
    return text.lower() if text.isascii() else text.translate(_UPPER_TO_LOWER)


def upper(text: str) -> str:
    return text.upper() if text.isascii() else text.translate(_LOWER_TO_UPPER)


def wrap(number: int) -> int:
    """Integers are 64 bits wide."""
    return number if INT_MIN <= number <= INT_MAX else (number - INT_MIN) % (1 << 64) + INT_MIN


def truth(value: Datum) -> Datum:
    """True, False, None or ERROR."""
    if type(value) in NUMBERS:
        return value != 0
    return None if value is None else ERROR


def _mismatch(left: Datum, right: Datum) -> Datum:
    """The result for operands that an operator does not take."""
    if left is ERROR or right is ERROR:
        return ERROR
    return None if left is None or right is None else ERROR


def _comparison(test: Binary) -> Binary:
    def compare(left: Datum, right: Datum) -> Datum:
        kind = type(left)
        if kind in NUMBERS and type(right) in NUMBERS:
            return test(left, right) if kind is type(right) else test(float(left), float(right))
        if kind is type(right):
            if kind is str:
                return test(lower(left), lower(right))
            if kind is AbsTime or kind is RelTime:
                return test(left.seconds, right.seconds)
        return _mismatch(left, right)

    return compare


def identical(left: Datum, right: Datum) -> Datum:
    if type(left) is not type(right):
        return False
    return ERROR if isinstance(left, (list, Scope)) else left == right


def _not_identical(left: Datum, right: Datum) -> Datum:
    same = identical(left, right)
    return same if same is ERROR else not same


def _arithmetic(symbol: str, on_integers: Binary, on_reals: Binary) -> Binary:
    def calculate(left: Datum, right: Datum) -> Datum:
        if type(left) in NUMBERS and type(right) in NUMBERS:
            if type(left) is float or type(right) is float:
                result = on_reals(left, right)
                return ERROR if result == math.inf else result
            result = on_integers(left, right)
            return result if result is ERROR or INT_MIN <= result <= INT_MAX else wrap(result)
        if left is None or right is None:
            return _mismatch(left, right)
        return time_arithmetic(symbol, left, right)

    return calculate


def _divide_integers(left: int, right: int) -> Datum:
    if right == 0:
        return ERROR
    quotient = abs(left) // abs(right)
    return min(quotient, INT_MAX) if (left < 0) == (right < 0) else -quotient


def _divide_reals(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def _remainder(left: int, right: int) -> Datum:
    if right == 0:
        return ERROR
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


def _bitwise(on_integers: Binary) -> Binary:
    def calculate(left: Datum, right: Datum) -> Datum:
        if type(left) is int and type(right) is int:
            return wrap(on_integers(left, right))
        return _mismatch(left, right)

    return calculate


def _negate(value: Datum) -> Datum:
    if type(value) is int:
        return wrap(-value)
    if type(value) is RelTime:
        return RelTime(-value.seconds)
    return -value if type(value) is float else _mismatch(value, value)


def _affirm(value: Datum) -> Datum:
    return value if type(value) in (int, float, RelTime, AbsTime) else _mismatch(value, value)


def _invert(value: Datum) -> Datum:
    return ~value if type(value) is int else _mismatch(value, value)


def _not(value: Datum) -> Datum:
    return not value if type(value) in NUMBERS else _mismatch(value, value)


ORDERINGS: dict[str, Binary] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
BINARY: dict[str, Binary] = {
    **{symbol: _comparison(test) for symbol, test in ORDERINGS.items()},
    "=?=": identical,
    "=!=": _not_identical,
    "+": _arithmetic("+", operator.add, operator.add),
    "-": _arithmetic("-", operator.sub, operator.sub),
    "*": _arithmetic("*", operator.mul, operator.mul),
    "/": _arithmetic("/", _divide_integers, _divide_reals),
    "%": _arithmetic("%", _remainder, lambda left, right: ERROR),
    "&": _bitwise(operator.and_),
    "|": _bitwise(operator.or_),
    "^": _bitwise(operator.xor),
    "<<": _bitwise(lambda left, right: left << right % 64),
    ">>": _bitwise(lambda left, right: left >> right % 64),
    ">>>": _bitwise(lambda left, right: left % (1 << 64) >> right % 64),
}
UNARY: dict[str, Callable[[Datum], Datum]] = {"-": _negate, "+": _affirm, "~": _invert, "!": _not}
