"""Stretches of time with totals, and how to merge them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple


class Stretch(NamedTuple):
    start: float
    end: float
    observed: float  # seconds of it in which the collector was running
    totals: dict[str, float]  # each series' value times the seconds for which it held

    @property
    def down(self) -> float:
        return max(0.0, round(self.end - self.start - self.observed, 3))

    def averages(self) -> dict[str, float]:
        return {name: round(total / self.observed, 4) for name, total in self.totals.items()}


def merged(stretches: Iterable[Stretch]) -> Stretch:
    parts = list(stretches)
    totals: dict[str, float] = {}
    for part in parts:
        for name, total in part.totals.items():
            totals[name] = totals.get(name, 0) + total
    start, end = min(part.start for part in parts), max(part.end for part in parts)
    return Stretch(start, end, sum(part.observed for part in parts), totals)


def thinned(stretches: Iterable[Stretch], start: float, end: float, points: int) -> list[Stretch]:
    """At most `points` stretches, from those that touch the span."""
    if end <= start or points < 1:
        return []
    width = (end - start) / points
    bins: dict[int, list[Stretch]] = {}
    for stretch in stretches:
        if stretch.end > start and stretch.start < end:
            bins.setdefault(max(int((stretch.start - start) / width), 0), []).append(stretch)
    return [merged(bins[index]) for index in sorted(bins)]
