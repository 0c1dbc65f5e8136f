"""A job's `JobDependencies`: the jobs that must end, and how, before it may start."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from roostd.errors import RoostError
from roostd.jobs import JobId
from roostd.lang.classad import Value, unparse
from roostd.lang.macros.table import shorten

ASKED = "JobDependencies"  # as the job's owner wrote them
WAITING = "WaitingForJobs"  # those that are not met yet
KINDS = {"afterok": "succeed", "afternotok": "fail", "afterany": "end"}

_FORM = "Write afterok, afternotok or afterany, and then IDs, as in afterok:12:13.2,afterany:14."


class Progress(NamedTuple):
    """How far the jobs of one ID have come."""

    queued: int
    succeeded: int
    failed: int
    removed: int
    has_run: bool  # some job that has left the queue had started


class Dependency(NamedTuple):
    kind: str
    job: JobId

    def __str__(self) -> str:
        return f"{self.kind}:{self.job}"

    def obstacle(self, progress: Progress) -> str:
        """What the job has done, if that keeps this from ever being met."""
        if not any(progress):
            return "is no longer in the history"
        if self.kind == "afterok" and (progress.failed or progress.removed):
            return "failed" if progress.failed else "was removed"
        if progress.queued:
            return ""
        if not progress.has_run:
            return "was removed before it ran"
        return "succeeded" if self.kind == "afternotok" and not (progress.failed or progress.removed) else ""

    def never_met(self, obstacle: str) -> str:
        return f"its dependency {self} can never be met, because job {self.job} {obstacle}"


def text_in(value: Value) -> str:
    """The value of `JobDependencies`, which a person may have set to anything."""
    if value is not None and not isinstance(value, str):
        raise RoostError(f"{ASKED} = {shorten(unparse(value))} is not a text in double quotes. {_FORM}")
    return value or ""


def parse(text: str) -> list[Dependency]:
    found = []
    for term in filter(None, map(str.strip, text.split(","))):
        kind, *names = map(str.strip, term.lower().split(":"))
        jobs = [job for job in map(JobId.parse, names) if job and not job.host]
        if kind not in KINDS or not jobs or len(jobs) < len(names):
            raise RoostError(f"`{shorten(term)}` is not a dependency. {_FORM}")
        found += [Dependency(kind, job) for job in jobs]
    return list(dict.fromkeys(found))


def written(dependencies: Iterable[Dependency]) -> str:
    return ",".join(map(str, dependencies))


def unknown_job(dependency: Dependency) -> RoostError:
    return RoostError(
        f"There is no job {dependency.job} for the dependency {dependency}. "
        "`roost q` and `roost history` list the jobs."
    )
