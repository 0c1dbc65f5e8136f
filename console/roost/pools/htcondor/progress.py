"""Following jobs to their end."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import AsyncGenerator, Sequence

from roost.pools.base import Tally
from roost.pools.htcondor import census, constraints
from roost.pools.htcondor.batches import fate_of
from roost.pools.htcondor.history import FATE, History, Ledger
from roost.pools.htcondor.schedd import Schedd, key_of
from roostd.ads import flag_of, integer_of
from roostd.errors import PoolUnavailable, RoostError
from roostd.jobs import JobId, JobStatus
from roostd.lang.classad import Ad, Expr
from roostd.query import Query

RESTART_PATIENCE = 60.0
_LEAST_REST, _USUAL_REST = 0.2, 5.0  # the longer nothing happens, the less often it is asked
_FIELDS = {"JobsSucceeded": "succeeded", "JobsFailed": "failed", "JobsRemoved": "removed"}
_STANDING = ("ClusterId", "JobStatus", "ExitCode", "ExitBySignal", "LeaveJobInQueue", "TotalSubmitProcs")


def no_such_job(name: object) -> RoostError:
    return RoostError(f"There is no job {name}. `roost q` and `roost history` list the jobs.")


async def follow(schedd: Schedd, history: History, names: Sequence[str]) -> AsyncGenerator[Tally]:
    if stray := [name for name in names if JobId.parse(name) is None]:
        raise no_such_job(stray[0])
    ledger = Ledger(history, Query(tuple(names)), FATE, None)
    last: Tally | None = None
    heard_at = changed_at = time.monotonic()
    while last is None or not last.settled:
        try:
            tally = await _tally(schedd, ledger, names)
        except PoolUnavailable:
            if last is None or time.monotonic() > heard_at + RESTART_PATIENCE:
                raise
        else:
            heard_at = time.monotonic()
            if tally != last:
                last, changed_at = tally, heard_at
                schedd.forget()
                yield tally
        if last is None or not last.settled:
            await schedd.pace.rest(min(max((time.monotonic() - changed_at) / 10, _LEAST_REST), _USUAL_REST))


async def _tally(schedd: Schedd, ledger: Ledger, names: Sequence[str]) -> Tally:
    """The history is read first, so no job is counted twice. One that ends meanwhile counts as waiting."""
    ids = constraints.ids_in(names)
    constraint = constraints.of_jobs(Query(tuple(names)))
    while True:
        ended = await ledger.update(fresh=True)
        groups = await census.groups(schedd, constraint, _STANDING, _STANDING)
        counts, missing = _count(groups, ended, ids)
        if not missing or counts["waiting"] + counts["running"]:
            counts["waiting"] += missing.total()
            return Tally(*(counts[name] for name in Tally._fields))
        if len(await ledger.update(fresh=True)) == len(ended):
            break
    factories = await schedd.tools.ads(schedd.listing("", ("ClusterId", "JobMaterializePaused"), "-factory"))
    paused = {integer_of(each, "ClusterId"): flag_of(each, "JobMaterializePaused") for each in factories}
    made_late = {integer_of(job, "ClusterId") for job in ended if "JobMaterializeNextProcId" in job}
    for job, count in missing.items():
        if job.cluster in paused:
            counts["held" if paused[job.cluster] else "waiting"] += count
        elif job.cluster in made_late and job.proc is None:
            counts["removed"] += count  # before they were made
        elif job.proc is None and any(ad["ClusterId"] == job.cluster for ad in (*groups, *ended)):
            raise RoostError(
                f"{count:,} of the jobs of {job} have left the queue, and the schedd's history "
                "does not say how they ended. It may have been rotated, or be switched off."
            )
        else:
            raise no_such_job(job)
    return Tally(*(counts[name] for name in Tally._fields))


def _count(
    groups: Sequence[Ad], ended: Sequence[Ad], ids: Sequence[JobId]
) -> tuple[Counter[str], Counter[JobId]]:
    """The fields of a `Tally`, and how many jobs of each name were found nowhere."""
    counts = Counter(_FIELDS[fate_of(job)] for job in ended)
    found = Counter(integer_of(job, "ClusterId") for job in ended)
    for group in groups:
        counts[_standing(group)] += integer_of(group, "JobCount")
        found[integer_of(group, "ClusterId")] += integer_of(group, "JobCount")
    seen = (*groups, *ended)
    totals = {integer_of(ad, "ClusterId"): integer_of(ad, "TotalSubmitProcs") for ad in seen}
    keys = set(map(key_of, seen))
    missing = Counter[JobId]()
    for job in ids:
        if job.proc is None:
            missing[job] = totals.get(job.cluster, 1) - found[job.cluster]
        else:
            missing[job] = int((job.cluster, job.proc) not in keys)
    return counts, +missing


def _standing(group: Ad) -> str:
    status, stays = group.get("JobStatus"), group.get("LeaveJobInQueue")
    if status == JobStatus.COMPLETED and (stays is True or isinstance(stays, Expr)):
        return _FIELDS[fate_of(group)]
    return "waiting" if status == JobStatus.IDLE else "held" if status == JobStatus.HELD else "running"
