"""The `queue` statement: `queue [COUNT] [NAMES] [in|from|matching [SLICE] ITEMS]`."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from roostd.lang.macros.evaluation import integer_of
from roostd.lang.macros.lines import BLANKS, MAX_LINES, Rows, Statements, trailing_comment, without_comment
from roostd.lang.macros.reader import Reader
from roostd.lang.macros.table import Line, shorten
from roostd.lang.submit import items
from roostd.lang.submit.slips import Warnings
from roostd.lang.units import KB, format_size

MAX_JOBS = 2_000_000  # in one submit
MAX_ROW_LENGTH = 128 * KB
MAX_NAMES = 500

_KEYWORD = re.compile(r"(?<![^\s,])(in|from|matching)(?![^\s(\[])", re.I)
_VARIABLE = r"[A-Za-z_][A-Za-z0-9_.]*"
_BOUND = r"\s*(?:([-+]?[0-9]{1,18})\s*)?"
_SLICE = rf"\[{_BOUND}(?::{_BOUND}(?::{_BOUND})?\]|\](?=[\s(]))\s*"
_OPTIONS = {
    "matching": r"(?i)(files|dirs|any)(?=[\s(])\s*",
    "from": r"(?i)(table(?:\([^()]*\)(?=\s*[^\s#])|(?=\s+[^\s|]|\()))\s*",
}
_CUT_AT_COMMAS = ("table", "table(csv)")
_TABLES = (*_CUT_AT_COMMAS, "table(standard)")


class Queue(NamedTuple):
    line: Line
    copies: int  # jobs for each item
    names: Sequence[str] = ()
    rows: Sequence[str] = ("",)
    indexes: range = range(1)  # of the rows that make jobs
    split: items.Splitter = lambda row: ()

    @property
    def jobs(self) -> int:
        return self.copies * len(self.indexes)


def read_queue(line: Line, following: Statements, reader: Reader, warnings: Warnings) -> Queue:
    """`line` holds what comes after the word `queue`, with its macros expanded."""
    keyword = _KEYWORD.search(without_comment(line.text))
    if keyword is None:
        return Queue(line, _copies(line, without_comment(line.text)))
    copies, names = _head(line, line.text[: keyword.start()])
    mode = keyword[1].lower()
    option, chosen, rest = _options(line, mode, line.text[keyword.end() :].strip(BLANKS))

    if rest.startswith("("):
        rows, locate = _inline(line, rest[1:], following)
    elif not without_comment(rest):
        raise line.error(f"nothing follows `{mode}`. Give the items, as in `queue name in (a, b)`.")
    elif mode == "from":
        rows, locate = _external(line._replace(text=without_comment(rest)), reader)
    else:
        rows, locate = [without_comment(rest) if mode == "matching" else rest], lambda _: line
    if mode != "from":
        rows = _listed(line, rows, warnings)
    if mode == "matching":
        rows = items.matching(rows, option, reader.folder, line, warnings)
    if option == "table" and rows:
        names = _take_header(rows, names, locate, warnings)
    if rows and len(longest := max(rows, key=len)) > MAX_ROW_LENGTH:
        raise locate(longest).error(f"this item is over the limit of {format_size(MAX_ROW_LENGTH)}.")

    names = names or ["Item"]
    split = items.splitter(len(names), table=option in _CUT_AT_COMMAS)
    queue = Queue(line, copies, names, rows, range(len(rows))[chosen], split)
    if mode == "from" and queue.jobs <= MAX_JOBS:
        items.check_rows(map(rows.__getitem__, queue.indexes), names, split, locate, warnings)
    elif mode == "in" and len(names) > 1:
        message = f"`in` gives every item to {names[0]}. Write `from` to fill several names from each line."
        warnings.add("several names", "in", line.notice(message))
    return queue


def _copies(line: Line, text: str) -> int:
    text = text.strip(BLANKS)
    if text.startswith(("=", ":")):
        raise line.error(f"`queue` takes no `{text[0]}`. Write `queue {shorten(text[1:].strip())}`.")
    copies = integer_of(text) if text else 1
    if copies is None and text.isascii() and text.isdigit():
        return MAX_JOBS + 1
    if copies is None or copies < 0:
        fix = f"`queue $({text})`" if text.isidentifier() else "`queue 10`, `queue name in (a, b)`"
        raise line.error(f"`{shorten(text)}` is not a number of jobs. Write {fix} or `queue name from FILE`.")
    return copies


def _head(line: Line, text: str) -> tuple[int, list[str]]:
    """The count, and the names that follow it."""
    names: list[str] = []
    end = len(text)
    for word in reversed(list(re.finditer(r"[^\s,]+", text))):
        if not re.fullmatch(_VARIABLE, word[0]):
            break
        names.append(word[0])
        end = word.start()
    if len(names) > MAX_NAMES:
        raise line.error(f"a `queue` statement takes at most {MAX_NAMES} names.")
    return _copies(line, text[:end].rstrip(", ")), names[::-1]


def _take_header(
    rows: list[str], given: list[str], locate: Callable[[str], Line], warnings: Warnings
) -> list[str]:
    """A table's first row is its header if it is all names. As in HTCondor, they replace those given."""
    first = rows[0]
    header = [name.strip(BLANKS) for name in first.split(",", MAX_NAMES)]
    if not all(re.fullmatch(_VARIABLE, name) for name in header):
        if given:
            return given
        raise locate(first).error(
            f"`{shorten(first, 60)}` is not a header. A table begins with its names, like `name,size`, "
            "with commas between them and no quotes."
        )
    if given and ",".join(given).lower() != ",".join(header).lower():
        message = (
            f"`{shorten(first, 60)}` is taken as the header, in place of the names before `from`. "
            "If it is an item, write `from table(csv)`."
        )
        warnings.add("header", first, locate(first).notice(message))
    del rows[0]
    return header


def _options(line: Line, mode: str, rest: str) -> tuple[str, slice, str]:
    """The word (such as `files`) and the slice that may come before the items, in either order."""
    option, chosen = "", slice(None)
    for _ in range(2):
        if not option and mode in _OPTIONS and (found := re.match(_OPTIONS[mode], rest)):
            option, rest = found[1].lower(), rest[found.end() :]
        elif found := re.match(_SLICE, rest):
            chosen = slice(*(bound and int(bound) for bound in found.groups()))
            rest = rest[found.end() :]
    if mode == "from" and option and option not in _TABLES:
        raise line.error(f"`{shorten(option)}` is not known. Write one of: {', '.join(_TABLES)}.")
    if chosen.step is not None and chosen.step < 1:
        raise line.error("the step of a slice must be 1 or more.")
    return option, chosen, rest


def _inline(line: Line, first: str, following: Statements) -> Rows:
    for text in (first, without_comment(first)):
        if text.endswith(")"):
            return Rows([row] if (row := text[:-1].strip(BLANKS)) else [], lambda _: line)
    rest = following.until_parenthesis()
    if rest is None:
        raise line.error("this list is never closed. End it with a `)` on a line of its own.")
    if not (first := without_comment(first.strip(BLANKS))):
        return rest
    return Rows([first, *rest.rows], lambda row: line if row == first else rest.locate(row))


def _external(target: Line, reader: Reader) -> Rows:
    source = target.text.removesuffix("|").strip()
    if target.text.endswith("|"):
        text = reader.run(target._replace(text=source))
    elif source == "-":
        reader.require_programs(target)
        text = reader.read_file(target._replace(text="/dev/stdin"))
    else:
        text = reader.read_file(target)
    if text.count("\n") > MAX_LINES:
        raise _too_many_rows(target)
    lines = [each.strip(BLANKS) for each in text.split("\n")]
    return Rows(list(filter(None, lines)), lambda row: Line(row, source, lines.index(row) + 1))


def _listed(line: Line, rows: list[str], warnings: Warnings) -> list[str]:
    text = "\n".join(rows)
    if problem := trailing_comment(text):
        warnings.add("comment", "queue", line.notice(problem))
    listed = items.words(text, MAX_LINES + 1)
    if len(listed) > MAX_LINES:
        raise _too_many_rows(line)
    if '"' in text and any(word.count('"') == 1 for word in listed):
        message = "quotes do not group words in this list. Write `from (` and then one item a line."
        warnings.add("quotes", "queue", line.notice(message))
    return listed


def _too_many_rows(line: Line) -> Exception:
    return line.error(f"this list is over the limit of {MAX_LINES:,} items. Split it up.")
