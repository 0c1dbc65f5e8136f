"""A widget that is drawn as lines of text, and repainted only when they differ."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.events import Click
from textual.strip import Strip

from roost.tui.view import Part

Drawing = Callable[[int, int], Sequence[Text]]  # from the width and height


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

    def __init__(self, title: str = "", *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._drawing: Drawing = self.draw
        self._lines: Sequence[Text] = ()
        self.targets: list[Callable[[], object]] = []
        if title:
            self.add_class("panel")
            self.border_title = Text(title)

    def draw(self, width: int, height: int) -> Sequence[Text]:
        return ()

    def show(self, drawing: Drawing) -> None:
        self._drawing = drawing
        self.redraw()

    def redraw(self) -> None:
        if not self.size:
            return
        self.targets = []
        lines = self._drawing(*self.size)
        if [(line, line.style) for line in lines] != [(line, line.style) for line in self._lines]:
            self._lines = lines
            self.refresh()

    def on_resize(self) -> None:
        self.redraw()

    def on_click(self, event: Click) -> None:
        if (target := event.style.meta.get("target")) is not None and target < len(self.targets):
            self.targets[target]()

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else Text()
        return to_strip(line, self.app.console, self.rich_style, self.size.width)
