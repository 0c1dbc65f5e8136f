"""A workflow's graph, of which only the part on the screen is drawn."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import ClassVar

from rich.cells import cell_len
from rich.text import Text

from roost.display import safe
from roost.tui.drawing import fitted
from roost.tui.screens.workflows.layout import Layout
from roost.tui.screens.workflows.lines import Painter, gutter_width
from roost.tui.screens.workflows.picture import Picture, marked
from roost.tui.widgets.canvas import Scroller, clickable

_LONGEST_NAME = 22  # in a graph that is wider than the screen


class Diagram(Scroller):
    meanings: ClassVar[dict[str, str]] = {
        "left": "To a parent",
        "right": "To a child",
        "top": "To the first column",
        "bottom": "To the last column",
    }

    def __init__(self, moved: Callable[[], None] = lambda: None) -> None:
        super().__init__("Graph")
        self.picture: Picture | None = None
        self.message = "Reading…"  # shown while there is no picture
        self.selected = 0
        self._moved = moved
        self._left = self._top = 0  # the first column and row on the screen
        self._whole_width = cache(self._measure)
        self._longest = _LONGEST_NAME

    def hold(self, picture: Picture | None, message: str = "") -> None:
        self.picture, self.message, self._left, self._top = picture, message, 0, 0
        self._whole_width.cache_clear()
        self.selected = picture.most_telling() if picture else 0
        self.redraw()

    def select(self, node: int) -> None:
        self.selected = node
        self.redraw()
        self._moved()

    # Moving

    def move(self, lines: int) -> None:
        if self.picture:
            layout = self.picture.layout
            items = layout.columns[layout.column[self.selected]]
            here = bisect_right(items, layout.row[self.selected], key=layout.row.__getitem__) - 1
            there = max(0, min(here + lines, len(items) - 1))
            onward = range(there, len(items)) if lines > 0 else range(there, -1, -1)
            back = range(there, -1, -1) if lines > 0 else range(there, len(items))
            self.select(next(items[at] for way in (onward, back) for at in way if items[at] < layout.nodes))

    def do_left(self) -> None:
        self._cross(-1)

    def do_right(self) -> None:
        self._cross(1)

    def do_top(self) -> None:
        if self.picture:
            self.select(self._nodes_in(0)[0])

    def do_bottom(self) -> None:
        if self.picture:
            self.select(self._nodes_in(len(self.picture.layout.columns) - 1)[-1])

    def _cross(self, way: int) -> None:
        """To the nearest parent or child, or where there is none, to the nearest node of the next column."""
        if self.picture is None:
            return
        layout, workflow = self.picture.layout, self.picture.tracker.workflow
        column, row = layout.column[self.selected], layout.row[self.selected]
        nodes = list((workflow.children if way > 0 else workflow.parents)(self.selected))
        if not nodes and 0 <= column + way < len(layout.columns):
            nodes = self._nodes_in(column + way)
        if nodes:
            self.select(
                min(nodes, key=lambda each: (abs(layout.column[each] - column), abs(layout.row[each] - row)))
            )

    def _nodes_in(self, column: int) -> list[int]:
        assert self.picture
        return [item for item in self.picture.layout.columns[column] if item < self.picture.layout.nodes]

    # Drawing

    def draw(self, width: int, height: int) -> Sequence[Text]:
        if self.picture is None:
            self.subtitle("")
            return self.wrapped(Text(safe(self.message), "muted"), width)
        layout = self.picture.layout
        self._longest = self._room_for_names(layout, width)
        columns = self._columns_in_view(layout, width)
        row, margin = layout.row[self.selected], min(2, (height - 1) // 2)
        self._top = min(max(self._top, row + margin - height + 1), row - margin)
        self._top = max(0, min(self._top, layout.height - height))
        rows = range(self._top, min(self._top + height, layout.height))
        is_cut = columns.stop < len(layout.columns) or sum(map(self._width, columns)) > width
        more = zip("←↑↓→", (columns.start, rows.start, rows.stop < layout.height, is_cut), strict=True)
        arrows = "".join(arrow for arrow, has_more in more if has_more)
        onward = f"  {arrows} more" * bool(arrows)
        self.subtitle(self.picture.legend(width - 2 - len(onward)).append(onward, "muted"))
        painter = Painter(layout, self.selected if self.can_focus else None)
        lines = []
        for row in rows:
            line = Text()
            for column in columns:
                line.append(self._cell(painter, column, row)).append(painter.gutter(column, row))
            line.truncate(width)
            lines.append(line)
        return lines

    def _columns_in_view(self, layout: Layout, width: int) -> range:
        """The selected one, with its neighbours where they fit."""
        column, last = layout.column[self.selected], len(layout.columns) - 1
        least = min(self._first_to_show(min(column + 1, last), width), column)
        self._left = max(least, min(self._left, column - 1, self._first_to_show(last, width)))
        end, room = self._left, width
        while end <= last and room > 0:
            end, room = end + 1, room - self._width(end)
        return range(self._left, end)

    def _first_to_show(self, column: int, width: int) -> int:
        """The leftmost column from which this one is still whole on the screen."""
        width -= self._width(column)
        while column > 0 and (width := width - self._width(column - 1)) >= 0:
            column -= 1
        return column

    def _width(self, column: int) -> int:
        assert self.picture
        return self._name_width(column) + 4 + gutter_width(self.picture.layout, column)

    def _room_for_names(self, layout: Layout, width: int) -> int:
        """The most with which every column is still on the screen."""
        if len(layout.columns) > width:
            return _LONGEST_NAME
        columns = range(len(layout.columns))
        room = width - sum(4 + gutter_width(layout, column) for column in columns)
        names = list(map(self._whole_width, columns))
        fitting = (n for n in range(room, _LONGEST_NAME, -1) if sum(min(n, each) for each in names) <= room)
        return next(fitting, _LONGEST_NAME)

    def _name_width(self, column: int) -> int:
        return min(self._whole_width(column), self._longest)

    def _measure(self, column: int) -> int:
        assert self.picture
        nodes = self.picture.tracker.workflow.nodes
        return max((cell_len(nodes[each].name) for each in self._nodes_in(column)), default=0)

    def _cell(self, painter: Painter, column: int, row: int) -> Text:
        assert self.picture
        (tracker, layout), room = self.picture, self._name_width(column)
        item = layout.item_at(column, row)
        if item is None:
            return Text(" " * (room + 4))
        style = painter.style_leaving(item)
        if item >= layout.nodes:
            return Text(painter.stroke(item) * (room + 4), style)
        name = marked(tracker.states[item], _abridged(safe(tracker.workflow.nodes[item].name), room))
        is_selected = item == self.selected and self.can_focus
        cell = Text.assemble(("▌", "accent") if is_selected else " ", name, " ")
        if is_selected:
            cell.stylize("cursor")
        clickable(cell, partial(self.select, item), self.targets)
        return cell.append(painter.stroke(item) * (room + 4 - cell.cell_len), style)


def _abridged(name: str, room: int) -> str:
    """Generated names differ at their ends."""
    if cell_len(name) <= room:
        return name
    tail = name[-(room // 2) :] if name.isascii() else ""
    return fitted(Text(name), room - len(tail)).plain + tail
