"""The time that a daemon gives its core: the date, but with no jumps that the core has not been told of.

A core measures by subtracting dates. So `now` runs on evenly when the host's clock is set, until the daemon
calls `follow`, and in the same turn moves the dates that its core holds by as much.
"""

from __future__ import annotations

import time
from typing import NamedTuple

SMALLEST_STEP = 0.1
_PRECISION = 0.002


class Deadline(NamedTuple):
    """It means the same to every process of a host, however long it takes to reach one."""

    clock: int
    at: float

    def left(self) -> float:
        return self.at - time.clock_gettime(self.clock)

    def later(self, seconds: float) -> Deadline:
        return Deadline(self.clock, self.at + seconds)


def this_moment(counting_sleep: bool) -> Deadline:
    clock = time.CLOCK_BOOTTIME if counting_sleep else time.CLOCK_MONOTONIC
    return Deadline(clock, time.clock_gettime(clock))


def uptime() -> float:
    """Counts while the machine sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def time_asleep() -> float:
    """Since the machine booted."""
    return uptime() - time.monotonic()


def now() -> float:
    return _booted_at + time.clock_gettime(time.CLOCK_BOOTTIME)


def follow() -> float:
    """Takes up the host's date. Returns the seconds by which that moved `now`, which is nearly always 0."""
    global _booted_at
    step = _date_of_boot() - _booted_at
    if abs(step) < SMALLEST_STEP:
        return 0
    _booted_at += step
    return step


def _date_of_boot() -> float:
    while True:  # being put aside between two readings would look like a step
        before, date, after = uptime(), time.time(), uptime()
        if after - before < _PRECISION:
            return date - before


_booted_at = _date_of_boot()
