"""The collector as a process. Every other daemon has one link to it, and reaches the rest through it."""

from __future__ import annotations

import logging
import sqlite3
import time
from collections import deque
from typing import Any

from roostd.collector.core import SILENT, Directory
from roostd.collector.samples import Stretch, merged, thinned
from roostd.collector.store import UsageStore
from roostd.layout import Layout
from roostd.query import Query, Table
from roostd.shell.changes import Changes
from roostd.shell.daemon import Daemon, run_supervised
from roostd.shell.pacing import Pacer
from roostd.tables import page, select
from roostd.wire.framing import Message
from roostd.wire.link import Link, by_name

TICK_SECONDS = 2.0
RECENT_SECONDS = 3700  # the last hour is also kept tick by tick, in memory, so that graphs move
READINGS_SECONDS = 5.0  # how often watchers hear of reports that changed only load and the like
SEARCHED = ("Name", "State", "Activity", "RemoteOwner", "Users", "JobId", "JobIds", "OpSys", "Arch")

log = logging.getLogger(__name__)


class Collector(Daemon):
    def __init__(self, name: str, layout: Layout) -> None:
        super().__init__(name, layout)
        self._core = Directory()
        self._store = UsageStore(layout.spool / "usage.db")
        self._changes = Changes(Table.SLOTS, Table.MACHINES)
        self._announcer = Pacer(lambda: self._changes.touch(Table.SLOTS, Table.MACHINES))
        self._startds: dict[str, Link] = {}
        self._machines_on: dict[Link, dict[str, list[str]]] = {}  # with the job attributes that each reads
        self._schedd: Link | None = None
        self._negotiator: Link | None = None
        self._recent: deque[Stretch] = deque(maxlen=int(RECENT_SECONDS / TICK_SECONDS))
        self._unsaved: list[Stretch] = []
        self._sampled_at = time.time()

    async def start(self) -> None:
        from_daemons = (self.report_machine, self.withdraw, self.report_queue, self.negotiate, self.relay)
        from_clients = (self.query, self.summary, self.samples, self.timeline)
        handlers = by_name(*from_daemons, *from_clients)
        await self.serve({**handlers, "changes": self._changes.since}, self._link_closed)
        self.every(TICK_SECONDS, self._tick)

    def stop(self, fast: bool) -> None:
        self._sample(time.time())
        self._save(samples=True)
        self.finish()

    # Daemons

    def report_machine(self, link: Link, **report: Any) -> None:
        name = report["ad"]["Machine"]
        self._startds[name] = link
        if self._core.machine_reported(report, time.time()):
            self._announcer.soon()
        else:
            self._announcer.spaced(READINGS_SECONDS)
        reads = self._machines_on.setdefault(link, {})
        before, reads[name] = reads.get(name, []), report["job_attributes"]
        if before != reads[name]:
            self._tell_schedd_what_matters()
        self._tell_negotiator(name, report["answered"])

    def withdraw(self, _: Link, machine: str) -> None:
        self._core.machine_withdrew(machine, time.time())
        self._machine_gone(machine)

    def report_queue(
        self, link: Link, groups: dict[str, Any], users: dict[str, dict[str, int]], finished: int
    ) -> None:
        if link is not self._schedd:
            self._replace_schedd(link)
        self._core.queue_reported(groups, users, finished)
        if groups and self._negotiator:
            self._negotiator.notify("groups", groups=groups)

    def negotiate(self, link: Link) -> None:
        """From now on, send this link all that matching needs."""
        self._negotiator = link
        for name in self._core.machines:
            self._tell_negotiator(name, [])
        link.notify("groups", groups=self._core.groups)

    def relay(self, _: Link, machine: str, op: str, arguments: dict[str, Any]) -> None:
        if startd := self._startds.get(machine):
            startd.notify(op, **arguments)

    def _link_closed(self, link: Link) -> None:
        if link is self._schedd:
            self._replace_schedd(None)
        for name in self._machines_on.pop(link, {}):
            if self._startds.get(name) is link:
                del self._startds[name]
                self._core.machine_lost(name, time.time())
                self._machine_gone(name)

    def _replace_schedd(self, link: Link | None) -> None:
        if self._negotiator:
            self._negotiator.notify("groups", groups=dict.fromkeys(self._core.groups))
        self._core.queue_lost()
        self._schedd = link
        self._tell_schedd_what_matters()

    def _tell_schedd_what_matters(self) -> None:
        if self._schedd:
            self._schedd.notify("job_attributes", names=self._core.job_attributes())

    def _tell_negotiator(self, name: str, answered: list[str]) -> None:
        if self._negotiator is None:
            return
        machine = self._core.machines.get(name)
        if machine is None:
            self._negotiator.notify("machine", name=name, ad=None, claims=[], answered=answered)
        else:
            # A silent machine takes no more jobs, but those that it has may be running still.
            ad = None if machine.state == SILENT else machine.ad
            self._negotiator.notify("machine", name=name, ad=ad, claims=machine.claims, answered=answered)

    def _machine_gone(self, name: str) -> None:
        self._announcer.soon()
        self._tell_negotiator(name, [])

    # Clients

    def query(self, _: Link, table: str, query: dict[str, Any]) -> Message:
        asked = Query(**query)
        if Table(table) is Table.SLOTS:
            ads = self._core.slots(asked.names)
        else:
            ads = [machine.row() for machine in self._core.in_order(asked.names)]
        return page(select(ads, asked, SEARCHED), asked)

    def summary(self, _: Link) -> Message:
        return dict(self._core.totals())

    def samples(self, _: Link, start: float, end: float, points: int) -> Message:
        now = time.time()
        if now - self._sampled_at > TICK_SECONDS / 2:
            self._sample(now)
        stored = self._store.stretches(start, end, now)
        # Stored stretches that begin before the recent ones are taken whole; the recent ones follow.
        older = [s for s in stored if not self._recent or s.start < self._recent[0].start]
        boundary = max((stretch.end for stretch in older), default=0)
        stretches = thinned(older + [s for s in self._recent if s.start >= boundary], start, end, points)
        return {"samples": [(s.start, s.end - s.start, s.averages(), s.down) for s in stretches]}

    def timeline(self, _: Link, machine: str, start: float) -> Message:
        self._save(samples=False)
        return {"changes": self._store.timeline(machine, start)}

    # The clock

    def _tick(self) -> None:
        now = time.time()
        for name in self._core.expire(self.settings.number("CLASSAD_LIFETIME"), now):
            log.warning("%s is %s", name, "silent" if name in self._core.machines else "forgotten")
            self._machine_gone(name)
        self._sample(now)
        interval = self.settings.number("POOL_HISTORY_SAMPLING_INTERVAL")
        self._save(samples=bool(self._unsaved) and now // interval != self._unsaved[0].start // interval)

    def _sample(self, now: float) -> None:
        start, self._sampled_at = self._sampled_at, now
        if not 0 < now - start < 10 * TICK_SECONDS:  # the host slept, or its clock was set
            self._save(samples=True)
            return
        totals = {name: value * (now - start) for name, value in self._core.series().items()}
        finished, self._core.jobs_finished = self._core.jobs_finished, 0
        if finished:
            totals["finished"] = finished * 60
        stretch = Stretch(start, now, now - start, totals)
        self._recent.append(stretch)
        self._unsaved.append(stretch)

    def _save(self, samples: bool) -> None:
        try:
            transitions, self._core.transitions = self._core.transitions, []
            if transitions:
                self._store.add_transitions(transitions)
            if samples and self._unsaved:
                unsaved, self._unsaved = self._unsaved, []
                self._store.add(merged(unsaved))
        except sqlite3.Error as error:  # graphs are not worth the pool
            log.error("cannot store the pool's history: %s", error)


def main(name: str, settings: str, state: str) -> None:
    run_supervised(Collector, name, settings, state)
