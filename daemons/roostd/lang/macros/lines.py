"""Cuts a file into statements: no comments, no blank lines, and continuation lines joined."""

from __future__ import annotations

import re
from collections.abc import Iterator

from roostd.errors import SourceError
from roostd.lang.macros.table import Line, shorten
from roostd.lang.macros.varying import MAX_VALUE_LENGTH, too_long

MAX_LINES = 2_100_000  # room for a submit of the most jobs, with a line for each

# With the no-break, typographic and zero-width spaces that come along when text is pasted from a page.
BLANKS = " \t\n\f\v\xa0\u2002\u2003\u2007\u2009\u200a\u200b\u202f\u2060\u3000"


def statements(text: str, source: str) -> Iterator[Line]:
    if text.count("\n") > MAX_LINES:
        raise SourceError(f"the file is over the limit of {MAX_LINES:,} lines.", source)
    pieces: list[str] = []
    first = length = 0
    for number, raw in enumerate(re.finditer(r".*\n|.+", text), 1):
        piece = raw[0].strip(BLANKS)
        if piece.startswith("#"):
            if not pieces or piece.endswith("\\"):
                continue
            piece = ""
        if piece.endswith("\\"):
            if not pieces:
                first, length = number, 0
            pieces.append(piece[:-1])
            length += len(piece)
            if length > MAX_VALUE_LENGTH:
                raise SourceError(str(too_long()), source, first)
        elif pieces:
            if joined := "".join(pieces) + piece:
                yield Line(joined, source, first)
            pieces.clear()
        elif piece:
            yield Line(piece, source, number)
    if any(pieces):
        yield Line("".join(pieces), source, first)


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
