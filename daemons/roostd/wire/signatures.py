"""Checks a request's arguments against its handler's annotations, before the handler can act on half."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from itertools import chain
from math import isfinite, isnan
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from roostd.jobs import Action
from roostd.lang.classad import Ad
from roostd.query import Query, Table
from roostd.wire.link import BadRequest, Link
from roostd.wire.reports import REPORTS, Name

MAX_DEPTH = 128  # of lists and objects; a ClassAd has at most 100
_LARGEST = 2**63 - 1

# These arguments are the same in every request, and their handlers take them as they come.
_KNOWN = {"query": Query, "table": Table, "action": Action, "machine": Name}
_WORDS = {str: "text", int: "a whole number", bool: "true or false", bytes: "raw bytes", NoneType: "null"}

Check = Callable[[Any], None]


class _Misfit(Exception):
    def __init__(self, problem: str) -> None:
        self.problem, self.path = problem, list[str]()


def check_arguments(
    op: str, handler: Callable[..., object], arguments: dict[str, Any], *, of_a_person: bool = True
) -> None:
    """A daemon's ads are not searched for extremes, or what one user had set could spoil a whole report."""
    try:
        _check_of_handler(handler)(arguments)
        if op in REPORTS:
            _check_of_report(op)(arguments)
        _check_extremes(arguments.values(), of_a_person)
    except _Misfit as misfit:
        where = ".".join(reversed(misfit.path))[:80] or "it"
        raise BadRequest(f"The request {op!r} is malformed: {where} {misfit.problem}.") from None


def _check_extremes(values: Collection[Any], at_any_depth: bool) -> None:
    """Level by level, since a submit has very many values, and few that need a closer look."""
    for depth in range(MAX_DEPTH):
        by_type: defaultdict[type, list[Any]] = defaultdict(list)
        for value in values:
            by_type[type(value)].append(value)
        if by_type[int] and not ~_LARGEST <= min(by_type[int]) <= max(by_type[int]) <= _LARGEST:
            raise _Misfit("has a number that does not fit in 64 bits")
        if not depth and not all(map(isfinite, by_type[float])):  # within an ad, one may well not be
            raise _Misfit("has a number that is not finite")
        if not _is_encodable("".join(by_type[str]), "surrogateescape"):
            raise _Misfit("has text that is not Unicode")
        if not (at_any_depth and (by_type[list] or by_type[dict])):
            return
        values = [*chain.from_iterable(by_type[list]), *chain.from_iterable(map(dict.values, by_type[dict]))]
    raise _Misfit(f"is nested over {MAX_DEPTH} deep")


def _is_encodable(text: str, errors: str = "strict") -> bool:
    try:
        return text.isascii() or bool(text.encode(errors=errors))
    except UnicodeEncodeError:
        return False


@cache
def _check_of_report(op: str) -> Check:
    return _check_of(REPORTS[op])


@cache
def _check_of_handler(handler: Callable[..., object]) -> Check:
    hints = _hints(getattr(handler, "func", handler))
    checks, required, is_open = {}, set(), False
    for name, parameter in inspect.signature(handler).parameters.items():
        hint = hints.get(name, Any)
        if parameter.kind is parameter.VAR_KEYWORD:
            is_open = True
        elif hint is not Link and name not in ("_", "link"):
            checks[name] = _check_of(_KNOWN.get(name, hint))
            if parameter.default is parameter.empty:
                required.add(name)
    return _fields(checks, required, is_open)


def _hints(owner: object) -> dict[str, Any]:
    try:
        return get_type_hints(owner)
    except NameError:  # a type that is imported only for mypy
        return {}


def _check_of(hint: Any) -> Check:
    origin, parts = get_origin(hint), get_args(hint)
    if hint in _WORDS:
        return _test(lambda value: type(value) is hint, _WORDS[hint])
    if hint is float:
        return _test(
            lambda value: type(value) is int or (type(value) is float and not isnan(value)), "a number"
        )
    if hint is Name:
        return _test(lambda value: type(value) is str and _is_encodable(value), "text in UTF-8")
    if hint == Ad:
        return _check_ad
    if origin in (Union, UnionType) and len(parts) == 2 and parts[1] is NoneType:
        check = _check_of(parts[0])
        return lambda value: None if value is None else check(value)
    if origin is Literal or (isinstance(hint, type) and not origin and issubclass(hint, Enum)):
        choices = parts or tuple(member.value for member in hint)
        return _test(choices.__contains__, f"one of {', '.join(map(str, choices))}")
    if origin is list or (origin is tuple and parts[-1] is ...):
        return _items(_check_of(parts[0]))
    if origin is dict:
        return _values(_check_of(parts[1]))
    if is_typeddict(hint) or is_dataclass(hint):
        checks = {name: _check_of(each) for name, each in _hints(hint).items()}
        return _fields(checks, getattr(hint, "__required_keys__", set()), is_open=is_typeddict(hint))
    return _anything


def _anything(value: object) -> None:
    return None


def _test(fits: Callable[[Any], bool], wanted: str) -> Check:
    def check(value: object) -> None:
        if not fits(value):
            raise _Misfit(f"must be {wanted}")

    return check


def _check_ad(value: object) -> None:
    """One with the name `$` could be read back from the queue as an expression."""
    if type(value) is not dict or "$" in value:
        raise _Misfit("must be an ad")


def _items(check_item: Check) -> Check:
    def check(value: object) -> None:
        if type(value) is not list:
            raise _Misfit("must be a list")
        try:
            for item in value:
                check_item(item)
        except _Misfit as misfit:
            misfit.path.append(str(next(place for place, each in enumerate(value) if each is item)))
            raise

    return check


def _values(check_value: Check) -> Check:
    return _fields({}, set(), is_open=True, check_other=check_value)


def _fields(
    checks: Mapping[str, Check], required: set[str], is_open: bool, check_other: Check = _anything
) -> Check:
    def check(value: object) -> None:
        if type(value) is not dict:
            raise _Misfit("must be an object")
        if not value.keys() >= required:
            raise _Misfit(f"lacks {min(required - value.keys())}")
        if not (is_open or value.keys() <= checks.keys()):
            raise _Misfit(f"has {min(value.keys() - checks.keys())[:40]!r}, which this release does not know")
        try:
            for name, item in value.items():
                checks.get(name, check_other)(item)
        except _Misfit as misfit:
            misfit.path.append(name)
            raise

    return check
