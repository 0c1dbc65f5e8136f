"""Printing: results go to stdout, and words about them to stderr."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import AsyncIterable, Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from roost.display import safe, value_text
from roostd.lang.classad import lookup, to_json, unparse

if TYPE_CHECKING:
    from roostd.lang.classad import Ad

_NARROWEST_COLUMN = 10
# In a pipe nothing is cut: a cell that is wider than its column pushes its own row out of line, and no other.
_WIDEST_COLUMN = 250
_WIDEST_COLUMN_OF_MANY_ROWS = 40  # so that one long cell does not pad a whole listing
_MANY_ROWS = 50


def tell(message: str) -> None:
    """An error, a warning or a hint. It may quote a user's text, so it is made safe, line by line."""
    print("\n".join(map(safe, message.split("\n"))), file=sys.stderr)


def print_exactly(text: str) -> None:
    """For a script to capture: undecodable bytes come out as they went in."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(errors="surrogateescape") + b"\n")


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def terminal_width(stream: TextIO) -> int | None:
    return (os.get_terminal_size(stream.fileno()).columns or 80) if stream.isatty() else None


async def print_ads_as_json(batches: AsyncIterable[list[Ad]]) -> None:
    """One array. Nothing is printed before the first row has come, so a refused query leaves stdout empty."""
    indent = 2 if sys.stdout.isatty() else None
    encode = json.JSONEncoder(default=to_json, allow_nan=False, check_circular=False, indent=indent).encode
    opening = "["
    async for ads in batches:
        if not ads:
            continue
        try:
            text = encode(ads)
        except ValueError:  # JSON has no infinity
            text = encode([to_json(ad) for ad in ads])
        sys.stdout.write(opening + text[1:-1].rstrip())
        opening = ","
    print("[]" if opening == "[" else "\n]" if indent else "]")


async def print_ads_in_full(batches: AsyncIterable[list[Ad]]) -> None:
    async for ads in batches:
        for ad in ads:
            lines = (safe(f"{name} = {unparse(ad[name])}") for name in sorted(ad, key=str.lower))
            print("\n".join(lines), end="\n\n")


class Column(NamedTuple):
    title: str
    cell: Callable[[Any], str]  # from a row to text that is safe to print
    right: bool = False
    share: int = 0  # above 0, it may be cut short: such columns share a terminal's spare width by this weight


def attribute_columns(names: Iterable[str]) -> list[Column]:
    def column(name: str) -> Column:
        return Column(safe(name), lambda ad: value_text(lookup(ad, name)))

    return list(map(column, names))


class TablePrinter:
    """Prints rows as they come. The first batch sets the widths, and a later one can only widen them."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._widths = [0] * len(columns)
        self._screen = terminal_width(sys.stdout)
        self.rows = 0

    def print(self, rows: Sequence[object]) -> None:
        if not rows:
            return
        lines = [[column.cell(row) for column in self._columns] for row in rows]
        if not self.rows:
            lines.insert(0, [column.title for column in self._columns])
        self.rows += len(rows)
        for index, cells in enumerate(zip(*lines, strict=True)):
            self._widths[index] = max(self._widths[index], *map(_width, cells))
        widths = self._fitted(self._screen) if self._screen else self._for_a_pipe()
        print("\n".join(self._line(cells, widths) for cells in lines))

    def _for_a_pipe(self) -> list[int]:
        widest = _WIDEST_COLUMN_OF_MANY_ROWS if self.rows > _MANY_ROWS else _WIDEST_COLUMN
        return [min(width, widest) for width in self._widths]

    def _fitted(self, screen: int) -> list[int]:
        widths = [min(width, screen) for width in self._widths]
        shares = {index: column.share for index, column in enumerate(self._columns) if column.share}
        for _ in range(sum(widths) + 2 * (len(widths) - 1) - screen):
            if not (elastic := [index for index in shares if widths[index] > _NARROWEST_COLUMN]):
                break
            widths[max(elastic, key=lambda index: widths[index] / shares[index])] -= 1
        return widths

    def _line(self, cells: Sequence[str], widths: Sequence[int]) -> str:
        parts = []
        for column, cell, width in zip(self._columns, cells, widths, strict=True):
            if self._screen and column.share:
                cell = _cut(cell, width)
            padding = " " * (width - _width(cell))
            parts.append(padding + cell if column.right else cell + padding)
        return "  ".join(parts).rstrip()


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _cut(text: str, width: int) -> str:
    if _width(text) <= width:
        return text
    text = text[: width - 1]
    while _width(text) >= width:
        text = text[:-1]
    return f"{text}…"
