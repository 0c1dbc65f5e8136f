"""The startd as a process. It listens on nothing: it dials the collector and the schedd."""

from __future__ import annotations

import asyncio
import os
from typing import Any

from roostd.errors import RoostError
from roostd.flocking import as_guest, pool_of, why_unwelcome
from roostd.lang.classad import Ad
from roostd.layout import Layout
from roostd.shell import clock
from roostd.shell.daemon import run_supervised
from roostd.shell.pacing import Pacer
from roostd.startd import memory, sensors
from roostd.startd.confinement import Confinement
from roostd.startd.core import Machine
from roostd.startd.courier import Courier, Waybill
from roostd.startd.effects import Advertise, Benchmark, DismissStarter, Effect
from roostd.startd.host import Host
from roostd.startd.mounts import Mounts
from roostd.startd.senses import Senses
from roostd.startd.slot import Slot
from roostd.startd.terms import Terms, read_terms
from roostd.wire.link import Link, by_name
from roostd.wire.runs import Result, Usage, ran_out_of_disk

REPORT_SPACING = 0.1  # a stream of short jobs changes a slot far more often than anyone needs to hear


class Startd(Host):
    def __init__(self, name: str, layout: Layout) -> None:
        super().__init__(name, layout, by_name(self.store_image, self.fetch_image))
        self._confined: dict[str, int] = {}  # each claim's starter, which its death does not forget
        self._job_attributes = self._core.terms.job_attributes()
        self._reporter = Pacer(self._report)
        self._poller = Pacer(self._poll)
        self._mounts = Mounts(lambda: self.loop.call_soon_threadsafe(self._tick))
        from_collector = by_name(self.match, self.unmatch, self.queues, self.image_servers)
        self._collector = self.collector_uplink(from_collector, self._reporter.soon)
        self._courier = Courier(self.network, self._queues, self._execute, self._probed)

    def _survey(self) -> Machine:
        self._machine_name = self.network.machine_name(self.name)
        self._confinement = Confinement(self.settings, self._execute, master=os.getppid())
        self._senses = Senses(self.settings, self._execute, os.getppid(), self._sense, self.network.shared)
        return Machine(self._terms(), self._senses.read_all(), clock.now())

    async def start(self) -> None:
        self._poll()
        self.background(self._courier.probe(self.settings))
        self.background(self._collector.maintain())

    def apply_settings(self) -> None:
        self._senses.configure(self.settings)
        self._confinement.nice = self.settings.integer("JOB_RENICE_INCREMENT")
        self._core.readings = self._senses.read_all()  # a new policy must not be judged by old devices
        self._core.configure(self._terms(), clock.now())
        for slot in list(self._core.slots.values()):
            if pool_of(slot.schedd) not in ("", *self.settings.flock_from):
                self._core.stop_run(slot.claim, "its pool is no longer a guest there", "", clock.now())
        self._carry_out()
        self._job_attributes = self._core.terms.job_attributes()
        if not self._core.stopping:
            self._starters.renew_spare()  # one that has run a job cannot become less nice
        self.background(self._courier.probe(self.settings))
        self._poller.now()
        self._reporter.now()

    def _terms(self) -> Terms:
        facts = sensors.facts() | {"CgroupControllers": " ".join(self._confinement.controllers)}
        return read_terms(self._machine_name, self.settings, facts, sensors.gpus())

    # From the collector and the negotiator

    def queues(self, _: Link, addresses: dict[str, str]) -> None:
        self._queues.update(addresses, needed={slot.schedd for slot in self._core.slots.values()})

    def image_servers(self, _: Link, servers: list[Ad]) -> None:
        self._courier.servers = servers

    def match(self, _: Link, claim: str, group: str, job: Ad, **terms: Any) -> None:
        self._senses.freshen()
        self._core.match(claim, group, job, clock.now(), **terms)
        self._carry_out()

    def unmatch(self, _: Link, claim: str) -> None:
        self._core.unmatch(claim, clock.now())
        self._carry_out()

    # From schedds

    def activate(self, schedd: str, claim: str, run: str, job: Ad, lease: float, **orders: Any) -> None:
        if pool := pool_of(schedd):
            job, orders = (
                as_guest(job, schedd),
                {"sandbox": True, "as_guest": self.settings.text("FLOCK_ACCOUNT")},
            )
            if pool not in self.settings.flock_from or why_unwelcome(job):
                self._core.release(self._held_by(schedd, claim), clock.now())
        elif images := orders.pop("images", None):
            orders |= self._courier.expect(claim, Waybill(schedd, run, job, images))
        orders |= self._senses.toolbox.orders_for(job)
        super().activate(schedd, claim, run, job, lease, **orders)

    # From starters

    def usage(self, link: Link, usage: Usage, transferring: bool) -> None:
        self._confinement.lower_sessions(int(link.peer))
        self._check_limit(self._starters.claim_of(link))
        super().usage(link, usage, transferring)

    def ended(self, link: Link, result: Result) -> None:
        self._senses.toolbox.heed(result)
        if ran_out_of_disk(result):
            self._poller.now()
        self._check_limit(self._starters.claim_of(link))
        super().ended(link, result)

    async def store_image(self, link: Link, name: str, kind: str, taken: float) -> None:
        await self._courier.store(self._starters.claim_of(link), link.peer, name, kind, taken)

    async def fetch_image(self, link: Link, name: str) -> None:
        claim = self._starters.claim_of(link)
        if failure := await self._courier.fetch(claim, link.peer, name):
            self._core.cannot_resume(claim, failure)
            raise RoostError(failure["reason"])

    def _probed(self, checkpointing: Ad) -> None:
        self._core.probed(checkpointing)
        self._carry_out()

    def _bereaved(self, claim: str, how: str) -> None:
        self._check_limit(claim)
        super()._bereaved(claim, how)
        self._confinement.tidy()

    def _check_limit(self, claim: str) -> None:
        if claim in self._confined and (megabytes := self._confinement.limit_reached(self._confined[claim])):
            self._core.overran(claim, megabytes, clock.now())

    # The clock, and the core's effects

    def _poll(self) -> None:
        self._poller.within(self.settings.number("POLLING_INTERVAL"))
        folders, kind = self.settings.paths("SHARED_MOUNTS"), self.settings.text("SHARED_MOUNT_TYPE")
        self._mounts.look_again(folders, kind, self.loop.time())
        self._core.mounts_checked(self._mounts.problems(self.loop.time()))
        self._follow_clock()
        self._core.queues_checked(self._queues.unreachable(), clock.now())
        self._confinement.tidy()
        self._sense(self._senses.read_all())

    def _sense(self, readings: Ad) -> None:
        self._core.sense(readings, clock.now())
        self._carry_out()

    def _tick(self) -> None:
        self._core.mounts_checked(self._mounts.problems(self.loop.time()))
        super()._tick()

    def _report(self) -> None:
        interval = self.settings.number("POLLING_INTERVAL")
        report = self._core.report(clock.now())
        self._collector.notify(
            "report_machine", **report, interval=interval, job_attributes=self._job_attributes
        )

    async def _benchmark(self) -> None:
        from roostd.startd.benchmark import measure

        figures = await asyncio.to_thread(measure)
        self._core.benchmarked(figures, clock.now())
        self._carry_out()

    def _carry_out(self) -> None:
        super()._carry_out()
        self._senses.stand_guard(bool(self._core.slots))

    def _bring_about(self, effect: Effect) -> None:
        match effect:
            case Advertise(urgent):
                self._reporter.spaced(0 if urgent else REPORT_SPACING)
            case Benchmark():
                self.background(self._benchmark())
            case DismissStarter(claim):
                self._courier.forget(claim)
                self._confined.pop(claim, None)
        super()._bring_about(effect)

    def _tell_starter(self, slot: Slot, op: str, arguments: dict[str, Any]) -> None:
        if op == "run" and slot.run:
            pid = self._confined[slot.claim] = self._starters.assign(slot.claim, slot.owner).pid
            self._confinement.admit(pid, slot.request.cpus, memory.ceiling(self._core, slot, slot.run))
        super()._tell_starter(slot, op, arguments)

    def _part(self) -> None:
        self._confinement.close()
        self._collector.notify("withdraw", machine=self._machine_name)
        super()._part()


def main(name: str, settings: str, state: str) -> None:
    run_supervised(Startd, name, settings, state)
