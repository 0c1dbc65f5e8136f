"""Where a workflow's nodes and lines go: in columns from left to right, in time that is linear in its size.

Lines that share their parents or their children are one bus, so a fan of any width takes one upright. In
each gutter that it crosses a bus is a `Stretch`, and in each column it passes as an item with no node.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from roostd.lang.dag import Workflow

REACH = 5  # columns that a bus passes on either side. An end that lies further has only a stub
TRACKS = 6  # uprights in one gutter. One that needs more is crowded, and shows only the selected node's lines
_FEW = 8


@dataclass(slots=True, eq=False)
class Stretch:
    lefts: list[int]
    rights: list[int]
    top: int = 0
    bottom: int = 0
    track: int | None = None  # unless it is level, or its gutter is crowded


class Layout:
    """An item is a node, or from `len(workflow.nodes)` up, a bus on its way through a column."""

    def __init__(self, workflow: Workflow) -> None:
        self.nodes = len(workflow.nodes)
        self.column = _columns_of(workflow)
        self.inputs: defaultdict[int, list[Stretch]] = defaultdict(list)
        self.outputs: defaultdict[int, list[Stretch]] = defaultdict(list)
        self.unseen_parents: set[int] = set()  # the nodes that have some
        self.unseen_children: set[int] = set()
        for parents, children in _buses(workflow):
            self._lay(parents, children)
        self.row = [0] * len(self.column)
        self.columns: list[list[int]] = [[] for _ in range(max(self.column) + 1)]  # items, from the top
        for item, column in enumerate(self.column):
            self.columns[column].append(item)
        self.tracks: dict[int, list[list[Stretch]]] = {}  # by gutter: each upright's stretches, from the top
        self.crowded: set[int] = set()  # gutters, each known by the column to its left
        for column in range(len(self.columns)):
            self._stack(column)
        self.height = max(self.row) + 1

    def item_at(self, column: int, row: int) -> int | None:
        items = self.columns[column] if column < len(self.columns) else []
        place = bisect_right(items, row, key=self.row.__getitem__)
        return items[place - 1] if place and self.row[items[place - 1]] == row else None

    def _lay(self, parents: Sequence[int], children: Sequence[int]) -> None:
        middle = max(self.column[parent] for parent in parents)
        lefts, rights = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)  # by gutter
        for child in children:
            if self.column[child] - 1 <= middle + REACH:
                rights[self.column[child] - 1].append(child)
            else:
                self.unseen_parents.add(child)
        for parent in parents:
            if rights and self.column[parent] >= middle - REACH:
                lefts[self.column[parent]].append(parent)
            else:
                self.unseen_children.add(parent)
        if not rights:
            return
        last = max(rights)
        for gutter in range(min(lefts), last + 1):
            if gutter < last:
                rights[gutter].append(len(self.column))
                lefts[gutter + 1].append(len(self.column))
                self.column.append(gutter + 1)
            stretch = Stretch(lefts[gutter], rights[gutter])
            for item in stretch.lefts:
                self.outputs[item].append(stretch)
            for item in stretch.rights:
                self.inputs[item].append(stretch)

    def _stack(self, column: int) -> None:
        items = self.columns[column]
        arriving = list(dict.fromkeys(each for item in items for each in self.inputs.get(item, ())))
        for stretch in arriving:
            stretch.top = min(self.row[item] for item in stretch.lefts)
        wanted = {item: min((each.top for each in self.inputs.get(item, ())), default=0) for item in items}
        items.sort(key=lambda item: (item not in self.inputs, wanted[item]))
        self._place_near_parents(column, wanted)
        if self._find_tracks(column - 1, arriving):
            items.sort(key=self.row.__getitem__)
        else:
            self.crowded.add(column - 1)
            items.sort()
            for row, item in enumerate(items):
                self.row[item] = row

    def _place_near_parents(self, column: int, wanted: dict[int, int]) -> None:
        """Each item goes level with its highest parent if it can. The rest fill the rows below that."""
        beside = {self.row[item]: item for item in self.columns[column - 1]} if column else {}
        taken: set[int] = set()

        def take(item: int, row: int) -> bool:
            if row in taken or (row in beside and self._would_mislead(beside[row], item)):
                return False
            taken.add(row)
            self.row[item] = row
            return True

        row = 0
        for item in [item for item in self.columns[column] if not take(item, wanted[item])]:
            row = max(row, wanted[item])
            while not take(item, row):
                row += 1

    def _find_tracks(self, gutter: int, stretches: list[Stretch]) -> bool:
        tracks: list[list[Stretch]] = []
        for stretch in sorted(stretches, key=lambda each: each.top):
            stretch.bottom = max(self.row[item] for item in (*stretch.lefts, *stretch.rights))
            if stretch.top < stretch.bottom:
                free = (place for place, track in enumerate(tracks) if track[-1].bottom < stretch.top)
                stretch.track = next(free, len(tracks))
                if stretch.track == TRACKS:
                    return False
                if stretch.track == len(tracks):
                    tracks.append([])
                tracks[stretch.track].append(stretch)
        if tracks:
            self.tracks[gutter] = tracks
        return True

    def _would_mislead(self, left: int, right: int) -> bool:
        """Side by side, their lines would run together. That is well only if it shows nothing untrue."""
        leaving, arriving = self.outputs.get(left, ()), self.inputs.get(right, ())
        if not (leaving and arriving):
            return False
        if len(leaving) > _FEW or len(arriving) > _FEW:
            return True
        only_left = [each for each in leaving if each not in arriving]
        only_right = [each for each in arriving if each not in leaving]
        ends = chain((each.lefts for each in only_left), (each.rights for each in only_right))
        return bool(only_left and only_right) or any(len(items) > 1 for items in ends)


def _columns_of(workflow: Workflow) -> list[int]:
    """Right after its last parent. A node with none goes just before its first child, and FINAL last."""
    columns, link_columns = [0] * len(workflow.nodes), [0] * len(workflow.links)
    for node in workflow.in_order():
        spec = workflow.nodes[node]
        columns[node] = max((link_columns[link] + 1 for link in spec.inputs), default=0)
        for link in spec.outputs:
            link_columns[link] = max(link_columns[link], columns[node])
    first_children = [min(columns[child] for child in link.children) for link in workflow.links]
    for node, spec in enumerate(workflow.nodes):
        if spec.outputs and not spec.inputs:
            columns[node] = min(first_children[link] for link in spec.outputs) - 1
    if workflow.final is not None and len(columns) > 1:
        columns[workflow.final] = max(columns) + 1
    return columns


def _buses(workflow: Workflow) -> list[tuple[Sequence[int], Sequence[int]]]:
    by_parents: defaultdict[frozenset[int], set[int]] = defaultdict(set)
    for link in workflow.links:
        by_parents[frozenset(link.parents)].update(link.children)
    by_children: defaultdict[frozenset[int], set[int]] = defaultdict(set)
    for parents, children in by_parents.items():
        by_children[frozenset(children)].update(parents)
    return [(tuple(parents), tuple(children)) for children, parents in by_children.items()]
