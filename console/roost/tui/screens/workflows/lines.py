"""The lines of a workflow's graph. Those to the selected node's parents and children are lit."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text

from roost.tui.screens.workflows.layout import Layout, Stretch

_JOINTS = " ───│╭╮┬│╰╯┴│├┤┼"  # by whether a line goes up (8), down (4), left (2) and right (1)
_STUB = "┄"
_PLAIN, _LIT = "muted", "accent"


def gutter_width(layout: Layout, gutter: int) -> int:
    return 4 if gutter in layout.crowded else 2 + 2 * len(layout.tracks.get(gutter, ()))


class _Lit(NamedTuple):
    """What is lit in one gutter."""

    stretches: set[Stretch]
    lefts: set[int]
    rights: set[int]
    as_one: Stretch | None  # for a crowded gutter


class Painter:
    def __init__(self, layout: Layout, selected: int | None) -> None:
        self._layout = layout
        self._lit: dict[int, _Lit] = {}
        if selected is not None:
            self._light(selected, -1)
            self._light(selected, 1)

    def style_leaving(self, item: int) -> str:
        lit = self._lit.get(self._layout.column[item])
        return _LIT if lit and item in lit.lefts else _PLAIN

    def stroke(self, item: int) -> str:
        """What fills its column after an item."""
        return "─" if item in self._layout.outputs else " "

    def gutter(self, column: int, row: int) -> Text:
        """Its first cell is beside the left column, and upright n is at cell 2n + 1."""
        layout, lit = self._layout, self._lit.get(column) or _Lit(set(), set(), set(), None)
        left, right = layout.item_at(column, row), layout.item_at(column + 1, row)
        leaving: Sequence[Stretch] = () if left is None else layout.outputs.get(left, ())
        arriving: Sequence[Stretch] = () if right is None else layout.inputs.get(right, ())
        stubs = [left in layout.unseen_children, right in layout.unseen_parents]
        tracks = layout.tracks.get(column, [])
        if column in layout.crowded:
            stubs = [stubs[0] or bool(leaving), stubs[1] or bool(arriving)]
            only = [lit.as_one] if lit.as_one else []
            tracks, leaving, arriving = [only], only * (left in lit.lefts), only * (right in lit.rights)
        last = gutter_width(layout, column) - 1
        reach = max((last if each.track is None else 2 * each.track + 1 for each in leaving), default=-1)
        start = min((0 if each.track is None else 2 * each.track + 1 for each in arriving), default=last + 1)
        line = Text()
        for x in range(last + 1):
            is_lit = (x <= reach and left in lit.lefts) or (x >= start and right in lit.rights)
            if x % 2 and x < last and (upright := _upright_at(tracks[x // 2], row)):
                is_lit = upright in lit.stretches
                ways = (
                    x < reach or x >= start,
                    x <= reach or x > start,
                    row < upright.bottom,
                    row > upright.top,
                )
                is_joined = upright in leaving or upright in arriving
                sign = _JOINTS[sum(way << bit for bit, way in enumerate(ways))] if is_joined else "│"
            elif x <= reach or x >= start:
                sign = "─"
            else:
                sign = _STUB if (x == 0 and stubs[0]) or (x == last and stubs[1]) else " "
            line.append(sign, _LIT if is_lit else _PLAIN)
        return line

    def _light(self, selected: int, way: int) -> None:
        """From gutter to gutter, for as long as a bus of the node's passes through."""
        layout = self._layout
        ends = layout.outputs if way > 0 else layout.inputs
        gutter, near = layout.column[selected] - (way < 0), {selected}
        while stretches := {each for item in near for each in ends.get(item, ())}:
            far = {item for each in stretches for item in (each.rights if way > 0 else each.lefts)}
            as_one = None
            if gutter in layout.crowded:
                rows = [layout.row[item] for item in near | far]
                stretches.add(as_one := Stretch([], [], min(rows), max(rows), track=0))
            self._lit[gutter] = _Lit(stretches, *((near, far) if way > 0 else (far, near)), as_one)
            gutter, near = gutter + way, {item for item in far if item >= layout.nodes}


def _upright_at(track: list[Stretch], row: int) -> Stretch | None:
    place = bisect_right(track, row, key=lambda each: each.top)
    return track[place - 1] if place and track[place - 1].bottom >= row else None
