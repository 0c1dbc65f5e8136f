"""Graphs of a pool: its jobs rebuilt from their dates, beside the samples of its machines."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from roost.pools.base import Sample
from roost.pools.htcondor import census
from roost.pools.htcondor.history import History, ended_at
from roost.pools.htcondor.sampler import KINDS
from roost.pools.htcondor.schedd import Schedd
from roostd.ads import integer_of, number_of, text_of
from roostd.collector.samples import Stretch
from roostd.jobs import ON_A_MACHINE, JobStatus
from roostd.lang.classad import Ad

_OF_JOBS = ("jobs", "user", "finished")
_FINEST = 10.0  # seconds


class Span(NamedTuple):
    series: str
    start: float
    end: float
    height: float


class Lives(NamedTuple):
    """Of one queue's jobs."""

    spans: list[Span]
    endings: list[float]
    known_from: float  # the history that was read says nothing of earlier times


async def lives(schedd: Schedd, history: History, start: float) -> Lives:
    """A job counts as idle until its last run began: its ad has no dates for the runs before that."""
    now = time.time()
    groups = [group for cluster in await census.take(schedd) for group in cluster.groups]
    ended = await history.back_to(start)
    spans = [span for group in groups for span in _queued(group, now)]
    spans += [span for job in ended if ended_at(job) > start for span in _finished(job)]
    first = min((number_of(job, "QDate") for job in (*groups, *ended)), default=now)
    return Lives(spans, list(map(ended_at, ended)), ended_at(ended[-1]) if history.is_cut_off else first)


def _queued(group: Ad, now: float) -> Iterator[Span]:
    jobs, since, status = integer_of(group, "JobCount"), ended_at(group), integer_of(group, "JobStatus")
    yield Span("jobs.Idle", number_of(group, "QDate"), since, jobs)
    if status in (JobStatus.IDLE, JobStatus.HELD, *ON_A_MACHINE):
        yield Span(f"jobs.{JobStatus(status).label}", since, now, jobs)
    if status in ON_A_MACHINE:
        yield Span(f"user.{text_of(group, 'Owner')}", since, now, jobs * integer_of(group, "RequestCpus", 1))


def _finished(job: Ad) -> Iterator[Span]:
    end = ended_at(job)
    began = number_of(job, "JobCurrentStartDate") or end
    stopped = min(end, began + number_of(job, "RemoteWallClockTime", end - began))
    yield Span("jobs.Idle", number_of(job, "QDate"), began, 1)
    yield Span("jobs.Running", began, stopped, 1)
    yield Span(f"user.{text_of(job, 'Owner')}", began, stopped, integer_of(job, "RequestCpus", 1))


def samples(
    queues: Sequence[Lives], stretches: Sequence[Stretch], start: float, end: float, points: int
) -> list[Sample]:
    stretches = [each for each in stretches if each.end > start and each.start < end]
    cut = [queue.known_from for queue in queues]
    jobs_from = max(cut, default=end)
    start, end = max(start, min([*cut, *(each.start for each in stretches), end])), min(end, time.time())
    if end <= start or points < 1:
        return []
    bins = _Bins(start, end, max(1, min(points, int((end - start) / _FINEST))))
    for queue in queues:
        for span in queue.spans:
            bins.add(span)
        for ending in queue.endings:
            bins.add(Span("finished", ending, ending + 1, 60))
    watched = _Bins(start, end, bins.count)
    for stretch in stretches:
        for name, average in {"": 1.0, **stretch.averages()}.items():
            watched.add(Span(name, stretch.start, stretch.end, average))
    found = []
    for index, (jobs, machines) in enumerate(zip(bins.averages(), watched.averages(), strict=True)):
        began, share = start + index * bins.width, machines.pop("", 0)
        knows_jobs = began + bins.width > jobs_from
        series = {name: round(value / share, 4) for name, value in machines.items()} if share else {}
        unknown = (*(() if share else KINDS), *(() if knows_jobs else _OF_JOBS))
        if share or knows_jobs:
            found.append(Sample(began, bins.width, series | (jobs if knows_jobs else {}), unknown=unknown))
    return found


class _Bins:
    """Averages over equal parts of a time. A span costs the same however many parts it covers."""

    def __init__(self, start: float, end: float, count: int) -> None:
        self.count, self.width = count, (end - start) / count
        self._start = start
        self._steps: defaultdict[str, list[float]] = defaultdict(lambda: [0.0] * (count + 2))

    def add(self, span: Span) -> None:
        if span.end <= span.start:
            return
        steps = self._steps[span.series]
        for moment, rise in ((span.start, span.height), (span.end, -span.height)):
            whole, part = divmod(min(max((moment - self._start) / self.width, 0), self.count), 1)
            steps[int(whole)] += rise * (1 - part)
            steps[int(whole) + 1] += rise * part

    def averages(self) -> Iterator[dict[str, float]]:
        levels = dict.fromkeys(self._steps, 0.0)
        for index in range(self.count):
            levels = {name: level + self._steps[name][index] for name, level in levels.items()}
            yield {name: rounded for name, level in levels.items() if (rounded := round(level, 6)) > 0}
