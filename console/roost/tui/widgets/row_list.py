"""A list of any length, of which only the rows near the screen are held and only those on it are drawn."""

from __future__ import annotations

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.text import Text
from textual.events import Click, MouseDown, MouseMove

from roost.tui.drawing import fitted
from roost.tui.rows import Row, Window
from roost.tui.widgets.canvas import WHEEL_LINES, Canvas

GUTTER = 2  # before each entry: the cursor's sign, then the mark's
_UNREAD = Text("…", "muted")


class Layout(ABC):
    """How rows look."""

    across = 1  # entries on a line

    def fit(self, rows: Sequence[Row], width: int) -> None:  # noqa: B027
        """Get ready to draw these rows."""

    @abstractmethod
    def entry(self, row: Row) -> Text:
        """The very same object for as long as the row looks the same, which spares drawing it again."""

    def reshape(self, total: int, width: int, height: int) -> None:  # noqa: B027
        """Choose `across`."""

    def header(self, targets: list[Callable[[], object]]) -> Text | None:
        return None

    def forget(self) -> None:  # noqa: B027
        """The rows have changed in place."""


class _Entry(NamedTuple):
    text: Text
    selected: bool
    marked: bool


def _line(entries: Sequence[_Entry], width: int, across: int, thumb: bool) -> Text:
    line = Text()
    for text, selected, marked in entries:
        entry = Text.assemble(("▌", "accent") if selected else " ", ("+", "key") if marked else " ", text)
        entry.pad_right(width // across - entry.cell_len)
        if selected:
            entry.stylize("cursor")
        line.append(entry)
    line = line if line.cell_len == width else fitted(line, width)
    return line.append("▐", "muted") if thumb else line


class RowList(Canvas, can_focus=True):
    def __init__(self, title: str, moved: Callable[[], None]) -> None:
        super().__init__(title)
        self.arrangement: Layout | None = None
        self.window: Window | None = None  # None until the first is read
        self.cursor = 0
        self.steered = False  # whether a person has put the cursor where it is
        self.opening = False  # the rows that come next belong under the cursor's
        self.marks: dict[str, Row] = {}
        self.all_marked = False
        self.when_empty = Text()
        self._moved, self._moved_at = moved, 0.0
        self._top = 0  # the first line on the screen
        self._header_lines = 0
        self._built: dict[
            object, tuple[list[_Entry], Text]
        ] = {}  # the lines on the screen, by what they show

    @property
    def total(self) -> int:
        return self.window.total if self.window else 0

    @property
    def selected(self) -> Row | None:
        return self.window.at(self.cursor) if self.window else None

    @property
    def rows_on_screen(self) -> list[Row]:
        window = self.window
        return [row for index in self._on_screen() if (row := window.at(index))] if window else []

    def span_around(self, index: int) -> tuple[int, int]:
        """The offset and limit of what to hold when the cursor is at `index`: the screen, and a margin."""
        page = self._page_lines * self._across
        first = self._top * self._across + index - self.cursor
        margin = min(page, 100)
        return max(0, first - margin), page + 2 * margin

    def lacks_rows(self, margin: int = 0) -> bool:
        if self.window is None:
            return True
        shown = self._on_screen()
        first, last = max(0, shown.start - margin), min(self.total, shown.stop + margin) - 1
        return last >= first and not (self.window.at(first) and self.window.at(last))

    def show_window(self, window: Window, cursor: int) -> None:
        """The cursor keeps its line of the screen, unless the top of the list is showing and can stay."""
        if self._top:
            self._top += cursor // self._across - self.cursor // self._across
        grown, self.window = window.total - self.total, window
        self.cursor = max(0, min(cursor, window.total - 1))
        if abs(self.cursor // self._across - self._top) > self._page_lines:  # it was sent to a row far away
            self._top = self.cursor // self._across - self._page_lines // 2
        if self.opening and grown > 0:  # or a row at the foot of the screen would open out of sight
            last = self.cursor + min(grown, self._page_lines // 2)
            self._top, self.opening = max(self._top, last - self._page_lines + 1), False
        self.redraw()

    def start_over(self) -> None:
        self.cursor, self._top, self.steered = 0, 0, False

    def move_to(self, index: int, *, scroll: int = 0) -> None:
        self.cursor, self.steered = max(0, min(index, self.total - 1)), True
        self._top += scroll
        self._moved_at, self.opening = time.monotonic(), False
        self.redraw()
        self._moved()

    async def at_rest(self, seconds: float) -> None:
        """Returns once nobody has moved the cursor for this long."""
        while (wait := self._moved_at + seconds - time.monotonic()) > 0:
            await asyncio.sleep(wait)

    def rows_changed(self) -> None:
        if self.arrangement:
            self.arrangement.forget()
        self.redraw()

    def clear_marks(self) -> None:
        self.marks, self.all_marked = {}, False
        self.redraw()

    def toggle_mark(self) -> None:
        if self.all_marked:
            self.clear_marks()
        elif (row := self.selected) and self.marks.pop(row.key, None) is None:
            self.marks[row.key] = row

    # Drawing

    @property
    def _across(self) -> int:
        return self.arrangement.across if self.arrangement else 1

    @property
    def _page_lines(self) -> int:
        return max(1, (self.size.height or self.app.size.height) - self._header_lines)

    @property
    def _all_lines(self) -> int:
        return -(-self.total // self._across)

    def _on_screen(self) -> range:
        return range(self._top * self._across, min(self.total, (self._top + self._page_lines) * self._across))

    def _keep_cursor_on_screen(self) -> None:
        line = self.cursor // self._across
        self._top = min(max(self._top, line - self._page_lines + 1), line)
        self._top = max(0, min(self._top, self._all_lines - self._page_lines))

    def draw(self, width: int, height: int) -> Sequence[Text]:
        layout = self.arrangement
        if self.window is None or layout is None:
            return self._centred(Text("Waiting for the pool…", "muted"), width, height)
        if not self.total:
            return self._centred(self.when_empty, width, height)
        width -= 1  # for the scroll bar
        layout.reshape(self.total, width, height)
        self._header_lines = int(layout.header([]) is not None)
        self._keep_cursor_on_screen()
        layout.fit(self.rows_on_screen, width)
        header, shown = layout.header(self.targets), self._on_screen()
        thumb, before, self._built = self._thumb(), self._built, {}
        lines = []
        for y, first in enumerate(shown[:: layout.across]):
            entries = [self._entry(layout, index) for index in shown[first - shown.start :][: layout.across]]
            key = (width, layout.across, y in thumb, *((id(text), *state) for text, *state in entries))
            self._built[key] = before.get(key) or (entries, _line(entries, width, layout.across, y in thumb))
            lines.append(self._built[key][1])
        return lines if header is None else [header, *lines]

    def _entry(self, layout: Layout, index: int) -> _Entry:
        row = self.window.at(index) if self.window else None
        marked = row is not None and (self.all_marked or row.key in self.marks)
        return _Entry(layout.entry(row) if row else _UNREAD, index == self.cursor, marked)

    def _thumb(self) -> range:
        page, lines = self._page_lines, self._all_lines
        if lines <= page:
            return range(0)
        length = max(1, page * page // lines)
        start = round(self._top * (page - length) / (lines - page))
        return range(start, start + length)

    def _centred(self, message: Text, width: int, height: int) -> list[Text]:
        lines = self.wrapped(message, width - 4)
        for line in lines:
            line.rstrip()
            line.pad_left((width - line.cell_len) // 2)
        return [Text()] * ((height - len(lines)) // 2) + lines

    # Keys and the mouse

    def do_up(self) -> None:
        self.move_to(self.cursor - self._across if self.cursor >= self._across else self.cursor)

    def do_down(self) -> None:
        self.move_to(self.cursor + self._across)

    def do_page_up(self) -> None:
        self._roll(-self._page_lines)

    def do_page_down(self) -> None:
        self._roll(self._page_lines)

    def do_top(self) -> None:
        self.move_to(0)

    def do_bottom(self) -> None:
        self.move_to(self.total - 1)

    def _roll(self, lines: int) -> None:
        self.move_to(self.cursor + lines * self._across, scroll=lines)

    def on_resize(self) -> None:
        self.call_later(self._moved)

    def on_mouse_scroll_up(self) -> None:
        self._roll(-WHEEL_LINES)

    def on_mouse_scroll_down(self) -> None:
        self._roll(WHEEL_LINES)

    def on_mouse_down(self, event: MouseDown) -> None:
        at = event.get_content_offset(self)
        if at and at.x == self.size.width - 1 and self._thumb():
            self.capture_mouse()
            self.on_mouse_move(event)

    def on_mouse_move(self, event: MouseMove | MouseDown) -> None:
        if self.app.mouse_captured is self:
            y = event.get_content_offset_capture(self).y - self._header_lines
            self.move_to(round(y / max(1, self._page_lines - 1) * (self.total - 1)))

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def on_click(self, event: Click) -> None:
        at = event.get_content_offset(self)
        if at is None or at.y < self._header_lines or at.x == self.size.width - 1:
            return
        column, x = divmod(at.x, (self.size.width - 1) // self._across)
        index = (self._top + at.y - self._header_lines) * self._across + column
        if column < self._across and index < self.total:
            self.move_to(index)
            if event.ctrl or (x < GUTTER and self._across == 1):
                self.app.keyboard.invoke("mark")
            elif event.chain == 2:
                self.app.keyboard.invoke("open")
