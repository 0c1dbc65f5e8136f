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
TRACKS = 8  # uprights in one gutter. A stretch that finds none has only stubs
_FEW = 8


@dataclass(slots=True, eq=False)
class Stretch:
    bus: int
    lefts: list[int]
    rights: list[int]
    top: int = 0
    bottom: int = 0
    track: int | None = None  # set when its gutter is first drawn, unless it is level or finds no room


class Layout:
    """An item is a node, or from `len(workflow.nodes)` up, a bus on its way through a column."""

    def __init__(self, workflow: Workflow) -> None:
        self.nodes = len(workflow.nodes)
        self.column = _columns_of(workflow)
        self.inputs: defaultdict[int, list[Stretch]] = defaultdict(list)
        self.outputs: defaultdict[int, list[Stretch]] = defaultdict(list)
        self.unseen_parents: set[int] = set()  # the nodes that have some
        self.unseen_children: set[int] = set()
        for number, (parents, children) in enumerate(_buses(workflow)):
            self._lay(number, parents, children)
        self.row = [0] * len(self.column)
        self.columns: list[list[int]] = [[] for _ in range(max(self.column) + 1)]  # items, from the top
        for item, column in enumerate(self.column):
            self.columns[column].append(item)
        for column in range(len(self.columns)):
            self._stack(column)
        self.height = max(self.row) + 1
        self._tracks: dict[int, list[list[Stretch]]] = {}

    def item_at(self, column: int, row: int) -> int | None:
        items = self.columns[column] if column < len(self.columns) else []
        place = bisect_right(items, row, key=self.row.__getitem__)
        return items[place - 1] if place and self.row[items[place - 1]] == row else None

    def tracks(self, gutter: int) -> list[list[Stretch]]:
        """The uprights to the right of a column, each with its stretches from the top."""
        if gutter not in self._tracks:
            tracks = self._tracks[gutter] = []
            for stretch in sorted(self._leaving(gutter), key=lambda each: each.top):
                if stretch.top < stretch.bottom:
                    free = (place for place, track in enumerate(tracks) if track[-1].bottom < stretch.top)
                    if (place := next(free, len(tracks))) < TRACKS:
                        tracks += [[]] * (place == len(tracks))
                        tracks[place].append(stretch)
                        stretch.track = place
        return self._tracks[gutter]

    def _leaving(self, column: int) -> list[Stretch]:
        return list(
            dict.fromkeys(each for item in self.columns[column] for each in self.outputs.get(item, ()))
        )

    def _lay(self, bus: int, parents: Sequence[int], children: Sequence[int]) -> None:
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
            stretch = Stretch(bus, lefts[gutter], rights[gutter])
            for item in stretch.lefts:
                self.outputs[item].append(stretch)
            for item in stretch.rights:
                self.inputs[item].append(stretch)

    def _stack(self, column: int) -> None:
        """Each item goes level with its highest parent if it can. The rest fill the rows below that."""
        items, rows = self.columns[column], self.row
        wanted = {item: min((each.top for each in self.inputs.get(item, ())), default=0) for item in items}
        beside = {rows[item]: item for item in self.columns[column - 1]} if column else {}
        placed: dict[int, int] = {}  # by row

        def fits(item: int, row: int) -> bool:
            return row not in placed and not (row in beside and self._would_mislead(beside[row], item))

        rest = []
        for item in sorted(items, key=lambda item: (item not in self.inputs, wanted[item])):
            if fits(item, wanted[item]):
                placed[wanted[item]] = item
            else:
                rest.append(item)
        row = 0
        for item in rest:
            row = max(row, wanted[item])
            while not fits(item, row):
                row += 1
            placed[row] = item
        items[:] = (placed[row] for row in sorted(placed))
        for row, item in placed.items():
            rows[item] = row
            for stretch in self.inputs.get(item, ()):
                stretch.bottom = max(stretch.bottom, row)
        for stretch in self._leaving(column):
            stretch.top = min(rows[item] for item in stretch.lefts)
            stretch.bottom = max(rows[item] for item in stretch.lefts)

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
