"""What each user has used, and the priority that follows from it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from roostd.errors import RoostError
from roostd.flocking import pool_of
from roostd.lang.classad import Ad
from roostd.negotiator.rules import Rules
from roostd.shares import BEST_PRIORITY, NICE_PREFIX, check_factor

_NAME = re.compile(r"\S{1,200}")
_WORTH_SAVING = 1.001  # a copy is always a moment old, and so a little less decayed


@dataclass
class Record:
    name: str
    as_of: float
    real: float = BEST_PRIORITY
    core_seconds: float = 0
    last_used: float = 0
    factor: float | None = None  # if an administrator set one
    factor_set_at: float = 0  # this and the next say which of two managers' records is the later word
    reset_at: float = 0
    cores: int = 0  # in use now, and so not stored


class Ledger:
    """A record is brought up to date only when it is read or changed, so time alone costs nothing."""

    def __init__(self, rules: Rules, stored: Iterable[Record] = ()) -> None:
        self.rules = rules
        self._records = {record.name: record for record in stored}
        self._unsaved: set[str] = set()
        self._watched_until = max((record.as_of for record in self._records.values()), default=0.0)

    def priority(self, name: str, now: float) -> float:
        """The effective one. Lower is better."""
        record = self._current(name, now)
        return record.real * self._factor(record)

    def last_used(self, name: str) -> float:
        return self._records[name].last_used

    def rows(self, also: Iterable[str], now: float) -> list[Ad]:
        """Everyone who has used the pool or has a factor, and `also` these, best first."""
        known = [name for name, each in self._records.items() if each.cores or each.last_used or each.factor]
        priorities = {name: self.priority(name, now) for name in {*known, *also}}
        records = [
            self._records[name] for name in sorted(priorities, key=lambda name: (priorities[name], name))
        ]
        return [
            {
                "Name": record.name,
                "Priority": priorities[record.name],
                "RealPriority": record.real,
                "PriorityFactor": float(self._factor(record)),
                "ResourcesUsed": record.cores,
                "WeightedAccumulatedUsage": round(record.core_seconds, 3),
                "LastUsageTime": int(record.last_used),
            }
            for record in records
        ]

    def hold(self, name: str, more_cores: int, now: float) -> None:
        self._changing(name, now).cores += more_cores

    def catch_up(self, name: str, cores: int, held_for: float, now: float) -> None:
        """Charges for a claim that has just come to light, as far back as nobody was counting."""
        seconds = max(min(held_for, now - self._watched_until), 0)
        record = self._changing(name, now)
        record.real += cores * (1 - self._kept(seconds))
        record.core_seconds += cores * seconds

    def release_all(self, now: float) -> None:
        """The machines are about to be heard afresh."""
        for name, record in self._records.items():
            if record.cores:
                self.hold(name, -record.cores, now)
        self._watched_until = now

    def clock_was_set(self, step: float) -> None:
        """No time has passed, so nothing is charged and nothing decays."""
        self._watched_until += step
        for name, record in self._records.items():
            record.as_of += step
            if record.last_used:
                record.last_used += step
            self._unsaved.add(name)

    def stood_still(self, since: float, now: float) -> None:
        """Nothing is charged for that time, in which the other manager has counted what was really used."""
        for name, record in self._records.items():
            if cores := record.cores:
                self.hold(name, -cores, since)
                self.hold(name, cores, now)

    def configure(self, rules: Rules, now: float) -> None:
        for name in self._records:
            self._changing(name, now)  # the past decays at the old rate
        self.rules = rules

    def set_factor(self, name: str, factor: float, now: float) -> None:
        check_factor(factor)
        if not (_NAME.fullmatch(name) and name.isprintable()):
            raise RoostError(f"{name[:200]!r} is not a user's name.")
        record = self._changing(name, now)
        record.factor = None if factor == self._usual_factor(name) else factor
        record.factor_set_at = _after(record.factor_set_at, now)

    def reset(self, name: str, now: float) -> None:
        if name not in self._records:
            raise RoostError(f"The pool has no usage of {name[:200]!r}. `roost userprio` lists its users.")
        record = self._changing(name, now)
        record.real, record.core_seconds = BEST_PRIORITY, 0
        record.reset_at = _after(record.reset_at, now)

    def copy(self, now: float) -> list[Record]:
        """For the other manager."""
        return [replace(self._current(name, now), cores=0) for name in self._records]

    def merge(self, copies: Iterable[Record], now: float) -> None:
        """Takes the later factor and the later reset, and otherwise the greater usage.

        Not the sum: both managers go on charging for the claims that they knew of when they parted.
        A copy counts as made just now, so the two clocks need not agree.
        """
        for theirs in copies:
            ours = self._current(theirs.name, now)
            before = replace(ours)
            if (theirs.factor_set_at, theirs.factor or 0) > (ours.factor_set_at, ours.factor or 0):
                ours.factor, ours.factor_set_at = theirs.factor, theirs.factor_set_at
            if theirs.reset_at > ours.reset_at:
                ours.real, ours.core_seconds = theirs.real, theirs.core_seconds
                ours.reset_at = theirs.reset_at
            elif theirs.reset_at == ours.reset_at:
                ours.real = max(ours.real, theirs.real)
                ours.core_seconds = max(ours.core_seconds, theirs.core_seconds)
            ours.last_used = max(ours.last_used, theirs.last_used)
            if replace(ours, real=before.real) != before or ours.real > before.real * _WORTH_SAVING:
                self._unsaved.add(ours.name)
        self._watched_until = now

    def unsaved(self, now: float) -> list[Record]:
        return [
            self._current(name, now)
            for name, record in self._records.items()
            if record.cores or name in self._unsaved
        ]

    def saved(self) -> None:
        self._unsaved.clear()

    def _changing(self, name: str, now: float) -> Record:
        self._unsaved.add(name)
        return self._current(name, now)

    def _current(self, name: str, now: float) -> Record:
        record = self._records.get(name) or self._records.setdefault(name, Record(name, now))
        seconds, record.as_of = max(now - record.as_of, 0), now
        kept = self._kept(seconds)
        record.real = max(record.real * kept + record.cores * (1 - kept), BEST_PRIORITY)
        if record.cores:
            record.core_seconds += record.cores * seconds
            record.last_used = now
        return record

    def _kept(self, seconds: float) -> float:
        return float(0.5 ** (seconds / self.rules.half_life))

    def _factor(self, record: Record) -> float:
        return record.factor or self._usual_factor(record.name)

    def _usual_factor(self, name: str) -> float:
        if name.startswith(NICE_PREFIX):
            return self.rules.nice_factor
        return self.rules.remote_factor if pool_of(name) else self.rules.default_factor


def _after(earlier: float, now: float) -> float:
    """The other manager's clock may be ahead of ours."""
    return max(now, earlier + 0.001)
