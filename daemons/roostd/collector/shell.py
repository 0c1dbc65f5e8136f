"""The collector as a process. Every other daemon has one link to it, and reaches the rest through it."""

from __future__ import annotations

import logging
from collections import deque
from typing import Any

from roostd.collector import guests
from roostd.collector.core import SILENT, Directory
from roostd.collector.hosts import Hosts
from roostd.collector.image_servers import ImageServers
from roostd.collector.keeping import Keeper
from roostd.collector.pair import Pair
from roostd.collector.priorities import Priorities
from roostd.collector.samples import Stretch, merged, thinned
from roostd.lang.classad import Ad
from roostd.layout import Layout
from roostd.parallel import Reservation
from roostd.query import Query, Table
from roostd.shell import clock
from roostd.shell.access import Level, speaks_for
from roostd.shell.changes import Changes
from roostd.shell.daemon import Daemon, run_supervised
from roostd.shell.pacing import Pacer
from roostd.shell.reception import Requests
from roostd.tables import page, projection, select, window
from roostd.wire.framing import Message
from roostd.wire.link import Link, by_name
from roostd.wire.succession import prevails

TICK_SECONDS = 2.0
RECENT_SECONDS = 3700  # the last hour is also kept tick by tick, in memory, so that graphs move
READINGS_SECONDS = 5.0  # how often watchers hear of reports that changed only load and the like
SEARCHED = ("Name", "State", "Activity", "RemoteOwner", "Users", "JobId", "JobIds", "OpSys", "Arch")

log = logging.getLogger(__name__)


class Collector(Daemon):
    def __init__(self, name: str, layout: Layout) -> None:
        super().__init__(name, layout)
        self._core = Directory()
        self._past = Keeper(self)
        self._changes = Changes(Table.SLOTS, Table.MACHINES)
        self._announcer = Pacer(lambda: self._changes.touch(Table.SLOTS, Table.MACHINES))
        self._startds: dict[str, Link] = {}
        self._machines_on: dict[Link, dict[str, list[str]]] = {}  # with the job attributes that each reads
        self._schedds: dict[str, Link] = {}
        self._guests_ports: dict[str, int] = {}
        self._pair = Pair(self, lambda: self._negotiator, self._start_afresh, lambda: self._hosts.changed())
        self._hosts: Hosts = Hosts(self.network, self._pair.describe)
        self._image_servers = ImageServers(self._tell_all_of_image_servers)
        self._negotiator: Link | None = None
        self._preemption_reads: list[str] = []
        self._priorities = Priorities(lambda: self._negotiator, self._pair.share)
        self._recent: deque[Stretch] = deque(maxlen=int(RECENT_SECONDS / TICK_SECONDS))
        self._unsaved: list[Stretch] = []
        self._sampled_at = clock.now()

    @property
    def master(self) -> Link | None:
        return self._master

    @property
    def callers(self) -> list[Link]:
        return self._reception.links if self._reception else []

    async def start(self) -> None:
        hosts = self._hosts
        from_masters = (hosts.list_daemons, hosts.pass_order, hosts.spread_settings, hosts.renew_certificate)
        reads = (self.query, self.summary, self.samples, self.timeline, self.presence, self.image_servers)
        from_clients = by_name(*reads, self._priorities.priorities)
        requests: Requests = {
            Level.HOST: by_name(self.report_host, *from_masters) | self._pair.from_hosts,
            Level.EXECUTE: by_name(self.report_machine, self.withdraw),
            Level.SUBMIT: by_name(self.report_queue, self._image_servers.prune_images),
            Level.GUEST: by_name(self.report_guests) | self._pair.from_guests,
            Level.CHECKPOINT: by_name(self._image_servers.report_image_server),
            Level.NEGOTIATOR: by_name(
                self.negotiate, self.relay, self.call_in, self.reserve, self.preemption_reads
            ),
            Level.ADMINISTRATOR: by_name(self._priorities.set_priority_factor, self._priorities.reset_usage),
            Level.READ: {**from_clients, "changes": self._changes.since},
        }
        self._pair.configure()
        await self.serve(requests, self._link_closed, port_setting="COLLECTOR_PORT")
        if self._reception and self.network.shared:
            self._reception.takes = self._pair.takes
        self.every(TICK_SECONDS, self._tick)

    def apply_settings(self) -> None:
        self._pair.configure()
        for link in list(self._schedds.values()):
            self._admit(link)
        for name, link in self._startds.items():
            if name in self._core.machines and self._core.machines[name].state != SILENT:
                self._core.approve(name, self._approves(link), clock.now())
                self._machine_changed(name)
        self._tell_of_queues(*self._machines_on, *self._hosts.masters.values())
        self._tell_all_of_image_servers()
        self._hosts.changed()

    def stop(self, fast: bool) -> None:
        self._sample(clock.now())
        self._save(samples=True)
        self.finish()

    # Daemons

    def report_host(self, link: Link, daemons: list[Ad]) -> None:
        if self._hosts.report_host(link, daemons):
            self._tell_of_queues(link)

    def report_machine(self, link: Link, **report: Any) -> None:
        name = report["ad"]["Machine"]
        if not speaks_for(link.caller, name):
            link.refuse(f"The machine {name} is certified as {link.caller.host}. Set FULL_HOSTNAME to that.")
            return
        self._startds[name] = link
        if self._core.machine_reported(report, clock.now(), self._approves(link)):
            self._announcer.soon()
        else:
            self._announcer.spaced(READINGS_SECONDS)
        if link not in self._machines_on:
            self._tell_of_queues(link)
            self._tell_of_image_servers(link)
        reads = self._machines_on.setdefault(link, {})
        before, reads[name] = reads.get(name, []), report["job_attributes"]
        if before != reads[name]:
            self._tell_what_matters(*self._schedds.values())
        self._tell_negotiator(name, report["answered"])

    def withdraw(self, link: Link, machine: str) -> None:
        if self._startds.get(machine) is link:
            self._core.machine_withdrew(machine, clock.now())
            self._machine_changed(machine)

    def report_queue(
        self, link: Link, groups: dict[str, Any], users: dict[str, dict[str, int]], finished: int
    ) -> None:
        host = link.caller.host
        if self._schedds.get(host) is not link:
            if not (self._admit(link) and prevails(link, self._schedds.get(host))):
                return
            self._forget_queue(host)
            self._schedds[host] = link
            self._tell_of_reservation(link)
            self._tell_what_matters(link)
            self._tell_of_image_servers(link)
            self._tell_of_queues(*self._machines_on, *self._hosts.masters.values())
        self._core.queue_reported(host, groups, users, finished)
        if groups and self._negotiator:
            self._negotiator.notify("groups", groups=groups)

    def report_guests(self, link: Link, groups: dict[str, Any], port: int) -> None:
        host = link.caller.host
        self._guests_ports[host] = int(port)
        known = self._core.queues[host].groups if self._schedds.get(host) is link else ()
        self.report_queue(link, guests.group_changes(host, known, groups), {}, 0)

    def negotiate(self, link: Link) -> None:
        """From now on, send this link all that matching needs."""
        if not prevails(link, self._negotiator):
            return
        self._negotiator = link
        for name in self._core.machines:
            self._tell_negotiator(name, [])
        for queue in self._core.queues.values():
            link.notify("groups", groups=queue.groups)

    def relay(self, _: Link, machine: str, op: str, arguments: dict[str, Any]) -> None:
        if startd := self._startds.get(machine):
            startd.notify(op, **arguments)

    def call_in(self, _: Link, debts: dict[str, Any]) -> None:
        for schedd in self._schedds.values():
            schedd.notify("call_in", debts=guests.debts_for(schedd.caller.pool, debts))

    def reserve(self, _: Link, reservation: Reservation | None) -> None:
        self._core.reserve(reservation)
        self._announcer.soon()
        self._tell_of_reservation(*self._schedds.values())

    def preemption_reads(self, _: Link, names: list[str]) -> None:
        self._preemption_reads = names
        self._tell_what_matters(*self._schedds.values())

    def _approves(self, link: Link) -> bool:
        return self.network.access.admits(link.caller, as_friend=Level.GUEST)

    def _admit(self, schedd: Link) -> bool:
        if not self._approves(schedd):
            schedd.refuse(f"{schedd.caller.host} is waiting for an administrator to approve it.")
        return not schedd.closed

    def _start_afresh(self) -> None:
        """The pool's daemons say everything again, to whichever manager leads now."""
        for link in self.callers:
            if link is not self._pair.link:
                link.close()
        if not self._pair.leads:
            self._hosts.forget_all()
            for name in list(self._core.machines):
                self._core.machine_withdrew(name, clock.now())

    def _link_closed(self, link: Link) -> None:
        self._pair.link_closed(link)
        self._hosts.link_closed(link)
        self._priorities.link_closed(link)
        self._image_servers.link_closed(link)
        if self._schedds.get(link.caller.host) is link:
            self._forget_queue(link.caller.host)
            self._tell_of_queues(*self._hosts.masters.values())
        for name in self._machines_on.pop(link, {}):
            if self._startds.get(name) is link:
                del self._startds[name]
                self._core.machine_lost(name, clock.now())
                self._machine_changed(name)

    def _forget_queue(self, host: str) -> None:
        self._schedds.pop(host, None)
        groups = self._core.queue_lost(host)
        if self._negotiator:
            self._negotiator.notify("groups", groups=dict.fromkeys(groups))

    def _tell_of_queues(self, *links: Link) -> None:
        """A schedd is reached where it called from, whatever its name resolves to."""
        addresses = {host: link.caller.address for host, link in self._schedds.items()}
        ours = {host: address for host, address in addresses.items() if host not in self._guests_ports}
        addresses |= {
            host: f"{addresses[host]} {self._guests_ports[host]}" for host in addresses.keys() - ours
        }
        for link in links:
            known = ours if self._hosts.masters.get(link.caller.host) is link else addresses
            link.notify("queues", addresses=known if self._approves(link) else {})

    def _tell_of_reservation(self, *schedds: Link) -> None:
        for schedd in schedds:
            schedd.notify(
                "reserved", reservation=guests.reservation_for(schedd.caller.pool, self._core.reservation)
            )

    def _tell_of_image_servers(self, *links: Link) -> None:
        servers = self._image_servers.answering(self.network.access.approves)
        for link in links:
            if not link.caller.pool:
                link.notify("image_servers", servers=servers)

    def _tell_all_of_image_servers(self) -> None:
        self._tell_of_image_servers(*self._machines_on, *self._schedds.values())

    def _tell_what_matters(self, *schedds: Link) -> None:
        for schedd in schedds:
            schedd.notify("job_attributes", names=self._core.job_attributes() + self._preemption_reads)

    def _tell_negotiator(self, name: str, answered: list[str]) -> None:
        if self._negotiator is None:
            return
        machine = self._core.machines.get(name)
        if machine is None:
            self._negotiator.notify("machine", name=name, ad=None, claims=[], answered=answered)
        else:
            # A silent machine takes no more jobs, but those that it has may be running still.
            ad = machine.ad if machine.takes_part else None
            self._negotiator.notify("machine", name=name, ad=ad, claims=machine.claims, answered=answered)

    def _machine_changed(self, name: str) -> None:
        self._announcer.soon()
        self._tell_negotiator(name, [])

    # Clients

    def query(self, _: Link, table: str, query: dict[str, Any]) -> Message:
        asked = Query(**query)
        if Table(table) is Table.SLOTS:
            return page(select(self._core.slots(asked.names), asked, SEARCHED), asked)
        machines = self._core.in_order(asked.names)
        if asked.names or asked.text or asked.constraint or asked.sort:
            return page(select((machine.row() for machine in machines), asked, SEARCHED), asked)
        shown = (machine.row() for machine in window(machines, asked))  # thousands of rows take a while
        return {"rows": list(map(projection(asked.attrs), shown)), "total": len(machines)}

    def summary(self, _: Link) -> Message:
        return dict(self._core.totals())

    def image_servers(self, _: Link) -> Message:
        return {"servers": self._image_servers.answering(self.network.access.approves)}

    def samples(self, _: Link, start: float, end: float, points: int) -> Message:
        now = clock.now()
        if now - self._sampled_at > TICK_SECONDS / 2:
            self._sample(now)
        stored = self._past.read(lambda store: store.stretches(start, end, now))
        # Stored stretches that begin before the recent ones are taken whole; the recent ones follow.
        older = [s for s in stored if not self._recent or s.start < self._recent[0].start]
        boundary = max((stretch.end for stretch in older), default=0)
        stretches = thinned(older + [s for s in self._recent if s.start >= boundary], start, end, points)
        return {"samples": [(s.start, s.end - s.start, s.averages(), s.down) for s in stretches]}

    def timeline(self, _: Link, machine: str, start: float) -> Message:
        self._save(samples=False)
        return {"changes": self._past.read(lambda store: store.timeline(machine, start))}

    def presence(self, _: Link, machine: str, start: float) -> Message:
        self._save(samples=True)
        return {"spells": self._past.read(lambda store: store.spells(machine, start))}

    # The clock

    def _tick(self) -> None:
        if step := clock.follow():
            self._core.clock_was_set(step)
            self._save(samples=True)  # no stretch may span the step
            self._sampled_at += step
            self._recent.clear()
        now = clock.now()
        for name in self._core.expire(self.settings.number("CLASSAD_LIFETIME"), now):
            log.warning("%s is %s", name, "silent" if name in self._core.machines else "forgotten")
            self._machine_changed(name)
        self._hosts.expire(self.settings.number("CLASSAD_LIFETIME"))
        self._sample(now)
        interval = self.settings.number("POOL_HISTORY_SAMPLING_INTERVAL")
        self._save(samples=bool(self._unsaved) and now // interval != self._unsaved[0].start // interval)

    def _sample(self, now: float) -> None:
        start, self._sampled_at = self._sampled_at, now
        if not self._pair.leads:  # it sees no pool, which is not to see an empty one
            return
        if not 0 < now - start < 10 * TICK_SECONDS:  # the host slept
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
        transitions, self._core.transitions = self._core.transitions, []
        if transitions:
            self._past.write(lambda store: store.add_transitions(transitions))
        if samples and self._unsaved:
            unsaved, self._unsaved = self._unsaved, []
            self._past.write(lambda store: store.add(merged(unsaved)))
        if samples and (spells := self._core.recorder.take_unsaved()):
            self._past.write(lambda store: store.add_spells(spells, clock.now()))


def main(name: str, settings: str, state: str) -> None:
    run_supervised(Collector, name, settings, state)
