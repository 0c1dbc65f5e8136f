"""The startd as a process. It listens on nothing: it dials the collector and the schedd."""

from __future__ import annotations

import asyncio
import os
import time
from contextlib import suppress
from typing import Any

from roostd.ckpt.images import Pass
from roostd.errors import PoolUnavailable, RoostError
from roostd.lang.classad import Ad
from roostd.layout import Layout
from roostd.shell.daemon import Daemon, run_supervised
from roostd.shell.pacing import Pacer
from roostd.startd import memory, sensors
from roostd.startd.confinement import Confinement
from roostd.startd.core import Machine
from roostd.startd.courier import Courier, Waybill
from roostd.startd.effects import Advertise, Benchmark, DismissStarter, KillStarter, TellSchedd, TellStarter
from roostd.startd.leases import Leases
from roostd.startd.mounts import Mounts
from roostd.startd.queues import Queues
from roostd.startd.senses import Senses
from roostd.startd.slot import Slot
from roostd.startd.starters import Starters
from roostd.startd.sweep import sweep
from roostd.startd.terms import Terms, read_terms
from roostd.wire.framing import Message
from roostd.wire.link import Link, by_name
from roostd.wire.runs import Result, Usage, evicted

REPORT_SPACING = 0.1  # a stream of short jobs changes a slot far more often than anyone needs to hear
PARTING_SECONDS = 2.0  # to wait, when stopping, for the schedd to store the last results


class Startd(Daemon):
    def __init__(self, name: str, layout: Layout) -> None:
        super().__init__(name, layout)
        self._execute = layout.execute(name)
        self._execute.mkdir(parents=True, exist_ok=True)
        # First, since attaching tells a schedd that those runs are gone.
        sweep(list(self._execute.iterdir()))
        self._machine_name = self.network.machine_name(name)
        self._confinement = Confinement(self.settings, self._execute, master=os.getppid())
        self._senses = Senses(self.settings, self._execute, os.getppid(), self._sense)
        self._confined: dict[str, int] = {}  # each claim's starter, which its death does not forget
        from_starters = by_name(self.usage, self.ended, self.transfer, self.store_image, self.fetch_image)
        self._starters = Starters(self._execute, from_starters, self._bereaved)
        self._core = Machine(self._terms(), self._senses.read_all(), time.time())
        self._job_attributes = self._core.terms.job_attributes()
        self._reporter = Pacer(self._report)
        self._poller = Pacer(self._poll)
        self._ticker = Pacer(self._tick)
        self._parting = Pacer(self._part)
        self._mounts = Mounts(lambda: self.loop.call_soon_threadsafe(self._tick))
        from_collector = by_name(self.match, self.unmatch, self.queues, self.image_servers)
        self._collector = self.collector_uplink(from_collector, self._reporter.soon)
        orders = (
            self.activate,
            self.release,
            self.settled,
            self.stop_run,
            self.suspend_run,
            self.checkpoint_run,
            self.ask_starter,
        )
        self._queues = Queues(self.network, by_name(*orders), self._attach, self._detach)
        self._courier = Courier(self.network, self._queues, self._execute, self._probed)
        lease = self.settings.number("JOB_DEFAULT_LEASE_DURATION")
        self._leases = Leases(self._core.slots, self._queues, self._starters, lease, self.background)

    async def start(self) -> None:
        self._poll()
        self.background(self._courier.probe(self.settings))
        self.background(self._collector.maintain())

    def apply_settings(self) -> None:
        self._senses.configure(self.settings)
        self._confinement.nice = self.settings.integer("JOB_RENICE_INCREMENT")
        self._core.readings = self._senses.read_all()  # a new policy must not be judged by old devices
        self._core.configure(self._terms(), time.time())
        self._carry_out()
        self._job_attributes = self._core.terms.job_attributes()
        if not self._core.stopping:
            self._starters.renew_spare()  # one that has run a job cannot become less nice
        self.background(self._courier.probe(self.settings))
        self._poller.now()
        self._reporter.now()

    def stop(self, fast: bool) -> None:
        self._core.stop(fast, time.time())
        self._carry_out()

    def _terms(self) -> Terms:
        facts = sensors.facts() | {"CgroupControllers": " ".join(self._confinement.controllers)}
        return read_terms(self._machine_name, self.settings, facts, sensors.gpus())

    # From the collector and the negotiator

    def queues(self, _: Link, addresses: dict[str, str]) -> None:
        self._queues.update(addresses, needed={slot.schedd for slot in self._core.slots.values()})

    def image_servers(self, _: Link, servers: list[Ad]) -> None:
        self._courier.servers = servers

    def match(self, _: Link, claim: str, group: str, job: Ad, **displacing: Any) -> None:
        self._senses.freshen()
        self._core.match(claim, group, job, time.time(), **displacing)
        self._carry_out()

    def unmatch(self, _: Link, claim: str) -> None:
        self._core.unmatch(claim, time.time())
        self._carry_out()

    # From schedds

    def activate(
        self,
        schedd: str,
        claim: str,
        run: str,
        job: Ad,
        sandbox: bool,
        lease: float,
        images: Pass | None = None,
    ) -> None:
        nice, path = self.settings.integer("JOB_RENICE_INCREMENT"), self.settings.text("JOB_DEFAULT_PATH")
        orders = {
            "sandbox": sandbox,
            "lease": lease,
            "nice": nice,
            "path": path,
            "as_owner": self.network.shared,
        }
        if images:
            orders |= self._courier.expect(claim, Waybill(schedd, run, job, images))
        self._core.activate(schedd, claim, run, job, orders, time.time())
        self._leases.granted(lease)
        self._carry_out()

    def release(self, _: str, claim: str) -> None:
        self._core.release(claim, time.time())
        self._carry_out()

    def settled(self, schedd: str, run: str) -> None:
        self._core.settled(schedd, run)
        self._carry_out()

    def stop_run(self, _: str, claim: str, reason: str, signal: str, checkpoint: bool = True) -> None:
        self._core.stop_run(claim, reason, signal, time.time(), checkpoint)
        self._carry_out()

    def checkpoint_run(self, _: str, claim: str) -> None:
        self._core.checkpoint_run(claim, time.time())
        self._carry_out()

    def suspend_run(self, _: str, claim: str, suspend: bool) -> None:
        self._core.suspend_run(claim, suspend, time.time())
        self._carry_out()

    async def ask_starter(self, _: str, claim: str, question: str, **arguments: Any) -> Message:
        if (starter := self._starters.by_claim.get(claim)) is None:
            raise RoostError("The job is not running.")
        if question not in ("peek", "whereabouts"):
            raise RoostError(f"A starter answers no {question!r}.")
        return await (await starter.link).call(question, **arguments)

    def _attach(self, schedd: str) -> None:
        self._core.attach(schedd, time.time())
        self._carry_out()
        self._leases.renew_soon()

    def _detach(self, schedd: str) -> None:
        self._core.detach(schedd, time.time())
        self._carry_out()

    # From starters

    def usage(self, link: Link, usage: Usage, transferring: bool) -> None:
        claim = self._starters.claim_of(link)
        self._confinement.lower_sessions(int(link.peer))
        self._check_limit(claim)
        self._core.used(claim, usage, transferring, time.time())
        self._carry_out()

    def ended(self, link: Link, result: Result) -> None:
        claim = self._starters.claim_of(link)
        self._check_limit(claim)
        self._core.ended(claim, result, time.time())
        self._carry_out()

    async def transfer(self, link: Link, **arguments: Any) -> Message:
        """Every step can be repeated, so a transfer outlasts a restart of the schedd."""
        slot = self._core.slots.get(self._starters.claim_of(link))
        run = slot and slot.run
        while slot and run and slot.run is run:
            with suppress(PoolUnavailable):
                schedd = await self._queues.uplinks[slot.schedd].link()
                return await schedd.call("transfer", run=run.id, **arguments)
        raise RoostError("This run has been given up.")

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
        now = time.time()
        self._check_limit(claim)
        self._core.ended(claim, evicted(f"its starter died ({how})"), now, starter_lives=False)
        self._core.release(claim, now)
        self._confinement.tidy()
        self._carry_out()

    def _check_limit(self, claim: str) -> None:
        if claim in self._confined and (megabytes := self._confinement.limit_reached(self._confined[claim])):
            self._core.overran(claim, megabytes, time.time())

    # The clock, and the core's effects

    def _poll(self) -> None:
        self._poller.within(self.settings.number("POLLING_INTERVAL"))
        folders, kind = self.settings.paths("SHARED_MOUNTS"), self.settings.text("SHARED_MOUNT_TYPE")
        self._mounts.look_again(folders, kind, self.loop.time())
        self._core.mounts_checked(self._mounts.problems(self.loop.time()))
        self._confinement.tidy()
        self._sense(self._senses.read_all())

    def _sense(self, readings: Ad) -> None:
        self._core.sense(readings, time.time())
        self._carry_out()

    def _tick(self) -> None:
        self._core.mounts_checked(self._mounts.problems(self.loop.time()))
        self._core.tick(time.time())
        self._carry_out()

    def _report(self) -> None:
        interval = self.settings.number("POLLING_INTERVAL")
        report = self._core.report(time.time())
        self._collector.notify(
            "report_machine", **report, interval=interval, job_attributes=self._job_attributes
        )

    async def _benchmark(self) -> None:
        from roostd.startd.benchmark import measure

        figures = await asyncio.to_thread(measure)
        self._core.benchmarked(figures, time.time())
        self._carry_out()

    def _carry_out(self) -> None:
        core = self._core
        effects, core.effects = core.effects, []
        for effect in effects:
            match effect:
                case Advertise(urgent):
                    self._reporter.spaced(0 if urgent else REPORT_SPACING)
                case TellSchedd(schedd, op, arguments):
                    self._queues.notify(schedd, op, arguments)
                case TellStarter(claim, op, arguments) if claim in core.slots:
                    self._tell_starter(core.slots[claim], op, arguments)
                case DismissStarter(claim):
                    self._courier.forget(claim)
                    self._confined.pop(claim, None)
                    self._starters.dismiss(claim)
                case KillStarter(claim):
                    self._starters.kill(claim)
                case Benchmark():
                    self.background(self._benchmark())
        self._senses.stand_guard(bool(core.slots))
        if (deadline := core.next_deadline()) is not None:
            self._ticker.within(deadline - time.time())
        if core.stopping and not core.slots:
            self._starters.dismiss_spare()
            if self._starters.all_gone:
                listening = {name for name, uplink in self._queues.uplinks.items() if uplink.connected}
                self._parting.within(PARTING_SECONDS if listening & {s for s, _ in core.results} else 0)

    def _tell_starter(self, slot: Slot, op: str, arguments: dict[str, Any]) -> None:
        starter = self._starters.assign(slot.claim, slot.owner)
        if op == "run" and slot.run:
            self._confined[slot.claim] = starter.pid
            ceiling = memory.ceiling(self._core.terms, slot, slot.run)
            self._confinement.admit(starter.pid, slot.request.cpus, ceiling)
        starter.notify(op, **arguments)

    def _part(self) -> None:
        self._confinement.close()
        self._collector.notify("withdraw", machine=self._machine_name)
        self.loop.call_soon(self.finish)


def main(name: str, settings: str, state: str) -> None:
    run_supervised(Startd, name, settings, state)
