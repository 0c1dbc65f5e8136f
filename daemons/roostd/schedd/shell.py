"""The schedd as a process."""

from __future__ import annotations

import asyncio
import gc
import sqlite3
from contextlib import suppress
from typing import Any

from roostd.ads import text_of
from roostd.errors import RoostError
from roostd.flocking import abroad
from roostd.jobs import annex_of
from roostd.lang.classad import Ad
from roostd.layout import Layout
from roostd.parallel import Reservation
from roostd.query import Table
from roostd.schedd.annex import AnnexKeeper
from roostd.schedd.debts import Debts
from roostd.schedd.desk import Desk
from roostd.schedd.flock import Flock
from roostd.schedd.jobs import REMOVED, Job
from roostd.schedd.queue import Journal
from roostd.schedd.readers import Readers, users
from roostd.schedd.relay import Relay
from roostd.schedd.spool import Spool
from roostd.schedd.steering import Steering
from roostd.schedd.transfers import Transfers
from roostd.schedd.workflows import Workflows
from roostd.schedd.writers import Writers
from roostd.shares import Debt
from roostd.shell import clock
from roostd.shell.access import Level, speaks_for
from roostd.shell.daemon import Daemon, run_supervised
from roostd.shell.mail import Postbox
from roostd.shell.pacing import Pacer, in_slices
from roostd.shell.reception import Requests
from roostd.wire.framing import Message
from roostd.wire.link import Link, by_name
from roostd.wire.runs import Result, Usage
from roostd.wire.succession import prevails

REPORT_SPACING = 0.1
GROUPS_A_REPORT = 2000
HOUSEKEEPING_SECONDS = 10.0
RECONCILING_SECONDS = 3600.0
POLICING_SHARE = 0.02  # of our time, at most, goes to the periodic rules of jobs that are not running
MAIL_PATIENCE = 5.0
SHORTEST_SLEEP = 1.0


class Schedd(Daemon):
    def __init__(self, name: str, layout: Layout) -> None:
        super().__init__(name, layout)
        gc.set_threshold(50_000, 20, 100)  # or loading a big queue would walk over it again and again
        self._desk = desk = Desk(self, self._committed)
        self._core = desk.scheduler
        self._readers, self._writers = Readers(desk), Writers(desk)
        self._transfers = Transfers(desk, self._job_running)
        self._postbox = Postbox()
        self._machines: dict[Link, str] = {}
        self._reporter = Pacer(self._report)
        self._finished_unreported = 0
        self._collector = self.collector_uplink(
            by_name(self.job_attributes, self.image_servers, self.call_in, self.reserved), self._introduce
        )
        self._spool = Spool(desk, self._collector)
        self._flock = Flock(desk)
        self._annex = AnnexKeeper(layout, self._has_local_jobs)

    async def start(self) -> None:
        read, write, steer = self._readers, self._writers, Steering(self._desk, self._writers)
        looking = (
            read.query,
            read.scan,
            read.summary,
            read.progress,
            read.output,
            read.events,
            read.whereabouts,
            self._spool.spool_space,
            self._flock.flocks,
        )
        news = (
            self.attach,
            self.renew,
            self.offer,
            self.usage,
            self.suspended,
            self.ended,
            Relay(self._desk.startds, self._job_running).reach_node,
        )
        changing = (write.begin_submit, write.submit, write.abort_submit, write.act, write.edit)
        requests: Requests = {
            Level.READ: {
                **by_name(*looking),
                **Workflows(self._desk).requests(),
                "changes": self._desk.changes.since,
            },
            Level.WRITE: by_name(*changing, steer.checkpoint, steer.migrate, steer.rollback, steer.prune),
            Level.RUNNER: by_name(*news, self._transfers.transfer),
            Level.EXECUTE: by_name(self.checkpointed) | self._spool.service.requests(),
        }
        await self.serve(requests, self._link_closed, port_setting="SCHEDD_PORT")
        self.background(self._collector.maintain())
        self.background(self._postbox.deliver())
        self.background(self._police())
        self.background(self._writers.follow_dependencies())
        self.background(self._annex.maintain())
        self._flock.configure()
        self.every(HOUSEKEEPING_SECONDS, self._keep_house)
        self.every(RECONCILING_SECONDS, self._spool.reconcile)
        self._desk.commit_soon()

    def apply_settings(self) -> None:
        self._desk.configure(self.settings)
        self._spool.service.configure(self.settings)
        self._annex.reconfigure()
        self._flock.configure()
        self._keep_house()

    def stop(self, fast: bool) -> None:
        async def wind_up() -> None:
            await self._annex.close(fast)
            with suppress(asyncio.TimeoutError):
                errands = asyncio.gather(self._postbox.emptied(), self._desk.scribe.caught_up())
                await asyncio.wait_for(errands, 0 if fast else MAIL_PATIENCE)
            self._desk.close()
            self.finish()

        self.background(wind_up())

    # From startds

    def attach(self, link: Link, ad: Ad, running: list[dict[str, Any]], results: dict[str, Result]) -> None:
        machine = text_of(ad, "Machine")
        if not (speaks_for(link.caller, machine) and self.network.access.admits(link.caller, Level.RUNNER)):
            link.refuse(f"{self.settings.host} does not know {machine} as an approved machine.")
            return
        machine = abroad(link.caller.pool, machine)
        if not prevails(link, self._desk.startds.get(machine)):
            return
        self._machines[link], self._desk.startds[machine] = machine, link
        self._core.attach(ad | {"Machine": machine}, running, results, clock.now())
        self._desk.commit_soon()

    def renew(self, link: Link) -> Message:
        self._core.renew(self._machine_on(link), clock.now())
        return {"lease": self._core.rules.lease}

    def offer(self, link: Link, claim: str, group: str, slot: Ad, ad: Ad) -> None:
        self._core.offer(claim, group, slot, ad | {"Machine": self._machine_on(link)}, clock.now())
        self._desk.commit_soon()

    def usage(self, link: Link, run: str, usage: Usage, transferring: bool) -> None:
        if self._job_running(link, run):
            self._core.used(run, usage, transferring, clock.now())
            self._desk.commit_soon()

    def suspended(self, link: Link, run: str, suspended: bool) -> None:
        if self._job_running(link, run):
            self._core.suspended(run, suspended, clock.now())
            self._desk.commit_soon()

    def checkpointed(self, link: Link, run: str, image: dict[str, Any], age: float) -> None:
        """An older image is dropped only once this is committed."""
        is_kept = self._core.checkpointed(self._machine_on(link), run, image, age, clock.now())
        self._desk.commit()
        if not is_kept:
            raise RoostError("This run has been given up.")
        if self._desk.stall:
            raise RoostError(f"{self._desk.stall} The image counts once it can be recorded.")

    def ended(self, link: Link, claim: str, run: str, result: Result, claim_lives: bool) -> None:
        self._core.ended(self._machine_on(link), claim, run, result, claim_lives, clock.now())
        self._desk.commit_soon()

    def _machine_on(self, link: Link) -> str:
        if link not in self._machines:
            raise RoostError("A machine must attach before it tells of its runs.")
        return self._machines[link]

    def _job_running(self, link: Link, run: str) -> Job | None:
        return self._core.job_on(self._machines.get(link, ""), run)

    def _link_closed(self, link: Link) -> None:
        self._writers.link_closed(link)
        self._spool.service.link_closed(link)
        machine = self._machines.pop(link, "")
        if self._desk.startds.get(machine) is link:
            del self._desk.startds[machine]
            self._core.detach(machine)
            self._desk.commit_soon()

    # The collector

    def job_attributes(self, _: Link, names: list[str]) -> None:
        self._desk.queue.groups.machines_read(names)
        self._desk.commit_soon()

    def image_servers(self, _: Link, servers: list[Ad]) -> None:
        self._spool.servers_changed(servers)

    def call_in(self, _: Link, debts: dict[str, Debt]) -> None:
        self._core.debts = Debts(debts)

    def reserved(self, _: Link, reservation: Reservation | None) -> None:
        self._core.reservations.announced("", reservation)
        self._desk.commit_soon()

    def _introduce(self) -> None:
        self._desk.queue.groups.say_again(from_scratch=True)
        self._reporter.soon()

    def _report(self) -> None:
        if not self._collector.connected:
            return
        groups = self._desk.queue.groups
        finished, self._finished_unreported = self._finished_unreported, 0
        changes = groups.take_changes(self._core.room, GROUPS_A_REPORT)
        self._collector.notify("report_queue", groups=changes, users=users(self._desk), finished=finished)
        if groups.urgent:
            self._reporter.soon()

    # After each commit, and by the clock

    def _committed(self, journal: Journal) -> None:
        queue = self._desk.queue
        self._writers.committed(journal)
        for job, run in journal.sandboxes_closed:
            self.background(self._transfers.close(job, run))
        for job in journal.finished:
            self._finished_unreported += job.status != REMOVED
        if journal.images_dropped:
            self._spool.drop(journal.images_dropped)
        for letter in journal.letters:
            self._postbox.post(letter, self.settings)
        if queue.groups.local:
            self._start_local()
        if queue.groups.urgent or journal.changed or journal.finished or journal.visible:
            self._reporter.spaced(0 if queue.groups.urgent else REPORT_SPACING)
            self._flock.queue_changed()

    def _start_local(self) -> None:
        annex = annex_of(self.settings.host)
        if annex not in self._desk.startds:
            self._annex.wake()
        elif not self._annex.is_closed and self._core.start_local(annex, clock.now()):
            self._desk.commit_soon()

    def _has_local_jobs(self) -> bool:
        """Runs that an earlier annex left count too: only a new one can say that they are gone."""
        return bool(self._desk.queue.groups.local or self._core.runs_on(annex_of(self.settings.host)))

    async def _police(self) -> None:
        next_full_round, asleep = 0.0, clock.time_asleep()
        while True:
            await asyncio.sleep(min(self.settings.number("PERIODIC_EXPR_INTERVAL"), HOUSEKEEPING_SECONDS))
            if step := clock.follow():  # here, where no round of policing holds an earlier date
                self._core.clock_was_set(step)
            now, before, asleep = clock.now(), asleep, clock.time_asleep()
            if asleep - before > SHORTEST_SLEEP:
                self._core.woke(now)
            self._core.expire_leases(now)
            self._core.checkpoints.tick(clock.now())
            await in_slices(self._core.police_running(clock.now()))
            if (began := self.loop.time()) >= next_full_round:
                await in_slices(self._core.police_waiting(clock.now()))
                pause = (self.loop.time() - began) / POLICING_SHARE
                next_full_round = began + max(pause, self.settings.number("PERIODIC_EXPR_INTERVAL"))
            self._desk.commit_soon()

    def _keep_house(self) -> None:
        desk = self._desk
        desk.queue.forget_old(self.settings.number("BATCH_LINGER"), clock.now())
        desk.commit()
        desk.agents.retire_idle()
        self._annex.rotate_log(self.settings.integer("MAX_DEFAULT_LOG"))
        # A cluster whose last jobs are not stored yet must keep its row. What fails is tried next time.
        with suppress(sqlite3.Error, RoostError), desk.reading_history():
            if not desk.stall and desk.store.trim_history(
                self.settings.integer("MAX_HISTORY_JOBS"), desk.queue
            ):
                desk.history.forget_searches()
                desk.changes.touch(Table.HISTORY)


def main(name: str, settings: str, state: str) -> None:
    run_supervised(Schedd, name, settings, state)
