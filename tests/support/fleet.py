"""Simulated machines in a real pool: `python -m tests.support.fleet COUNT` joins them to the personal one.

Each is the startd's real core, with its own links to the real collector and schedd. Only the sensors and the
starters are played: no program runs, and a job lasts for its `SimulatedSeconds`, or else until it is stopped.
This file needs nothing else of the tests, so a copy of it runs on a test host.
"""

import asyncio
import random
import resource
import sys
import time
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple

from roost.pools.personal import personal_pool
from roostd.errors import RoostError
from roostd.settings import Settings
from roostd.shell.network import Network
from roostd.shell.pacing import Pacer
from roostd.shell.uplink import Uplink
from roostd.startd.core import Machine
from roostd.startd.effects import Advertise, TellSchedd, TellStarter
from roostd.startd.queues import Queues
from roostd.startd.sensors import facts
from roostd.startd.shell import REPORT_SPACING
from roostd.startd.starter.run import REPORT_SECONDS
from roostd.startd.terms import read_terms
from roostd.wire.link import by_name
from roostd.wire.runs import evicted, exited

CORES, MEMORY = 2, 16384
OWNED_EVERY = 5  # one machine in so many has its owner at the keyboard
_FACTS = {"Arch": "X86_64", "OpSys": "LINUX", "DetectedCpus": CORES, "DetectedMemory": MEMORY}


class Model(NamedTuple):
    cores: int = CORES
    has_owners: bool = True
    facts: dict = _FACTS
    usage_seconds: float = 0  # between its starters' reports; with 0 they come with its own
    joining_seconds: float = 0  # over which they are switched on


def lifelike(cores, joining_seconds):
    """All are lent, and send as much and as often as real ones."""
    return Model(cores, False, facts(), REPORT_SECONDS, joining_seconds)


class SimulatedMachine:
    def __init__(self, number, network, model):
        settings, self._model = network.settings, model
        self._owned = model.has_owners and number % OWNED_EVERY == 0
        self._interval = settings.number("POLLING_INTERVAL")
        self._random = random.Random(number)
        name = network.machine_name(f"startd.lab{number}")
        terms = read_terms(name, settings, model.facts, [])._replace(cpus=model.cores, memory=MEMORY)
        terms.attributes["Start"] = not self._owned
        self._core = Machine(terms, self._readings(), time.time())
        self._reporter = Pacer(self._report)
        news = by_name(self.match, self.queues, self.image_servers) | {"unmatch": self._obeying("unmatch")}
        self._collector = Uplink("the collector", network.dial_collector, news, self._reporter.soon)
        orders = {op: self._obeying(op) for op in ("release", "stop_run", "suspend_run", "judge")}
        orders |= by_name(self.activate, self.settled, self.ask_starter)
        attach, detach = (partial(self._follow, op) for op in ("attach", "detach"))
        self._queues = Queues(network, orders, attach, detach)

    async def run(self):
        await asyncio.sleep(self._random.uniform(0, self._model.joining_seconds))
        try:
            await asyncio.gather(self._collector.maintain(), self._poll())
        finally:
            self._queues.close()

    def queues(self, _, addresses):
        self._queues.update(addresses, needed=())

    @property
    def jobs(self):
        return sum(slot.run is not None for slot in self._core.slots.values())

    def image_servers(self, _, servers):
        """It makes no checkpoints."""

    def match(self, _, claim, group, job, **terms):
        self._core.match(claim, group, job, time.time(), **terms)
        self._carry_out()

    def activate(self, schedd, claim, run, job, sandbox, lease):
        self._core.activate(schedd, claim, run, job, {}, time.time())
        self._carry_out()

    def settled(self, schedd, run):
        self._core.settled(schedd, run)

    def ask_starter(self, _, **question):
        raise RoostError("A simulated machine runs no programs.")

    def _obeying(self, op):
        return lambda _, **arguments: self._follow(op, **arguments)

    def _follow(self, op, *words, **arguments):
        getattr(self._core, op)(*words, **arguments, now=time.time())
        self._carry_out()

    async def _poll(self):
        await asyncio.sleep(self._random.uniform(0, self._interval))  # real machines are not in step
        while True:
            self._core.sense(self._readings(), time.time())
            for claim, slot in self._core.slots.items():
                if slot.run and not self._model.usage_seconds:
                    self._core.used(claim, self._usage(slot.run), False, time.time())
            self._carry_out()
            for schedd in {slot.schedd for slot in self._core.slots.values()}:
                self._queues.notify(schedd, "renew", {})
            await asyncio.sleep(self._interval)

    def _readings(self):
        return {
            "LoadAvg": round(self._random.uniform(0, CORES), 2),
            "MemoryAvailable": self._random.randrange(MEMORY // 4, MEMORY),
            "TotalDisk": 100 << 20,
            "KeyboardIdle": 0 if self._owned else 7200,
        }

    def _usage(self, run, **more):
        used = {"RemoteUserCpu": round(time.time() - run.began, 2), "RemoteSysCpu": 0.0, "MemoryUsage": 100}
        return {"started": run.began, "attributes": used | more}

    def _exit(self, claim, run):
        if (slot := self._core.slots.get(claim)) and slot.run is run:
            self._core.ended(claim, exited(self._usage(run, ExitCode=0, ExitBySignal=False)), time.time())
            self._carry_out()

    def _measure(self, claim, run):
        if (slot := self._core.slots.get(claim)) and slot.run is run:
            self._core.used(claim, self._usage(run), False, time.time())
            self._carry_out()
            asyncio.get_running_loop().call_later(self._model.usage_seconds, self._measure, claim, run)

    def _play_starter(self, claim, op):
        run = self._core.slots[claim].run
        if op == "run":
            self._core.used(claim, self._usage(run), False, time.time())
            if self._model.usage_seconds:
                asyncio.get_running_loop().call_later(self._model.usage_seconds, self._measure, claim, run)
            if seconds := run.job.get("SimulatedSeconds"):
                asyncio.get_running_loop().call_later(seconds, self._exit, claim, run)
        elif op in ("vacate", "kill"):
            self._core.ended(claim, evicted("it was vacated", self._usage(run)), time.time())

    def _carry_out(self):
        while self._core.effects:
            match self._core.effects.pop(0):
                case Advertise(urgent):
                    self._reporter.spaced(0 if urgent else REPORT_SPACING)
                case TellSchedd(schedd, op, arguments):
                    self._queues.notify(schedd, op, arguments)
                case TellStarter(claim, op, _) if claim in self._core.slots:
                    self._play_starter(claim, op)

    def _report(self):
        report = self._core.report(time.time())
        reads = self._core.terms.job_attributes()
        self._collector.notify("report_machine", **report, interval=self._interval, job_attributes=reads)


def allow_many_links():
    """For this process, and for daemons that it starts afterwards."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def lent_cores(count):
    return (count - count // OWNED_EVERY) * CORES


@asynccontextmanager
async def fleet(layout, count, model=None):
    """Machines lab1 to labCOUNT."""
    network = Network(layout, Settings.load(layout, "startd"))
    machines = [SimulatedMachine(number, network, model or Model()) for number in range(1, count + 1)]
    tasks = [asyncio.create_task(machine.run()) for machine in machines]
    try:
        yield machines
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def _serve(count):
    async with fleet(personal_pool().layout, count):
        await asyncio.Future()


if __name__ == "__main__":
    allow_many_links()
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(int(sys.argv[1])))
