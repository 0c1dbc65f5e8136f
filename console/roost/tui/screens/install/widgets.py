"""What the pages are drawn with. Each asks a function for its lines, so it keeps no copy of the plan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from rich.text import Text
from textual.geometry import Size

from roost.tui.drawing import fitted
from roost.tui.widgets.canvas import Canvas, Scroller, Sheet, clickable

Write = Callable[[int], Sequence[Text]]  # from the width


class Lines(Canvas):
    """As tall as what it has to say."""

    DEFAULT_CSS = "Lines { height: auto; }"

    def __init__(self, write: Write, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.write = write
        self._measured = (0, 0)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._measured = (width, len(self.write(width)))
        return self._measured[1]

    def redraw(self) -> None:
        width, height = self._measured
        if len(self.write(width)) != height:
            self.refresh(layout=True)
        super().redraw()

    def draw(self, width: int, height: int) -> Sequence[Text]:
        return self.write(width)


class Rows(Lines, Scroller, can_focus=True):
    """A table with a cursor, under a few lines that stay in place. The table's first line is its header."""

    def __init__(
        self, above: Write, table: Write, moved: Callable[[], None], *, classes: str | None = None
    ) -> None:
        super().__init__(lambda width: [*above(width), *table(width - 1)], classes=classes)
        self.cursor = 0
        self.count = 0
        self._above, self._table, self._moved = above, table, moved
        self._top = 0

    def draw(self, width: int, height: int) -> Sequence[Text]:
        above, (header, *rows) = self._above(width), self._table(width - 1) or [Text()]
        self.count, room = len(rows), max(height - len(above) - 1, 1)
        self.cursor = max(0, min(self.cursor, len(rows) - 1))
        self._top = max(0, min(max(self._top, self.cursor - room + 1), self.cursor, len(rows) - room))
        shown = range(self._top, min(self._top + room, len(rows)))
        self.subtitle(f"{shown.start + 1}-{shown.stop} of {len(rows)}" if len(rows) > room else "")
        return [*above, Text.assemble(" ", header), *(self._row(n, rows[n], width) for n in shown)]

    def _row(self, index: int, row: Text, width: int) -> Text:
        chosen = index == self.cursor and self.screen.focused is self
        line = fitted(Text.assemble(("▌", "accent") if chosen else " ", row), width)
        if chosen:
            line.stylize_before("cursor")
        return clickable(line, partial(self.point_at, index), self.targets)

    def point_at(self, index: int) -> None:
        self.cursor = max(0, min(index, self.count - 1))
        self._moved()

    def move(self, lines: int) -> None:
        self.point_at(self.cursor + lines)

    def on_focus(self) -> None:
        self._moved()

    on_blur = on_focus


class Detail(Sheet, can_focus=False):
    """The panel beside or below a page. The page's keys scroll it."""

    def __init__(self, title: str, write: Write, *, classes: str) -> None:
        super().__init__(title, classes=classes)
        self.add_class("panel")
        self._write = write

    def page(self, width: int) -> Sequence[Text]:
        self.more = f"{self.app.keymap.label('page_down')} More"
        return self._write(width)

    def rewind(self) -> None:
        self._top = 0
