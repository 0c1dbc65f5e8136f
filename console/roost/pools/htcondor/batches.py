"""Totals of one queue: by cluster and by owner. They join its census to its latest history."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Sequence

from roost.pools.base import Page
from roost.pools.htcondor import census, constraints
from roost.pools.htcondor.census import DESCRIPTION, Cluster
from roost.pools.htcondor.history import History, ended_at
from roost.pools.htcondor.schedd import Schedd
from roostd.ads import integer_of, number_of, text_of
from roostd.jobs import ON_A_MACHINE, JobStatus
from roostd.lang.classad import Ad, spelling
from roostd.query import Query
from roostd.tables import page as page_of
from roostd.tables import select, sort_ads

LINGER = 3600  # seconds for which a finished batch stays listed
_COUNTED_AS: dict[int, str] = {
    JobStatus.IDLE: "JobsIdle",
    JobStatus.RUNNING: "JobsRunning",
    JobStatus.TRANSFERRING: "JobsRunning",
    JobStatus.SUSPENDED: "JobsSuspended",
    JobStatus.HELD: "JobsHeld",
    JobStatus.REMOVED: "JobsRemoved",
    JobStatus.COMPLETED: "JobsSucceeded",  # it is about to leave, or stays for its spooled files
}
_TOTALS = (*_COUNTED_AS.values(), "JobsFailed", "JobsUnexpanded", "JobsSelected")
_LABELS = {status.value: status.label for status in JobStatus}


def fate_of(job: Ad) -> str:
    if job.get("JobStatus") == JobStatus.REMOVED:
        return "JobsRemoved"
    return "JobsSucceeded" if job.get("ExitCode") == 0 and not job.get("ExitBySignal") else "JobsFailed"


async def page(schedd: Schedd, history: History, query: Query) -> Page:
    named = {spelling(name) for name in (*query.attrs, query.sort.lstrip("-")) if name}
    also = tuple(sorted(named - {*DESCRIPTION, *_TOTALS, "SecondsLeft", "CompletionDate", "ProcId", "Name"}))
    rows = await schedd.answers.to(("batches", also), lambda: _rows(schedd, history, also))
    if query.names or query.constraint or query.text:
        rows = await _passing(schedd, rows, query)
    return Page(**page_of(sort_ads(rows, query.sort), query))


async def summary(schedd: Schedd, history: History) -> tuple[dict[str, dict[str, int]], list[int]]:
    """Each owner's jobs and cores, and the jobs that ended in each of the last 60 minutes."""
    users: defaultdict[str, Counter[str]] = defaultdict(lambda: Counter(Cpus=0))
    for cluster in await census.take(schedd):
        counts = users[text_of(cluster.groups[0], "Owner")]
        counts.update({_LABELS.get(status, "Unknown"): jobs for status, jobs in cluster.statuses.items()})
        counts.update({JobStatus.UNEXPANDED.label: cluster.unexpanded} if cluster.unexpanded else {})
        for group in cluster.groups:
            if group.get("JobStatus") in ON_A_MACHINE:
                counts["Cpus"] += integer_of(group, "JobCount") * integer_of(group, "RequestCpus", 1)
    now = time.time()
    minutes = Counter(int(now // 60 - ended_at(job) // 60) for job in await history.back_to(now - 3600))
    return {user: dict(counts) for user, counts in users.items()}, [minutes[ago] for ago in range(59, -1, -1)]


async def _rows(schedd: Schedd, history: History, also: Sequence[str]) -> list[Ad]:
    queued = {cluster.number: cluster for cluster in await census.take(schedd, "", also)}
    lately = time.time() - LINGER
    listed = [job for job in await history.back_to(lately) if ended_at(job) > lately]
    numbers = {*queued, *(integer_of(job, "ClusterId") for job in listed)}
    listed += [
        each.groups[0]
        for each in queued.values()
        if each.jobs + each.unexpanded < integer_of(each.groups[0], "TotalSubmitProcs")
    ]
    ended: defaultdict[int, list[Ad]] = defaultdict(list)
    for job in await history.back_to(min((number_of(job, "QDate") for job in listed), default=lately)):
        ended[integer_of(job, "ClusterId")].append(job)
    return [_row(queued.get(number), ended[number], also) for number in sorted(numbers)]


def _row(cluster: Cluster | None, ended: Sequence[Ad], also: Sequence[str]) -> Ad:
    examples = cluster.groups if cluster else ended
    row: Ad = {name: examples[0][name] for name in DESCRIPTION if examples[0].get(name) is not None}
    for name in also:
        if (value := examples[0].get(name)) is not None and all(ad.get(name) == value for ad in examples):
            row[name] = value
    totals = Counter(map(fate_of, ended))
    if cluster:
        for status, jobs in cluster.statuses.items():
            totals[_COUNTED_AS.get(status, "JobsIdle")] += jobs
        totals.update(JobsUnexpanded=cluster.unexpanded, JobsSelected=cluster.jobs)
    else:
        row["CompletionDate"] = int(max(map(ended_at, ended)))
    ran = [number_of(job, "RemoteWallClockTime") for job in ended if fate_of(job) != "JobsRemoved"]
    if ran and totals["JobsRunning"]:
        # Those running are half done, on average, and the rest will run as many at a time as they do.
        turns = 0.5 + (totals["JobsIdle"] + totals["JobsUnexpanded"]) / totals["JobsRunning"]
        row["SecondsLeft"] = round(sum(ran) / len(ran) * turns)
    return row | {name: totals[name] for name in _TOTALS}


async def _passing(schedd: Schedd, rows: Sequence[Ad], query: Query) -> list[Ad]:
    ids = constraints.ids_in(query.names)
    numbers = {job.cluster for job in ids}
    named = [
        row
        for row in rows
        if not query.names or row["ClusterId"] in numbers or row.get("Owner") in query.names
    ]
    if not (query.constraint or query.text or any(job.proc is not None for job in ids)):
        return named
    counts = {each.number: each.jobs for each in await census.take(schedd, constraints.of_jobs(query))}
    # A batch with no jobs left is judged by what its jobs shared.
    finished = [row | {"JobStatus": JobStatus.COMPLETED.value} for row in named if "CompletionDate" in row]
    judged = select(
        finished, Query((), query.constraint, query.text), ("ClusterId", "Owner", "JobBatchName", "Cmd")
    )
    counts |= {integer_of(row, "ClusterId"): 0 for row in judged}
    return [
        row | {"JobsSelected": counts[n]} for row in named if (n := integer_of(row, "ClusterId")) in counts
    ]
