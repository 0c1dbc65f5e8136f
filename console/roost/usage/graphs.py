"""Which graphs there are, and how samples become their stacked layers."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from roost.pools.base import Sample

DAY = 86400
PERIODS = {"hour": 3600, "day": DAY, "week": 7 * DAY, "month": 30 * DAY, "year": 365 * DAY}
MOST_LAYERS = 8  # more cannot be told apart
OTHERS = "(others)"  # no account can have this name


class Graph(NamedTuple):
    key: str  # its series are named `KEY.NAME`
    title: str
    order: tuple[str, ...] = ()  # from the bottom up; names not listed follow, the largest first


_STATES = ("Claimed", "Matched", "Preempting", "Unclaimed", "Owner", "Drained", "Unapproved", "Silent")
MACHINES = Graph("machines", "Machines by state", _STATES)
CORES = Graph("cores", "Cores by state", _STATES)
ACTIVITY = Graph(
    "activity",
    "Machines by activity",
    ("Busy", "Retiring", "Suspended", "Vacating", "Killing", "Benchmarking", "Idle"),
)
JOBS = Graph("jobs", "Jobs by status", ("Running", "Transferring", "Suspended", "Idle", "Unexpanded", "Held"))
USERS = Graph("user", "Cores in use by user")
GRAPHS = (MACHINES, ACTIVITY, JOBS, USERS)


class Layer(NamedTuple):
    name: str
    values: list[float]  # one for each sample
    mean: float  # over the time that the pool was up

    def figures(self) -> dict[str, float]:
        return {"mean": self.mean, "peak": max(self.values), "latest": self.values[-1]}


def layers(graph: Graph, samples: Sequence[Sample], most: int = MOST_LAYERS) -> list[Layer]:
    """The graph's series that are not always zero, from the bottom up. The smallest may be merged."""
    prefix = f"{graph.key}."
    series: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(samples))
    for index, sample in enumerate(samples):
        for name, value in sample.series.items():
            if value > 0 and name.startswith(prefix):
                series[name.removeprefix(prefix)][index] = value

    def layer(name: str, values: list[float]) -> Layer:
        area = sum(value * sample.up for value, sample in zip(values, samples, strict=True))
        return Layer(name, values, area / (sum(sample.up for sample in samples) or 1))

    place = {name: index for index, name in enumerate(graph.order)}
    found = [layer(name, values) for name, values in series.items()]
    found.sort(key=lambda each: (place.get(each.name, len(place)), -each.mean, each.name))
    if len(found) > most:
        rest = (each.values for each in found[most - 1 :])
        found[most - 1 :] = [layer(OTHERS, [sum(values) for values in zip(*rest, strict=True)])]
    return found


def peak(stack: Sequence[Layer]) -> float:
    """The greatest height of all the layers together."""
    return max(map(sum, zip(*(layer.values for layer in stack), strict=True)), default=0)


def columns(
    stack: Sequence[Layer], samples: Sequence[Sample], start: float, end: float, count: int
) -> list[list[float] | None]:
    """Each layer's average in `count` equal parts of a time. None where the pool was down throughout."""
    width = (end - start) / count
    covered = [0.0] * count
    areas = [[0.0] * len(stack) for _ in range(count)]
    for index, sample in enumerate(samples):
        left, right = (sample.time - start) / width, (sample.time + sample.seconds - start) / width
        for column in range(max(0, math.floor(left)), min(count, math.ceil(right))):
            share = min(right, column + 1) - max(left, column)
            covered[column] += share
            for level, layer in enumerate(stack):
                areas[column][level] += layer.values[index] * share
    return [
        [area / share for area in column] if share > 1e-6 else None
        for column, share in zip(areas, covered, strict=True)
    ]


def recorded_part(samples: Sequence[Sample], start: float, end: float) -> tuple[float, float]:
    """A time without its empty beginning, so that a young pool's samples fill the graph."""
    if not samples:
        return start, end
    last = samples[-1]
    if 0 < end - (last.time + last.seconds) < max(last.seconds, 60):
        end = last.time + last.seconds  # the next sample is not due yet, which is no gap
    return min(max(start, samples[0].time), end - 1), end
