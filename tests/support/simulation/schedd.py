"""A stand-in for the schedd's shell, around its real core, store and event log."""

import sqlite3
from pathlib import Path

from roostd.jobs import Account
from roostd.schedd import actions
from roostd.schedd.admission import Submission
from roostd.schedd.claims import Rules
from roostd.schedd.core import Scheduler
from roostd.schedd.debts import Debts
from roostd.schedd.queue import Journal, Queue
from roostd.schedd.store import Store
from roostd.wire.succession import prevails
from tests.support.cores import SITE
from tests.support.simulation.engine import Process, Uplink


class Disk:
    """What a submit host keeps when its schedd dies."""

    def __init__(self, log):
        self.log = log
        self.store = Store(Path(":memory:"))
        self.results = {}  # by job, the `Program` whose files were transferred last
        self.is_full = False
        # The outbox is written last, so a commit that fails there has most to undo.
        self.store.database.create_function("is_full", 0, lambda: self.is_full)
        self.store.database.execute(
            """CREATE TEMP TRIGGER no_room BEFORE INSERT ON outbox WHEN is_full()
               BEGIN SELECT RAISE(ABORT, 'database or disk is full'); END"""
        )


class Schedd(Process):
    def __init__(self, world, host):
        super().__init__(world.engine, host)
        self._world, self._disk = world, world.disks[host.name]
        self._store, self.queue = self._disk.store, Queue(life=f"s{next(world.lives)}")
        self._store.recover()
        self._store.load(self.queue, 3600, self.now)
        self._rules = Rules(world.lease, claim_worklife=60, max_running=1000)
        self.core = Scheduler(self.queue, self._rules, self.now)
        self._startds = {}
        self._is_stalled = False
        self.is_doomed = False  # to die at one of the worst moments
        self._collector = Uplink(self, world.collector, self._introduce)
        self.every(1, self._police)

    def _dies_here(self):
        if self.is_doomed and self.random.random() < 0.3:
            self.engine.say(self, "dies in the middle of a step")
            self._world.kill(self)
        return not self.alive

    # From users

    def submit(self, owner, shared, jobs):
        """In two batches, as a big one is. Returns its cluster, if it is answered."""
        store, site = self._store, SITE._replace(name=self.host.name)
        shared = shared | {"UserLog": str(self._disk.log)}
        submission = Submission(store.last_cluster() + 1, shared, Account(owner, 1000), site, self.now)
        try:
            for batch, is_last in ((jobs[:1], False), (jobs[1:], True)):
                store.stage(submission.cluster, submission.take(batch), commit=is_last)
                if self._dies_here():
                    return None
        except sqlite3.Error:
            store.discard(submission.cluster.id)
            return None
        store.write_logs()
        self.queue.add(submission.cluster, self.now)
        self._commit_soon()
        return submission.cluster.id

    def act(self, job, action):
        actions.act(self.queue, job, action, "ana", "", self.now)
        self._commit_soon()

    # From other daemons

    def hear(self, link, op, arguments):
        super().hear(link, op, arguments)
        self._commit_soon()

    def attach(self, link, ad, running, results):
        if not prevails(link, self._startds.get(link.peer)):
            return
        self._startds[link.peer] = link
        self.core.attach(ad, running, results, self.now)

    def renew(self, link, request):
        self.core.renew(link.peer, self.now)
        link.notify("renewed", request=request, lease=self.core.rules.lease)

    def offer(self, _, **terms):
        self.core.offer(**terms, now=self.now)

    def usage(self, link, run, **news):
        if self.core.job_on(link.peer, run):
            self.core.used(run, **news, now=self.now)

    def suspended(self, link, run, suspended):
        if self.core.job_on(link.peer, run):
            self.core.suspended(run, suspended, self.now)

    def ended(self, link, **news):
        self.core.ended(link.peer, **news, now=self.now)

    def transfer(self, link, claim, run, program):
        if job := self.core.job_on(link.peer, run):
            self._disk.results[str(job)] = self._world.programs[program]
        link.notify("transferred", claim=claim, run=run, is_taken=bool(job))

    def call_in(self, _, debts):
        self.core.debts = Debts(debts)

    def reserved(self, _, reservation):
        self.core.reservations.announced("", reservation)

    def link_closed(self, link):
        if not self._collector.lost(link) and self._startds.get(link.peer) is link:
            del self._startds[link.peer]
            self.core.detach(link.peer)
            self._commit_soon()

    # Commits

    def _police(self):
        if step := self.follow_clock():
            self.core.clock_was_set(step)
        self.core.expire_leases(self.now)
        self._commit()

    def _commit_soon(self):
        self.within(self.random.random() * 0.05, self._commit)

    def _commit(self):
        journal = self.queue.journal
        if journal.changed or journal.finished:
            self._world.check()
            if self._dies_here():
                return
            try:
                self._store.commit(journal, self.now)
            except sqlite3.Error:
                self._stall(True)
                self._give(self.core.take_harmless_orders(self.now))
                return
            if self._dies_here():
                return
        self.queue.journal = Journal()
        self._store.write_logs()
        if journal.records and self._dies_here():
            return
        self._give(journal.orders)
        if self._is_stalled:
            self._stall(False)
            for link in self._startds.values():
                link.close()
        if self.queue.groups.urgent or journal.changed or journal.finished:
            self.within(0 if self.queue.groups.urgent else 0.1, self._report)

    def _stall(self, is_stalled):
        if is_stalled != self._is_stalled:
            self._is_stalled = is_stalled
            self.core.configure(self._rules._replace(max_running=0) if is_stalled else self._rules)
            self.queue.groups.say_again()
            self.within(0, self._report)

    def _give(self, orders):
        for machine, op, arguments in orders:
            if link := self._startds.get(machine):
                link.notify(op, **arguments)

    def _introduce(self):
        self.queue.groups.say_again(from_scratch=True)
        self._report()

    def _report(self):
        if self._collector.connected:
            self._collector.notify(
                "report_queue", groups=self.queue.groups.take_changes(self.core.room, 1000)
            )
