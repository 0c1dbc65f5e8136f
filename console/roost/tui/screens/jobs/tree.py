"""The queue as batches, some of them opened into their jobs: first those queued, then those finished."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from typing import NamedTuple

from roost.identity import batch_of
from roost.pools.base import Pool
from roost.tui.rows import Row, Source, Window, find, key_of, rows_of
from roostd.ads import integer_of
from roostd.jobs import JobId
from roostd.lang.classad import Ad
from roostd.query import Query, Table

CLOSED, OPEN = "▸ ", "▾ "
_ALONE, _CHILD, _LAST_CHILD = "  ", "├ ", "└ "
_MOST_OPEN = 8  # each open batch costs queries at every reading
_JOB_TABLES = (Table.JOBS, Table.HISTORY)


class _Opened(NamedTuple):
    cluster: JobId
    place: int  # among the batches
    line: int  # of the batch's row in the tree
    queued: int
    finished: int

    @property
    def jobs(self) -> int:
        return self.queued + self.finished

    def start_of(self, table: Table) -> int:
        return self.line + 1 + (self.queued if table is Table.HISTORY else 0)


def is_batch(ad: Ad) -> bool:
    return "ProcId" not in ad


class BatchTree(Source):
    def __init__(self, pool: Pool) -> None:
        self.batches = 0  # that passed the latest query
        self._pool = pool
        self._open: dict[JobId, int] = {}  # where each open cluster was last seen among the batches

    def open(self, cluster: JobId, place: int = 0) -> None:
        self._open.setdefault(cluster, place)
        if len(self._open) > _MOST_OPEN:
            del self._open[next(iter(self._open))]

    def close(self, cluster: JobId) -> int:
        """Returns where the batch was last seen."""
        return self._open.pop(cluster, 0)

    async def window(self, query: Query) -> Window:
        opened = await self._survey(query)
        start, end = query.offset, query.offset + (query.limit or 0)
        first, last = _batches_before(start, opened), _batches_before(end, opened)
        page, families = await asyncio.gather(
            self._pool.query(Table.BATCHES, replace(query, offset=first, limit=last - first)),
            asyncio.gather(*(self._children(batch, query, start, end) for batch in opened)),
        )
        self.batches = page.total
        batches = await self._with_lone_jobs(rows_of(page, Table.BATCHES, first), opened)
        placed = [(_index_of(row.place, opened), row) for row in batches]
        placed += [child for family in families for child in family]
        # A job that ends between two queries is in both.
        rows = {row.key: row for _, row in sorted(placed, key=lambda each: each[0])}
        return Window(start, list(rows.values()), page.total + sum(batch.jobs for batch in opened))

    async def locate(self, row: Row, query: Query) -> int | None:
        job = JobId.parse(row.key)
        if job is None:
            return None
        opened, cluster = await self._survey(query), job._replace(proc=None)
        batch = next((each for each in opened if each.cluster == cluster), None)
        if batch is None:
            place = await find(self._pool, Table.BATCHES, query, str(cluster), row.place)
            return None if place is None else _index_of(place, opened)
        if job.proc is not None:
            for table in _JOB_TABLES:
                near = row.place if row.ad else job.proc
                place = await find(self._pool, table, _inside(cluster, query), row.key, near)
                if place is not None:
                    return batch.start_of(table) + place
        return batch.line if job.proc is None or not row.ad else None

    async def _survey(self, query: Query) -> list[_Opened]:
        measured = await asyncio.gather(*(self._measure(cluster, query) for cluster in list(self._open)))
        opened, above = [], 0
        for batch in sorted(filter(None, measured), key=lambda each: each.place):
            opened.append(batch._replace(line=batch.place + above))
            above += batch.jobs
        return opened

    async def _measure(self, cluster: JobId, query: Query) -> _Opened | None:
        count = replace(_inside(cluster, query), sort="", offset=0, limit=0)
        own_row = Query(names=count.names, attrs=("TotalSubmitProcs",))
        place, batch, queued, finished = await asyncio.gather(
            find(self._pool, Table.BATCHES, query, str(cluster), self._open.get(cluster, 0)),
            self._pool.query(Table.BATCHES, own_row),
            self._pool.query(Table.JOBS, count),
            self._pool.query(Table.HISTORY, count),
        )
        if not batch.rows or _is_lone(batch.rows[0]):
            self.close(cluster)
        if place is None or cluster not in self._open:
            return None
        self._open[cluster] = place
        return _Opened(cluster, place, place, queued.total, finished.total)

    async def _children(self, batch: _Opened, query: Query, start: int, end: int) -> list[tuple[int, Row]]:
        children: list[tuple[int, Row]] = []
        for table, count in zip(_JOB_TABLES, (batch.queued, batch.finished), strict=True):
            base = batch.start_of(table)
            first, last = max(start - base, 0), min(end - base, count)
            if first < last:
                part = replace(_inside(batch.cluster, query), offset=first, limit=last - first)
                for row in rows_of(await self._pool.query(table, part), table, first):
                    row.branch = _LAST_CHILD if base + row.place == batch.line + batch.jobs else _CHILD
                    children.append((base + row.place, row))
        return children

    async def _with_lone_jobs(self, batches: list[Row], opened: list[_Opened]) -> list[Row]:
        """A batch of one job is shown as that job."""
        wanted = {row.key: row for row in batches if _is_lone(row.ad)}
        for row in batches:
            row.branch = OPEN if any(str(each.cluster) == row.key for each in opened) else CLOSED
        for table in _JOB_TABLES:
            if wanted:
                for job in (await self._pool.query(table, Query(names=tuple(wanted)))).rows:
                    if lone := wanted.pop(str(batch_of(job)), None):
                        lone.key, lone.ad, lone.branch = key_of(job, table), job, _ALONE
        return batches


def _is_lone(batch: Ad) -> bool:
    return integer_of(batch, "TotalSubmitProcs") == 1


def _inside(cluster: JobId, query: Query) -> Query:
    """The jobs of one batch. They share whatever the batches are sorted by, so they keep their own order."""
    return replace(query, names=(str(cluster),), sort="")


def _index_of(place: int, opened: list[_Opened]) -> int:
    return place + sum(batch.jobs for batch in opened if batch.place < place)


def _batches_before(index: int, opened: list[_Opened]) -> int:
    return index - sum(min(max(index - batch.line - 1, 0), batch.jobs) for batch in opened)
