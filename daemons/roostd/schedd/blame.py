"""Telling a broken machine from broken jobs. What is known is forgotten at a restart, and soon learnt again.

Jobs are alike if they run one program and matching cannot tell them apart. So they have one owner, and a
machine is only ever told what to think of that owner's jobs.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from roostd.ads import integer_of
from roostd.jobs import HoldCode
from roostd.matching import NOT_ON
from roostd.schedd.evidence import Evidence
from roostd.schedd.groups import Group
from roostd.schedd.jobs import HELD, Job, Run
from roostd.schedd.queue import Queue
from roostd.wire.codec import dumps
from roostd.wire.runs import STARTER_DIED, Result

KINDS_KEPT = 1000
MACHINES_TRIED = 3  # by a job that cannot start, before it is held
AVOIDING_SECONDS = 3600  # the machines that could start it may have gone
_REVIEW_SECONDS = 60
_MAY_BE_THE_MACHINES = frozenset(
    (
        *(HoldCode.CANNOT_START, HoldCode.NO_WORKING_FOLDER, HoldCode.CANNOT_OPEN_INPUT),
        *(HoldCode.CANNOT_OPEN_OUTPUT, HoldCode.INPUT_TRANSFER, HoldCode.OUTPUT_TRANSFER),
    )
)


@dataclass
class _Kind:
    evidence: Evidence = field(default_factory=Evidence)
    unstarted: dict[str, list[tuple[Job, float]]] = field(default_factory=dict)  # by machine, with NumHolds


class Blame:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._kinds: dict[tuple[str, str], _Kind] = {}  # the least lately used is first
        self._runs: dict[str, tuple[_Kind, int]] = {}
        self._reviewed_at = 0.0

    def began(self, job: Job, group: Group | None, run: Run) -> None:
        """One node can fail a whole wide job, and a friendly pool's machines are not ours to judge."""
        if group is None or group.is_local or run.nodes or "RemotePool" in job.own:
            return
        likeness = group.key
        if NOT_ON in group.ad:
            likeness = dumps({name: value for name, value in group.ad.items() if name != NOT_ON})
        key = likeness, str(job.own.get("Cmd") or job.cluster.shared.get("Cmd"))
        kind = self._kinds.pop(key, None) or _Kind()
        self._kinds[key] = kind
        if len(self._kinds) > KINDS_KEPT:
            del self._kinds[next(iter(self._kinds))]
        self._runs[run.id] = kind, kind.evidence.began(run.machine)

    def ended(self, job: Job, run: Run, result: Result, now: float) -> bool:
        """Before the job's fate is settled. True if it could not start, and is to try another machine."""
        tried = job.own.pop(NOT_ON, None)
        if (known := self._runs.pop(run.id, None)) is None:
            return False
        kind, began = known
        failure = None if run.stop else _failure(job, result)
        # A job that is retried would otherwise make a streak by itself.
        counts = failure == "" or (failure and "NumJobCompletions" not in job.own)
        for machine, standing in kind.evidence.ended(run.machine, began, not failure if counts else None):
            reason = _reason(kind.evidence, machine, failure or "")
            self._queue.order(machine, "judge", owner=job.cluster.owner, standing=standing, reason=reason)
            if standing == "blamed":
                self._release(kind.unstarted.pop(machine, []), machine, now)
        if not failure or run.started:
            if failure == "" and kind.unstarted:
                kind.unstarted.pop(run.machine, None)
            return False
        tried = [*(tried if isinstance(tried, list) else ()), run.machine]
        if len(tried) < MACHINES_TRIED and kind.evidence.starts_elsewhere(tried):
            job.set({NOT_ON: tried})
            self._queue.note(job, f"It could not start on {run.machine}: {result['reason']}", now)
            return True
        if result["outcome"] == "held":
            kind.unstarted.setdefault(run.machine, []).append((job, job.count("NumHolds") + 1))
        return False

    def tick(self, now: float) -> None:
        if 0 <= now - self._reviewed_at < _REVIEW_SECONDS:
            return
        self._reviewed_at = now
        for kind in self._kinds.values():  # or a sweep that was held and removed would stay in memory
            kind.unstarted = {
                machine: held for machine, jobs in kind.unstarted.items() if (held := self._still_held(jobs))
            }
        groups = [group for group in self._queue.groups.by_id.values() if NOT_ON in group.ad]
        for job in [job for group in groups for job in group.members.values()]:
            if now - job.count("JobCurrentStartDate") > AVOIDING_SECONDS:
                job.unset(NOT_ON)
                self._queue.move(job, job.status, now)

    def _release(self, jobs: list[tuple[Job, float]], machine: str, now: float) -> None:
        """Those that were held before anything spoke against the machine."""
        for job, _ in self._still_held(jobs):
            self._queue.release(job, f"{machine}, where it could not start, was set aside", now)

    def _still_held(self, jobs: list[tuple[Job, float]]) -> list[tuple[Job, float]]:
        """And not held anew since."""
        return [
            (job, holds)
            for job, holds in jobs
            if self._queue.holds(job) and job.status == HELD and job.count("NumHolds") == holds
        ]


def _failure(job: Job, result: Result) -> str | None:
    """How the run failed: empty if it succeeded, and None if its end says nothing of the machine."""
    if result["outcome"] == "exited":
        if "ExitSignal" in job.own:
            return f"signal {job.count('ExitSignal')}"
        code = job.count("ExitCode")
        is_good = not code or code == integer_of(job.ad(), "JobSuccessExitCode")
        return "" if is_good else f"exit code {code}"
    if result["outcome"] == "held":
        return result["reason"].rstrip(".") if result["code"] in _MAY_BE_THE_MACHINES else None
    return result["reason"] if result["outcome"] == "evicted" and result["code"] == STARTER_DIED else None


def _reason(evidence: Evidence, machine: str, failure: str) -> str:
    if not (streak := evidence.machines[machine].streak) or not failure:
        return ""
    successes = evidence.successes_beside(machine)
    elsewhere = f"{successes:,} like them succeeded" if successes else "others like them ran on"
    return f"{streak.length:,} in a row failed here (the last: {failure[:200]}), while {elsewhere} elsewhere"
