"""Whether one job may evict another, and what that would cost."""

from __future__ import annotations

from collections.abc import Sequence

from roostd.ads import number_of
from roostd.lang.classad import Ad, evaluate, is_true, references
from roostd.lang.classad.clauses import conjuncts
from roostd.matching import rank
from roostd.negotiator.line import Line
from roostd.negotiator.picture import Claim, Group, Machine
from roostd.shares import contest

# Of PREEMPTION_REQUIREMENTS, the parts that read only these are settled once for each claim.
_OF_THE_CLAIM = frozenset(
    ("currenttime", "enteredcurrentstate", "enteredcurrentactivity", "jobstart", "activity", "remoteowner")
)


class Preemption:
    def __init__(self, line: Line) -> None:
        self._line, self._rules = line, line.rules
        parts = conjuncts(self._rules.preemption_requirements, {})
        self._preconditions = [part for part in parts if references(part) <= _OF_THE_CLAIM]
        self._protected: dict[str, bool] = {}  # by claim

    def exposed(self, machine: Machine) -> list[Claim]:
        """The claims that some job might evict."""
        return [claim for claim in machine.undisputed() if machine.taste or not self._is_protected(claim)]

    def prefers(self, group: Group, claim: Claim, machine: Machine) -> bool:
        """By the machine's RANK, which needs nobody's leave."""
        return bool(machine.taste) and rank(machine.room or {}, group.ad) > claim.rank

    def allows(self, group: Group, claim: Claim, machine: Machine) -> bool:
        if self.prefers(group, claim, machine):
            return True
        return (
            not self._is_protected(claim)
            and self._line.priority(group.account) < self._line.priority(claim.account)
            and rank(machine.room or {}, group.ad) >= claim.rank
            and is_true(evaluate(self._rules.preemption_requirements, *self._ads(group, claim, machine)))
        )

    def cost(self, group: Group, claim: Claim, machine: Machine) -> tuple[float, ...]:
        """The lowest is the first victim."""
        slot, job = self._ads(group, claim, machine)
        return (
            not self.prefers(group, claim, machine),
            claim.rank,
            -rank(slot | {"Rank": self._rules.preemption_rank}, job),
            number_of(slot, "RetirementTimeRemaining"),
            number_of(slot, "ImageSize"),
            -number_of(slot, "JobStart"),  # the least work is lost
        )

    def reason(self, group: Group, victims: Sequence[Claim], machine: Machine) -> str:
        if all(self.prefers(group, victim, machine) for victim in victims):
            return f"the machine's RANK prefers a job of {group.owner}"
        return f"preempted for {group.account}, who has a better priority"

    def _is_protected(self, claim: Claim) -> bool:
        if "Gang" in claim.ad:  # all its nodes would stop for one slot
            return True
        if claim.id not in self._protected:
            slot = claim.ad | {"CurrentTime": int(self._line.now)}
            self._protected[claim.id] = not all(is_true(evaluate(each, slot)) for each in self._preconditions)
        return self._protected[claim.id]

    def _ads(self, group: Group, claim: Claim, machine: Machine) -> tuple[Ad, Ad]:
        """Both carry the standings, since HTCondor's admins write `MY.` and `TARGET.` before either."""
        line, cores = self._line, self._line.picture.tally.cores
        holder, newcomer = claim.account, group.account
        standings = contest(
            line.priority(holder), cores[holder], line.priority(newcomer), cores[newcomer], line.now
        )
        return {**(machine.room or {}), **claim.ad, **standings}, group.ad | standings
