"""Sweeps on a pool whose machines may be broken, in simulated time, on the daemons' real cores."""

import heapq
import random
from collections import Counter
from functools import cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from roostd.jobs import HoldCode
from roostd.startd.core import Machine
from roostd.startd.effects import Advertise, TellSchedd, TellStarter
from roostd.wire.runs import exited, held
from tests.support.cores import READINGS, SITE, Schedd, matchmaker, obey, obey_schedd, terms

POLL = 20  # seconds
CANNOT_START = "cannot start"
_terms = cache(terms)


class Ending(NamedTuple):
    seconds: float
    how: object = 0  # an exit code, minus a signal, CANNOT_START or a whole result


class SweepPool:
    """`fate(machine, job)` gives each run's `Ending`. Links are instant."""

    def __init__(self, cores, fate, seed=0, **settings):
        self.now, self.fate, self.random = 1.0, fate, random.Random(seed)
        self.schedd, self.maker = Schedd(Path(":memory:")), matchmaker()
        self.machines = {}
        self.runs = Counter()  # by machine and owner
        self.blamed, self.doubted = set(), set()  # at any time
        self._endings, self._order, self._polled = [], count(), self.now
        for cpus in cores:
            self.add_machine(cpus, **settings)

    def add_machine(self, cpus, **settings):
        name = f"m{len(self.machines)}"
        machine = Machine(_terms(name, NUM_CPUS=cpus, MEMORY=64000, **settings), READINGS, self.now)
        self.machines[name] = machine
        machine.attach(SITE.name, self.now)

    def submit(self, jobs, owner="ana", **shared):
        return self.schedd.submit({"Cmd": "/bin/sweep", **shared}, [{}] * jobs, owner, self.now)

    def ad(self, name):
        return self.machines[name].ad(self.now)

    def run(self, seconds=1e7, until=None):
        """By default, until no job waits or runs."""
        queue, deadline = self.schedd.queue, self.now + seconds
        until = until or (lambda: not (self._endings or queue.groups.by_id))
        self._settle()
        while not until() and self.now < deadline:
            if self._endings and self._endings[0][0] < self._polled + POLL:
                self.now, _, name, claim, result = heapq.heappop(self._endings)
                self.machines[name].ended(claim, result, self.now)
            else:
                self.now = self._polled = self._polled + POLL
                for name, machine in self.machines.items():
                    machine.sense(READINGS, self.now) if machine.troubles else machine.tick(self.now)
                    self.schedd.core.renew(name, self.now)
                self.schedd.core.expire_leases(self.now)
            self._settle()

    def _settle(self):
        news = set()
        while True:
            for name, op, arguments in self.schedd.commit(self.now):
                self._obey(name, op, arguments)
            if busy := [name for name, machine in self.machines.items() if machine.effects]:
                for name in busy:
                    effects, self.machines[name].effects = self.machines[name].effects, []
                    for effect in effects:
                        if isinstance(effect, Advertise):
                            news.add(name)
                        self._carry_out(name, effect)
                continue
            for name in sorted(news):
                self.maker.machine_reported(name, **self.machines[name].report(self.now), now=self.now)
            news.clear()
            self.maker.groups_reported(self.schedd.queue.groups.take_changes(1000, 1000), self.now)
            if not (matches := list(filter(None, self.maker.cycle(self.now)))):
                return
            for match in matches:
                obey(self.machines[match.machine], match, self.now)

    def _obey(self, name, op, arguments):
        obey_schedd(self.machines[name], op, arguments, self.now)
        if op == "judge":
            for attribute, seen in (("SetAside", self.blamed), ("Doubts", self.doubted)):
                if attribute in self.ad(name):
                    seen.add(name)

    def _carry_out(self, name, effect):
        match effect:
            case TellSchedd(_, op, arguments):
                self.schedd.hear(name, op, arguments, self.now)
            case TellStarter(claim, "run", {"job": job}):
                self.runs[name, job["Owner"]] += 1
                seconds, how = self.fate(name, job)
                end = self.now + seconds * self.random.uniform(0.95, 1.05)
                heapq.heappush(self._endings, (end, next(self._order), name, claim, self._result(how)))

    def _result(self, how):
        if how == CANNOT_START:
            return held("Cannot run /bin/sweep: Exec format error.", HoldCode.CANNOT_START)
        if isinstance(how, dict):
            return how
        ending = {"ExitBySignal": how < 0, "ExitSignal" if how < 0 else "ExitCode": abs(how)}
        return exited({"started": self.now, "attributes": ending})


def own_faults(seed, jobs=300):
    """A sound pool of some shape, and a sweep of which some jobs fail by their arguments, in some pattern."""
    dice = random.Random(seed)
    share, period, first = dice.random(), dice.randint(2, 40), dice.randrange(jobs)
    length, draws = dice.randint(1, jobs // 2), [dice.random() for _ in range(jobs)]
    is_bad = [
        lambda n: draws[n] < share,
        lambda n: first <= n < first + length,
        lambda n: n >= first,
        lambda n: n % period < max(share * period, 1),
        lambda n: draws[n // period] < share,
        lambda n: True,
    ][seed % 6]
    good = Ending(dice.choice([0.01, 1, 30, 600]))
    bad = Ending(dice.choice([0.01, good.seconds / 10, good.seconds]), 1)
    cores = [dice.choice([1, 1, 2, 4, 16]) for _ in range(dice.choice([2, 2, 3, 5, 10]))]
    pool = SweepPool(cores, lambda _, job: bad if is_bad(job["ProcId"]) else good, seed)
    pool.submit(jobs)
    pool.run()
    return pool


def black_hole(seed, jobs=300):
    """m0 fails every job at once. Returns the pool when m0 has been set aside, or the sweep has ended."""
    dice = random.Random(seed)
    good = Ending(dice.choice([0.01, 1, 30, 600]))
    cores = [dice.choice([1, 2, 4]) for _ in range(dice.choice([2, 3, 5, 10]))]
    pool = SweepPool(cores, lambda machine, _: Ending(0.01, 127) if machine == "m0" else good, seed)
    cluster = pool.submit(jobs)
    pool.run(until=lambda: pool.blamed or not cluster.jobs)
    return pool
