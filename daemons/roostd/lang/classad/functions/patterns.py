"""Searching and replacing with regular expressions."""

from __future__ import annotations

import re

from roostd.lang.classad.functions.conversions import all_strings, error_first, from_bytes, to_bytes
from roostd.lang.classad.functions.lists import SEPARATORS, string_list
from roostd.lang.classad.functions.table import builtin
from roostd.lang.classad.regex import Spans, compile_pattern
from roostd.lang.classad.runtime import Datum, Run
from roostd.lang.classad.values import ERROR

_GROUP_REFERENCE = re.compile(rb"\\([0-9])")


@builtin("regexp")
def _regexp(run: Run, pattern: Datum, text: Datum, options: Datum = "") -> Datum:
    if not all_strings(pattern, text, options):
        return error_first(pattern, text, options)
    return regexp_member(run, pattern, [text], options)


@builtin("regexpMember")
def regexp_member(run: Run, pattern: Datum, items: Datum, options: Datum = "") -> Datum:
    if not all_strings(pattern, options) or not isinstance(items, list):
        return error_first(pattern, items, options)
    compiled = compile_pattern(to_bytes(pattern), options, run)
    for item in items:
        if item is None:
            continue
        if type(item) is not str or compiled is None:
            return ERROR
        if compiled.search(to_bytes(item), 0, run):
            return True
    return None if None in items else False


@builtin("stringList_regexpMember")
def _string_list_regexp_member(
    run: Run, pattern: Datum, text: Datum, separators: Datum = SEPARATORS, options: Datum = ""
) -> Datum:
    if not all_strings(pattern, text, separators, options):
        return ERROR
    items = string_list(run, text, separators)
    return regexp_member(run, pattern, items, options.lower()) if items else None


def _add_substitution(name: str, implied_options: str) -> None:
    """Option `f` keeps the text around the matches, and `g` goes on after the first."""

    @builtin(name)
    def substitute(run: Run, pattern: Datum, text: Datum, template: Datum, options: Datum = "") -> Datum:
        if not all_strings(pattern, text, template, options):
            return error_first(pattern, text, template, options)
        options += implied_options
        compiled = compile_pattern(to_bytes(pattern), options, run)
        if compiled is None:
            return ERROR
        keep_the_rest, every_match = "f" in options, "g" in options
        subject, pieces = to_bytes(text), _GROUP_REFERENCE.split(to_bytes(template))
        result, position, start = bytearray(), 0, 0
        while spans := compiled.search(subject, start, run):
            filled = _fill(run, pieces, subject, spans)
            if filled is None:
                return ERROR
            result += subject[position : spans[0]] + filled if keep_the_rest else filled
            position = spans[1]
            start = position + (spans[0] == position)
            if not every_match:
                break
        return from_bytes(bytes(result) + subject[position:] * keep_the_rest)


def _fill(run: Run, pieces: list[bytes], subject: bytes, spans: Spans) -> bytes | None:
    """Every second piece is a group's number. None if one is past the last group that matched."""
    filled = bytearray()
    for index, piece in enumerate(pieces):
        if index % 2:
            group = int(piece)
            if max(spans[2 * group :], default=-1) < 0:
                return None
            piece = subject[spans[2 * group] : spans[2 * group + 1]]
        run.spend(2)
        run.spend_on_text(len(piece))
        filled += piece
    return bytes(filled)


_add_substitution("regexps", "")
_add_substitution("replace", "f")
_add_substitution("replaceAll", "fg")
