"""Putting submits and edits before the submit filter, as the queue would hold them."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from itertools import groupby
from typing import NamedTuple

from roostd.lang.classad import Ad, lookup
from roostd.lang.classad.names import key_in
from roostd.schedd.admission import Submission, as_queued
from roostd.schedd.filter_format import Answer, Question
from roostd.schedd.jobs import Job
from roostd.schedd.submit_filter import SubmitFilter
from roostd.shell.pacing import in_slices


class Vetted(NamedTuple):
    shared: Ad
    jobs: list[Ad]
    notes: list[str]


class VettedEdit(NamedTuple):
    changes: dict[Job, Ad]
    overruled: list[str]  # a sentence for each cluster that does not get what was asked


async def vet_submit(by: SubmitFilter, action: str, plan: Submission, shared: Ad, jobs: list[Ad]) -> Vetted:
    """`plan` is the cluster that `shared` would make, with its owner and the pool's defaults."""
    shared, *jobs = await in_slices(as_queued([shared, *jobs]))
    answer = await by.ask(Question(action, plan.cluster.owner, plan.cluster.shared | shared, jobs))
    if "RequestMemory" in answer.for_all:
        shared.pop("RequestMemoryIsDefault", None)  # which a resubmitted job brings along
    await in_slices(answer.apply(shared, jobs))
    silent = f"It changed {_named(answer)}." if answer.for_all or any(answer.for_each.values()) else ""
    message = answer.message or silent
    return Vetted(shared, jobs, [f"The submit filter says: {message}"] if message else [])


async def vet_edit(by: SubmitFilter, user: str, jobs: Sequence[Job], asked: Ad) -> VettedEdit:
    vetted = VettedEdit({}, [])
    for cluster, group in groupby(sorted(jobs, key=lambda job: job.cluster.id), lambda job: job.cluster):
        members = list(group)
        shown = await in_slices(_as_edited(members, asked))
        answer = await by.ask(Question("edit", user, cluster.shared, shown, list(asked)))
        if await in_slices(_merge(members, asked, answer, vetted.changes)):
            said = f": {answer.message}" if answer.message else "."
            vetted.overruled.append(f"The submit filter changed this edit of cluster {cluster.id}{said}")
    return vetted


def _as_edited(jobs: Sequence[Job], asked: Ad) -> Generator[None, None, list[Ad]]:
    shown = []
    for job in jobs:
        ad = job.ad()
        edited = {key_in(ad, name): value for name, value in asked.items()}
        shown.append(job.own | edited | {"ProcId": job.proc, "JobStatus": job.status})
        yield
    return shown


def _merge(
    jobs: Sequence[Job], asked: Ad, answer: Answer, into: dict[Job, Ad]
) -> Generator[None, None, bool]:
    """True if the filter put a value of its own in the place of one that was asked for."""
    overruled = False
    for place, job in enumerate(jobs):
        changes = answer.changes_of(place)
        into[job] = merged = asked | {key_in(asked, name): value for name, value in changes.items()}
        overruled = overruled or any(lookup(merged, name) != value for name, value in asked.items())
        yield
    return overruled


def _named(answer: Answer) -> str:
    return ", ".join(sorted(set(answer.for_all).union(*answer.for_each.values())))
