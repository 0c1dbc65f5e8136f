"""What people do to jobs. Each returns False, and does nothing, for a job in the wrong state."""

from __future__ import annotations

from roostd.editable import MATCH_PREFIX
from roostd.jobs import ON_A_MACHINE, Action, HoldCode
from roostd.lang.classad import Ad
from roostd.schedd.core import vacate
from roostd.schedd.jobs import HELD, REMOVED, RUNNING, SUSPENDED, Job
from roostd.schedd.queue import Queue

_COMMANDS = {Action.HOLD: "hold", Action.RELEASE: "release", Action.REMOVE: "rm", Action.VACATE: "vacate"}


def act(queue: Queue, job: Job, action: Action, user: str, reason: str, now: float) -> bool:
    reason = f"{reason or f'via roost {_COMMANDS.get(action)}'} (by user {user})"
    run = job.run if job.status in ON_A_MACHINE and job.run and not job.run.stop else None
    match action:
        case Action.HOLD if job.status not in (HELD, REMOVED):
            queue.hold(job, reason, HoldCode.USER_REQUEST, 0, now)
        case Action.RELEASE if job.status == HELD:
            queue.release(job, reason, now)
        case Action.REMOVE if job.status != REMOVED:
            queue.remove(job, reason, now)
        case Action.VACATE if run:
            vacate(queue, job, reason)
        case Action.SUSPEND if run and job.status == RUNNING:
            queue.order_run(run, "suspend_run", suspend=True)
        case Action.CONTINUE if run and job.status == SUSPENDED:
            queue.order_run(run, "suspend_run", suspend=False)
        case _:
            return False
    return True


def edit(queue: Queue, job: Job, changes: Ad, now: float) -> bool:
    """A run that has begun keeps the slot and the command that it was given."""
    if job.status == REMOVED:
        return False
    known = {name.lower(): name for name in (*job.cluster.shared, *job.own)}
    job.set({known.get(name.lower(), name): value for name, value in changes.items()})
    if job.run is None:
        job.unset(*(MATCH_PREFIX + name for name in changes))
    if "RequestMemory" in changes and "requestmemoryisdefault" in known:
        job.set({"RequestMemoryIsDefault": False})
    queue.move(job, job.status, now)
    queue.review(job.cluster, now)
    return True


def why_not(job: Job, action: Action | None) -> str:
    from_state = {Action.RELEASE: "held", Action.CONTINUE: "suspended", Action.SUSPEND: "running"}
    if job.status == REMOVED:
        return f"Job {job} is being removed."
    if action is Action.HOLD:
        return f"Job {job} is held already."
    if job.run and job.run.stop and action is not Action.RELEASE:
        return f"Job {job} is leaving its machine already."
    return f"Job {job} is not {from_state.get(action or Action.SUSPEND, 'running')}."
