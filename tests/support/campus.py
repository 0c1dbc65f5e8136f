"""A busy pool in simulated time, on the daemons' real cores."""

import random
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from roostd.schedd.debts import Debts
from roostd.startd.effects import TellSchedd, TellStarter
from roostd.wire.runs import evicted, exited
from tests.support.cores import SITE, Schedd, machine, matchmaker, negotiate, obey, obey_schedd

MINUTE, HOUR = 60, 3600
STEP = 5 * MINUTE
HALF_LIFE = 4 * HOUR


class Run(NamedTuple):
    owner: str
    began: float
    ends: float


class Campus:
    """Its links are instant, and each job runs for a random time."""

    def __init__(self, seed, machines, minutes=(10, 60), factors=(), **settings):
        self.random, self.minutes, self.now = random.Random(seed), minutes, 1.0
        self.schedd = Schedd(Path(":memory:"))
        self.maker = matchmaker(PRIORITY_HALFLIFE=HALF_LIFE, **settings)
        self.machines = {
            f"m{n}": machine(f"m{n}", NUM_CPUS=cpus, MEMORY=8000) for n, cpus in enumerate(machines)
        }
        self.runs = {}  # by machine and claim
        self.starts = defaultdict(list)  # times, by owner
        self.evictions = Counter()
        for user, factor in dict(factors).items():
            self.maker.ledger.set_factor(user, factor, self.now)
        for core in self.machines.values():
            core.attach(SITE.name, self.now)

    def submit(self, owner, jobs=3000, **attributes):
        self.schedd.submit(attributes, [{}] * jobs, owner, self.now)

    def run(self, seconds):
        """Returns the cores that each account held, on average."""
        held, steps = Counter(), seconds // STEP
        for _ in range(steps):
            self.now += STEP
            for (name, claim), run in list(self.runs.items()):
                if run.ends <= self.now:
                    self._end(name, claim, exited({"started": run.began, "attributes": {"ExitCode": 0}}))
            for core in self.machines.values():
                core.tick(self.now)
            self._deliver()
            while self._negotiate():
                self._deliver()
            for core in self.machines.values():
                for slot in (slot for slot in core.slots.values() if slot.run):
                    held[slot.account] += slot.request.cpus / steps
        return held

    def priority(self, user):
        return self.maker.ledger.priority(user, self.now)

    def longest_wait(self, user):
        return max(later - earlier for earlier, later in pairwise([0, *self.starts[user], self.now]))

    def _negotiate(self):
        for name, core in self.machines.items():
            self.maker.machine_reported(name, **core.report(self.now), now=self.now)
        self.maker.groups_reported(self.schedd.queue.groups.take_changes(1000, 1000), self.now)
        orders, debts = negotiate(self.maker, self.now)
        self.schedd.core.debts = Debts(debts)
        self.schedd.core.reservations.announced("", self.maker.reservation)
        for order in orders:
            obey(self.machines[order.machine], order, self.now)
        return orders

    def _deliver(self):
        while True:
            for name, op, arguments in self.schedd.commit(self.now):
                obey_schedd(self.machines[name], op, arguments, self.now)
            if not any(core.effects for core in self.machines.values()):
                return
            for name, core in self.machines.items():
                effects, core.effects = core.effects, []
                for effect in effects:
                    self._carry_out(name, effect)

    def _carry_out(self, name, effect):
        match effect:
            case TellSchedd(_, op, arguments):
                self.schedd.hear(name, op, arguments, self.now)
            case TellStarter(claim, "run", {"job": job}):
                self.runs[name, claim] = Run(job["Owner"], self.now, self.now + self._seconds_of(job))
                self.starts[job["Owner"]].append(self.now)
            case TellStarter(claim, "vacate" | "kill", _):
                run = self.runs[name, claim]
                self.evictions[run.owner] += 1
                self._end(name, claim, evicted("it was vacated", {"started": run.began, "attributes": {}}))

    def _seconds_of(self, job):
        return self.random.uniform(*self.minutes) * MINUTE

    def _end(self, name, claim, result):
        del self.runs[name, claim]
        self.machines[name].ended(claim, result, self.now)
