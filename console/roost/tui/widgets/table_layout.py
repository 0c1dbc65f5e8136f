"""Rows drawn as a table, with as many of its columns as fit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.text import Text

from roost.tui.columns import Column
from roost.tui.drawing import fitted, look_alike
from roost.tui.rows import Row
from roost.tui.widgets.canvas import clickable
from roost.tui.widgets.row_list import GUTTER, Layout

_GAP = 2
_NEEDED = 5  # the `need` from which a column matters
_AMPLE = 56  # cells that are enough for any


@dataclass
class _Drawn:
    row: Row
    facts: object  # all that its cells were made from, but for the time
    cells: dict[str, Text]
    line: Text | None = None


class TableLayout(Layout):
    def __init__(
        self, columns: Sequence[Column], sort: str = "", sort_by: Callable[[str], None] | None = None
    ) -> None:
        self.columns = columns
        self._sort, self._sort_by = sort, sort_by
        self._content = {column.name: len(self._title(column)) for column in columns}
        self._widths: list[tuple[Column, int]] = []
        self._drawn: dict[str, _Drawn] = {}
        self._stale = False

    def forget(self) -> None:
        self._stale = True

    def fit(self, rows: Sequence[Row], width: int) -> None:
        self._drawn = {row.key: self._up_to_date(row) for row in rows}
        self._stale = False
        before, self._widths = self._widths, self._share(width - GUTTER)
        if before != self._widths:
            for drawn in self._drawn.values():
                drawn.line = None

    def _up_to_date(self, row: Row) -> _Drawn:
        """Most readings change few cells, and most of the cost is in joining and painting them."""
        drawn = self._drawn.get(row.key)
        if drawn and drawn.row is row and not self._stale:
            return drawn
        drawn = drawn or _Drawn(row, None, {})
        facts = (row.ad, row.branch, row.label, row.note)
        for column in self.columns if facts != drawn.facts else [c for c in self.columns if c.ticks]:
            cell, before = column.text(row), drawn.cells.get(column.name)
            if before is None or not look_alike(cell, before):
                drawn.cells[column.name], drawn.line = cell, None
                # Columns only grow, or they would twitch as rows pass.
                self._content[column.name] = max(self._content[column.name], cell.cell_len)
        drawn.row, drawn.facts = row, facts
        return drawn

    def header(self, targets: list[Callable[[], object]]) -> Text | None:
        if self._sort_by is None:
            return None
        titles = []
        for column, width in self._widths:
            style = "key" if self._is_sorted(column) else "heading"
            title = fitted(Text(self._title(column), style), width, right=column.right)
            if column.order:
                clickable(title, lambda order=column.order: self._sort_by(order), targets)  # type: ignore[misc]
            titles.append(title)
        return Text(" " * GUTTER) + Text(" " * _GAP).join(titles)

    def entry(self, row: Row) -> Text:
        drawn = self._drawn[row.key]
        if drawn.line is None:
            parts: list[Text | str] = []
            for column, width in self._widths:
                cell = self._cell(drawn, column, width)
                room = " " * (width - cell.cell_len)
                cell = cell if room else fitted(cell, width)
                parts += (room, cell, " " * _GAP) if column.right else (cell, room + " " * _GAP)
            drawn.line = Text.assemble(*parts)
            drawn.line.right_crop(_GAP)
        return drawn.line

    def _cell(self, drawn: _Drawn, column: Column, width: int) -> Text:
        cut = width < self._content[column.name]
        return column.brief(drawn.row, width) if cut and column.brief else drawn.cells[column.name]

    def _is_sorted(self, column: Column) -> bool:
        return bool(column.order) and column.order.lower() == self._sort.lstrip("-").lower()

    def _title(self, column: Column) -> str:
        arrow = "▼" if self._sort.startswith("-") else "▲"
        return column.title + arrow * self._is_sorted(column)

    def _share(self, room: int) -> list[tuple[Column, int]]:
        def usual(column: Column) -> int:
            return min(self._content[column.name], column.widest)

        def least(column: Column) -> int:
            return min(usual(column), column.narrowest or column.widest)

        kept: list[Column] = []
        room += _GAP
        for column in sorted(self.columns, key=lambda each: -each.need):
            # A lesser column must not squeeze the ones that matter.
            owed = sum(min(usual(each), _AMPLE) - least(each) for each in kept if column.need < _NEEDED)
            if kept and least(column) + _GAP > room - max(owed, 0):
                break
            kept.append(column)
            room -= least(column) + _GAP
        widths = {column.name: least(column) for column in kept}
        for wish in (usual, lambda column: self._content[column.name]):
            while room > 0 and (short := [each for each in kept if widths[each.name] < wish(each)][:room]):
                for column in short:
                    widths[column.name] += 1
                room -= len(short)
        return [(column, widths[column.name]) for column in self.columns if column.name in widths]
