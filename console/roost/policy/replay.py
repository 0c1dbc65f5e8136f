"""What a policy would have yielded, from its rules and the owners' recorded keys and load.

A queue that never empties offers each machine one plain job that fills it, and that leaves at once when it
is told to. The rules are asked as the startd asks them, once a minute and whenever the owner did something.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from roost.display import counted, safe
from roost.policy.clauses import about
from roost.policy.rules import Policy
from roost.policy.scopes import Scope, Scopes
from roost.pools.base import Pool
from roostd.ads import integer_of, text_of
from roostd.lang.classad import Ad, Value, evaluate, is_true
from roostd.matching import amount, whole_machine
from roostd.presence import Spell, day_and_minute
from roostd.query import Query, Table

PERIODS = {"day": 86400, "week": 7 * 86400, "month": 30 * 86400}
STEP = 60
BINS = 168  # of the time that is replayed, for a chart
MOST_MACHINES = 50
PLAIN_JOB: Ad = {
    "JobUniverse": 5,
    "RequestCpus": 1,
    "RequestMemory": 128,
    "RequestDisk": 1024,
    "ImageSize": 1024,
}
_AT_THE_KEYS = 60  # seconds since the last, within which the owner counts as present
_STEPS_AT_ONCE = 100  # between turns for the rest of the program


@dataclass
class Yield:
    core_hours: float = 0
    suspensions: int = 0
    evictions: int = 0
    hours_in_the_way: float = 0  # in which jobs ran while the owner was at the keys
    by_time: list[float] = field(default_factory=lambda: [0.0] * BINS)  # core-hours

    def __add__(self, other: Yield) -> Yield:
        return Yield(
            self.core_hours + other.core_hours,
            self.suspensions + other.suspensions,
            self.evictions + other.evictions,
            self.hours_in_the_way + other.hours_in_the_way,
            [ours + theirs for ours, theirs in zip(self.by_time, other.by_time, strict=True)],
        )


class Record(NamedTuple):
    """One machine's."""

    scope: Scope
    ad: Ad
    spells: list[Spell]

    @property
    def core_hours(self) -> float:
        return integer_of(self.ad, "TotalCpus") * sum(spell.end - spell.start for spell in self.spells) / 3600


class Outcome(NamedTuple):
    """Of one machine."""

    record: Record
    present: Yield
    new: Yield


def total(outcomes: Sequence[Outcome]) -> tuple[Yield, Yield]:
    """Under the present policies, and the new."""
    return sum((each.present for each in outcomes), Yield()), sum((each.new for each in outcomes), Yield())


def figure(core_hours: float) -> str:
    return f"{core_hours:,.{0 if core_hours >= 100 else 1 if core_hours >= 1 else 2}f}"


class History:
    """The records of a machine, or of the pool's machines, evenly picked if they are many."""

    def __init__(self, records: Sequence[Record], machines: int) -> None:
        self.records = [record for record in records if record.spells]
        self.machines = machines  # that there are
        self.start = min((record.spells[0].start for record in self.records), default=0)
        self.end = max((record.spells[-1].end for record in self.records), default=0)
        self._yields: dict[tuple[str, str], Yield] = {}

    @property
    def extent(self) -> str:
        """`2d 04h on 12 machines`."""
        span, count = self.end - self.start, len(self.records)
        whose = (
            safe(self.records[0].scope.machine) if self.machines == 1 else counted(self.machines, "machine")
        )
        some = f"{count} of " * (count < self.machines)
        return f"{about(span)} on {some}{whose}"

    @property
    def core_hours_a_bin(self) -> float:
        """If every core ran jobs throughout."""
        cores = sum(integer_of(record.ad, "TotalCpus") for record in self.records)
        return cores * (self.end - self.start) / BINS / 3600

    @classmethod
    async def read(cls, pool: Pool, machine: str, seconds: float) -> History:
        start = int(time.time() - seconds)
        listed = await pool.query(Table.MACHINES, Query(names=(machine,) if machine else (), attrs=("Name",)))
        names = [text_of(ad, "Name") for ad in listed.rows]
        picked = names[:: -(-len(names) // MOST_MACHINES) or 1]
        ads = (await pool.query(Table.MACHINES, Query(names=tuple(picked)))).rows if picked else []
        in_force, records = await Scopes(pool).of_each(picked), []
        for ad in ads:
            if scope := in_force.get(text_of(ad, "Name")):
                spells = await pool.presence(scope.machine, start)
                records.append(Record(scope, ad, [it._replace(start=max(it.start, start)) for it in spells]))
        return cls(records, len(names))

    async def compare(self, changed: Scope, policy: Policy | None) -> list[Outcome]:
        """Each machine as it is, and as it would be if that scope had this policy."""
        return [
            Outcome(
                record,
                await self._yield(record, record.scope.policy),
                await self._yield(
                    record, record.scope.under(changed, policy) if policy else record.scope.policy
                ),
            )
            for record in self.records
        ]

    async def _yield(self, record: Record, policy: Policy) -> Yield:
        key = (record.scope.machine, repr(policy.rules))
        if key not in self._yields:
            replay = Replay(policy.rules, record.ad, self.start, self.end)
            steps = replay.through(record.spells)
            while list(islice(steps, _STEPS_AT_ONCE)):
                await asyncio.sleep(0)
            self._yields[key] = replay.result
        return self._yields[key]


class Replay:
    def __init__(self, rules: Mapping[str, Value], machine: Ad, start: int, end: int) -> None:
        self.result = Yield()
        self._rules = rules
        self._ad: Ad = {**whole_machine(machine), "Start": rules["START"], "Rank": rules["RANK"]}
        self._source = machine.get("KeyboardSource") or "the record"
        self._cores = integer_of(machine, "TotalCpus")
        self._start, self._bin_seconds = start, max(end - start, 1) / BINS
        self._activity = "Idle"
        self._began, self._retiring = 0, False

    def through(self, spells: Sequence[Spell]) -> Iterator[int]:
        """Yields each time that it has dealt with."""
        recorded_until = None
        for spell in spells:
            if spell.start != recorded_until:  # the machine was away, which no policy is to blame for
                self._enter("Owner", "Idle", spell.start)
            recorded_until = spell.end
            for now in range(spell.start, spell.end, STEP):
                self._sense(spell, now)
                self._review(now)
                if self._activity == "Busy":
                    self._credit(now, min(now + STEP, spell.end))
                yield now

    def _sense(self, spell: Spell, now: int) -> None:
        ad, jobs_load = self._ad, self._cores * (self._activity == "Busy")
        ad["CurrentTime"] = ad["MyCurrentTime"] = now
        ad["ClockDay"], ad["ClockMin"] = day_and_minute(spell.clock, now)
        ad["KeyboardSource"] = "" if spell.last_key is None else self._source
        ad["KeyboardIdle"] = max(now - (spell.last_key or now), 0)
        ad["ConsoleIdle"] = max(now - (spell.last_console_key or now), 0)
        ad["CondorLoadAvg"] = ad["TotalCondorLoadAvg"] = jobs_load
        ad["LoadAvg"] = ad["TotalLoadAvg"] = jobs_load + spell.load

    def _review(self, now: int) -> None:
        holds = self._holds
        if self._activity == "Idle":
            owned = is_true(evaluate(self._rules["IS_OWNER"], self._ad))
            self._enter("Owner" if owned else "Unclaimed", "Idle", now)
            if not owned and holds("START"):
                self._ad["JobStart"] = self._ad["LastPeriodicCheckpoint"] = self._began = now
                self._retiring = False
                self._enter("Claimed", "Busy", now)
            return
        self._retiring = self._retiring or holds("PREEMPT")
        if self._retiring and now - self._began >= self._retirement():
            self.result.evictions += 1
            self._enter("Owner", "Idle", now)
        elif self._activity == "Suspended":
            if holds("CONTINUE"):
                self._enter("Claimed", "Busy", now)
        elif holds("WANT_SUSPEND") and holds("SUSPEND"):
            self.result.suspensions += 1
            self._enter("Claimed", "Suspended", now)

    def _holds(self, rule: str) -> bool:
        return is_true(evaluate(self._rules[rule], self._ad, PLAIN_JOB))

    def _retirement(self) -> int:
        return amount(self._rules["MAXJOBRETIREMENTTIME"], self._ad, PLAIN_JOB) or 0

    def _enter(self, state: str, activity: str, now: int) -> None:
        ad, self._activity = self._ad, activity
        if ad.get("State") != state or now == self._start:
            ad.update(State=state, EnteredCurrentState=now, EnteredCurrentActivity=now)
        if ad.get("Activity") != activity:
            ad.update(Activity=activity, EnteredCurrentActivity=now)

    def _credit(self, start: int, end: int) -> None:
        result = self.result
        result.core_hours += self._cores * (end - start) / 3600
        if self._ad["KeyboardSource"] and integer_of(self._ad, "KeyboardIdle") < _AT_THE_KEYS:
            result.hours_in_the_way += (end - start) / 3600
        first, last = ((when - self._start) / self._bin_seconds for when in (start, end))
        for index in range(int(first), min(int(last) + 1, BINS)):
            share = min(last, index + 1) - max(first, index)
            result.by_time[index] += self._cores * share * self._bin_seconds / 3600
