"""Whether a waiting job will evict others, and whether a running one is about to be evicted."""

from __future__ import annotations

import time
from bisect import bisect_left
from collections.abc import Sequence

from roost.display import duration
from roost.why.findings import Finding
from roost.why.machines import Machine
from roost.why.snapshot import Snapshot, holder_of
from roost.why.words import clipped, listed
from roostd.ads import integer_of, number_of, text_of
from roostd.errors import RoostError
from roostd.lang.classad import Ad, Value, evaluate, is_true, parse
from roostd.matching import accounting_name, has_room, rank
from roostd.shares import contest

_HORIZON = 7 * 86400  # seconds for which PREEMPTION_REQUIREMENTS is tried ahead
_CLAIMS_TRIED = 200


def promised(job: Ad, busy: Sequence[Machine]) -> Finding | None:
    """A slot is matched to its user already, and waits for other jobs to leave."""
    user = accounting_name(job)
    for machine in busy:
        for promise in machine.promises:
            awaited = promise["Displaces"] if isinstance(promise["Displaces"], list) else []
            leaving = [claim for claim in machine.claims if claim.get("ClaimId") in awaited]
            if leaving and holder_of(promise) == user and has_room(promise, job):
                order = f"The slot then goes to the first of {clipped(user)}'s jobs that are like this one."
                how, advice = _departure(leaving)
                return Finding(f"room is being made on {clipped(machine.name)}: {how}", [advice, order])
    return None


def _departure(leaving: Sequence[Ad]) -> tuple[str, str]:
    whose, several = listed(sorted(set(map(holder_of, leaving)))), len(leaving) > 1
    jobs = f"{len(leaving):,} jobs of {whose}" if several else f"a job of {whose}"
    if all(claim.get("State") == "Preempting" for claim in leaving):
        return f"preempting {jobs}", "A job that is preempted gets some time to save its work."
    if any(claim.get("Activity") == "Retiring" for claim in leaving):
        left = duration(max(number_of(claim, "RetirementTimeRemaining") for claim in leaving))
        return f"{jobs} may retire for {left} more", "MaxJobRetirementTime keeps a job from eviction so long."
    return f"{jobs} must end first", "Nothing is evicted, and what comes free is kept for it."


def outranked(job: Ad, busy: Sequence[Machine], those: str) -> Finding | None:
    """Every claim that is in its way has a job that the machine likes better, so priorities do not count."""
    for machine in busy:
        liking = rank(machine.offers[0], job)
        if not machine.claims or any(number_of(claim, "CurrentRank") <= liking for claim in machine.claims):
            return None
    return Finding(
        f"machines prefer other jobs: {those} running jobs of higher RANK",
        [
            "It starts when no such job is waiting, whatever its user's priority.",
            f"{clipped(busy[0].name)} has RANK = {clipped(str(busy[0].slots[0].get('Rank')), 200)}",
        ],
    )


def prospects(job: Ad, pool: Snapshot, busy: Sequence[Machine]) -> list[str]:
    """Whether it may evict a job, and when. Empty if it has no claim on anyone's cores."""
    user, now, exposed = accounting_name(job), time.time(), []
    for machine in busy:
        liking = rank(machine.offers[0], job)
        for claim in machine.claims:
            holder, held_rank = holder_of(claim), number_of(claim, "CurrentRank")
            if "PreemptingOwner" in claim or held_rank > liking:
                continue
            if held_rank < liking:
                return [f"It may preempt {_victim(claim)}, as that machine's RANK prefers this one."]
            is_fair = pool.place(user) < pool.place(holder, integer_of(claim, "Cpus"))
            if is_fair and pool.priority(user) < pool.priority(holder):
                exposed.append((machine, claim))
    if not (exposed and (written := pool.setting("PREEMPTION_REQUIREMENTS"))):
        return []
    try:
        rule = parse(written)
    except RoostError:  # the negotiator has refused it too, and says so
        return []
    exposed.sort(key=lambda pair: number_of(pair[1], "EnteredCurrentState"))
    slots = [machine.slots[0] | claim for machine, claim in exposed[:_CLAIMS_TRIED]]
    wait, slot = min(((_wait(rule, slot, job, pool, now), slot) for slot in slots), key=lambda pair: pair[0])
    quoted = f"PREEMPTION_REQUIREMENTS = {clipped(written, 300)}"
    if wait >= _HORIZON:
        return [f"At these priorities it preempts nobody, since {quoted}"]
    when = f"in {duration(wait)}" if wait else "now"
    return [f"At these priorities it may preempt {_victim(slot)} {when}, since {quoted}"]


def _victim(claim: Ad) -> str:
    return f"a job of {clipped(holder_of(claim))} on {clipped(text_of(claim, 'Machine'))}"


def _wait(rule: Value, slot: Ad, job: Ad, pool: Snapshot, now: float) -> int:
    """Seconds until the rule holds, if time alone can bring that about."""
    holder, user, cores = holder_of(slot), accounting_name(job), pool.cores_held

    def holds(after: int) -> bool:
        facts = contest(pool.priority(holder), cores[holder], pool.priority(user), cores[user], now + after)
        return is_true(evaluate(rule, slot | facts, job | facts))

    return 0 if holds(0) else bisect_left(range(_HORIZON), True, key=holds)


def on_notice(job: Ad, pool: Snapshot) -> Finding:
    """For a running job. The reason is empty unless another job is about to evict it."""
    slot = next((claim for claim in pool.claims if claim.get("Name") == job.get("RemoteHost")), {})
    if successor := clipped(text_of(slot, "PreemptingOwner")):
        if slot.get("State") == "Preempting":
            return Finding(f"it is being preempted for a job of {successor}")
        if slot.get("Activity") == "Retiring":
            left = duration(number_of(slot, "RetirementTimeRemaining"))
            advice = "That is what is left of its MaxJobRetirementTime."
            return Finding(
                f"it will be preempted for a job of {successor}, unless it ends in {left}", [advice]
            )
    return Finding("")
