"""The core and its store, kept in step: nothing is told to anyone until it has been committed."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path

from roostd.errors import RoostError
from roostd.jobs import Account, JobId
from roostd.query import Table
from roostd.schedd.admission import Site
from roostd.schedd.agents import Agents, Scribe
from roostd.schedd.checkpoints import ImageRules
from roostd.schedd.claims import Rules
from roostd.schedd.core import Scheduler
from roostd.schedd.history import History
from roostd.schedd.jobs import Job
from roostd.schedd.queue import Journal, Queue
from roostd.schedd.selection import local_id
from roostd.schedd.store import Store
from roostd.schedd.userlog import size_of
from roostd.settings import Settings
from roostd.shell.changes import Changes
from roostd.shell.files import replace_file
from roostd.shell.network import Network
from roostd.shell.pacing import Pacer
from roostd.wire.callers import Caller
from roostd.wire.link import Link

OUTBOX_SECONDS = 1.0  # until written records leave the outbox, if no other commit takes them
READINGS_SECONDS = 5.0  # how often watchers hear of running jobs' use


class Desk:
    def __init__(
        self,
        network: Network,
        on_commit: Callable[[Journal], None],
        on_failure: Callable[[RoostError], None],
    ) -> None:
        now, spool, settings = time.time(), network.layout.spool, network.settings
        self.network = network
        self._path = spool / "queue.db"
        self._on_commit, self._on_failure = on_commit, on_failure
        if not self._path.exists():
            self._path.touch(0o600)
        # Root must not even look at a user's path, which may be on a mount that hangs.
        self.store = Store(self._path, (lambda _: 0) if network.shared else size_of)
        self.agents = Agents(spool, network.shared)
        self.scribe = Scribe(self.store, self.agents, lambda: self._outbox_emptier.within(OUTBOX_SECONDS))
        self.queue = Queue(life=os.urandom(4).hex())
        try:
            self.store.recover()
            self.store.load(self.queue, settings.number("BATCH_LINGER"), now)
        except sqlite3.Error as error:
            raise RoostError(f"Cannot read {self._path}: {error}. The file was left as it is.") from None
        self.history = History(self.store)
        self.site = _site(settings)
        self._secret = _secret(spool / "images.key")
        self.scheduler = Scheduler(self.queue, _rules(settings, self._secret), now)
        self.changes = Changes(Table.JOBS, Table.BATCHES, Table.HISTORY)
        self.startds: dict[str, Link] = {}
        self._committer = Pacer(self._commit)
        self._outbox_emptier = Pacer(lambda: self._commit(empty_outbox=True))
        self._readings_announcer = Pacer(lambda: self.changes.touch(Table.JOBS))
        self._failed = False

    def configure(self, settings: Settings) -> None:
        self.site = _site(settings)
        self.scheduler.configure(_rules(settings, self._secret))
        self.queue.groups.say_again()
        self.commit_soon()

    def commit_soon(self) -> None:
        """At the end of this turn of the loop, together with whatever else happens in it."""
        self._committer.soon()

    def commit(self) -> None:
        self._committer.now()
        if self._failed:
            raise RoostError(f"The queue could not be written to {self._path}. The schedd's log says why.")

    def close(self) -> None:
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
        if job := queued or self.history.find(wanted.cluster, wanted.proc):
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

    def _commit(self, empty_outbox: bool = False) -> None:
        if self._failed:
            return
        journal, self.queue.journal = self.queue.journal, Journal()
        if journal.changed or journal.finished or (empty_outbox and self.store.outbox_is_stale):
            try:
                self.store.commit(journal, time.time())
            except sqlite3.Error as error:  # memory is ahead of the disk now, so only a restart is safe
                self._failed = True
                self._on_failure(RoostError(f"Cannot write {self._path}: {error}."))
                return
        self.scribe.write()
        for machine, op, arguments in journal.orders:
            if link := self.startds.get(machine):
                link.notify(op, **arguments)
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
