"""Round numbers and round times for a graph's axes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from datetime import datetime, timedelta

from roost.usage.graphs import DAY

_MONTH = 30 * DAY
_TIME_STEPS = (
    *(1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)),
    *(DAY * days for days in (1, 2, 7, 14)),
    *(_MONTH * months for months in (1, 2, 3, 6, 12)),
)


def value_ticks(peak: float, most: int) -> list[int]:
    """At most `most` whole numbers at equal steps above zero, the last of which reaches `peak`."""
    peak = max(1.0, round(peak, 6))
    steps = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
    step = next(step for step in steps if step * max(1, most) >= peak)
    return [step * number for number in range(1, math.ceil(peak / step) + 1)]


def amount(value: float) -> str:
    """A count or an average in a few characters: 3, 0.4, 1200, 25k, 1.5M."""
    for size, suffix, least in ((1e6, "M", 999_950), (1e3, "k", 10_000)):
        if value >= least:
            return f"{round(value / size, 1):g}{suffix}"
    if 0 < value < 0.05:
        return "<0.1"
    return f"{round(value, 1 if value < 100 else 0):g}"


def time_ticks(start: float, end: float, most: int) -> list[tuple[float, str]]:
    """About `most` round local times, or fewer, with their labels."""
    step = next((step for step in _TIME_STEPS if (end - start) / step <= most), _TIME_STEPS[-1])
    moments = _round_times(datetime.fromtimestamp(start), step)
    shown = itertools.takewhile(lambda moment: moment.timestamp() <= end, moments)
    return [(moment.timestamp(), _label(moment, step)) for moment in shown if moment.timestamp() >= start]


def _round_times(near: datetime, step: int) -> Iterator[datetime]:
    """Counted on the calendar, so they stay round across a change of the clocks."""
    if step >= _MONTH:
        for months in itertools.count(near.year * 12, step // _MONTH):
            yield datetime(months // 12, months % 12 + 1, 1)
    a_monday = datetime(2001, 1, 1)
    stride = timedelta(seconds=step)
    for number in itertools.count((near - a_monday) // stride):
        yield a_monday + number * stride


def _label(moment: datetime, step: int) -> str:
    if step >= _MONTH:
        return f"{moment:%Y}" if moment.month == 1 else f"{moment:%b}"
    if step < 60:
        return f"{moment:%H:%M:%S}"
    return f"{moment:%H:%M}" if moment.hour or moment.minute else f"{moment.day} {moment:%b}"
