"""Clients' requests that change the queue. Each is answered only once it is committed."""

from __future__ import annotations

import asyncio
import sqlite3
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any

from roostd.errors import RoostError
from roostd.jobs import Account, Action, JobId
from roostd.lang.classad import Ad
from roostd.lang.dependencies import ASKED, Progress
from roostd.query import Query
from roostd.schedd import actions
from roostd.schedd.admission import Submission, checked_edit
from roostd.schedd.dependencies import Dependencies
from roostd.schedd.desk import Desk, no_such_job, not_yours
from roostd.schedd.jobs import IDLE, RUNNING, SUSPENDED, Fate, Job
from roostd.schedd.listing import selected_jobs
from roostd.schedd.queue import Journal
from roostd.schedd.selection import Selection, local_id
from roostd.schedd.submit_filter import SubmitFilter
from roostd.schedd.vetting import vet_edit, vet_submit
from roostd.shell import clock
from roostd.shell.pacing import in_slices
from roostd.wire.framing import Message
from roostd.wire.link import Link

JOBS_A_COMMIT = 2000
MOST_OPEN_SUBMITS, MOST_ARRIVING_JOBS = 1000, 2_000_000  # of one user
ECHO_SECONDS = 2.0  # to wait for machines to carry out a suspend or a continue


@dataclass
class _Unvetted:
    """A submit that is kept in memory until the filter has seen all of it."""

    shared: Ad
    plan: Submission
    jobs: list[Ad] = field(default_factory=list)
    is_whole: bool = False


class Writers:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._last_cluster = desk.numbering.last
        self._arriving: dict[tuple[Link, int], Submission | None] = {}
        self._unvetted: dict[tuple[Link, int], _Unvetted] = {}
        self._filter = SubmitFilter(desk.network)
        self._editing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._dependencies = Dependencies(desk.queue, self._endings)
        self._dependencies_due = asyncio.Event()

    # Submits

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
        if len(self._open_submits(link)) >= MOST_OPEN_SUBMITS:
            raise RoostError(
                f"You have {MOST_OPEN_SUBMITS:,} submits under way, which is the most. Let some finish, "
                "or end the program that began them."
            )
        self._last_cluster += 1
        self._arriving[link, self._last_cluster] = None
        return {"cluster": self._last_cluster}

    def submit(
        self, link: Link, cluster: int, jobs: list[Ad], last: bool, shared: Ad | None = None
    ) -> Awaitable[Message | None] | None:
        """Not a coroutine, so that the batches of a submit are taken in order."""
        with self._all_or_nothing(link, cluster):
            if len(jobs) + sum(map(self._jobs_in, self._open_submits(link))) > MOST_ARRIVING_JOBS:
                raise RoostError(
                    f"Your submits that are under way have over {MOST_ARRIVING_JOBS:,} jobs between them. "
                    "Nothing of this one was submitted. Submit it when the others have finished."
                )
        if self._filter.command or (link, cluster) in self._unvetted:
            self._keep_for_filter(link, cluster, jobs, last, shared or {})
            return self._take_if_accepted(link, cluster, "submit") if last else None
        self._take(link, cluster, jobs, last, shared or {})
        return self._desk.scribe.caught_up(_account(link)) if last else None

    def _keep_for_filter(self, link: Link, cluster: int, jobs: list[Ad], last: bool, shared: Ad) -> None:
        desk, key = self._desk, (link, cluster)
        with self._all_or_nothing(link, cluster):
            if key not in self._unvetted:
                if self._arriving[key]:
                    raise RoostError("The pool was given a submit filter meanwhile. Submit again.")
                plan = Submission(cluster, shared, _account(link), desk.site, clock.now())
                self._unvetted[key] = _Unvetted(shared, plan)
            kept = self._unvetted[key]
            if kept.is_whole:
                raise RoostError(f"The submit of cluster {cluster} went on after its last jobs.")
            kept.jobs += jobs
            kept.is_whole = last
            if not kept.jobs:
                raise RoostError("A submit needs at least one job.")
            kept.plan.check_cap(self._queued_by(link), arriving=len(kept.jobs))

    async def _take_if_accepted(self, link: Link, cluster: int, action: str) -> Message:
        with self._all_or_nothing(link, cluster):
            kept = self._unvetted[link, cluster]
            shared, jobs, notes = await vet_submit(self._filter, action, kept.plan, kept.shared, kept.jobs)

            def store() -> Generator[None]:
                for start in range(0, len(jobs), JOBS_A_COMMIT):
                    end = start + JOBS_A_COMMIT
                    self._take(link, cluster, jobs[start:end], end >= len(jobs), shared)
                    yield

            await in_slices(store())
        await self._desk.scribe.caught_up(_account(link))
        return {"notes": notes}

    def _take(self, link: Link, cluster: int, jobs: list[Ad], last: bool, shared: Ad) -> None:
        desk, now = self._desk, clock.now()
        with self._all_or_nothing(link, cluster):
            submission = self._arriving[link, cluster] or Submission(
                cluster, shared, _account(link), desk.site, now
            )
            self._arriving[link, cluster] = submission
            batch = submission.take(jobs)
            if not submission.cluster.jobs:
                raise RoostError("A submit needs at least one job.")
            submission.check_cap(self._queued_by(link))
            desk.check_room()
            self._dependencies.admit(submission.cluster, batch.jobs)
            desk.store.stage(submission.cluster, batch, commit=last)
        if last:
            with suppress(OSError):  # the queue has the number too
                desk.numbering.note(cluster)
            del self._arriving[link, cluster]
            self._unvetted.pop((link, cluster), None)
            desk.scribe.write()
            desk.queue.add(submission.cluster, now)
            self._dependencies.follow(submission.cluster)
            desk.commit_soon()

    @contextmanager
    def _all_or_nothing(self, link: Link, cluster: int) -> Iterator[None]:
        if (link, cluster) not in self._arriving:
            raise RoostError(f"The submit of cluster {cluster} was given up.")
        try:
            yield
        except BaseException as error:  # a client that gives up cancels us
            self.abort_submit(link, cluster)
            if isinstance(error, sqlite3.Error):
                raise self._desk.refusal(error) from None
            raise

    def _open_submits(self, link: Link) -> list[tuple[Link, int]]:
        return [key for key in self._arriving if key[0].caller.uid == link.caller.uid]

    def _jobs_in(self, key: tuple[Link, int]) -> int:
        if kept := self._unvetted.get(key):
            return len(kept.jobs)
        return len(submission.cluster.jobs) if (submission := self._arriving[key]) else 0

    def _queued_by(self, link: Link) -> int:
        return sum(self._desk.queue.counts.get(link.caller.user, ()))

    def abort_submit(self, link: Link, cluster: int) -> None:
        if (link, cluster) not in self._arriving:
            return
        self._unvetted.pop((link, cluster), None)
        # If this fails the rows stay, unseen, until the next start, and so does the number.
        with suppress(sqlite3.Error):
            if self._arriving.pop((link, cluster)):
                self._desk.store.discard(cluster)
            if cluster == self._last_cluster:
                self._last_cluster -= 1

    def link_closed(self, link: Link) -> None:
        for _, cluster in [key for key in self._arriving if key[0] is link]:
            self.abort_submit(link, cluster)

    # Dependencies

    def committed(self, journal: Journal) -> None:
        self._dependencies.finished(journal.finished)
        if self._dependencies.are_due:
            self._dependencies_due.set()

    async def follow_dependencies(self) -> None:
        desk = self._desk

        def work() -> Generator[None]:
            for _ in self._dependencies.review(clock.now()):
                if len(desk.queue.journal.changed) + len(desk.queue.journal.finished) >= JOBS_A_COMMIT:
                    desk.commit()
                yield

        while True:
            await desk.stored()
            self._dependencies_due.clear()
            await in_slices(work())
            desk.commit_soon()
            await self._dependencies_due.wait()

    def _endings(self, name: JobId) -> Progress:
        if self._desk.queue.journal.finished:
            self._desk.commit()
        stored = self._desk.store.endings(name)
        unstored = [  # while the desk is stalled
            job
            for job in self._desk.queue.journal.finished
            if job.cluster.id == name.cluster and name.proc in (None, job.proc)
        ]
        succeeded, failed, removed = (sum(job.fate() is fate for job in unstored) for fate in Fate)
        has_run = stored.has_run or any(job.count("NumJobStarts") for job in unstored)
        return Progress(
            0, stored.succeeded + succeeded, stored.failed + failed, stored.removed + removed, has_run
        )

    # Actions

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
        asked, wanted = dict(checked_edit(name, text) for name, text in changes.items()), Query(**query)
        if not self._filter.command and ASKED not in asked:
            return await self._edit(link, wanted, lambda _: asked)
        # One at a time, or two edits that each pass the filter could add up to what it would reject.
        async with self._editing[link.caller.user]:
            jobs = await self._governed(link, wanted, Selection(wanted, self._desk.site.name), [])
            vetted = await vet_edit(self._filter, link.caller.user, jobs, asked)
            await in_slices(self._dependencies.check_edits(vetted.changes))
            outcome = await self._edit(link, wanted, vetted.changes.get)
        return outcome | {"problems": outcome["problems"] + vetted.overruled}

    async def _edit(self, link: Link, query: Query, changes_of: Callable[[Job], Ad | None]) -> Message:
        def step(job: Job, now: float) -> bool:
            changes = changes_of(job)
            if changes is None or not actions.edit(self._desk.queue, job, changes, now):
                return False
            if ASKED in changes:
                self._dependencies.edited(job, now)
            return True

        return (await self.apply(link, query, step, lambda job: actions.why_not(job, None)))[0]

    async def _governed(
        self, link: Link, query: Query, selection: Selection, problems: list[str]
    ) -> list[Job]:
        """The selected jobs that the caller may act on."""
        jobs = await in_slices(selected_jobs(self._desk.queue, selection, unexpanded=True))
        governs = partial(self._desk.network.access.governs, link.caller)
        return _only(jobs, governs, link, query, problems)

    async def apply(
        self, link: Link, query: Query, step: Callable[[Job, float], bool], why_not: Callable[[Job], str]
    ) -> tuple[Message, list[Job]]:
        """Takes the step with each selected job that the caller governs. Returns those that it applied to."""
        desk = self._desk
        selection = Selection(query, desk.site.name)
        problems = [problem for name in query.names if (problem := self._problem_with(name))]
        jobs = await self._governed(link, query, selection, problems)
        # Unexpanded, then waiting, then running, so that no job moves up into the place that another leaves.
        jobs.sort(key=lambda job: (job.run is not None, job.status == IDLE))
        done: list[Job] = []

        def work() -> Generator[None]:
            for job in jobs:
                if desk.queue.holds(job) and step(job, clock.now()):
                    done.append(job)
                    if len(done) % JOBS_A_COMMIT == 0:
                        desk.commit()
                elif job.proc in selection.procs.get(job.cluster.id, ()):
                    problems.append(why_not(job))
                yield

        await asyncio.shield(in_slices(work()))  # a client that goes away must not leave the work half done
        desk.commit()
        if desk.stall and done:  # it is carried out even so, since removing a job may be what makes room
            problems.append(f"{desk.stall} This is done, but until it is written a restart would undo it.")
        await desk.scribe.caught_up(_account(link))
        return {
            "done": len(done),
            "skipped": len(jobs) - len(done),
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
        clusters: list[int] = []
        done = 0
        for _, keys in groupby(sorted(unique), key=lambda key: key[0]):
            originals, number = [unique[key] for key in keys], self.begin_submit(link)["cluster"]
            try:
                problems += await self._copy(link, originals, number)
            except RoostError as error:
                if not clusters:
                    raise
                problems.append(str(error))  # the copies that were made must still be told of
            else:
                clusters.append(number)
                done += len(originals)
        return {"done": done, "skipped": len(unique) - done, "problems": problems, "clusters": clusters}

    async def _copy(self, link: Link, jobs: list[Job], number: int) -> list[str]:
        """Returns what the submit filter said."""
        copies, shared = [dict(job.own) for job in jobs], jobs[0].cluster.shared
        if not self._filter.command:
            self._take(link, number, copies, last=True, shared=shared)
            return []
        self._keep_for_filter(link, number, copies, last=True, shared=shared)
        return list((await self._take_if_accepted(link, number, "resubmit"))["notes"])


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
