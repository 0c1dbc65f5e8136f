"""Jobs that wait for other jobs to end.

All that is stored is each job's `WaitingForJobs`. The rest is an index, which a new schedd makes again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Mapping
from functools import cache, partial

from roostd.errors import RoostError
from roostd.jobs import JobId
from roostd.lang.classad import Ad
from roostd.lang.dependencies import (
    ASKED,
    WAITING,
    Dependency,
    Progress,
    parse,
    text_in,
    unknown_job,
    written,
)
from roostd.schedd.jobs import REMOVED, Cluster, Job
from roostd.schedd.queue import Queue

Endings = Callable[[JobId], Progress]  # of the jobs that have left the queue, committed or not


class Dependencies:
    def __init__(self, queue: Queue, endings: Endings) -> None:
        self._queue, self._endings = queue, endings
        # By what they wait for, so that the 100,000 jobs of an array are judged once.
        self._waiting: defaultdict[str, dict[Job, None]] = defaultdict(dict)
        self._concerned: defaultdict[JobId, set[str]] = defaultdict(set)
        self._due: dict[str, None] = {}
        for cluster in queue.clusters.values():
            self.follow(cluster)

    @property
    def are_due(self) -> bool:
        return bool(self._due)

    def admit(self, cluster: Cluster, jobs: Iterable[Job]) -> None:
        """Jobs that are about to be stored, and so must not be matched even for a moment."""
        if ASKED not in cluster.shared and ASKED not in cluster.own_names:
            return
        checked = cache(partial(self._checked, cluster.id))
        for job in jobs:
            if text := checked(_asked(job)):
                job.set({WAITING: text})

    def follow(self, cluster: Cluster) -> None:
        """One that is in the queue."""
        for job in cluster.jobs.values() if WAITING in cluster.own_names else ():
            self._follow(job)

    def check_edits(self, edits: Mapping[Job, Ad]) -> Generator[None]:
        checked = cache(self._checked)
        for job, changes in edits.items():
            if ASKED in changes:
                checked(job.cluster.id, text_in(changes[ASKED]))
            yield

    def edited(self, job: Job, now: float) -> None:
        """A run that has begun goes on."""
        if job.run is None:
            self._change(job, written(parse(_asked(job))), now)

    def finished(self, jobs: Iterable[Job]) -> None:
        for job in jobs if self._waiting or self._concerned else ():
            self._forget(job)
            for name in (JobId(job.cluster.id), JobId(job.cluster.id, job.proc)):
                self._due.update(dict.fromkeys(self._concerned.pop(name, ())))

    def review(self, now: float) -> Generator[None]:
        """Lets jobs go, or removes them, as far as what has ended allows."""
        due, self._due = self._due, {}
        for text in due:
            if text in self._waiting:
                yield from self._judge(text, now)

    def _checked(self, cluster: int, asked: str) -> str:
        """Jobs wait only for earlier clusters, so there can be no cycle."""
        wanted = parse(asked)
        for dependency in wanted:
            name = dependency.job
            if not self._in_queue(name) and not any(self._endings(name)):
                raise unknown_job(dependency)
            if name.cluster >= cluster:
                raise RoostError(f"Cluster {cluster} can wait only for earlier clusters, and not for {name}.")
        return written(wanted)

    def _judge(self, text: str, now: float) -> Generator[None]:
        left, verdict = [], ""
        for dependency in parse(text):
            progress = self._progress(dependency)
            if obstacle := dependency.obstacle(progress):
                verdict = dependency.never_met(obstacle)
                break
            if progress.queued:
                left.append(dependency)
        if not verdict and (rest := written(left)) == text:
            for dependency in left:
                self._concerned[dependency.job].add(text)
            yield
            return
        for job in self._waiting.pop(text, {}):
            if self._queue.holds(job) and job.status != REMOVED and job.own.get(WAITING) == text:
                self._queue.remove(job, verdict, now) if verdict else self._change(job, rest, now)
            yield

    def _progress(self, dependency: Dependency) -> Progress:
        name = dependency.job
        if not (queued := self._in_queue(name)):
            return self._endings(name)
        if name.proc is not None:
            return Progress(queued, 0, 0, 0, has_run=False)
        succeeded, failed, removed = self._queue.clusters[name.cluster].fates
        return Progress(queued, succeeded, failed, removed, has_run=bool(succeeded or failed))

    def _in_queue(self, name: JobId) -> int:
        if cluster := self._queue.clusters.get(name.cluster):
            return len(cluster.jobs) if name.proc is None else int(name.proc in cluster.jobs)
        return 0

    def _change(self, job: Job, text: str, now: float) -> None:
        self._forget(job)
        job.set({WAITING: text}) if text else job.unset(WAITING)
        self._follow(job)
        self._queue.move(job, job.status, now)

    def _follow(self, job: Job) -> None:
        if isinstance(text := job.own.get(WAITING), str):
            self._waiting[text][job] = self._due[text] = None

    def _forget(self, job: Job) -> None:
        if isinstance(text := job.own.get(WAITING), str) and text in self._waiting:
            self._waiting[text].pop(job, None)
            if not self._waiting[text]:
                del self._waiting[text]


def _asked(job: Job) -> str:
    return text_in(job.own.get(ASKED, job.cluster.shared.get(ASKED)))
