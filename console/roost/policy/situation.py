"""A machine at this moment, and as it will be if nobody touches it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import NamedTuple

from roost.install.policies import RULES
from roost.pools.base import Pool
from roostd.ads import integer_of, number_of, text_of
from roostd.errors import RoostError
from roostd.lang.classad import Ad, Value, evaluate, is_true, lookup
from roostd.presence import WEEK, clock_of, day_and_minute
from roostd.query import Query, Table

_IDLE_TIMES = ("KeyboardIdle", "ConsoleIdle")
_LOOKS_AHEAD = (range(0, 3600, 60), range(3600, WEEK + 86400, 900))  # seconds


class Situation(NamedTuple):
    machine: Ad  # its row
    slot: Ad  # what the rules read: the slot of the job that shows the machine's state, if there is one
    job: Ad

    @property
    def name(self) -> str:
        return text_of(self.machine, "Name")

    @property
    def age(self) -> float:
        """Of the readings."""
        return max(time.time() - number_of(self.machine, "LastHeardFrom", time.time()), 0)

    @property
    def rules(self) -> dict[str, Value]:
        """Those that the machine says it follows. A startd need not advertise them all."""
        found = {name: lookup(self.slot, "IsOwner" if name == "IS_OWNER" else name) for name in RULES}
        return {name: rule for name, rule in found.items() if rule is not None}

    def under(self, rules: Mapping[str, Value]) -> Situation:
        return self.supposing(Start=rules["START"], Rank=rules["RANK"])

    def supposing(self, **attributes: Value) -> Situation:
        return self._replace(slot=self.slot | attributes)

    def value(self, rule: Value) -> Value:
        return evaluate(rule, self.slot, self.job)

    def holds(self, rule: Value) -> bool:
        return is_true(self.value(rule))

    def later(self, seconds: int) -> Situation:
        """With no more keys, and the load as it is."""
        slot, now = self.slot, integer_of(self.slot, "CurrentTime")
        clock = clock_of(integer_of(slot, "ClockDay"), integer_of(slot, "ClockMin"), now)
        day, minute = day_and_minute(clock, now + seconds)
        senses = slot.get("KeyboardSource") != ""
        idle = {name: integer_of(slot, name) + seconds for name in _IDLE_TIMES if senses and name in slot}
        return self.supposing(CurrentTime=now + seconds, ClockDay=day, ClockMin=minute, **idle)

    def seconds_until(self, condition: Callable[[Situation], bool]) -> int | None:
        """None if it does not come true within a week."""
        before = -1
        for after in chain(*_LOOKS_AHEAD):
            if condition(self.later(after)):
                while after - before > 1:
                    middle = (before + after) // 2
                    before, after = (before, middle) if condition(self.later(middle)) else (middle, after)
                return after
            before = after
        return None


def situation_of(machine: Ad, slot: Ad, job: Ad) -> Situation:
    return Situation(
        machine, {**slot, "CurrentTime": integer_of(slot, "MyCurrentTime", int(time.time()))}, job
    )


async def read_situation(pool: Pool, name: str) -> Situation:
    """`name` may leave out the machine's domain."""
    named = Query(names=(name,))
    machines = (await pool.query(Table.MACHINES, named)).rows
    if not machines:
        raise RoostError(f"The pool has no machine called {name}. `roost status` lists them.")
    machine = next((ad for ad in machines if ad["Name"] == name), machines[0])
    return await situation_among(pool, machine, (await pool.query(Table.SLOTS, named)).rows)


async def situation_among(pool: Pool, machine: Ad, slots: Iterable[Ad]) -> Situation:
    claims = [slot for slot in slots if slot.get("JobId") and slot.get("Machine") == machine["Name"]]
    if not claims:
        return situation_of(machine, machine, {})
    slot = min(claims, key=lambda it: (it["Activity"] != machine["Activity"], number_of(it, "JobStart")))
    try:
        jobs = (await pool.query(Table.JOBS, Query(names=(job_in(slot),), limit=1))).rows
    except RoostError:  # its queue is down, which changes nothing on the machine
        jobs = []
    return situation_of(machine, slot, jobs[0] if jobs else {})


def job_in(slot: Ad) -> str:
    """Its ID, with its queue."""
    return "@".join(filter(None, (text_of(slot, "JobId"), text_of(slot, "RemoteScheddName"))))
