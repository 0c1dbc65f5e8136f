"""Cuts a file into statements: no comments, no blank lines, and continuation lines joined."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import NamedTuple

from roostd.errors import SourceError
from roostd.lang.macros.table import Line, shorten
from roostd.lang.macros.varying import MAX_VALUE_LENGTH, too_long

MAX_LINES = 2_100_000  # room for a submit of the most jobs, with a line for each

# With the no-break, typographic and zero-width spaces that come along when text is pasted from a page.
_SPACES = " \t\f\v\xa0\u2002\u2003\u2007\u2009\u200a\u200b\u202f\u2060\u3000"
BLANKS = f"{_SPACES}\n"

_CLOSING = rf"\n[{_SPACES}]*\)"
_CONTINUED = rf"\\[{_SPACES}]*\n"


class Rows(NamedTuple):
    """Statements as plain texts, since a list may have millions."""

    rows: list[str]
    locate: Callable[[str], Line]  # where a row was written


class Statements(Iterator[Line]):
    def __init__(self, text: str, source: str, lines_before: int = 0) -> None:
        if text.count("\n") > MAX_LINES:
            raise SourceError(f"the file is over the limit of {MAX_LINES:,} lines.", source)
        self._text = text
        self._source = source
        self._position = 0
        self._number = lines_before

    def __next__(self) -> Line:
        pieces: list[str] = []
        first = length = 0
        while self._position < len(self._text):
            piece = self._next_line()
            if piece.startswith("#"):
                if not pieces or piece.endswith("\\"):
                    continue
                piece = ""
            if not pieces:
                first, length = self._number, 0
            if piece.endswith("\\"):
                pieces.append(piece[:-1])
                length += len(piece)
                if length > MAX_VALUE_LENGTH:
                    raise SourceError(str(too_long()), self._source, first)
            elif joined := "".join(pieces) + piece:
                return Line(joined, self._source, first)
            else:
                pieces.clear()
        if any(pieces):
            return Line("".join(pieces), self._source, first)
        raise StopIteration

    def until_parenthesis(self) -> Rows | None:
        """Takes the statements up to one that starts with `)`, and that one too. None if there is none."""
        start, lines_before = self._position, self._number
        closing = re.compile(_CLOSING).search(self._text, start - 1)
        if closing is None:
            return None
        text = self._text[start : closing.start() + 1]
        if re.search(_CONTINUED, text):
            rows = []
            for line in self:
                if line.text.startswith(")"):
                    break
                rows.append(line.text)
            else:
                return None
            text = self._text[start : self._position]
        else:  # the usual list, which is read in bulk
            stripped = map(str.strip, text.split("\n"), repeat(BLANKS))
            rows = [row for row in stripped if row and row[0] != "#"]
            self._position += len(text)
            self._number += text.count("\n")
            next(self)

        def locate(row: str) -> Line:
            return next(line for line in Statements(text, self._source, lines_before) if line.text == row)

        return Rows(rows, locate)

    def _next_line(self) -> str:
        start = self._position
        self._position = self._text.find("\n", start) + 1 or len(self._text)
        self._number += 1
        return self._text[start : self._position].strip(BLANKS)


def without_comment(text: str) -> str:
    """For the statements in which a trailing `# comment` cannot be part of a value."""
    start = _comment_start(text)
    return text if start is None else text[:start].rstrip(BLANKS)


def trailing_comment(text: str) -> str | None:
    """Says so if a value ends in what looks like a comment."""
    start = _comment_start(text)
    if start is None or (start == 0 and text[1:2].strip()):
        return None
    return f"`{shorten(text[start:], 40)}` is part of the value. Put a comment on a line of its own."


def _comment_start(text: str) -> int | None:
    """Where the first `#` that begins a word stands, outside double quotes."""
    quotes = position = 0
    while (found := text.find("#", position)) >= 0:
        quotes += text.count('"', position, found) - text.count('\\"', position, found)
        if quotes % 2 == 0 and (found == 0 or text[found - 1] in BLANKS):
            return found
        position = found + 1
    return None
