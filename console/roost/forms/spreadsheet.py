"""Reads a table as spreadsheets save it. What could be read in two ways is refused, with the way out."""

from __future__ import annotations

import collections
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from roost.display import counted
from roostd.errors import SourceError
from roostd.lang.text import read_text
from roostd.lang.units import MB

_LARGEST_FILE = 64 * MB
_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_ROWS_TO_JUDGE_BY = 200
_PREAMBLE = re.compile(r"\A(?:(?:# .*|```.*)?\n)+")  # comments, or the fence of pasted Markdown
_SPACERS = "' \u00a0\u202f"  # between thousands, in some languages
_GROUPING = f"[,{_SPACERS}]"
_DIGITS_AND_MARKS = re.compile(rf"[-+]?[0-9.,{_SPACERS}]*[0-9](?:[eE][-+]?[0-9]+)?")
_PLAIN = {0x2212: "-", 0x2013: "-"} | {wide: chr(wide - 0xFEE0) for wide in range(0xFF0B, 0xFF1A)}


class Reading(Enum):
    """How a table's numbers are written. The words follow the file's name."""

    COMMA = "decimal comma"
    POINT = "decimal point"
    TEXT = "as text"


_MARKS = {Reading.COMMA: (",", "."), Reading.POINT: (".", ",")}  # of decimals, and of thousands
_NUMBERS = {
    reading: re.compile(
        rf"[-+]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACERS}][0-9]{{3}})+)"
        rf"(?:[{decimal}][0-9]+)?(?:[eE][-+]?[0-9]+)?"
    )
    for reading, (decimal, thousands) in _MARKS.items()
}


class _Row(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones at the end
    width: int  # with them


def read_columns(path: Path, reading: Reading | None = None) -> dict[str, list[str]]:
    """By the names in the header, made fit to be variables. Numbers come out with a decimal point."""
    text, source = read_text(path, _LARGEST_FILE), path.name
    text = _PREAMBLE.sub(lambda found: "\n" * found[0].count("\n"), text).rstrip("\n").removesuffix("\n```")
    if declared := re.match(r'"?sep=(.)"?\n', text, re.I):
        delimiter, text = declared[1], text[declared.end() - 1 :]
    else:
        delimiter = _choose_delimiter(text, source)
    rows = _from_header(_rows(text, delimiter, source))
    header = next(rows, None)
    if header is None:
        raise SourceError("it is empty. Write the names in the first row and one job in each other.", source)
    columns: dict[int, list[str]] = {index: [] for index, cell in enumerate(header.cells) if cell}
    names = _names(header, source)
    lines = []
    for row in rows:
        _check_row(row, header, source)
        lines.append(row.line)
        for index, cells in columns.items():
            cells.append(row.cells[index] if index < len(row.cells) else "")
    if not lines:
        raise SourceError("it has names but no rows.", source)
    table = dict(zip(names, columns.values(), strict=True))
    if reading is not Reading.TEXT:
        if not text.isascii():
            table = {name: list(map(_plain_number, cells)) for name, cells in table.items()}
        _refuse_second_header(table, lines[0], source)
        _even_numbers(table, reading, delimiter, lines, source)
    return table


def _rows(text: str, delimiter: str, source: str) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            width, cells = len(cells), [cell.strip() for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield _Row(line, cells, width)
            line = reader.line_num + 1
    except csv.Error as error:
        raise SourceError(f"a quoted cell is not closed properly ({error}).", source, line) from None


def _from_header(rows: Iterator[_Row]) -> Iterator[_Row]:
    """Skips a title: lone cells above a wider row.

    One that is neither padded nor set off by a blank line may be the header of a single column.
    """
    top = list(itertools.islice(rows, 6))
    first = next((index for index, row in enumerate(top) if sum(map(bool, row.cells)) > 1), 0)
    title = top[first - 1] if first else None
    if title and title.width < 2 and top[first].line == title.line + 1 and not _names_numbers(top[first:]):
        first = 0
    return itertools.chain(top[first:], rows)


def _names_numbers(rows: list[_Row]) -> bool:
    """Whether the first row is all words, and one of them has only numbers under it."""
    is_number = _DIGITS_AND_MARKS.fullmatch
    if len(rows) < 2 or any(map(is_number, rows[0].cells)):
        return False
    columns = zip(*(row.cells for row in rows[1:]), strict=False)
    return any(all(map(is_number, column)) for column in columns)


def _choose_delimiter(text: str, source: str) -> str:
    """The one that splits the header. If several do, the one that splits every row alike."""
    splitting: dict[str, bool] = {}
    for delimiter in _DELIMITERS:
        try:
            rows = list(itertools.islice(_from_header(_rows(text, delimiter, source)), _ROWS_TO_JUDGE_BY))
        except SourceError:
            if delimiter in text.lstrip().partition("\n")[0]:
                splitting[delimiter] = False
            continue
        if rows and rows[0].width > 1 and not all(map(_DIGITS_AND_MARKS.fullmatch, rows[0].cells)):
            splitting[delimiter] = len({row.width for row in rows}) == 1
    best = [delimiter for delimiter, even in splitting.items() if even] or list(splitting)
    if len(best) > 1:
        both = " or by ".join(_DELIMITERS[delimiter] for delimiter in best)
        raise SourceError(f"are its cells parted by {both}? Add a first line such as sep={best[-1]}", source)
    return best[0] if best else ";" if ";" not in text else "\t"


def _names(header: _Row, source: str) -> list[str]:
    names: dict[str, str] = {}
    for cell in filter(None, header.cells):
        name = re.sub(r"\W+", "_", cell).strip("_")
        if not name or not any(map(str.isalpha, name)) or _DIGITS_AND_MARKS.fullmatch(cell):
            raise SourceError(
                f"{cell!r} is not a name. The first row must name the columns.", source, header.line
            )
        if name.lower() in names:
            raise SourceError(f"two columns are called {name}. Rename one.", source, header.line)
        names[name.lower()] = f"_{name}" if name[0].isdigit() else name
    return list(names.values())


def _check_row(row: _Row, header: _Row, source: str) -> None:
    named = header.cells
    if len(row.cells) > len(named) or row.width < len(named):
        advice = "Quote a cell that holds the separator, or add what is missing."
        cells = counted(row.width, "cell")
        problem = f"the row has {cells} and the header on line {header.line} has {len(named)}. {advice}"
    elif "" in named and any(cell and not name for cell, name in zip(row.cells, named, strict=False)):
        problem = f"a column has values but no name. Name it on line {header.line}."
    elif row.cells == named:
        problem = "the header is repeated here. Delete this row."
    elif row.cells[0].lower().rstrip(":") in ("total", "grand total"):
        problem = "this looks like a row of totals, not a job. Delete it, or name the case otherwise."
    else:
        return
    raise SourceError(problem, source, row.line)


def _plain_number(cell: str) -> str:
    """Some languages have a minus sign or digits of their own, which programs do not read."""
    plain = cell if cell.isascii() else cell.translate(_PLAIN)
    return plain if plain != cell and _DIGITS_AND_MARKS.fullmatch(plain) else cell


def _refuse_second_header(table: dict[str, list[str]], line: int, source: str) -> None:
    """A first row with words above every column of numbers holds units or names."""
    is_number = _DIGITS_AND_MARKS.fullmatch
    tops = [
        cells[0]
        for cells in table.values()
        if len(cells) > 2 and all(map(is_number, cells[1:_ROWS_TO_JUDGE_BY]))
    ]
    if any(tops) and not any(map(is_number, tops)):
        advice = f"Keep one row of names, or add `{Reading.TEXT.value}` after the file's name."
        raise SourceError(f"this looks like a second header, not a job. {advice}", source, line)


def _even_numbers(
    table: dict[str, list[str]], reading: Reading | None, delimiter: str, lines: list[int], source: str
) -> None:
    """Rewrites the columns of numbers, all in the one way that fits the whole file."""
    numeric = {name: ways for name, cells in table.items() if (ways := _ways_to_read(cells)) is not None}
    ways = {reading} if reading else set(_MARKS).intersection(*numeric.values())
    grouped = _first_number(table, numeric, _GROUPING)
    if not numeric or (not grouped and Reading.POINT in ways and (delimiter != ";" or len(ways) == 1)):
        return
    # Between commas, a quoted "1,2" may as well be a list as a number.
    if len(ways) == 1 and (reading or delimiter != ","):
        (chosen,) = ways
        decimal, thousands = _MARKS[chosen]
        respelling = str.maketrans(decimal, ".", thousands + _SPACERS)
        is_number = _NUMBERS[chosen].fullmatch
        for name in numeric:
            table[name] = [cell.translate(respelling) if is_number(cell) else cell for cell in table[name]]
        return
    if doubtful := grouped or _first_number(table, numeric, "[.]"):
        name, row = doubtful
        choices = " or ".join(f"`{each.value}`" for each in Reading)
        message = (
            f"{table[name][row]} under {name} can be read in two ways. After the file's name, add {choices}."
        )
        raise SourceError(message, source, lines[row])


def _first_number(table: dict[str, list[str]], names: Iterable[str], marks: str) -> tuple[str, int] | None:
    """The column and row of the first number that has one of these marks."""
    search = re.compile(marks).search
    cells = ((name, row, cell) for name in names for row, cell in enumerate(table[name]))
    return next(
        ((name, row) for name, row, cell in cells if search(cell) and _DIGITS_AND_MARKS.fullmatch(cell)), None
    )


def _ways_to_read(cells: list[str]) -> set[Reading] | None:
    """Those that fit all of a column's numbers. None for text, and for plain whole numbers."""
    if "".join(cells).isdigit():
        return None
    fitting = collections.Counter(
        tuple(reading for reading, number in _NUMBERS.items() if number.fullmatch(cell))
        for cell in cells
        if cell
    )
    if fitting.pop((), 0) > fitting.total():  # a few words, such as n/a, do not make it text
        return None
    return set(_MARKS).intersection(*fitting)
