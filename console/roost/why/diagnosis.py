"""From a job in any state to what there is to say about it."""

from __future__ import annotations

from collections.abc import Sequence

from roost.display import counted, job_id
from roost.identity import id_of
from roost.why.broken import about_broken_machines
from roost.why.checkpoints import about_images, about_waiting
from roost.why.dependencies import why_dependent
from roost.why.ended import ending, has_failed, why_completed, why_failed
from roost.why.findings import Explanation, Finding
from roost.why.flocking import about_flocking
from roost.why.held import held_after_failing, why_held
from roost.why.preemption import on_notice
from roost.why.snapshot import Snapshot
from roost.why.waiting import is_local, why_idle
from roost.why.wide import about_nodes
from roost.why.words import by_whom, clipped, megabytes
from roostd.ads import flag_of, integer_of, text_of
from roostd.jobs import JobStatus
from roostd.lang.classad import Ad

_VERBS: dict[int, str] = {
    JobStatus.UNEXPANDED: "is waiting",
    JobStatus.IDLE: "is waiting",
    JobStatus.RUNNING: "is running",
    JobStatus.COMPLETED: "has finished",
    JobStatus.HELD: "is held",
    JobStatus.TRANSFERRING: "has ended, and its results are on their way back",
    JobStatus.SUSPENDED: "is suspended",
}


def status_of(job: Ad) -> int:
    return integer_of(job, "JobStatus", JobStatus.IDLE)


def shows_stderr(job: Ad) -> bool:
    if status_of(job) == JobStatus.HELD:
        return held_after_failing(job)
    return status_of(job) in (JobStatus.IDLE, JobStatus.COMPLETED) and has_failed(job)


def explanation_of(job: Ad, pool: Snapshot, stderr: Sequence[str] = ()) -> Explanation:
    from roost.why.needs import clause_table

    status = status_of(job)
    if status == JobStatus.IDLE:
        finding = after_earlier_runs(job, why_idle(job, pool), stderr)
    elif status == JobStatus.RUNNING:
        finding = on_notice(job, pool)
    else:
        memories = [integer_of(offer, "Memory") for machine in pool.machines for offer in machine.offers]
        finding = why_not_idle(job, stderr, max(memories, default=None))
    details = [
        *finding.details,
        *about_broken_machines(job, pool),
        *about_nodes(job),
        *_about_workflow(job),
        *about_flocking(job, pool),
        *(about_images(job) if "CompletionDate" not in job else ()),
    ]
    has_a_slot = status in (JobStatus.IDLE, JobStatus.RUNNING) and not is_local(job)
    if has_a_slot and flag_of(job, "RequestMemoryIsDefault"):
        details.append(
            f"It has no request_memory, so the default of {megabytes(integer_of(job, 'RequestMemory'))} is "
            "set aside for it. It may use more, and is stopped only if its machine runs short."
        )
    wants_a_machine = status == JobStatus.IDLE and not (why_dependent(job) or is_local(job))
    clauses = clause_table(job, pool.machines) if wants_a_machine and pool.machines else []
    which = id_of(job)
    return Explanation(which, _headline(job, finding.reason.rstrip(".")), details, clauses, finding.remedy)


def _about_workflow(job: Ad) -> list[str]:
    if "DAG_NodesTotal" not in job:
        return []
    total, done, failed = (integer_of(job, f"DAG_Nodes{name}") for name in ("Total", "Done", "Failed"))
    counts = f"It is a workflow of {counted(total, 'node')}: {done:,} done, {failed:,} failed."
    return [f"{counts} `roost dag status {id_of(job).cluster}` shows each."]


def _headline(job: Ad, reason: str) -> str:
    status = status_of(job)
    if status == JobStatus.REMOVED:
        return f"Job {job_id(job)} was {reason}."
    failed = status == JobStatus.COMPLETED and has_failed(job)
    verb = "failed" if failed else _VERBS.get(status, "is in the queue")
    if status == JobStatus.RUNNING and (slot := text_of(job, "RemoteHost")):
        verb += f" on {clipped(slot.rpartition('@')[2])}"
    return ": ".join(filter(None, (f"Job {job_id(job)} {verb}", reason))) + "."


def after_earlier_runs(job: Ad, waiting: Finding, stderr: Sequence[str] = ()) -> Finding:
    """Add, to why an idle job waits, how it came to be idle again."""
    if dependent := why_dependent(job):
        return dependent
    if "WaitingForCheckpoint" in job:
        return Finding("its checkpoint cannot be had just now", about_waiting(job))
    runs = integer_of(job, "NumJobCompletions")
    if integer_of(job, "NumJobStarts") > runs and (said := text_of(job, "VacateReason")):
        machine = clipped(text_of(job, "LastRemoteHost").rpartition("@")[2]) or "its machine"
        onward = "go on from its checkpoint" if "CheckpointImages" in job else "start again"
        story = f"It was evicted from {machine} ({clipped(said, 200)}), and will {onward}."
        return Finding(f"evicted; {waiting.reason}", [story, *waiting.details])
    if not runs:
        return waiting
    retries = integer_of(job, "JobMaxRetries")
    again = f"retry {runs:,} of {retries:,}" if runs <= retries else f"run {runs + 1:,}"
    failure = why_failed(job, stderr).details if has_failed(job) else ()
    return Finding(f"{again} after {ending(job)}; {waiting.reason}", [*failure, *waiting.details])


def why_not_idle(job: Ad, stderr: Sequence[str] = (), largest_memory: int | None = None) -> Finding:
    match status_of(job):
        case JobStatus.HELD:
            return why_held(job, stderr, largest_memory)
        case JobStatus.COMPLETED:
            return why_completed(job, stderr)
        case JobStatus.REMOVED:
            return Finding(by_whom("removed", text_of(job, "RemoveReason")))
        case JobStatus.SUSPENDED:
            advice = f"It goes on after `roost continue {job_id(job)}`, or else when the owner leaves."
            return Finding("paused by `roost suspend`, or for its machine's owner", [advice])
        case JobStatus.UNEXPANDED:
            return _kept_back(job)
    return Finding("")


def _kept_back(job: Ad) -> Finding:
    caps = {
        "max_idle": ("JobMaterializeMaxIdle", "wait"),
        "max_materialize": ("JobMaterializeLimit", "be queued"),
    }
    given = {command: cap for command, cap in caps.items() if cap[0] in job}
    details = [
        f"With {command}, only {counted(integer_of(job, name), 'job')} of its batch may {verb} at once."
        for command, (name, verb) in given.items()
    ]
    reason = f"kept back by {' and '.join(given) or 'max_idle'}"
    return Finding(reason, [*details, "It joins the queue when earlier jobs of the batch have moved on."])
