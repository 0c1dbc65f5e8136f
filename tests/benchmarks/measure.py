"""What a benchmark is given, and what it gives back."""

import operator
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple


class Target(NamedTuple):
    words: str
    holds: Callable[[float, float], bool]
    bound: float


def at_most(bound):
    return Target("at most", operator.le, bound)


def at_least(bound):
    return Target("at least", operator.ge, bound)


class Result(NamedTuple):
    """With a rival, the target bounds the ratio of Roost's figure to the rival's; else the figure itself."""

    measure: str
    unit: str
    figure: float
    rival: str = ""
    rival_figure: float | None = None
    target: Target | None = None

    @property
    def ratio(self):
        return None if self.rival_figure is None else self.figure / self.rival_figure

    @property
    def missed(self):
        judged = self.figure if self.ratio is None else self.ratio
        return self.target is not None and not self.target.holds(judged, self.target.bound)


@dataclass
class Bench:
    scratch: Path
    short: bool  # small sizes and one run, only to show that the benchmark works

    @property
    def repeats(self):
        return 1 if self.short else 3

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def medians(self, *trials, repeats=None):
        """The median of each trial. They take turns, so that a busy minute slows them all alike."""
        rounds = [[trial() for trial in trials] for _ in range(repeats or self.repeats)]
        return [median(figures) for figures in zip(*rounds, strict=True)]


def seconds(work, *args):
    start = time.perf_counter()
    work(*args)
    return time.perf_counter() - start


def check(condition, complaint):
    """A figure counts only if the work was really done."""
    if not condition:
        raise RuntimeError(complaint)
