"""The machines that negotiators are keeping for wide jobs, and the mark on the job that holds one."""

from __future__ import annotations

from roostd.flocking import abroad, pool_of
from roostd.parallel import Reservation
from roostd.schedd.jobs import Job
from roostd.schedd.queue import Queue

MARK = "ExpectedStart"  # 0 while it cannot be known


class Reservations:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._kept: dict[str, tuple[frozenset[str], float]] = {}  # by pool: its machines, and `open_until`
        marked = (cluster for cluster in queue.clusters.values() if MARK in cluster.own_names)
        self._holder = next((job for each in marked for job in each.jobs.values() if MARK in job.own), None)

    def open_until(self, machine: str) -> float | None:
        """None if nobody is waiting for the machine."""
        kept = self._kept and self._kept.get(pool_of(machine))
        return kept[1] if kept and machine in kept[0] else None

    def announced(self, pool: str, reservation: Reservation | None) -> None:
        if reservation:
            machines = frozenset(abroad(pool, name) for name in reservation["machines"])
            self._kept[pool] = machines, reservation["open_until"]
        else:
            self._kept.pop(pool, None)
        if pool:
            return
        group = self._queue.groups.by_id.get(reservation["group"]) if reservation else None
        if reservation and group and list(group.order()) == list(reservation["order"]):
            self._mark(group.first(), int(reservation["start"] or 0))
        else:
            self._mark(None, 0)

    def _mark(self, job: Job | None, start: int) -> None:
        before, self._holder = self._holder, job
        if before and before is not job and self._queue.holds(before):
            before.unset(MARK)
            self._queue.journal.changed[before] = None
        if job and job.own.get(MARK) != start:
            job.set({MARK: start})
            self._queue.journal.changed[job] = None
