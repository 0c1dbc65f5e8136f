"""A widget that is drawn as lines of text, and repainted only when they differ."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from itertools import zip_longest

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.events import Click
from textual.geometry import Region
from textual.strip import Strip

from roost.tui.view import Part

Drawing = Callable[[int, int], Sequence[Text]]  # from the width and height
WHEEL_LINES = 3
_LONGEST_TEXT = 10_000


def to_strip(line: Text, console: Console, base: Style, width: int, start: int = 0) -> Strip:
    """One row of the screen, from column `start`, with the theme's colours in place of their names."""
    style = base + console.get_style(line.style, default="none")
    segments = Segment.apply_style(line.render(console), style)
    return Strip(segments).crop_extend(start, start + width, style)


def clickable(text: Text, action: Callable[[], object], targets: list[Callable[[], object]]) -> Text:
    """Mark `text` so that a click on it runs `action`, which is kept in a canvas's `targets`."""
    targets.append(action)
    text.stylize(Style(meta={"target": len(targets) - 1}))
    return text


class Canvas(Part):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Canvas { width: 1fr; height: 1fr; }"

    def __init__(self, title: str = "", *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._drawing: Drawing = self.draw
        self._lines: Sequence[Text] = ()
        self.targets: list[Callable[[], object]] = []
        self._captions: list[Text | str] = ["", ""]
        if title:
            self.add_class("panel")
            self.title(title)

    def title(self, text: Text | str) -> None:
        if text != self._captions[0]:  # setting it repaints the whole widget
            self._captions[0] = text
            self.border_title = Text.assemble(text)

    def subtitle(self, text: Text | str) -> None:
        if text != self._captions[1]:
            self._captions[1] = text
            self.border_subtitle = Text.assemble(text)

    def draw(self, width: int, height: int) -> Sequence[Text]:
        return ()

    def wrapped(self, text: Text, width: int) -> list[Text]:
        """`text` over as many lines as it takes, within reason."""
        return list(text[:_LONGEST_TEXT].wrap(self.app.console, max(width, 1)))

    def show(self, drawing: Drawing) -> None:
        self._drawing = drawing
        self.redraw()

    def redraw(self) -> None:
        if not self.size:
            return
        self.targets = []
        before, self._lines = self._lines, self._drawing(*self.size)
        pairs = zip_longest(before, self._lines, fillvalue=Text())
        stale = [y for y, (old, new) in enumerate(pairs) if old != new or old.style != new.style]
        if stale:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in stale))

    def on_resize(self) -> None:
        self.redraw()

    def on_click(self, event: Click) -> None:
        if (target := event.style.meta.get("target")) is not None and target < len(self.targets):
            self.targets[target]()

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else Text()
        return to_strip(line, self.app.console, self.rich_style, self.size.width)


class Scroller(Canvas, can_focus=True):
    """A canvas that keys and the wheel move through."""

    def move(self, lines: int) -> None:
        """`sys.maxsize` lines, either way, lead to an end."""
        raise NotImplementedError

    def do_up(self) -> None:
        self.move(-1)

    def do_down(self) -> None:
        self.move(1)

    def do_page_up(self) -> None:
        self.move(-self.size.height)

    def do_page_down(self) -> None:
        self.move(self.size.height)

    def do_top(self) -> None:
        self.move(-sys.maxsize)

    def do_bottom(self) -> None:
        self.move(sys.maxsize)

    def on_mouse_scroll_up(self) -> None:
        self.move(-WHEEL_LINES)

    def on_mouse_scroll_down(self) -> None:
        self.move(WHEEL_LINES)


class Sheet(Scroller):
    """A drawing that may be taller than the screen."""

    _top = 0

    def page(self, width: int) -> Sequence[Text]:
        raise NotImplementedError

    def draw(self, width: int, height: int) -> Sequence[Text]:
        lines = self.page(width)
        self._top = max(0, min(self._top, len(lines) - height))
        self.subtitle("↓ more" if self._top + height < len(lines) else "")
        return lines[self._top : self._top + height]

    def move(self, lines: int) -> None:
        self._top += lines
        self.redraw()
