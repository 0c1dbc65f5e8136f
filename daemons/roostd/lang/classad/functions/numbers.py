"""Types, conversions and arithmetic."""

from __future__ import annotations

import math
import random
from collections.abc import Callable

from roostd.lang.classad.functions.conversions import as_real, as_text, lacking, to_integer
from roostd.lang.classad.functions.table import builtin
from roostd.lang.classad.operators import NUMBERS, lower, wrap
from roostd.lang.classad.runtime import Datum, Scope
from roostd.lang.classad.times import AbsTime, RelTime
from roostd.lang.classad.values import ERROR, Error


def _add_type_test(name: str, kind: type) -> None:
    builtin(name)(lambda value: type(value) is kind)


_add_type_test("isUndefined", type(None))
_add_type_test("isError", Error)
_add_type_test("isBoolean", bool)
_add_type_test("isInteger", int)
_add_type_test("isReal", float)
_add_type_test("isString", str)
_add_type_test("isList", list)
_add_type_test("isClassAd", Scope)
_add_type_test("isAbsTime", AbsTime)
_add_type_test("isRelTime", RelTime)


@builtin("int")
def _int(value: Datum) -> Datum:
    return None if value is None else _rounded(value, math.trunc)


@builtin("real")
def _real(value: Datum) -> Datum:
    number = as_real(value)
    return ERROR if number is None and value is not None else number


@builtin("string")
def _string(value: Datum) -> Datum:
    return value if lacking(value) else as_text(value)


@builtin("bool")
def _bool(value: Datum) -> Datum:
    if type(value) is str:
        return {"true": True, "false": False}.get(lower(value))
    if type(value) in NUMBERS or type(value) is RelTime:
        return as_real(value) != 0
    return None if value is None else ERROR


@builtin("debug")
def _debug(value: Datum) -> Datum:
    return value


def _rounded(value: Datum, rounding: Callable[[float], int]) -> Datum:
    if type(value) is int:
        return value
    number = as_real(value)
    if number is None:
        return ERROR
    return to_integer(rounding(number) if math.isfinite(number) else number)


builtin("floor")(lambda value: _rounded(value, math.floor))
builtin("ceiling", "ceil")(lambda value: _rounded(value, math.ceil))
builtin("round")(lambda value: _rounded(value, round))


@builtin("pow")
def _pow(base: Datum, exponent: Datum) -> Datum:
    if type(base) is int and type(exponent) is int and exponent >= 0:
        return wrap(pow(base, exponent, 1 << 64))
    real_base, real_exponent = as_real(base), as_real(exponent)
    if real_base is None or real_exponent is None:
        return ERROR
    try:
        return math.pow(real_base, real_exponent)
    except OverflowError:
        return -math.inf if real_base < 0 and real_exponent % 2 == 1 else math.inf
    except ValueError:
        return math.inf if real_base == 0 else math.nan


@builtin("quantize")
def _quantize(value: Datum, steps: Datum) -> Datum:
    """Up to the first of a list of steps that is large enough, or else to a multiple of the last."""
    number = as_real(value)
    if number is None:
        return ERROR
    step, size = 0, 0.0
    for step in steps if isinstance(steps, list) else [steps]:
        real_step = as_real(step)
        if real_step is None:
            return ERROR
        size = real_step
        if isinstance(steps, list) and size >= number:
            return step
    if abs(size) < 1e-8:
        return value
    if type(value) is int and type(step) is int:
        return wrap(-(-value // step) * step)
    multiples = number / size
    return (math.ceil(multiples) if math.isfinite(multiples) else multiples) * size


@builtin("random")
def _random(limit: Datum = 1.0) -> Datum:
    if type(limit) not in (int, float) or not limit > 0:
        return ERROR
    return random.randrange(limit) if type(limit) is int else random.random() * limit
