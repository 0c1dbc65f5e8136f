"""The rows of the queue, and of its batches."""

from __future__ import annotations

from collections.abc import Generator

from roostd.lang.classad import Ad, Value, attribute
from roostd.schedd.jobs import (
    HELD,
    IDLE,
    REMOVED,
    RUNNING,
    SUSPENDED,
    TRANSFERRING,
    UNEXPANDED,
    Cluster,
    Fate,
    Job,
)
from roostd.schedd.queue import Queue
from roostd.schedd.selection import Selection, sort_values
from roostd.tables import ordered


def selected_jobs(
    queue: Queue, selection: Selection, sort: str = "", unexpanded: bool = False
) -> Generator[None, None, list[Job]]:
    """Unexpanded jobs are left out, unless they are asked for or named one by one."""
    found: list[Job] = []
    values: list[Value] = []
    for cluster in _candidates(queue.clusters, selection):
        jobs = yield from _listed(cluster, selection, unexpanded)
        found += jobs
        if sort:
            values += yield from sort_values(sort.lstrip("-"), cluster, jobs)
        yield
    return ordered(found, values, sort.startswith("-")) if sort else found


def selected_batches(
    queue: Queue, selection: Selection, sort: str
) -> Generator[None, None, list[tuple[Cluster, int]]]:
    """Each with how many of its jobs pass."""
    found: list[tuple[Cluster, int]] = []
    for cluster in _candidates(queue.clusters, selection):
        if selection.by_id_alone and selection.names_whole(cluster):
            found.append((cluster, len(cluster.jobs) - cluster.counts[UNEXPANDED]))
        elif jobs := (yield from _listed(cluster, selection, False)):
            found.append((cluster, len(jobs)))
        yield
    for cluster in _candidates(queue.lingering, selection):
        if (yield from selection.admits_finished(cluster)):
            found.append((cluster, 0))
    found.sort(key=lambda pair: pair[0].id)
    if not sort:
        return found
    values = []
    for cluster, count in found:
        values.append(attribute(batch_row(cluster, count), sort.lstrip("-")))
        yield
    return ordered(found, values, sort.startswith("-"))


def batch_row(cluster: Cluster, selected: int) -> Ad:
    counts, fates = cluster.counts, cluster.fates
    row: Ad = {
        **cluster.shared,
        "JobsUnexpanded": counts[UNEXPANDED],
        "JobsIdle": counts[IDLE],
        "JobsRunning": counts[RUNNING] + counts[TRANSFERRING],
        "JobsSuspended": counts[SUSPENDED],
        "JobsHeld": counts[HELD],
        "JobsSucceeded": fates[Fate.SUCCEEDED],
        "JobsFailed": fates[Fate.FAILED],
        "JobsRemoved": fates[Fate.REMOVED] + counts[REMOVED],
        "JobsSelected": selected,
    }
    ran, running = fates[Fate.SUCCEEDED] + fates[Fate.FAILED], counts[RUNNING] + counts[TRANSFERRING]
    if ran and running:
        # Those running are half done, on average, and the rest will run as many at a time as they do.
        waiting = counts[IDLE] + counts[UNEXPANDED]
        row["SecondsLeft"] = round(cluster.seconds / ran * (0.5 + waiting / running))
    if not cluster.jobs:
        row["CompletionDate"] = int(cluster.finished_at)
    return row


def _candidates(clusters: dict[int, Cluster], selection: Selection) -> list[Cluster]:
    if (named := selection.named_clusters) is None:
        return list(clusters.values())
    return [clusters[number] for number in named if number in clusters]


def _listed(cluster: Cluster, selection: Selection, unexpanded: bool) -> Generator[None, None, list[Job]]:
    jobs = yield from selection.in_queue(cluster)
    if cluster.counts[UNEXPANDED] and not unexpanded and selection.names_whole(cluster):
        return [job for job in jobs if job.status != UNEXPANDED]
    return jobs
