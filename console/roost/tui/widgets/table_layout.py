"""Rows drawn as a table, with as many of its columns as fit."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from rich.text import Text

from roost.tui.columns import Column
from roost.tui.drawing import fitted
from roost.tui.rows import Row
from roost.tui.widgets.canvas import clickable
from roost.tui.widgets.row_list import GUTTER, Layout

_GAP = 2


class TableLayout(Layout):
    def __init__(
        self, columns: Sequence[Column], sort: str = "", sort_by: Callable[[str], None] | None = None
    ) -> None:
        self.columns = columns
        self._sort, self._sort_by = sort, sort_by
        self._content = {column.name: len(self._title(column)) for column in columns}
        self._widths: list[tuple[Column, int]] = []
        self._cells: dict[str, tuple[Row, dict[str, Text]]] = {}
        self._lines: dict[str, Text] = {}

    def forget(self) -> None:
        self._cells = {}

    def fit(self, rows: Sequence[Row], width: int) -> None:
        held, self._cells = self._cells, {}
        for row in rows:
            if row.key in held and held[row.key][0] is row:
                self._cells[row.key] = held[row.key]
                continue
            cells = {column.name: column.text(row) for column in self.columns}
            self._cells[row.key] = row, cells
            self._lines.pop(row.key, None)
            for name, cell in cells.items():  # columns only grow, or they would twitch as rows pass
                self._content[name] = max(self._content[name], cell.cell_len)
        before, self._widths = self._widths, self._share(width - GUTTER)
        same = before == self._widths
        self._lines = {key: line for key, line in self._lines.items() if same and key in self._cells}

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
        if row.key not in self._lines:
            _, cells = self._cells[row.key]
            parts = (fitted(cells[column.name], width, right=column.right) for column, width in self._widths)
            self._lines[row.key] = Text(" " * _GAP).join(parts)
        return self._lines[row.key]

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
            if least(column) + _GAP <= room or not kept:
                kept.append(column)
                room -= least(column) + _GAP
        widths = {column.name: least(column) for column in kept}
        for wish in (usual, lambda column: self._content[column.name]):
            while room > 0 and (short := [each for each in kept if widths[each.name] < wish(each)][:room]):
                for column in short:
                    widths[column.name] += 1
                room -= len(short)
        return [(column, widths[column.name]) for column in self.columns if column.name in widths]
