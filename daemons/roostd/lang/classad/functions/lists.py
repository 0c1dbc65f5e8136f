"""Lists, and the "string lists" that are text with commas in it."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable

from roostd.lang.classad.functions.conversions import all_strings, as_real, error_first, to_integer
from roostd.lang.classad.functions.table import builtin
from roostd.lang.classad.operators import BINARY, NUMBERS, ORDERINGS, identical, lower
from roostd.lang.classad.runtime import Datum, Run, Scope
from roostd.lang.classad.values import ERROR

SEPARATORS = " ,"
_TESTS = {**{symbol: BINARY[symbol] for symbol in ORDERINGS}, "is": BINARY["=?="], "isnt": BINARY["=!="]}
_INTEGER = re.compile(r"[-+]?[0-9]+")


@builtin("member")
def _member(value: Datum, items: Datum) -> Datum:
    if value is None or items is None:
        return None
    if value is ERROR or isinstance(value, (list, Scope)) or not isinstance(items, list):
        return ERROR
    if type(value) is str:
        return lower(value) in [lower(item) for item in items if type(item) is str]
    return any(BINARY["=="](value, item) is True for item in items)


@builtin("identicalMember")
def _identical_member(value: Datum, items: Datum) -> Datum:
    if items is None:
        return None
    if isinstance(value, (list, Scope)) or not isinstance(items, list):
        return ERROR
    return any(identical(value, item) is True for item in items)


def _compare_each(run: Run, symbol: Datum, items: Datum, value: Datum, decisive: bool) -> Datum:
    if symbol is None:
        return None
    if type(symbol) is not str or symbol not in _TESTS:
        return ERROR
    if not isinstance(items, list):
        return error_first(items)
    run.spend_on_text(len(items) * len(value) if type(value) is str else 0)
    for item in items:
        verdict = _TESTS[symbol](item, value)
        if verdict is not (not decisive):
            return False if verdict is None else verdict
    return not decisive


builtin("anyCompare")(lambda run, symbol, items, value: _compare_each(run, symbol, items, value, True))
builtin("allCompare")(lambda run, symbol, items, value: _compare_each(run, symbol, items, value, False))


def _add_summary(name: str, summarise: Callable[[list[Datum]], Datum], if_empty: Datum) -> None:
    @builtin(name)
    def of_list(items: Datum) -> Datum:
        if not isinstance(items, list):
            return error_first(items)
        numbers = [item for item in items if item is not None]
        if not all(type(number) in NUMBERS for number in numbers):
            return ERROR
        return summarise(numbers) if numbers else if_empty

    @builtin(f"stringList{name}")
    def of_string_list(run: Run, text: Datum, separators: Datum = SEPARATORS) -> Datum:
        if not all_strings(text, separators):
            return ERROR
        words = string_list(run, text, separators)
        run.spend(5 * len(words))
        numbers = list(map(as_real, words))
        if not numbers:
            return None if if_empty is None else 0.0
        if None in numbers:
            return ERROR
        result = summarise(numbers)
        whole = result is not ERROR and result.is_integer() and all(map(_INTEGER.fullmatch, words))
        return to_integer(result) if whole else result


def _sum(numbers: list[Datum]) -> Datum:
    return functools.reduce(BINARY["+"], numbers)


def _of_widest_type(number: Datum, numbers: list[Datum]) -> Datum:
    if len(numbers) == 1:
        return number
    return float(number) if float in map(type, numbers) else int(number)


_add_summary("Sum", _sum, 0)
_add_summary("Avg", lambda numbers: BINARY["/"](_sum(numbers), float(len(numbers))), 0)
_add_summary("Min", lambda numbers: _of_widest_type(min(numbers), numbers), None)
_add_summary("Max", lambda numbers: _of_widest_type(max(numbers), numbers), None)


def string_list(run: Run, text: str, separators: str) -> list[str]:
    """The items, without the space around them or empty ones."""
    run.spend_on_text(len(text) * len(separators))
    for mark in separators[1:]:
        text = text.replace(mark, separators[0])
    return list(filter(None, map(str.strip, text.split(separators[0]) if separators else [text])))


@builtin("stringListSize")
def _string_list_size(run: Run, text: Datum, separators: Datum = SEPARATORS) -> Datum:
    return len(string_list(run, text, separators)) if all_strings(text, separators) else ERROR


def _add_containment(name: str, *, subset: bool, fold: Callable[[str], str] = str) -> None:
    @builtin(name)
    def contains(run: Run, part: Datum, whole: Datum, separators: Datum = None) -> Datum:
        if not all(value is None or type(value) is str for value in (part, whole, separators)):
            return ERROR
        if part is None and whole is None:
            return None
        marks = SEPARATORS if separators is None else separators
        items = map(fold, string_list(run, whole or "", marks))
        if not subset:
            return fold(part or "") in items
        wanted = set(map(fold, string_list(run, part or "", marks)))
        return not part or (bool(wanted) and wanted.issubset(items))


_add_containment("stringListMember", subset=False)
_add_containment("stringListIMember", subset=False, fold=lower)
_add_containment("stringListSubsetMatch", subset=True)
_add_containment("stringListISubsetMatch", subset=True, fold=lower)


@builtin("stringListsIntersect")
def _string_lists_intersect(run: Run, left: Datum, right: Datum, separators: Datum = SEPARATORS) -> Datum:
    if not all_strings(left, right, separators):
        return error_first(left, right, separators)
    return not set(string_list(run, left, separators)).isdisjoint(string_list(run, right, separators))
