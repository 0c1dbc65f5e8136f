"""Days of a busy pool in simulated time, on the daemons' real cores: who gets how much, and who waits."""

import random
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pytest

from roostd.schedd.debts import Debts
from roostd.startd.effects import TellSchedd, TellStarter
from roostd.wire.runs import evicted, exited
from tests.support.cores import SITE, Schedd, machine, matchmaker, negotiate, obey

pytestmark = pytest.mark.slow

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
        for order in orders:
            obey(self.machines[order.machine], order, self.now)
        return orders

    def _deliver(self):
        while True:
            for name, op, arguments in self.schedd.commit(self.now):
                core = self.machines[name]
                if op == "activate":
                    core.activate(SITE.name, *map(arguments.get, ("claim", "run", "job")), {}, self.now)
                elif op == "settled":
                    core.settled(SITE.name, **arguments)
                else:
                    getattr(core, op)(**arguments, now=self.now)
            if not any(core.effects for core in self.machines.values()):
                return
            for name, core in self.machines.items():
                effects, core.effects = core.effects, []
                for effect in effects:
                    self._carry_out(name, effect)

    def _carry_out(self, name, effect):
        match effect:
            case TellSchedd(_, "ended", arguments):
                self.schedd.core.ended(**arguments, machine=name, now=self.now)
            case TellSchedd(_, op, arguments):
                getattr(self.schedd.core, op)(**arguments, now=self.now)
            case TellStarter(claim, "run", {"job": {"Owner": owner}}):
                self.runs[name, claim] = Run(
                    owner, self.now, self.now + self.random.uniform(*self.minutes) * MINUTE
                )
                self.starts[owner].append(self.now)
            case TellStarter(claim, "vacate" | "kill", _):
                run = self.runs[name, claim]
                self.evictions[run.owner] += 1
                self._end(name, claim, evicted("it was vacated", {"started": run.began, "attributes": {}}))

    def _end(self, name, claim, result):
        del self.runs[name, claim]
        self.machines[name].ended(claim, result, self.now)


@pytest.mark.parametrize("seed", range(3))
def test_shares_converge_to_the_inverse_ratio_of_priorities(seed):
    campus = Campus(seed, [8, 8, 8, 4], factors={"bob": 4, "cy": 16}, PREEMPTION_REQUIREMENTS="false")
    for user in ("cy", "bob", "ana"):  # the worst takes the whole pool first
        campus.submit(user)
        campus.run(HOUR)
    campus.run(4 * HALF_LIFE)
    held = campus.run(2 * HALF_LIFE)

    weights = {user: 1 / campus.priority(user) for user in ("ana", "bob", "cy")}
    due = {user: 28 * weight / sum(weights.values()) for user, weight in weights.items()}
    assert held == pytest.approx(due, abs=0.5)
    assert held == pytest.approx({"ana": 16, "bob": 8, "cy": 4}, abs=0.5)  # the factors' square roots
    assert not campus.evictions


def test_a_newcomer_gets_more_until_the_past_is_made_up_for():
    campus = Campus(0, [8, 8])
    campus.submit("ana")
    assert campus.run(2 * HALF_LIFE) == pytest.approx({"ana": 16})
    campus.submit("bob")
    campus.run(HOUR)
    assert campus.run(HOUR)["bob"] > 11
    campus.run(3 * HALF_LIFE)
    assert campus.run(HALF_LIFE) == pytest.approx({"ana": 8, "bob": 8}, abs=0.5)


def test_what_one_user_cannot_use_goes_to_the_others_and_last_to_nice_jobs():
    campus = Campus(
        0, [8, 4], MAX_JOBS_RUNNING_PER_OWNER='Owner == "ana" ? 2 : Owner == "bob" ? 7 : undefined'
    )
    campus.submit("cy", NiceUser=True)
    campus.run(HOUR)
    campus.submit("ana")
    campus.submit("bob")
    campus.run(2 * HOUR)
    assert campus.run(HALF_LIFE) == pytest.approx({"ana": 2, "bob": 7, "nice-user.cy": 3})
    campus.submit("di")
    campus.run(2 * HOUR)
    assert "nice-user.cy" not in campus.run(HALF_LIFE)


def test_endless_jobs_are_preempted_down_to_their_share_and_no_further():
    campus = Campus(0, [4, 4], minutes=(1e6, 1e6))
    campus.submit("ana", 20)
    campus.run(30 * MINUTE)
    campus.submit("bob", 20)
    assert "bob" not in campus.run(30 * MINUTE)  # the claims are under an hour old
    campus.run(4 * HALF_LIFE)
    before = campus.evictions.total()
    assert campus.run(4 * HALF_LIFE) == pytest.approx({"ana": 4, "bob": 4})
    assert campus.evictions.total() == before


@pytest.mark.parametrize("seed", range(6))
def test_nobody_starves_among_more_users_than_cores_whatever_their_factors_and_widths(seed):
    chance = random.Random(seed)
    factors = {f"user{n}": chance.choice([1, 1, 1, 1.5, 4]) for n in range(10)}
    campus = Campus(seed, [4, 2], factors=factors)
    for user in factors:
        campus.submit(user, 500, RequestCpus=chance.choice([1, 1, 1, 2, 4]))
    held = campus.run(12 * HALF_LIFE)
    waits = {user: campus.longest_wait(user) / HALF_LIFE for user in factors}
    assert max(waits.values()) < 3, waits
    assert held.total() > 0.85 * 6  # keeping cores for wide jobs costs little


def test_a_worse_factor_is_served_in_the_end_on_a_single_core_but_a_nice_job_never():
    campus = Campus(0, [1], factors={"bob": 8}, NICE_USER_PRIO_FACTOR=8)
    campus.submit("ana", 500)
    campus.submit("bob", 500)
    campus.submit("cy", 500, NiceUser=True)
    held = campus.run(12 * HALF_LIFE)
    assert campus.longest_wait("bob") < 3 * HALF_LIFE
    assert held["ana"] > 8 * held["bob"]
    assert not campus.starts["cy"]
