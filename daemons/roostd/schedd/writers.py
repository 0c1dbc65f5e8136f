"""Clients' requests that change the queue. Each is answered only once it is committed."""

from __future__ import annotations

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable, Generator
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any

from roostd.errors import RoostError
from roostd.jobs import Account, Action
from roostd.lang.classad import Ad
from roostd.query import Query
from roostd.schedd import actions
from roostd.schedd.admission import Submission, checked_edit
from roostd.schedd.desk import Desk, no_such_job, not_yours
from roostd.schedd.jobs import IDLE, RUNNING, SUSPENDED, Job
from roostd.schedd.listing import selected_jobs
from roostd.schedd.selection import Selection, local_id
from roostd.shell.pacing import in_slices
from roostd.wire.framing import Message
from roostd.wire.link import Link

JOBS_A_COMMIT = 2000
ECHO_SECONDS = 2.0  # to wait for machines to carry out a suspend or a continue


class Writers:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._last_cluster = desk.store.last_cluster()
        self._arriving: dict[tuple[Link, int], Submission | None] = {}

    def begin_submit(self, link: Link) -> Message:
        """The cluster's number comes first, because the jobs' file names may hold it."""
        caller = link.caller
        if not caller.is_local:
            host = self._desk.site.name
            raise RoostError(
                f"Jobs are submitted on a submit host: log in to {host}, or use --pool ssh://{host}."
            )
        if caller.uid == 0 and self._desk.network.shared:
            raise RoostError(
                "A shared pool runs no jobs of root. Submit as an ordinary user, or use --pool personal."
            )
        if caller.user == str(caller.uid) and self._desk.network.shared:
            raise RoostError(f"This host cannot find the account of uid {caller.uid}. Is its NIS server up?")
        self._last_cluster += 1
        self._arriving[link, self._last_cluster] = None
        return {"cluster": self._last_cluster}

    def submit(
        self, link: Link, cluster: int, jobs: list[Ad], last: bool, shared: Ad | None = None
    ) -> Awaitable[None] | None:
        """Not a coroutine, so that the batches of a submit are taken in order."""
        self._take(link, cluster, jobs, last, shared or {})
        return self._desk.scribe.caught_up(_account(link)) if last else None

    def _take(self, link: Link, cluster: int, jobs: list[Ad], last: bool, shared: Ad) -> None:
        desk, now = self._desk, time.time()
        if (link, cluster) not in self._arriving:
            raise RoostError(f"The submit of cluster {cluster} was given up.")
        try:
            submission = self._arriving[link, cluster] or Submission(
                cluster, shared, _account(link), desk.site, now
            )
            self._arriving[link, cluster] = submission
            batch = submission.take(jobs)
            if not submission.cluster.jobs:
                raise RoostError("A submit needs at least one job.")
            submission.check_cap(sum(desk.queue.counts.get(link.caller.user, ())))
            desk.store.stage(submission.cluster, batch, commit=last)
        except Exception as error:
            self.abort_submit(link, cluster)
            if isinstance(error, sqlite3.Error):
                raise RoostError(f"The jobs could not be stored: {error}. Nothing was submitted.") from None
            raise
        if last:
            del self._arriving[link, cluster]
            desk.scribe.write()
            desk.queue.add(submission.cluster, now)
            desk.commit_soon()

    def abort_submit(self, link: Link, cluster: int) -> None:
        if (link, cluster) not in self._arriving:
            return
        # If this fails the rows stay, unseen, until the next start, and so does the number.
        with suppress(sqlite3.Error):
            if self._arriving.pop((link, cluster)):
                self._desk.store.discard(cluster)
            if cluster == self._last_cluster:
                self._last_cluster -= 1

    def link_closed(self, link: Link) -> None:
        for _, cluster in [key for key in self._arriving if key[0] is link]:
            self.abort_submit(link, cluster)

    async def act(self, link: Link, action: str, query: dict[str, Any], reason: str) -> Message:
        wanted, queue = Action(action), self._desk.queue
        if wanted is Action.RESUBMIT:
            return await self._resubmit(link, Query(**query))
        outcome, jobs = await self.apply(
            link,
            Query(**query),
            lambda job, now: actions.act(queue, job, wanted, link.peer, reason, now),
            lambda job: actions.why_not(job, wanted),
        )
        if wanted in (Action.SUSPEND, Action.CONTINUE):
            await self._await_machines(jobs, RUNNING if wanted is Action.SUSPEND else SUSPENDED)
        return outcome

    async def edit(self, link: Link, query: dict[str, Any], changes: dict[str, str]) -> Message:
        checked = dict(checked_edit(name, text) for name, text in changes.items())
        queue = self._desk.queue
        outcome, _jobs = await self.apply(
            link,
            Query(**query),
            lambda job, now: actions.edit(queue, job, checked, now),
            lambda job: actions.why_not(job, None),
        )
        return outcome

    async def apply(
        self, link: Link, query: Query, step: Callable[[Job, float], bool], why_not: Callable[[Job], str]
    ) -> tuple[Message, list[Job]]:
        """Takes the step with each selected job that the caller governs. Returns those that it applied to."""
        desk = self._desk
        selection = Selection(query, desk.site.name)
        problems = [problem for name in query.names if (problem := self._problem_with(name))]
        jobs = await in_slices(selected_jobs(desk.queue, selection, unexpanded=True))
        selected = len(jobs)
        jobs = _only(jobs, partial(desk.network.access.governs, link.caller), link, query, problems)
        # Unexpanded, then waiting, then running, so that no job moves up into the place that another leaves.
        jobs.sort(key=lambda job: (job.run is not None, job.status == IDLE))
        done: list[Job] = []

        def work() -> Generator[None]:
            for job in jobs:
                if desk.queue.holds(job) and step(job, time.time()):
                    done.append(job)
                    if len(done) % JOBS_A_COMMIT == 0:
                        desk.commit()
                elif job.proc in selection.procs.get(job.cluster.id, ()):
                    problems.append(why_not(job))
                yield

        await asyncio.shield(in_slices(work()))  # a client that goes away must not leave the work half done
        desk.commit()
        await desk.scribe.caught_up(_account(link))
        return {
            "done": len(done),
            "skipped": selected - len(done),
            "problems": problems,
            "clusters": [],
        }, done

    def _problem_with(self, name: str, finished_too: bool = False) -> str:
        desk = self._desk
        if (wanted := local_id(name, desk.site.name)) is None:
            return (
                ""
                if finished_too or any(desk.queue.counts.get(name, ()))
                else f"{name} has no jobs in the queue."
            )
        cluster = desk.queue.clusters.get(wanted.cluster)
        if cluster and (wanted.proc is None or wanted.proc in cluster.jobs):
            return ""
        if desk.history.find(wanted.cluster, wanted.proc):
            return "" if finished_too else f"Job {name} has finished. `roost history {name}` shows how."
        return str(no_such_job(name))

    async def _await_machines(self, jobs: list[Job], old_status: int) -> None:
        deadline = time.monotonic() + ECHO_SECONDS
        while any(job.status == old_status for job in jobs) and (rest := deadline - time.monotonic()) > 0:
            await self._desk.changes.next(rest)

    async def _resubmit(self, link: Link, query: Query) -> Message:
        desk = self._desk
        selection = Selection(query, desk.site.name)
        problems = [
            problem for name in query.names if (problem := self._problem_with(name, finished_too=True))
        ]
        jobs = await in_slices(selected_jobs(desk.queue, selection, unexpanded=True))
        desk.commit()
        jobs += desk.history.jobs(await in_slices(desk.history.select(query, selection)))
        jobs = _only(jobs, _account(link).__eq__, link, query, problems)  # a copy would run as the caller
        unique = {(job.cluster.id, job.proc): job for job in jobs}
        clusters = []
        for _, keys in groupby(sorted(unique), key=lambda key: key[0]):
            clusters.append(self._copy(link, [unique[key] for key in keys]))
        return {"done": len(unique), "skipped": 0, "problems": problems, "clusters": clusters}

    def _copy(self, link: Link, jobs: list[Job]) -> int:
        number: int = self.begin_submit(link)["cluster"]
        self._take(link, number, [dict(job.own) for job in jobs], last=True, shared=jobs[0].cluster.shared)
        return number


def _account(link: Link) -> Account:
    return Account(link.caller.user, link.caller.uid)


def _only(
    jobs: list[Job], may: Callable[[Account], bool], link: Link, query: Query, problems: list[str]
) -> list[Job]:
    """Others' jobs are left out, and are a problem only if they were asked for by name."""
    barred = {owner for owner in {job.cluster.account for job in jobs} if not may(owner)}
    for owner in sorted(barred) if query.names else ():
        first, *more = (job for job in jobs if job.cluster.account == owner)
        what = f"Job {first} and {len(more):,} more are" if more else f"Job {first} is"
        problems.append(not_yours(what, owner, link.caller))
    return [job for job in jobs if job.cluster.account not in barred] if barred else jobs
