"""A workflow that has been read. Nodes and links are known by their places in its two lists."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from roostd.lang.macros.table import Line, Notice, shorten

_CYCLE_NAMED = 8


class Kind(Enum):
    JOB = "JOB"
    FINAL = "FINAL"
    SUBDAG = "SUBDAG"
    DATA = "DATA"
    SERVICE = "SERVICE"  # or PROVISIONER. Only DAGMan runs these


class Inline(NamedTuple):
    """A submit description that is written in the DAG file."""

    text: str
    source: str
    lines_before: int


class Transfer(NamedTuple):
    source: str
    destination: str
    checksum: str = ""
    retries: int | None = None


class Script(NamedTuple):
    words: tuple[str, ...]
    line: Line
    defer_on: int | None = None  # the exit code that means "not yet"
    defer_seconds: int = 0
    output: str = ""  # a file for it, from DEBUG
    streams: str = "ALL"  # or STDOUT or STDERR


class Variable(NamedTuple):
    name: str
    value: Line
    appended: bool  # set after the submit description's own lines, and so over them


@dataclass(slots=True)
class Node:
    name: str
    kind: Kind
    work: str | Inline | Transfer  # a text is a file's name, which starts from `folder`
    line: Line
    folder: str = ""  # from the workflow's
    noop: bool = False
    done: bool = False
    pre: Script | None = None
    post: Script | None = None
    pre_skip: int | None = None
    retries: int = 0
    unless_exit: int | None = None
    abort_on: int | None = None
    abort_with: int | None = None
    priority: int = 0
    category: str = ""
    variables: dict[str, Variable] = field(default_factory=dict)  # by name in lower case
    inputs: list[int] = field(default_factory=list)  # the links that it is a child in
    outputs: list[int] = field(default_factory=list)


class Link(NamedTuple):
    """Each child follows every parent. As pairs, one line of a thousand and a thousand would be a million."""

    parents: tuple[int, ...]
    children: tuple[int, ...]
    line: Line


class Foreign(NamedTuple):
    """A statement that DAGMan honours, and Roost's own runner does not."""

    notice: Notice
    is_essential: bool


@dataclass
class Workflow:
    nodes: list[Node] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    places: dict[str, int] = field(default_factory=dict)  # of the nodes, by name
    limits: dict[str, int] = field(default_factory=dict)  # MAXJOBS, by category
    final: int | None = None
    warnings: list[Notice] = field(default_factory=list)
    foreign: list[Foreign] = field(default_factory=list)

    def parents(self, node: int) -> Iterator[int]:
        """One that several lines name comes several times."""
        return (parent for link in self.nodes[node].inputs for parent in self.links[link].parents)

    def children(self, node: int) -> Iterator[int]:
        return (child for link in self.nodes[node].outputs for child in self.links[link].children)

    def in_order(self) -> list[int]:
        """The nodes, each after its parents. A cycle raises `SourceError`."""
        inputs_left = [len(node.inputs) for node in self.nodes]
        parents_left = [len(link.parents) for link in self.links]
        order = [node for node, left in enumerate(inputs_left) if not left]
        for node in order:
            for link in self.nodes[node].outputs:
                parents_left[link] -= 1
                for child in () if parents_left[link] else self.links[link].children:
                    inputs_left[child] -= 1
                    if not inputs_left[child]:
                        order.append(child)
        if len(order) < len(self.nodes):
            raise self._cycle(inputs_left, parents_left)
        return order

    def _cycle(self, inputs_left: list[int], parents_left: list[int]) -> Exception:
        """Each node that was never reached has a parent that was not, so a walk up them comes round."""
        node = next(node for node, left in enumerate(inputs_left) if left)
        walked: dict[int, int] = {}  # each node, and the link by which the walk left it
        while node not in walked:
            link = walked[node] = next(link for link in self.nodes[node].inputs if parents_left[link])
            node = next(parent for parent in self.links[link].parents if inputs_left[parent])
        ring = list(walked)[list(walked).index(node) :][::-1]
        # The line that was read last is the one that closed it.
        start = max(range(len(ring)), key=lambda place: walked[ring[place]])
        names = [shorten(self.nodes[each].name, 40) for each in (*ring[start:], *ring[: start + 1])]
        if len(names) > _CYCLE_NAMED:
            names[_CYCLE_NAMED - 2 : -2] = ["…"]
        return self.links[walked[ring[start]]].line.error(
            f"this line closes a cycle: {' → '.join(names)}. A node cannot wait for itself."
        )
