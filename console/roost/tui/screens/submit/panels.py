"""The parts of a form that change with each key. Unlike a `Static`, they change without a new layout."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from rich.text import Text

from roost.tui.drawing import fitted
from roost.tui.widgets.canvas import Canvas, Sheet


class Note(Canvas):
    """A text that takes the lines it needs, up to `most`."""

    DEFAULT_CSS = "Note { height: 1; }"

    def __init__(self, most: int, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._most = most
        self._text = Text()

    def say(self, text: Text) -> None:
        if text != self._text:
            self._text = text
            self.redraw()

    def draw(self, width: int, height: int) -> Sequence[Text]:
        lines = self.wrapped(self._text, width)[: self._most]
        if len(lines) != height:
            self.styles.height = len(lines)
        return lines


class Preview(Sheet, can_focus=False):
    """Its lines are worked out only while it is on the screen."""

    def __init__(
        self, title: str, id: str, lines: Callable[[], Sequence[Text]], *, wrap: bool = False
    ) -> None:
        super().__init__(title, id=id)
        self._write = lines
        self._wrap = wrap

    def page(self, width: int) -> Sequence[Text]:
        lines: list[Text] = []
        for line in self._write():
            if line.cell_len <= width:
                lines.append(line)
            else:
                lines += self.wrapped(line, width) if self._wrap else [fitted(line, width)]
        return lines
