"""The parts of a pattern."""

from __future__ import annotations

import math
from typing import NamedTuple, TypeAlias


class OneOf(NamedTuple):
    members: frozenset[int]  # bytes


class Series(NamedTuple):
    parts: tuple[Part, ...]


class Either(NamedTuple):
    parts: tuple[Part, ...]


class Repeat(NamedTuple):
    body: Part
    least: int
    most: int | None
    greedy: bool


class Group(NamedTuple):
    body: Part
    number: int


class Atomic(NamedTuple):
    body: Part


class Look(NamedTuple):
    body: Part
    behind: bool
    wanted: bool


class Anchor(NamedTuple):
    test: bytes  # for Python's `re`; it looks at a byte or two


class Backreference(NamedTuple):
    number: int
    any_case: bool


Part: TypeAlias = OneOf | Series | Either | Repeat | Group | Atomic | Look | Anchor | Backreference


def widths(part: Part) -> tuple[float, float]:
    """The fewest and the most bytes that it can match."""
    match part:
        case OneOf():
            return 1, 1
        case Series(parts):
            each = list(map(widths, parts))
            return sum(least for least, _ in each), sum(most for _, most in each)
        case Either(parts):
            each = list(map(widths, parts))
            return min(least for least, _ in each), max(most for _, most in each)
        case Repeat(body, least, most):
            shortest, longest = widths(body)
            return shortest * least, math.inf if most is None or longest == math.inf else longest * most
        case Group(body) | Atomic(body):
            return widths(body)
        case Backreference():
            return 0, math.inf
        case Look() | Anchor():
            return 0, 0


def size(part: Part) -> int:
    """No fewer than the instructions that it becomes."""
    match part:
        case Series(parts):
            return 1 + sum(map(size, parts))
        case Either(parts):
            return 2 * len(parts) + sum(map(size, parts))
        case Repeat(body, least, most):
            return (size(body) + 2) * (most or least + 1)
        case Group(body) | Atomic(body) | Look(body):
            return size(body) + 2
        case _:
            return 1
