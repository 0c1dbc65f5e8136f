"""One stretch of a pool's past, and its totals."""

from __future__ import annotations

import time
from typing import NamedTuple

from roost.pools.base import Pool, Sample
from roost.usage.graphs import CORES, JOBS, PERIODS, recorded_part


class Period(NamedTuple):
    start: float
    end: float
    samples: list[Sample]

    def __str__(self) -> str:
        return f"{dated(self.start)} to {dated(self.end)}"

    def totals(self) -> dict[str, str]:
        """The headline figures, by what they count."""
        used, offered = self._sum("user."), self._sum(f"{CORES.key}.")
        queued = self._sum(f"{JOBS.key}.") / (sum(sample.up for sample in self.samples) or 1)
        finished = self._sum("finished") / 60
        return {
            f"{_jobs(finished)} finished": f"{finished:,.0f}",
            "core-hours used": f"{used / 3600:,.{1 if used < 360_000 else 0}f}",
            "of the cores in use": f"{min(1, used / offered) if offered else 0:.0%}",
            f"{_jobs(queued)} queued on average": f"{queued:,.0f}",
        }

    def _sum(self, prefix: str) -> float:
        return sum(_add_up(sample, prefix) * sample.up for sample in self.samples)


def _jobs(number: float) -> str:
    return "job" if round(number) == 1 else "jobs"


def dated(moment: float) -> str:
    """With its year, since a report may be read long after."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


async def read_period(pool: Pool, start: float, end: float, points: int) -> Period:
    """From the first sample on. A pool younger than the period is read again, in finer stretches."""
    samples = await pool.samples(start, end, points)
    while samples and samples[0].time > (start + end) / 2 and end - start > 60:
        start = samples[0].time
        samples = await pool.samples(start, end, points)
    return Period(*recorded_part(samples, start, end), samples)


async def read_last(pool: Pool, name: str, points: int) -> Period:
    """The last hour, day, week, month or year."""
    now = time.time()
    return await read_period(pool, now - PERIODS[name], now, points)


def _add_up(sample: Sample, prefix: str) -> float:
    return sum(value for name, value in sample.series.items() if name.startswith(prefix))
