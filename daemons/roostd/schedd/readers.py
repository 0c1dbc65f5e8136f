"""Clients' requests that change nothing."""

from __future__ import annotations

import asyncio
import time
from collections import Counter, OrderedDict
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from roostd.ads import text_of
from roostd.errors import RoostError
from roostd.jobs import Account, JobStatus
from roostd.lang.classad import Ad
from roostd.lang.eventlog import Event, summary
from roostd.query import Query, Table
from roostd.schedd.desk import Desk, no_such_job, not_yours
from roostd.schedd.finished_workflows import FinishedWorkflows
from roostd.schedd.jobs import HELD, IDLE, UNEXPANDED, Job
from roostd.schedd.listing import batch_row, selected_batches, selected_jobs
from roostd.schedd.selection import Selection
from roostd.shell import clock
from roostd.shell.pacing import Pacer, in_slices
from roostd.tables import projection, window
from roostd.wire.framing import Message
from roostd.wire.link import Link

SCAN_ROWS = 1000
SCAN_BYTES = 4 << 20
VIEWS_KEPT = 8
COSTLY_SECONDS = 0.02  # a view that took longer to order is reused while the queue churns...
REUSE_FACTOR = 8  # ...for this many times as long as it took
PROGRESS_SECONDS = 0.1
STARTER_PATIENCE = 10.0
FILE_PATIENCE = 30.0


class View(NamedTuple):
    rows: Sequence[Any]
    revision: int
    good_until: float


class Readers:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._workflows = FinishedWorkflows(desk.store)
        self._views: OrderedDict[tuple[Table, str], View] = OrderedDict()
        self._reminder = Pacer(lambda: desk.changes.touch(Table.JOBS, Table.BATCHES))
        self._view_dropper = Pacer(self._views.clear)

    async def query(self, _: Link, table: str, query: dict[str, Any]) -> Message:
        kind, asked = Table(table), Query(**query)
        rows = await self._view(kind, asked)
        return {"rows": self._ads(kind, window(rows, asked), asked), "total": len(rows)}

    async def scan(self, _: Link, table: str, query: dict[str, Any]) -> AsyncGenerator[Message]:
        kind, asked = Table(table), Query(**query)
        rows = window(await self._select(kind, asked), asked)
        start = 0
        while start < len(rows):
            # Ads with a whole environment in them are a hundred times the size of others.
            size = len(str(self._ads(kind, rows[start : start + 1], asked)))
            end = start + max(min(SCAN_ROWS, SCAN_BYTES // size), 1)
            yield {"rows": self._ads(kind, rows[start:end], asked)}
            start = end

    def summary(self, _: Link) -> Message:
        self._desk.commit()
        minute, finished = int(clock.now() // 60), self._desk.queue.finished_by_minute
        return {"users": users(self._desk), "finished": [finished[minute - ago] for ago in range(59, -1, -1)]}

    async def progress(self, link: Link, ids: list[str], seen: list[int] | None) -> Message:
        """Answers at once when the jobs have settled, and otherwise when there is news worth a redraw."""
        loop = asyncio.get_running_loop()
        quiet_until = loop.time() + (PROGRESS_SECONDS if seen else 0)
        while True:
            await self._desk.stored()
            tally = self._tally(ids)
            rest = quiet_until - loop.time()
            if not any(tally[:2]) or (tally != seen and rest <= 0):
                await self._desk.scribe.caught_up(Account(link.caller.user, link.caller.uid))
                return {"tally": tally}
            await self._desk.changes.next(rest if tally != seen else None)
            if len(ids) > 100:
                await asyncio.sleep(len(ids) * 1e-4)  # so many are slow to count

    async def output(self, link: Link, job: str, attribute: str, offset: int, limit: int) -> Message:
        found = self._desk.governed_job(job, link.caller)
        if found.run and found.run.sandbox:
            with suppress(RoostError):  # it has just ended, or its machine is silent
                return await self._ask_starter(found, "peek", attribute=attribute, offset=offset, limit=limit)
        if not found.count("NumJobStarts"):  # a file of that name would be some earlier job's
            return {"data": b"", "offset": 0, "size": 0}
        ad = found.matched_ad()
        path = text_of(ad, "Err" if attribute == "Err" else "Out")
        path = path if path.startswith("/") else f"{text_of(ad, 'Iwd')}/{path}"
        reading = self._desk.agents.do(found.cluster.account, "read", path=path, offset=offset, limit=limit)
        try:
            return await asyncio.wait_for(reading, FILE_PATIENCE)
        except asyncio.TimeoutError:
            raise RoostError(f"Cannot read {path}: its file system does not answer.") from None

    def events(self, _: Link, job: str) -> Message:
        self._desk.commit()
        found = self._desk.job(job)
        ad = found.ad()
        return {"events": [(ad["QDate"], Event.SUBMIT, summary(Event.SUBMIT, ad)), *(found.events or ())]}

    async def whereabouts(self, link: Link, job: str) -> Message:
        """Where the job runs, if that is on the caller's host; else only which host that is."""
        found, caller = self._desk.job(job), link.caller
        if (caller.user, caller.uid) != found.cluster.account:
            raise RoostError(
                not_yours(f"Job {found} is", found.cluster.account, caller._replace(vouched=True))
            )
        startd = self._desk.startds.get(found.run.machine) if found.run else None
        if startd and (pool := startd.caller.pool):
            raise RoostError(f"Job {found} is a guest in the pool {pool}, where it can have no shell.")
        if startd and startd.caller.host != caller.host:
            return {"host": startd.caller.host, "job": f"{found}@{self._desk.site.name}"}
        return await self._ask_starter(found, "whereabouts")

    async def _ask_starter(self, job: Job, question: str, **arguments: object) -> Message:
        if job.run is None:
            raise RoostError(f"Job {job} is not running. `roost why {job}` says why.")
        if startd := self._desk.startds.get(job.run.machine):
            call = startd.call("ask_starter", claim=job.run.claim, question=question, **arguments)
            with suppress(asyncio.TimeoutError):
                return await asyncio.wait_for(call, STARTER_PATIENCE)
        raise RoostError(f"The machine that runs job {job} is not answering.")

    async def _view(self, table: Table, query: Query) -> Sequence[Any]:
        if table is Table.HISTORY:
            return await self._select(table, query)
        self._desk.commit()
        key = (table, repr(replace(query, attrs=(), offset=0, limit=None)))
        revision, began = self._desk.changes.revisions[table], time.monotonic()
        if view := self._views.get(key):
            if view.revision == revision and "time" not in query.constraint.lower():
                return view.rows
            if began < view.good_until:
                self._reminder.within(view.good_until - began)
                return view.rows
        worked = time.thread_time()  # a wait for a core does not make a view costly
        rows = await self._select(table, query)
        cost = time.monotonic() - began
        self._views.pop(key, None)
        if time.thread_time() - worked > COSTLY_SECONDS:
            self._views[key] = View(rows, revision, began + cost * REUSE_FACTOR)
            self._view_dropper.within(60)  # views keep finished jobs in memory
            if len(self._views) > VIEWS_KEPT:
                self._views.popitem(last=False)
        return rows

    async def _select(self, table: Table, query: Query) -> Sequence[Any]:
        desk = self._desk
        desk.commit()
        selection = Selection(query, desk.site.name)
        if table is Table.HISTORY:
            with desk.reading_history():
                if self._workflows.answers(query):
                    return await in_slices(self._workflows.select())
                return await in_slices(desk.history.select(query, selection))
        if table is Table.BATCHES:
            return await in_slices(selected_batches(desk.queue, selection, query.sort))
        jobs = await in_slices(selected_jobs(desk.queue, selection, query.sort))
        for job in list(desk.queue.journal.finished) if desk.stall else ():  # not yet in the history
            jobs += await in_slices(selection.among(job.cluster, [job]))
        return jobs

    def _ads(self, table: Table, rows: Sequence[Any], query: Query) -> list[Ad]:
        self._desk.commit()
        project = projection(query.attrs)
        if table is Table.BATCHES:
            return [project(batch_row(*row)) for row in rows]
        if table is Table.HISTORY:
            with self._desk.reading_history():
                rows = self._desk.history.jobs(rows)
        return [project(job.ad()) for job in rows]

    def _tally(self, ids: list[str]) -> list[int]:
        """The fields of a `Tally`."""
        desk = self._desk
        desk.commit()
        statuses: Counter[int] = Counter()
        fates: Counter[int] = Counter()
        wanted = {desk.job_id(name)[:2] for name in ids}
        for number, proc in wanted:
            if proc is None:
                cluster = desk.queue.clusters.get(number) or desk.queue.lingering.get(number)
                if cluster is None and (stored := desk.store.cluster(number)):
                    cluster = desk.store.with_totals(stored)
                if cluster is None:
                    raise no_such_job(str(number))
                statuses.update(dict(enumerate(cluster.counts)))
                fates.update(dict(enumerate(cluster.fates)))
            elif job := desk.queue.find(number, proc):
                statuses[job.status] += (number, None) not in wanted
            elif (fate := desk.history.fate(number, proc)) is not None:
                fates[fate] += (number, None) not in wanted
            else:
                raise no_such_job(f"{number}.{proc}")
        waiting = statuses[IDLE] + statuses[UNEXPANDED]
        running = statuses.total() - waiting - statuses[HELD]
        return [waiting, running, statuses[HELD], fates[0], fates[1], fates[2]]


def users(desk: Desk) -> dict[str, dict[str, int]]:
    """Each owner's jobs by status, and cores."""
    cores = desk.scheduler.cores_by_owner()
    return {
        owner: {
            **{status.label: counts[status] for status in JobStatus if counts[status]},
            "Cpus": cores.get(owner, 0),
        }
        for owner, counts in desk.queue.counts.items()
        if any(counts)
    }
