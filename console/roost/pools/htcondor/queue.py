"""The jobs in one schedd's queue. A window is read in stages: the counts, the IDs in it, and then its ads.

HTCondor has no offset and no sort, and `-limit` takes jobs in no particular order.
"""

from __future__ import annotations

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace

from roost.pools.base import Page
from roost.pools.htcondor import census, constraints
from roost.pools.htcondor.census import Cluster
from roost.pools.htcondor.constraints import Key, all_of, among, between
from roost.pools.htcondor.schedd import KEY, Schedd, key_of, rows_from, sources_of
from roostd.ads import text_of
from roostd.jobs import JobId
from roostd.lang.classad import Ad, Expr, is_name, lookup, references
from roostd.query import Query
from roostd.tables import sort_ads, window

STAGE_JOBS = 10_000  # whole ads that a scan holds at once
_BATCH_ROWS = 2000
_FEW = 200  # jobs that are cheaper to read at once than in stages


async def page(schedd: Schedd, query: Query) -> Page:
    constraint = constraints.of_jobs(query)
    if query.limit is None or _names_few_jobs(query):
        jobs = await _all(schedd, constraint, query)
        return Page(rows_from(window(jobs, query), query.attrs), len(jobs))
    clusters = await _clusters(schedd, query)
    total = sum(cluster.jobs for cluster in clusters)
    start, end = max(query.offset, 0), min(max(query.offset, 0) + query.limit, total)
    if start >= end:
        return Page([], total)
    if total <= end - start:
        jobs = await _all(schedd, constraint, query)
        return Page(rows_from(window(jobs, query), query.attrs), len(jobs))
    if query.sort:
        keys = list(map(key_of, (await _all(schedd, constraint, replace(query, attrs=KEY)))[start:end]))
    else:
        keys = await _keys(schedd, constraint, clusters, start, end)
    found = await schedd.read(
        schedd.listing(among(keys), sources_of(query.attrs), "-limit", str(len(keys) or 1))
    )
    by_key = {key_of(job): job for job in found}
    return Page(rows_from([by_key[key] for key in keys if key in by_key], query.attrs), total)


async def scan(schedd: Schedd, query: Query) -> AsyncGenerator[list[Ad]]:
    constraint = constraints.of_jobs(query)
    if query.limit is not None and query.limit <= STAGE_JOBS:
        yield (await page(schedd, query)).rows
        return
    stages, is_whole = [constraint], not (query.sort or query.offset or query.limit)
    if is_whole and not (query.attrs or _names_few_jobs(query)):
        stages = [all_of(between(*span), constraint) for span in _spans(await _clusters(schedd, query))]
    for stage in stages:
        if is_whole:
            rows = await _rows_by_id(schedd, stage, query.attrs)
        else:
            rows = rows_from(window(await _all(schedd, stage, query), query), query.attrs)
        for start in range(0, len(rows), _BATCH_ROWS):
            yield rows[start : start + _BATCH_ROWS]


async def _rows_by_id(schedd: Schedd, constraint: str, attrs: Sequence[str]) -> list[Ad]:
    """Rows are made while the tool still prints, so that only the sort is left when it ends."""
    rows: dict[Key, Ad] = {}
    call = schedd.listing(constraint, sources_of(attrs), "-stream-results")
    async with aclosing(schedd.tools.stream_ads(call)) as batches:
        async for jobs in batches:
            rows.update(zip(map(key_of, jobs), rows_from(jobs, attrs), strict=True))
    return [rows[key] for key in sorted(rows)]


async def _all(schedd: Schedd, constraint: str, query: Query) -> list[Ad]:
    """In the query's order."""
    name = query.sort.lstrip("-")

    async def read(attrs: Sequence[str]) -> list[Ad]:
        return await schedd.tools.ads(schedd.listing(constraint, attrs, "-stream-results"))

    async def in_order() -> list[Ad]:
        attrs = sources_of((*query.attrs, name) if query.attrs and name else query.attrs)
        jobs = await read(attrs)
        if attrs and name and (inputs := inputs_of(name, jobs) - set(map(str.lower, attrs))):
            jobs = await read((*attrs, *sorted(inputs)))  # MemoryUsage, for one, is an expression
        return sort_ads(
            rows_from(sorted(jobs, key=key_of), ()) if name else sorted(jobs, key=key_of), query.sort
        )

    return await schedd.answers.to((constraint, query.attrs, query.sort), in_order)


def inputs_of(name: str, jobs: Sequence[Ad]) -> set[str]:
    """The lower-case names that an attribute reads in any of these jobs."""
    expressions = {value for job in jobs if isinstance(value := lookup(job, name), Expr)}
    return set(filter(is_name, references(list(expressions))))


def _names_few_jobs(query: Query) -> bool:
    ids = list(map(JobId.parse, query.names))
    return 0 < len(ids) <= _FEW and all(job and job.proc is not None for job in ids)


async def _clusters(schedd: Schedd, query: Query) -> list[Cluster]:
    """A console has the whole queue's census at hand, which answers for any cluster or owner."""
    ids = constraints.ids_in(query.names)
    if (
        query.constraint
        or query.text
        or any(job.proc is not None for job in ids)
        or not schedd.answers.watchers
    ):
        return await census.take(schedd, constraints.of_jobs(query))
    numbers = {job.cluster for job in ids}
    return [
        cluster
        for cluster in await census.take(schedd)
        if not query.names or cluster.number in numbers or text_of(cluster.groups[0], "Owner") in query.names
    ]


async def _keys(
    schedd: Schedd, constraint: str, clusters: Sequence[Cluster], start: int, end: int
) -> list[Key]:
    """Those from `start` to `end`, in ID order. They follow from the counts, unless a cluster has holes."""
    keys: list[Key] = []
    spans: list[tuple[Cluster, int, int]] = []
    for cluster in clusters:
        if start < cluster.jobs and end > 0:
            spans.append((cluster, max(start, 0), min(end, cluster.jobs)))
        start, end = start - cluster.jobs, end - cluster.jobs
    listed: list[Key] = []
    if holed := [cluster.number for cluster, _, stop in spans if cluster.holes and stop > 1]:
        reading = Query(attrs=KEY)
        jobs = await _all(schedd, all_of(constraints.one_of("ClusterId", holed), constraint), reading)
        listed = list(map(key_of, jobs))
    for cluster, first, stop in spans:
        if cluster.number in holed:
            keys += [key for key in listed if key[0] == cluster.number][first:stop]
        else:
            keys += [(cluster.number, cluster.first + place) for place in range(first, stop)]
    return keys


def _spans(clusters: Sequence[Cluster]) -> Iterator[tuple[Key, Key]]:
    """Stretches of IDs that cover the clusters, each with at most twice `STAGE_JOBS` jobs."""
    first: Key | None = None
    held = 0
    for cluster in clusters:
        for proc in range(cluster.first, cluster.last + 1, STAGE_JOBS):
            last = (cluster.number, min(proc + STAGE_JOBS - 1, cluster.last))
            first, held = first or (cluster.number, proc), held + min(last[1] - proc + 1, cluster.jobs)
            if held >= STAGE_JOBS:
                yield first, last
                first, held = None, 0
    if first:
        yield first, last
