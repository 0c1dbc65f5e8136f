"""The table of states and activities, against seeded storms of events in simulated time.

Each policy expression reads one fact, which the storm flips at will. A machine may make only the moves of the
table, each for its stated cause; it must make those that are due; and between them the storms make every one.
"""

import random
from dataclasses import dataclass, field
from functools import cache
from itertools import count

import pytest

from roostd.startd.core import Machine
from roostd.startd.effects import Benchmark, KillStarter, TellSchedd, TellStarter
from roostd.startd.slot import Phase
from roostd.wire.runs import evicted, exited
from tests.daemons.test_startd import BEGUN, JOB
from tests.support.cores import READINGS, terms

SEEDS, STEPS = range(20), 600
MATCH_TIMEOUT, RETIREMENT, VACATE_TIME, KILLING_TIMEOUT, STOP_GRACE = 50, 40, 60, 30, 5
CHANCES = {"START": 0.85, "WANT_SUSPEND": 0.8, "SUSPEND": 0.3, "CONTINUE": 0.5, "PREEMPT": 0.12}  # to be true
CHANCES |= {"WANT_VACATE": 0.7, "KILL": 0.2, "RUNBENCHMARKS": 0.3, "PERIODIC_CHECKPOINT": 0.3}
OWNER, UNCLAIMED, BENCHMARKING, DRAINING, DRAINED, MATCHED, CLAIMED = list(Phase)[:7]
BUSY, SUSPENDED, RETIRING, VACATING, KILLING = list(Phase)[7:]
GONE = None  # a slot before its match, or after its claim
WORKING = (BUSY, SUSPENDED, RETIRING)


def moves(sources, targets, cause):
    return {(source, target): cause for source in sources for target in targets if source is not target}


OPEN, SHUT = (UNCLAIMED, BENCHMARKING), (DRAINING, DRAINED)
MACHINE_MOVES = {
    **moves([*OPEN, *SHUT], [OWNER], lambda s: s.is_owners),
    **moves([OWNER, *SHUT], [UNCLAIMED], lambda s: s.is_open),
    **moves([OWNER, UNCLAIMED, DRAINED], [BENCHMARKING], lambda s: s.is_open and s.is_benchmarking),
    **moves([DRAINING], [BENCHMARKING], lambda s: s.is_open and s.is_benchmarking),
    **moves([BENCHMARKING], [UNCLAIMED], lambda s: s.event == "finish_benchmark"),
    **moves([OWNER, *OPEN], [DRAINING], lambda s: s.is_drained and s.core.slots),
    **moves([OWNER, *OPEN, DRAINING], [DRAINED], lambda s: s.is_drained and not s.core.slots),
}
SLOT_MOVES = {
    **moves([GONE], [MATCHED], lambda s, c: s.event == "match" and s.takes_jobs),
    **moves([GONE], [CLAIMED], lambda s, c: s.event == "match" and s.takes_jobs and c.displaced),
    **moves([MATCHED], [CLAIMED], lambda s, c: c.displaced and c.displaced not in s.core.slots),
    **moves([MATCHED, CLAIMED], [BUSY], lambda s, c: s.event == "activate" and s.takes_jobs),
    **moves([MATCHED, CLAIMED], [GONE], lambda s, c: s.may_drop(c)),
    **moves([BUSY], [CLAIMED], lambda s, c: s.event == "end" and s.is_open and not c.successor),
    **moves([SUSPENDED], [CLAIMED], lambda s, c: s.event == "end" and s.is_open and not c.is_wanted_out),
    **moves([BUSY, RETIRING], [SUSPENDED], lambda s, c: c.stopped_by),
    **moves([SUSPENDED, RETIRING], [BUSY], lambda s, c: not (c.stopped_by or s.retires(c))),
    **moves([BUSY, SUSPENDED], [RETIRING], lambda s, c: not c.stopped_by and s.retires(c)),
    **moves(WORKING, [VACATING], lambda s, c: s.must_go(c) and s.may_vacate),
    **moves(WORKING, [KILLING], lambda s, c: c.given_up or (s.must_go(c) and not s.may_vacate)),
    **moves([VACATING], [KILLING], lambda s, c: c.given_up or s.is_out_of_time(c)),
    **moves([*WORKING, VACATING, KILLING], [GONE], lambda s, c: s.event == "end"),
}


@dataclass
class Claim:
    """What the storm knows of a claim from its own doings, without asking the machine."""

    id: str
    rank: int
    since: float  # when its phase began
    phase: Phase | None = GONE
    displaced: str = ""
    successor: "Claim | None" = None
    given_up: bool = False
    # Of its present job
    began: float | None = None
    stopped_by: set = field(default_factory=set)
    preempted: bool = False
    dismissed: bool = False
    reclaimed: bool = False
    leave_by: float = float("inf")
    orders: list = field(default_factory=list)  # to its starter

    @property
    def is_wanted_out(self):
        return self.preempted or self.successor is not None


@cache
def policy():
    times = {"MATCH_TIMEOUT": MATCH_TIMEOUT, "MAXJOBRETIREMENTTIME": RETIREMENT, "JOB_STOP_GRACE": STOP_GRACE}
    times |= {"MACHINEMAXVACATETIME": VACATE_TIME, "KILLING_TIMEOUT": KILLING_TIMEOUT}
    return terms(RANK="TARGET.Liked", **times, **{name: f"Fact{name}" for name in CHANCES})


class Storm:
    def __init__(self, seed):
        self.random, self.now, self.event = random.Random(seed), 0, "start"
        self.facts = dict.fromkeys(CHANCES, False)
        self.flags = {"drain": False, "pause": False, "reclaimed": False}
        self.core = Machine(policy(), self.readings(), 0)
        self.core.attach("q", 0)
        self.phase, self.is_benchmarking = self.core.status.phase, False
        self.claims, self.seen, self._numbers = {}, set(), count()
        self.started, self.reported = [], []
        assert self.phase is OWNER

    def readings(self):
        return READINGS | {f"Fact{name}": fact for name, fact in self.facts.items() if fact is not None}

    def job(self, claim):
        return JOB | {"Liked": claim.rank, "CheckpointSig": "SIGUSR1"}

    # The causes that the table names

    @property
    def is_drained(self):
        return self.flags["drain"] and not self.flags["reclaimed"]

    @property
    def is_owners(self):
        wanted = self.flags["reclaimed"] or self.flags["pause"] or self.facts["START"] is False
        return wanted and not self.is_drained

    @property
    def is_open(self):
        return not (self.is_owners or self.is_drained)

    @property
    def takes_jobs(self):
        return self.is_open and self.facts["START"]

    @property
    def may_vacate(self):
        return self.facts["WANT_VACATE"] or self.flags["reclaimed"]

    def may_drop(self, claim):
        refused = self.event == "activate" and not self.takes_jobs
        return claim.given_up or refused or self.must_drop(claim) or self.facts["PREEMPT"]

    def must_drop(self, claim):
        is_late = self.now - claim.since > MATCH_TIMEOUT and claim.displaced not in self.core.slots
        return not self.is_open or is_late or claim.successor

    def retires(self, claim):
        return claim.is_wanted_out or self.flags["drain"]

    def must_go(self, claim):
        has_retired = claim.is_wanted_out and self.now - claim.began >= RETIREMENT
        return has_retired or claim.dismissed or claim.reclaimed

    def is_out_of_time(self, claim):
        return self.now >= claim.leave_by or (self.facts["KILL"] and not claim.reclaimed)

    # Events. Those that return true have had the machine review its policy.

    def sense(self):
        self.now += self.random.choice((1, 5, 5, 20, 45))
        for name in self.random.sample(list(CHANCES), 3):
            is_defined = self.random.random() > 0.05
            self.facts[name] = self.random.random() < CHANCES[name] if is_defined else None
        self.core.sense(self.readings(), self.now)
        return True

    def configure(self):
        self.flags = {flag: self.random.random() < 0.15 for flag in self.flags}
        for claim in self.claims.values():
            claim.preempted &= bool(self.facts["PREEMPT"])
        self.core.configure(policy()._replace(**self.flags), self.now)
        return True

    def match(self):
        claim = Claim(f"claim{next(self._numbers)}", self.random.randrange(3), self.now)
        is_full = sum(each.displaced not in self.claims for each in self.claims.values()) == 2
        victim = self.pick(CLAIMED, BUSY) if is_full else None
        if victim and self.facts["PREEMPT"]:
            return
        claim.displaced = victim.id if victim else ""
        self.core.match(claim.id, "g", self.job(claim), self.now, [victim.id] if victim else [], evict=True)
        fits = victim.rank <= claim.rank if victim else not is_full
        assert (claim.id in self.core.slots) == bool(self.takes_jobs and fits)
        if claim.id in self.core.slots:
            self.claims[claim.id] = claim
            if victim:
                victim.successor = claim
                self.apply_policy(victim)

    def activate(self):
        if (claim := self.pick(MATCHED, CLAIMED)) and claim.displaced not in self.claims:
            self.started.append(run := f"run{next(self._numbers)}")
            self.core.activate("q", claim.id, run, self.job(claim), {}, self.now)
            claim.began, claim.stopped_by, claim.orders = self.now, set(), []
            assert (claim.id in self.core.slots) == bool(self.takes_jobs)

    def end(self):
        if claim := self.pick(*WORKING, VACATING, KILLING):
            result = exited(BEGUN) if claim.phase in WORKING else evicted("it was stopped", BEGUN)
            self.core.ended(claim.id, result, self.now)

    def release(self):
        if claim := self.pick(*Phase):
            claim.given_up = True
            self.core.release(claim.id, self.now)

    def vacate(self):
        if claim := self.pick(*WORKING):
            claim.dismissed = True
            self.core.stop_run(claim.id, "it was vacated", "", self.now, checkpoint=False)

    def suspend(self):
        if claim := self.pick(*WORKING):
            claim.stopped_by ^= {"user"}
            self.core.suspend_run(claim.id, "user" in claim.stopped_by, self.now)

    def finish_benchmark(self):
        if self.is_benchmarking:
            self.is_benchmarking = False
            self.core.benchmarked({"Mips": 1, "KFlops": 2}, self.now)
            assert self.core.ad(self.now)["LastBenchmark"] == self.now

    def pick(self, *phases):
        return self.random.choice([each for each in self.claims.values() if each.phase in phases] or [None])

    # Judging

    def step(self):
        events = {"sense": 10, "configure": 3, "match": 6, "activate": 5, "end": 2, "finish_benchmark": 1}
        events |= {"release": 0.4, "vacate": 0.4, "suspend": 0.6}
        [self.event] = self.random.choices(list(events), events.values())
        if reviewed := getattr(self, self.event)():
            for claim in self.claims.values():
                self.apply_policy(claim)
        effects, self.core.effects = self.core.effects, []
        self.judge_machine(effects)
        for claim in list(self.claims.values()):
            self.judge_slot(claim, effects, reviewed)
        for claim in self.claims.values():
            claim.successor = self.claims.get(claim.successor and claim.successor.id)
        self.reported += [e.arguments["run"] for e in effects if type(e) is TellSchedd and e.op == "ended"]

    def apply_policy(self, claim):
        facts = self.facts
        if self.flags["reclaimed"] and claim.phase in (*WORKING, VACATING, KILLING) and not claim.reclaimed:
            claim.reclaimed, claim.leave_by = True, min(claim.leave_by, self.now + STOP_GRACE)
        if claim.phase in WORKING:
            claim.preempted |= bool(facts["PREEMPT"])
            was_stopped = "policy" in claim.stopped_by
            stops = not facts["CONTINUE"] if was_stopped else facts["WANT_SUSPEND"] and facts["SUSPEND"]
            holding = {"policy": stops, "pause": self.flags["pause"], "user": "user" in claim.stopped_by}
            claim.stopped_by = {who for who, holds in holding.items() if holds}

    def judge_machine(self, effects):
        if any(type(effect) is Benchmark for effect in effects):
            assert self.facts["RUNBENCHMARKS"] and self.is_open and not (self.is_benchmarking or self.claims)
            self.is_benchmarking = True
        before, self.phase = self.phase, self.core.status.phase
        if before is not self.phase:
            assert MACHINE_MOVES[before, self.phase](self)
            assert self.core.ad(self.now)["EnteredCurrentActivity"] == self.now
            self.seen.add((before, self.phase))
        assert (self.phase is OWNER, self.phase in SHUT) == (self.is_owners, self.is_drained)
        seated = [slot for slot in self.core.slots.values() if not slot.displaces]
        assert sum(slot.request.cpus for slot in seated) <= 2

    def judge_slot(self, claim, effects, reviewed):
        slot = self.core.slots.get(claim.id)
        before, claim.phase = claim.phase, slot.phase if slot else GONE
        if before is not claim.phase:
            assert SLOT_MOVES[before, claim.phase](self, claim), (before, claim.phase)
            self.seen.add((before, claim.phase))
            claim.since = self.now
            if claim.phase is VACATING:
                grace = STOP_GRACE if claim.dismissed else VACATE_TIME
                claim.leave_by = min(claim.leave_by, self.now + grace)
        if slot is None:
            del self.claims[claim.id]
            return
        assert slot.ad()["EnteredCurrentActivity"] == claim.since
        self.judge_orders(claim, effects, reviewed)
        if reviewed and before is claim.phase:
            self.judge_staying(claim)

    def judge_orders(self, claim, effects, reviewed):
        """The job's processes are in the state that the slot advertises."""
        orders = [e.op for e in effects if type(e) is TellStarter and e.claim == claim.id]
        is_running = claim.phase in (BUSY, RETIRING)
        if reviewed or "checkpoint" in orders:
            assert ("checkpoint" in orders) == bool(is_running and self.facts["PERIODIC_CHECKPOINT"])
        claim.orders += [order for order in orders if order != "checkpoint"]
        latest = {SUSPENDED: ["suspend"], VACATING: ["vacate"], KILLING: ["kill"]}
        if is_running or claim.phase in latest:
            assert claim.orders[-1] in latest.get(claim.phase, ["run", "resume"])
        if any(type(effect) is KillStarter and effect.claim == claim.id for effect in effects):
            assert claim.phase is KILLING and self.now - claim.since >= KILLING_TIMEOUT

    def judge_staying(self, claim):
        if claim.phase in WORKING:
            assert not self.must_go(claim) and (claim.phase is SUSPENDED) == bool(claim.stopped_by)
        elif claim.phase is VACATING:
            assert not self.is_out_of_time(claim)
        elif claim.phase in (MATCHED, CLAIMED):
            assert not self.must_drop(claim)


@cache
def storm(seed):
    storm = Storm(seed)
    for _ in range(STEPS):
        storm.step()
    return storm


@pytest.mark.parametrize("seed", SEEDS)
def test_a_machine_moves_as_the_table_says_and_reports_each_run_once(seed):
    done = storm(seed)
    running = [slot.run.id for slot in done.core.slots.values() if slot.run]
    assert sorted(done.reported + running) == sorted(done.started)


@pytest.mark.slow
def test_the_storms_make_every_move_of_the_table():
    assert set().union(*(storm(seed).seen for seed in SEEDS)) == MACHINE_MOVES.keys() | SLOT_MOVES.keys()
