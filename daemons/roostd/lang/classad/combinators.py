"""Code for the operators, made from the code of their operands, with short cuts for the usual operands."""

from __future__ import annotations

from collections.abc import Sequence

from roostd.lang.classad.operators import BINARY, ORDERINGS, lower, truth
from roostd.lang.classad.runtime import Code, Datum, Run, Scope
from roostd.lang.classad.values import ERROR, Ad

_EXACT_IN_A_REAL = 1 << 53


def logical(operands: Sequence[Code], decisive: bool) -> Code:
    """`||`, which a true operand decides, or `&&`, which a false one does."""
    neutral = not decisive

    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        result: bool | None = neutral
        for operand in operands:
            value = operand(my, target, run)
            if value is neutral:
                continue
            if value is decisive:
                return value
            value = truth(value)
            if value is None:
                result = None
            elif value is not neutral:
                return value
        return result

    return code


def choice(branches: Sequence[tuple[Code, Code]], otherwise: Code) -> Code:
    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        for test, then in branches:
            verdict = truth(test(my, target, run))
            if verdict is True:
                return then(my, target, run)
            if verdict is not False:
                return verdict
        return otherwise(my, target, run)

    return code


def fallback(first: Code, default: Code) -> Code:
    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        value = first(my, target, run)
        return default(my, target, run) if value is None else value

    return code


def chain(symbols: Sequence[str], operands: Sequence[Code]) -> Code:
    first = operands[0]
    rest = [(BINARY[symbol], operand) for symbol, operand in zip(symbols, operands[1:], strict=True)]

    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        value = first(my, target, run)
        for apply, operand in rest:
            other = operand(my, target, run)
            if type(value) is str and type(other) is str:
                run.spend_on_text(len(value) + len(other))
            value = apply(value, other)
        return value

    return code


def comparison(symbol: str, left: Code, right: Code) -> Code:
    test, general = ORDERINGS[symbol], BINARY[symbol]

    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        value, other = left(my, target, run), right(my, target, run)
        if type(value) is int and type(other) is int:
            return test(value, other)
        if type(value) is str and type(other) is str:
            run.spend_on_text(len(value) + len(other))
        return general(value, other)

    return code


def with_constant(symbol: str, left: Code, constant: Datum) -> Code | None:
    """A faster `left SYMBOL constant`, if there is one."""
    if symbol in ORDERINGS and type(constant) in (int, float) and abs(constant) < _EXACT_IN_A_REAL:
        return _against_number(symbol, left, constant)
    if symbol in ("==", "!=") and type(constant) is str:
        return _against_text(left, constant, symbol == "==")
    if symbol in ("=?=", "=!="):
        return _against_identity(left, constant, symbol == "=?=")
    return None


def _against_number(symbol: str, left: Code, number: float) -> Code:
    test, general = ORDERINGS[symbol], BINARY[symbol]

    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        value = left(my, target, run)
        if type(value) is int or type(value) is float:
            return test(value, number)
        return general(value, number)

    return code


def _against_text(left: Code, text: str, if_equal: bool) -> Code:
    folded, length, if_unequal = lower(text), len(text), not if_equal

    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        value = left(my, target, run)
        if type(value) is not str:
            return None if value is None else ERROR
        return if_equal if value == text or (len(value) == length and lower(value) == folded) else if_unequal

    return code


def _against_identity(left: Code, constant: Datum, if_same: bool) -> Code:
    kind, if_different = type(constant), not if_same

    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        value = left(my, target, run)
        return if_same if type(value) is kind and value == constant else if_different

    return code


def one_of(subject: Code, texts: Sequence[str]) -> Code:
    """`subject == "a" || subject == "b" || …` as one look-up."""
    folded, longest = frozenset(map(lower, texts)), max(map(len, texts))

    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        value = subject(my, target, run)
        if type(value) is not str:
            return None if value is None else ERROR
        return len(value) <= longest and lower(value) in folded

    return code
