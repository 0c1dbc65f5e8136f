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
# And those that read only these, once for each pair of users.
_OF_THE_USERS = frozenset(("remoteuserprio", "submitteruserprio", "submittorprio"))


class Preemption:
    def __init__(self, line: Line) -> None:
        self._line, self._rules = line, line.rules
        parts = conjuncts(self._rules.preemption_requirements, {})
        self._preconditions = [part for part in parts if references(part) <= _OF_THE_CLAIM]
        self._of_the_users = [
            part for part in parts if references(part) and references(part) <= _OF_THE_USERS
        ]
        self._pairs: dict[tuple[str, str], bool] = {}
        self._protected: dict[str, bool] = {}  # by claim

    def may_preempt(self, account: str, holder: str) -> bool:
        """By their priorities alone."""
        if (account, holder) not in self._pairs:
            its, holders = self._line.priority(account), self._line.priority(holder)
            standings = contest(holders, 0, its, 0, self._line.now)
            self._pairs[account, holder] = its < holders and all(
                is_true(evaluate(part, standings, standings)) for part in self._of_the_users
            )
        return self._pairs[account, holder]

    def prefers(self, group: Group, claim: Claim, machine: Machine) -> bool:
        """By the machine's RANK, which needs nobody's leave."""
        return bool(machine.taste) and self._line.liking(machine, group) > claim.rank

    def allows(self, group: Group, claim: Claim, machine: Machine) -> bool:
        if self.prefers(group, claim, machine):
            return True
        return (
            self.may_preempt(group.account, claim.account)
            and not self.is_protected(claim)
            and self._line.liking(machine, group) >= claim.rank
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

    def is_protected(self, claim: Claim) -> bool:
        """A wide job is, since all its nodes would stop for one slot."""
        if (verdict := self._protected.get(claim.id)) is None:
            slot = claim.ad | {"CurrentTime": int(self._line.now)}
            verdict = "Gang" in slot or not all(is_true(evaluate(each, slot)) for each in self._preconditions)
            self._protected[claim.id] = verdict
        return verdict

    def _ads(self, group: Group, claim: Claim, machine: Machine) -> tuple[Ad, Ad]:
        """Both carry the standings, since HTCondor's admins write `MY.` and `TARGET.` before either."""
        line, cores = self._line, self._line.picture.tally.cores
        holder, newcomer = claim.account, group.account
        standings = contest(
            line.priority(holder), cores[holder], line.priority(newcomer), cores[newcomer], line.now
        )
        return {**(machine.room or {}), **claim.ad, **standings}, group.ad | standings
