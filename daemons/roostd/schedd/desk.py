"""The core and its store, kept in step: nothing is told to anyone until it has been committed.

While the disk takes no commit, the desk is stalled: the journal grows and is tried again, leases are renewed,
no job starts, and machines keep their results.
"""

from __future__ import annotations

import asyncio
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from roostd.errors import DamagedFile, NoRoom, RoostError
from roostd.jobs import Account, JobId
from roostd.query import Table
from roostd.schedd.admission import Site
from roostd.schedd.agents import Agents, Scribe
from roostd.schedd.checkpoints import ImageRules
from roostd.schedd.claims import Rules
from roostd.schedd.core import Scheduler
from roostd.schedd.history import History
from roostd.schedd.jobs import Job
from roostd.schedd.numbering import Numbering
from roostd.schedd.queue import Journal, Order, Queue
from roostd.schedd.selection import local_id
from roostd.schedd.store import Store
from roostd.schedd.userlog import size_of
from roostd.settings import Settings
from roostd.shell import clock
from roostd.shell.changes import Changes
from roostd.shell.daemon import Daemon
from roostd.shell.database import explained, is_damage, may_pass, reading, suspicion
from roostd.shell.files import replace_file
from roostd.shell.pacing import Pacer
from roostd.shell.room import RETRY_SECONDS, SPOOL_RESERVE, TRY_LATER, free_bytes
from roostd.wire.callers import Caller
from roostd.wire.link import Link

OUTBOX_SECONDS = 1.0  # until written records leave the outbox, if no other commit takes them
READINGS_SECONDS = 5.0  # how often watchers hear of running jobs' use


class Desk:
    def __init__(self, schedd: Daemon, on_commit: Callable[[Journal], None]) -> None:
        now, layout, settings = clock.now(), schedd.layout, schedd.settings
        self.network = network = schedd.network
        self.complain = schedd.complain
        self._schedd, self._on_commit, self._path = schedd, on_commit, layout.queue
        self._secret = _secret(layout.images_key)
        self._rules = _rules(settings, self._secret)
        self.queue = Queue(life=os.urandom(4).hex())
        try:
            # Root must not even look at a user's path, which may be on a mount that hangs.
            self.store = Store(self._path, (lambda _: 0) if network.shared else size_of)
            with reading(self._path):
                self.store.recover()
                self.store.load(self.queue, settings.number("BATCH_LINGER"), now)
                self.scheduler = Scheduler(self.queue, self._rules, now)
                last_stored = self.store.last_cluster()
        except sqlite3.Error as error:
            raise explained(error, self._path, "open") from None
        except DamagedFile as error:
            raise schedd.advised(error, "queue") from None
        self.numbering = Numbering(layout.cluster_mark)
        self.numbering.note(last_stored)
        self.agents = Agents(layout.spool, network.shared)
        self.scribe = Scribe(
            self.store,
            self.agents,
            lambda: self._outbox_emptier.within(OUTBOX_SECONDS),
            partial(self.complain, "log"),
        )
        self.history = History(self.store)
        self.site = _site(settings)
        self.stall = ""  # why the journal cannot be committed
        self._retrier = Pacer(self._retry)
        self.changes = Changes(Table.JOBS, Table.BATCHES, Table.HISTORY)
        self.startds: dict[str, Link] = {}
        self._committer = Pacer(self._commit)
        self._outbox_emptier = Pacer(lambda: self._commit(empty_outbox=True))
        self._readings_announcer = Pacer(lambda: self.changes.touch(Table.JOBS))
        self._failed = False

    def configure(self, settings: Settings) -> None:
        self.site = _site(settings)
        self._rules = _rules(settings, self._secret)
        self._apply_rules()
        self.commit_soon()

    def commit_soon(self) -> None:
        """At the end of this turn of the loop, together with whatever else happens in it."""
        self._committer.soon()

    def commit(self) -> None:
        """It may stall instead. What must not be told before then awaits `stored`."""
        self._committer.now()
        if self._failed:
            raise RoostError(f"The queue could not be written to {self._path}. The schedd's log says why.")

    async def stored(self) -> None:
        self.commit()
        while self.stall:
            await asyncio.sleep(RETRY_SECONDS / 10)
            self.commit()

    def check_room(self) -> None:
        """For more jobs."""
        if self.stall:
            raise NoRoom(f"{self.stall} {TRY_LATER}")
        if (free := free_bytes(self._path.parent)) < SPOOL_RESERVE:
            # The file never shrinks, so what a refused submit took is free inside it. Its log is outside.
            unused = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
            (inside,) = self.store.database.execute(unused).fetchone()
            if free + min(inside, SPOOL_RESERVE * 3 // 4) < SPOOL_RESERVE:
                raise NoRoom(f"The disk of {self._path} is full, or nearly. {TRY_LATER}")

    def refusal(self, error: sqlite3.Error) -> RoostError:
        """Of a submit that could not be stored."""
        if is_damage(error):
            return RoostError(f"Nothing was submitted. {self._give_up(error)}")
        cause = explained(error, self._path)
        return RoostError(f"{cause} {TRY_LATER if isinstance(cause, NoRoom) else 'Nothing was submitted.'}")

    @contextmanager
    def reading_history(self) -> Iterator[None]:
        """Damage that only old jobs show is no reason to stop running new ones."""
        try:
            with reading(self._path, for_a_client=True):
                yield
        except DamagedFile as error:
            damage = self._schedd.advised(error, "queue")
            self.complain("history", f"Jobs run on, but part of the history cannot be read. {damage}")
            raise damage from None

    def close(self) -> None:
        self.stall = ""  # one last try
        self._commit(empty_outbox=True)
        self._failed = True
        self.scribe.stop()
        self.store.close()

    def job(self, name: str) -> Job:
        """One job, queued or finished. Of a cluster: its first queued job, or else its last to finish."""
        wanted = self.job_id(name)
        cluster = self.queue.clusters.get(wanted.cluster)
        queued = cluster and cluster.jobs.get(
            next(iter(cluster.jobs)) if wanted.proc is None else wanted.proc
        )
        if job := queued or self._finished(wanted):
            return job
        raise no_such_job(name)

    def governed_job(self, name: str, caller: Caller) -> Job:
        job = self.job(name)
        if not self.network.access.governs(caller, job.cluster.account):
            raise RoostError(not_yours(f"Job {job} is", job.cluster.account, caller))
        return job

    def job_id(self, name: str) -> JobId:
        if (wanted := local_id(name, self.site.name)) is None:
            raise RoostError(f"{name!r} is not a job's ID. Write 12 for a cluster, or 12.3 for one job.")
        return wanted

    def _finished(self, wanted: JobId) -> Job | None:
        for job in reversed(self.queue.journal.finished):
            if job.cluster.id == wanted.cluster and wanted.proc in (None, job.proc):
                return job
        with self.reading_history():
            return self.history.find(wanted.cluster, wanted.proc)

    def _commit(self, empty_outbox: bool = False) -> None:
        if self._failed:
            return
        journal = self.queue.journal
        is_due = journal.changed or journal.finished or (empty_outbox and self.store.outbox_is_stale)
        if self.stall or (is_due and not self._store(journal)):
            self._give_orders(self.scheduler.take_harmless_orders(clock.now()))
        else:
            self._announce(journal)

    def _store(self, journal: Journal) -> bool:
        try:
            self.store.commit(journal, clock.now())
        except sqlite3.Error as error:
            if not may_pass(error):
                self._give_up(error)
                journal.orders.clear()
                return False
            self._set_stall(str(explained(error, self._path)))
            self._retrier.within(RETRY_SECONDS)
            return False
        return True

    def _retry(self) -> None:
        if self._failed:
            return
        if self._store(journal := self.queue.journal):
            self._set_stall("")
            self._announce(journal)
            for link in list(self.startds.values()):
                link.close()  # each attaches again, which makes up for the orders that were dropped
        else:
            self.changes.touch(Table.JOBS, Table.BATCHES)
            self._on_commit(Journal(visible=True))

    def _set_stall(self, cause: str) -> None:
        if cause != self.stall:
            self.stall = cause
            meanwhile = "Running jobs go on and keep their results. No other starts until it can be written."
            self.complain("queue", cause and f"{cause} {meanwhile}")
            self._apply_rules()

    def _apply_rules(self) -> None:
        none = self._rules._replace(max_running=0, max_local=0, max_scheduler=0)
        self.scheduler.configure(none if self.stall else self._rules)
        self.queue.groups.say_again()

    def _give_up(self, error: sqlite3.Error) -> RoostError:
        """A start reads too little to find this damage again, unless it is told to read all."""
        self._failed = True
        with suppress(OSError):
            suspicion(self._path).touch()
        self._schedd.crash(damage := self._schedd.advised(explained(error, self._path), "queue"))
        return damage

    def _give_orders(self, orders: Iterable[Order]) -> None:
        """At once, since a slot stands idle until it hears of its next job."""
        told = set()
        for machine, op, arguments in orders:
            if link := self.startds.get(machine):
                link.notify(op, **arguments)
                told.add(link)
        for link in told:
            link.flush()

    def _announce(self, journal: Journal) -> None:
        self.queue.journal = Journal()
        self._give_orders(journal.orders)
        self.scribe.write()
        if journal.changed or journal.finished or journal.visible:
            self.changes.touch(Table.JOBS, Table.BATCHES, *([Table.HISTORY] if journal.finished else []))
        elif journal.readings:
            self._readings_announcer.spaced(READINGS_SECONDS)
        if self.store.outbox_is_stale:
            self._outbox_emptier.within(OUTBOX_SECONDS)
        self._on_commit(journal)


def no_such_job(name: str) -> RoostError:
    return RoostError(f"There is no job {name}. `roost q` and `roost history` list the jobs.")


def not_yours(what: str, owner: Account, caller: Caller) -> str:
    if caller.user != owner.name:
        return f"{what} {owner.name}'s, and you are {caller.user}."
    if not caller.vouched:
        return f"{what} yours to ask about only from a submit host, and {caller.host} is not one."
    return f"{what} of the {owner.name} with uid {owner.uid}, and yours on {caller.host} is {caller.uid}."


def _site(settings: Settings) -> Site:
    return Site(
        name=settings.host,
        filesystem_domain=settings.text("FILESYSTEM_DOMAIN"),
        default_memory=settings.integer("JOB_DEFAULT_REQUESTMEMORY"),
        default_disk=settings.integer("JOB_DEFAULT_REQUESTDISK"),
        shared_folders=settings.paths("SHARED_FOLDERS"),
        most_jobs=settings.value("MAX_JOBS_PER_OWNER"),
    )


def _secret(path: Path) -> bytes:
    if not path.exists():
        replace_file(path, os.urandom(32).hex(), 0o600)
    return path.read_bytes()


def _rules(settings: Settings, secret: bytes) -> Rules:
    return Rules(
        lease=settings.number("JOB_DEFAULT_LEASE_DURATION"),
        claim_worklife=settings.number("CLAIM_WORKLIFE"),
        max_running=settings.integer("MAX_JOBS_RUNNING"),
        max_local=settings.integer("MAX_LOCAL_JOBS_RUNNING"),
        max_scheduler=settings.integer("MAX_SCHEDULER_JOBS_RUNNING"),
        images=ImageRules(
            kept=settings.integer("CKPT_IMAGES_KEPT"),
            patience=settings.number("CKPT_SERVER_PATIENCE"),
            most_discarded=settings.number("MAX_DISCARDED_RUN_TIME"),
            secret=secret,
        ),
    )
