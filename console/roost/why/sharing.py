"""A wait that is due to fair share: a cap, or other users' turn."""

from __future__ import annotations

from collections.abc import Sequence

from roost.display import counted
from roost.operations.priorities import priority_text
from roost.why.findings import Finding
from roost.why.machines import Machine, Standing
from roost.why.snapshot import Snapshot, holder_of, user_of
from roost.why.words import clipped, listed
from roostd.lang.classad import Ad
from roostd.matching import accounting_name
from roostd.shares import NICE_PREFIX

_RIVAL_MACHINES = 20  # enough to tell whether two jobs want the same ones
_RULE = "Cores are shared in the inverse ratio of priorities; lower is better. `roost userprio` lists them."


def capped(job: Ad, pool: Snapshot) -> Finding | None:
    if not _is_at_cap(job, pool):
        return None
    owner, cap = clipped(user_of(job, "Owner")), int(pool.cap(accounting_name(job)))
    advice = "It starts when one of those ends, or" if cap else "It starts only"
    return Finding(
        f"{owner} may run at most {counted(cap, 'job')} at once",
        [f"{advice} when an admin raises MAX_JOBS_RUNNING_PER_OWNER."],
    )


def _is_at_cap(job: Ad, pool: Snapshot) -> bool:
    return pool.jobs_running[user_of(job, "Owner")] >= pool.cap(accounting_name(job))


def contended(job: Ad, pool: Snapshot, busy: Sequence[Machine], those: str) -> Finding:
    """`those` is the subject and verb of a sentence about the busy machines."""
    user = accounting_name(job)
    holders = {holder_of(claim) for machine in busy for claim in machine.claims}
    place = pool.place(user, less_cores=user in holders)  # when a job of their own has ended, if one can
    ahead = {
        rival
        for other in pool.waiting
        if pool.place(rival := accounting_name(other)) < place
        and rival != user
        and not _is_at_cap(other, pool)
        and any(machine.standing(other) is Standing.BUSY for machine in busy[:_RIVAL_MACHINES])
    }
    others = holders - {user}
    if not others and not ahead:
        order = "A user's own jobs start in order of priority, then of age; `roost prio` moves one up."
        return Finding(f"machines are busy: {those} full", ["It starts when enough comes free.", order])
    in_line = sorted(ahead | others, key=lambda name: (pool.place(name), name))
    standings = [_RULE, *(f"    {_standing(name, pool)}" for name in (user, *in_line[:5]))]
    if user.startswith(NICE_PREFIX) and not all(name.startswith(NICE_PREFIX) for name in in_line):
        return Finding("it is a nice_user job, and gets only cores that nobody else wants", standings)
    if ahead:
        first = listed(name for name in in_line if name in ahead)
        return Finding(f"others are ahead in fair share: {first} will be served first", standings)
    if owing := sorted(name for name in others if pool.place(user) < pool.place(name, less_cores=1)):
        turn = f"No one who waits is further below their share, so {clipped(user)} is next when a job ends."
        return Finding(f"others are ahead: {those} running jobs of {listed(owing)}", [turn, *standings])
    if user in holders:
        turn = "It starts when an earlier job of the same user ends, or when others have no more to run."
        share = counted(pool.cores_held[user], "core")
        return Finding(f"{clipped(user)} has a fair share already: {share}", [turn, *standings])
    turn = "Its turn comes nearer the longer it waits, and at once if they have no more to run."
    return Finding(f"others have a better priority: {listed(in_line)}", [turn, *standings])


def _standing(account: str, pool: Snapshot) -> str:
    held = counted(pool.cores_held[account], "core")
    return f"{clipped(account)} has priority {priority_text(pool.priority(account))} and holds {held}"
