"""A widget that is drawn as lines of text, and repainted only when they differ."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from itertools import chain, groupby, islice, repeat, zip_longest

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.events import Click
from textual.geometry import Region
from textual.strip import Strip

from roost.tui.drawing import look_alike
from roost.tui.view import Part

Drawing = Callable[[int, int], Sequence[Text]]  # from the width and height
WHEEL_LINES = 3
_LONGEST_TEXT = 10_000
_EMPTY = Text()


def _segments(line: Text, console: Console, base: Style, width: int) -> list[Segment]:
    """One row of the screen, with the theme's colours in place of their names."""
    style = base + console.get_style(line.style, default="none")
    return Segment.adjust_line_length(list(Segment.apply_style(line.render(console), style)), width, style)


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
        self._strips: dict[int, tuple[Text, Strip]] = {}  # by the identity of their lines
        self._strips_suit: object = None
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
        targets, self.targets = self.targets, []
        before, self._lines = self._lines, self._drawing(*self.size)
        if self._lines is before:
            self.targets = targets
            return
        pairs = zip_longest(before, self._lines, fillvalue=_EMPTY)
        stale = [y for y, (old, new) in enumerate(pairs) if not look_alike(old, new)]
        current = map(id, (_EMPTY, *self._lines))
        self._strips = {key: self._strips[key] for key in current if key in self._strips}
        if stale:
            width = self.size.width
            self.refresh(*(Region(0, y, width, 1) for y in stale))

    def on_resize(self) -> None:
        self.redraw()

    def on_click(self, event: Click) -> None:
        if (target := event.style.meta.get("target")) is not None and target < len(self.targets):
            self.targets[target]()

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual would frame and filter a line afresh whenever it moves, which is most of a key's cost.

        So it draws only the empty frame, and a line is put into that once, however far it then scrolls.
        """
        width, top = self.outer_size.width, self.gutter.top
        if (
            conditions := (self.rich_style, self.styles.border, width, self.app.palette)
        ) != self._strips_suit:
            self._strips, self._strips_suit = {}, conditions
        lines = dict(enumerate(islice(chain(self._lines, repeat(_EMPTY)), self.size.height), top))
        wanted = {id(lines[y]): lines[y] for y in crop.line_range if y in lines}
        if unseen := [line for key, line in wanted.items() if key not in self._strips]:
            self._put_in_frame(unseen, super().render_lines(Region(0, top, width, 1))[0])
        strips = []
        for written, run in groupby(crop.line_range, lines.__contains__):
            rows = list(run)
            if written:
                strips += [self._strips[id(lines[y])][1] for y in rows]
            else:
                strips += super().render_lines(Region(0, rows[0], width, len(rows)))
        return strips if crop.width == width else [strip.crop(crop.x, crop.right) for strip in strips]

    def _put_in_frame(self, lines: Sequence[Text], empty: Strip) -> None:
        console, style, ground = self.app.console, self.rich_style, self.background_colors[1]
        start, width, filters = self.gutter.left, self.size.width, self.get_line_filters()
        left, right = empty.crop(0, start), empty.crop(start + width)
        for line in lines:
            segments = _segments(line, console, style, width)
            for each in filters:
                segments = each.apply(segments, ground)
            self._strips[id(line)] = line, Strip([*left, *segments, *right], empty.cell_length)

    def render_line(self, y: int) -> Strip:
        return Strip.blank(self.size.width, self.rich_style)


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

    more = "↓ more"  # says how to see what is cut off
    _top = 0

    def page(self, width: int) -> Sequence[Text]:
        raise NotImplementedError

    def draw(self, width: int, height: int) -> Sequence[Text]:
        lines = self.page(width)
        self._top = max(0, min(self._top, len(lines) - height))
        self.subtitle(self.more if self._top + height < len(lines) else "")
        return lines[self._top : self._top + height]

    def move(self, lines: int) -> None:
        self._top += lines
        self.redraw()
