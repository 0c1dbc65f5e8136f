"""What each stage of the pipeline hands back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from roost.install.changes import Change
from roost.install.facts import Facts, Problem
from roost.install.plan import Plan


@dataclass(frozen=True)
class Survey:
    facts: Mapping[str, Facts]  # of the hosts that were reached
    problems: Sequence[Problem]

    @property
    def blocked(self) -> set[str]:
        return {problem.host for problem in self.problems if problem.blocks}


class Pending(NamedTuple):
    host: str
    step: str
    change: Change


@dataclass(frozen=True)
class Review(Survey):
    plan: Plan
    examined: Sequence[str]
    pending: Sequence[Pending]  # by host, and then in the order of work

    @property
    def hosts(self) -> list[str]:
        """Those that applying will bring up to date."""
        blocked = self.blocked
        return [name for name in self.examined if name not in blocked]

    @property
    def stopped(self) -> str:
        """Why nothing can be applied, or empty. Any other host that is blocked is merely left out."""
        needed = sorted(self.blocked & self.plan.servers)
        return f"Nothing was changed: the other hosts depend on {' and '.join(needed)}." if needed else ""


@dataclass(frozen=True)
class Outcome:
    review: Review
    made: Sequence[Pending]
    failed: Mapping[str, str]  # the hosts that were left out or skipped, and why
    rolled_back: bool = False
    remarks: Sequence[str] = ()  # what a rollback could not take back


class Check(NamedTuple):
    host: str
    passed: bool
    text: str  # what was seen, or what is wrong and what to do
    can_checkpoint: bool | None = None  # None if it has not said
    notes: tuple[str, ...] = ()  # what it lacks for borrowing a desktop, though jobs may run
