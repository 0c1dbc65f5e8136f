"""Reads a table as spreadsheets save it. What could be read in two ways is refused, with the way out."""

from __future__ import annotations

import csv
import functools
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from roostd.errors import SourceError
from roostd.lang.text import read_text
from roostd.lang.units import MB

_LARGEST_FILE = 64 * MB
_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_ROWS_TO_JUDGE_BY = 200
_PREAMBLE = re.compile(r"\A(?:(?:# .*|```.*)?\n)+")  # comments, or the fence of pasted Markdown
_DIGITS_AND_MARKS = re.compile(r"[-+]?[0-9.,' \u00a0\u202f]*[0-9](?:[eE][-+]?[0-9]+)?")


class Reading(Enum):
    """How a table's numbers are written. The words follow the file's name."""

    COMMA = "decimal comma"
    POINT = "decimal point"
    TEXT = "as text"


_MARKS = {Reading.COMMA: (",", "."), Reading.POINT: (".", ",")}  # of decimals, and of thousands
_NUMBERS = {
    reading: re.compile(
        rf"[-+]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{thousands}' \u00a0\u202f][0-9]{{3}})+)"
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
    try:
        status = path.stat()
    except (OSError, ValueError):
        raise SourceError("there is no such file to read.", str(path)) from None
    if not path.is_file():
        raise SourceError("this is not a file.", str(path))
    return _read(path, reading, (status.st_mtime_ns, status.st_size))


@functools.lru_cache(maxsize=2)  # a form is checked after every key
def _read(path: Path, reading: Reading | None, _edition: object) -> dict[str, list[str]]:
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
    """Skips a title: lone cells above a wider row, padded to its width or set off by a blank line."""
    top = list(itertools.islice(rows, 6))
    first = next((index for index, row in enumerate(top) if sum(map(bool, row.cells)) > 1), 0)
    title = top[first - 1] if first else None
    if title and title.width < 2 and top[first].line == title.line + 1:
        first = 0
    return itertools.chain(top[first:], rows)


def _choose_delimiter(text: str, source: str) -> str:
    """The one that splits the header. If several do, the one that splits every row alike."""
    splitting: dict[str, bool] = {}
    for delimiter in _DELIMITERS:
        rows: list[_Row] = []
        try:
            rows.extend(itertools.islice(_from_header(_rows(text, delimiter, source)), _ROWS_TO_JUDGE_BY))
        except SourceError:
            even = False
            rows = rows or [_Row(1, first := text.lstrip().partition("\n")[0].split(delimiter), len(first))]
        else:
            even = len({row.width for row in rows}) == 1
        if rows and rows[0].width > 1 and not all(map(_DIGITS_AND_MARKS.fullmatch, rows[0].cells)):
            splitting[delimiter] = even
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
        problem = (
            f"the row has {row.width} cells and the header on line {header.line} has {len(named)}. {advice}"
        )
    elif "" in named and any(cell and not name for cell, name in zip(row.cells, named, strict=False)):
        problem = f"a column has values but no name. Name it on line {header.line}."
    elif row.cells == named:
        problem = "the header is repeated here. Delete this row."
    elif row.cells[0].lower().rstrip(":") in ("total", "grand total"):
        problem = "this looks like a row of totals, not a job. Delete it, or name the case otherwise."
    else:
        return
    raise SourceError(problem, source, row.line)


def _refuse_second_header(table: dict[str, list[str]], line: int, source: str) -> None:
    """A first row with words above every column of numbers holds units or names."""
    is_number = _DIGITS_AND_MARKS.fullmatch
    tops = [cells[0] for cells in table.values() if len(cells) > 2 and all(map(is_number, cells[1:]))]
    if any(tops) and not any(map(is_number, tops)):
        advice = f"Keep one row of names, or add `{Reading.TEXT.value}` after the file's name."
        raise SourceError(f"this looks like a second header, not a job. {advice}", source, line)


def _even_numbers(
    table: dict[str, list[str]], reading: Reading | None, delimiter: str, lines: list[int], source: str
) -> None:
    """Rewrites the columns that hold only numbers, all in the one way that fits the whole file."""
    fits = {
        name: ways
        for name, cells in table.items()
        if (ways := _ways_to_read(set(cells)))  # else it is text, such as 1.2.3
    }
    plain = {name for name in fits if _unchanged(table[name], Reading.POINT)}
    ways = {reading} if reading else set(_MARKS).intersection(*fits.values())
    if len(plain) == len(fits) and Reading.POINT in ways and (delimiter != ";" or len(ways) == 1):
        return
    # Between commas, a quoted "1,2" may as well be a list as a number.
    if len(ways) == 1 and (reading or delimiter != ","):
        (chosen,) = ways
        for name in fits:
            table[name] = [_plain_number(cell, chosen) for cell in table[name]]
        return
    for marks in (r"[,'\s]", r"\."):
        for name in fits:
            for line, cell in zip(lines, table[name], strict=True):
                if re.search(marks, cell):
                    choices = " or ".join(f"`{each.value}`" for each in Reading)
                    message = f"{cell} under {name} can be read in two ways. After the file's name, add"
                    raise SourceError(f"{message} {choices}.", source, line)


def _ways_to_read(cells: Iterable[str]) -> set[Reading]:
    return {reading for reading, number in _NUMBERS.items() if all(map(number.fullmatch, cells))}


def _unchanged(cells: list[str], reading: Reading) -> bool:
    return all(_plain_number(cell, reading) == cell for cell in set(cells))


def _plain_number(cell: str, reading: Reading) -> str:
    if not _NUMBERS[reading].fullmatch(cell):
        return cell
    decimal, thousands = _MARKS[reading]
    return re.sub(rf"[{thousands}'\s]", "", cell).replace(decimal, ".")
