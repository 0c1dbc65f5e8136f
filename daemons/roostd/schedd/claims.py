"""The slots that machines have given this queue, and which job each may go on to."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from roostd.ads import integer_of, text_of
from roostd.flocking import pool_of, why_it_stays
from roostd.lang.classad import Ad
from roostd.matching import RESOURCES, Request, matches, requested
from roostd.parallel import is_wide, run_time_limit
from roostd.schedd.checkpoints import ImageRules
from roostd.schedd.debts import Debts
from roostd.schedd.groups import Group
from roostd.schedd.jobs import Job
from roostd.schedd.queue import Queue
from roostd.schedd.reservations import Reservations


class Rules(NamedTuple):
    lease: float
    claim_worklife: float
    max_running: int
    images: ImageRules = ImageRules()
    max_local: int = 200
    max_scheduler: int = 500


@dataclass
class Claim:
    id: str
    machine: str
    whole: Ad  # the machine with no jobs on it
    slot: Ad
    made_at: float
    account: str  # as this pool knows it
    suits: dict[str, bool | None] = field(default_factory=dict)  # by group; see `_suits`


class Claimant:
    def __init__(self, queue: Queue, rules: Rules) -> None:
        self.queue, self.rules = queue, rules
        self.claims: dict[str, Claim] = {}
        self._claims_at: defaultdict[str, dict[str, None]] = defaultdict(dict)  # by machine
        self.debts = Debts({})
        self.debts_abroad: dict[str, Debts] = {}  # by pool
        self.reservations = Reservations(queue)

    @property
    def room(self) -> int:
        return max(self.rules.max_running - len(self.claims), 0)

    def _next_job(self, claim: Claim, now: float) -> Job | None:
        """The owner's next job that this machine can run, if the slot is its size and nobody is owed it."""
        debts = self.debts_abroad.get(pool_of(claim.machine), self.debts)
        is_over = debts.take(claim.id, claim.slot) or now - claim.made_at >= self.rules.claim_worklife
        if is_over or len(self.claims) > self.rules.max_running or "Gang" in claim.slot:
            return None
        for group in self.queue.groups.of_account(claim.account):
            if group.id not in claim.suits:
                claim.suits[group.id] = _suits(group, claim)
            if claim.suits[group.id] is False:
                break
            if claim.suits[group.id]:
                until = self.reservations.open_until(claim.machine)
                return group.first() if until is None or now + run_time_limit(group.ad) <= until else None
        return None

    def _keep(self, claim: Claim) -> None:
        self._forget(claim.id)
        self.claims[claim.id] = claim
        self._claims_at[claim.machine][claim.id] = None
        if not self.room:
            self.queue.groups.say_again()

    def _forget(self, claim: str) -> None:
        was_full = not self.room
        if held := self.claims.pop(claim, None):
            del self._claims_at[held.machine][claim]
            if was_full:
                self.queue.groups.say_again()

    def _release(self, claim: Claim) -> None:
        self._forget(claim.id)
        self.queue.order(claim.machine, "release", claim=claim.id)


def may_go_to(group: Group, machine: str) -> bool:
    return not (pool_of(machine) and why_it_stays(group.ad))


def _suits(group: Group, claim: Claim) -> bool | None:
    """True if its jobs can take this slot, False if they need another size, None if another machine.

    A wide job gets its slots all at once, from the negotiator, which says when claims must stop for it.
    """
    if is_wide(group.ad) or not may_go_to(group, claim.machine) or not matches(group.ad, claim.whole):
        return None
    size = Request(*(integer_of(claim.slot, resource.free) for resource in RESOURCES))
    same_limits = text_of(group.ad, "ConcurrencyLimits") == text_of(claim.slot, "ConcurrencyLimits")
    return requested(group.ad, claim.whole) == size and same_limits
