"""Joining, cutting and comparing text."""

from __future__ import annotations

import operator
import re
import string
from collections.abc import Callable
from itertools import dropwhile, takewhile

from roostd.lang.classad.functions.conversions import (
    all_strings,
    as_text,
    from_bytes,
    lacking,
    to_bytes,
    undefined_first,
)
from roostd.lang.classad.functions.table import builtin
from roostd.lang.classad.operators import INT_MAX, ORDERINGS, lower, upper
from roostd.lang.classad.runtime import Datum, Run, Scope
from roostd.lang.classad.values import ERROR

_NOT_A_DIGIT = re.compile(rb"[^0-9]")


@builtin("size")
def _size(value: Datum) -> Datum:
    if isinstance(value, Scope):
        return len(value.ad)
    if isinstance(value, str):
        return len(to_bytes(value))
    return len(value) if isinstance(value, list) else undefined_first(value)


@builtin("strcat")
def _strcat(*parts: Datum) -> Datum:
    for part in parts:
        if lacking(part):
            return part
    return "".join(map(as_text, parts))


@builtin("join")
def _join(run: Run, *arguments: Datum) -> Datum:
    """`join(list)`, `join(separator, list)` or `join(separator, item, …)`. Undefined items are left out."""
    match arguments:
        case [list(items)]:
            separator = None
        case [separator, list(items)]:
            pass
        case [None]:
            return None
        case []:
            return ""
        case _:
            separator, *items = arguments
    if separator is ERROR or ERROR in items:
        return ERROR
    texts = [as_text(item) for item in items if item is not None]
    if items and not texts:
        return None
    joint = "" if separator is None else as_text(separator)
    run.spend_on_text(len(joint) * len(texts))
    return joint.join(dropwhile(operator.not_, texts))  # HTCondor starts at the first that is not empty


@builtin("split")
def _split(run: Run, text: Datum, separators: Datum = ", \t\r\n") -> Datum:
    """A run of separators is one, except that the same mark twice has an empty item between."""
    if not all_strings(text, separators):
        return ERROR
    run.spend(len(text) + len(separators))
    marks = set(separators)
    items, start, last_mark = [], 0, ""
    for position, character in enumerate(text):
        if character not in marks:
            last_mark = ""
            continue
        if start < position or character == last_mark:
            items.append(text[start:position])
        if character not in string.whitespace:
            last_mark = character
        start = position + 1
    return [*items, text[start:]] if start < len(text) else items


@builtin("splitUserName")
def _split_user_name(name: Datum) -> Datum:
    return list(name.partition("@")[::2]) if type(name) is str else ERROR


@builtin("splitSlotName")
def _split_slot_name(name: Datum) -> Datum:
    return ["", name] if type(name) is str and "@" not in name else _split_user_name(name)


@builtin("substr")
def _substr(text: Datum, offset: Datum, length: Datum = INT_MAX) -> Datum:
    if type(text) is not str or type(offset) is not int or type(length) is not int:
        return undefined_first(text, offset, length)
    return from_bytes(to_bytes(text)[offset:][:length])


builtin("toUpper")(lambda value: value if lacking(value) else upper(as_text(value)))
builtin("toLower")(lambda value: value if lacking(value) else lower(as_text(value)))


def _add_comparison(name: str, compare: Callable[[bytes, bytes], Datum]) -> None:
    @builtin(name)
    def on_values(left: Datum, right: Datum) -> Datum:
        if lacking(left, right):
            return undefined_first(left, right)
        return compare(to_bytes(as_text(left)), to_bytes(as_text(right)))


def _order(left: bytes, right: bytes) -> int:
    return (left > right) - (left < right)


def _version_order(left: bytes, right: bytes) -> int:
    """As text, but for runs of digits, which compare as numbers; more leading zeros sort first."""
    alike = sum(takewhile(bool, map(operator.eq, left, right)))
    as_characters = ord(left[alike : alike + 1] or b"\0") - ord(right[alike : alike + 1] or b"\0")
    start = len(left[:alike].rstrip(b"0123456789"))
    ours, theirs = (_NOT_A_DIGIT.split(side[start:], maxsplit=1)[0] for side in (left, right))
    if not ours or not theirs:
        return as_characters
    our_zeros, their_zeros = (len(digits) - len(digits.lstrip(b"0") or b"0") for digits in (ours, theirs))
    if our_zeros or their_zeros:
        return their_zeros - our_zeros or as_characters
    return len(ours) - len(theirs) or as_characters


def _add_version_test(suffix: str, symbol: str) -> None:
    _add_comparison(f"version{suffix}", lambda left, right: ORDERINGS[symbol](_version_order(left, right), 0))


_add_comparison("strcmp", _order)
_add_comparison("stricmp", lambda left, right: _order(left.lower(), right.lower()))
_add_comparison("versioncmp", _version_order)
_add_version_test("LT", "<")
_add_version_test("LE", "<=")
_add_version_test("EQ", "==")
_add_version_test("GE", ">=")
_add_version_test("GT", ">")


@builtin("version_in_range")
def _version_in_range(version: Datum, least: Datum, most: Datum) -> Datum:
    if lacking(version, least, most):
        return undefined_first(least, most)
    version, least, most = (to_bytes(as_text(value)) for value in (version, least, most))
    return _version_order(least, version) <= 0 <= _version_order(most, version)
