"""One table out of several queues' tables, with little more read than is shown."""

from __future__ import annotations

import asyncio
import heapq
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from roost.identity import ForeignAd
from roost.pools.base import Page
from roostd.lang.classad import Ad, attribute
from roostd.query import Query, Table
from roostd.tables import projection

Reader = Callable[[Query], Awaitable[Page]]

_SKIMMED = 100  # rows before a window that are cheaper to read than to search past
_LEAST_BATCH = 500  # a printed table takes its widths from the first, so a short one must come whole


class Order(NamedTuple):
    """That of `roostd.tables.ordered`. Ties, and so all rows if there is no `name`, go queue by queue."""

    name: str
    descending: bool

    @classmethod
    def of(cls, table: Table, query: Query) -> Order:
        sort = query.sort or ("-EnteredCurrentStatus" if table is Table.HISTORY else "")
        return cls(sort.lstrip("-"), sort.startswith("-"))

    def key(self, ad: Ad) -> tuple[int, Any]:
        value, sign = attribute(ad, self.name) if self.name else None, -1 if self.descending else 1
        if isinstance(value, (int, float)):
            return 0, value
        return (sign, value.lower()) if isinstance(value, str) else (2 * sign, 0)

    def first(self, heads: dict[int, Ad]) -> int:
        return (max if self.descending else min)(heads, key=lambda index: self.key(heads[index]))

    def widened(self, query: Query) -> Query:
        """Rows can only be merged by an attribute that they have."""
        return replace(query, attrs=(*query.attrs, self.name)) if query.attrs and self.name else query


async def window(readers: Sequence[Reader], table: Table, query: Query) -> Page:
    order, offset = Order.of(table, query), max(query.offset, 0)
    wide = order.widened(query)
    starts = [0] * len(readers)
    if offset > _SKIMMED:
        starts = await _skip(readers, order, wide, offset)
    before = offset - sum(starts)
    limit = None if query.limit is None else before + max(query.limit, 0)
    pages = await asyncio.gather(
        *(read(replace(wide, offset=start, limit=limit)) for read, start in zip(readers, starts, strict=True))
    )
    rows = list(heapq.merge(*(page.rows for page in pages), key=order.key, reverse=order.descending))
    return Page(_narrowed(rows[before:limit], query), sum(page.total for page in pages))


async def _skip(readers: Sequence[Reader], order: Order, query: Query, offset: int) -> list[int]:
    """For each queue, a number of its rows that are sure to be among the first `offset` of all."""
    totals = [
        page.total for page in await asyncio.gather(*(read(replace(query, limit=0)) for read in readers))
    ]
    starts = [0] * len(readers)
    if not order.name:
        for index, total in enumerate(totals):
            starts[index] = min(total, offset - sum(starts))
        return starts
    while (left := offset - sum(starts)) > _SKIMMED:
        # Look the same distance ahead in each. Where the earliest row is found, all up to it can go.
        live = [index for index, total in enumerate(totals) if starts[index] < total]
        ends = {index: min(starts[index] + max(left // len(live), 1), totals[index]) for index in live}
        probes = (readers[index](replace(query, offset=end - 1, limit=1)) for index, end in ends.items())
        pages = dict(zip(live, await asyncio.gather(*probes), strict=True))
        heads = {index: page.rows[0] for index, page in pages.items() if page.rows}
        if not heads:
            break
        earliest = order.first(heads)
        starts[earliest] = ends[earliest]
    return starts


async def stream(
    scans: Sequence[AsyncIterator[list[Ad]]], table: Table, query: Query
) -> AsyncGenerator[list[Ad]]:
    """The `scans` are of `whole(table, query)`."""
    order, start, passed = Order.of(table, query), max(query.offset, 0), 0
    end = None if query.limit is None else start + query.limit
    waiting = {index: deque[Ad]() for index in range(len(scans))}
    batch: list[Ad] = []
    while waiting and (end is None or passed < end):
        for index, rows in list(waiting.items()):
            while not rows and (more := await anext(scans[index], None)) is not None:
                rows.extend(more)
            if not rows:
                del waiting[index]
        while waiting and all(waiting.values()):
            batch.append(waiting[order.first({index: rows[0] for index, rows in waiting.items()})].popleft())
        if waiting and len(batch) < _LEAST_BATCH:
            continue
        yield _narrowed(batch[max(start - passed, 0) : None if end is None else end - passed], query)
        passed, batch = passed + len(batch), []


def whole(table: Table, query: Query) -> Query:
    """What to ask of each queue, any of which may hold all the rows up to the window's end."""
    limit = None if query.limit is None else max(query.offset, 0) + query.limit
    return replace(Order.of(table, query).widened(query), offset=0, limit=limit)


def _narrowed(rows: list[Ad], query: Query) -> list[Ad]:
    if not query.attrs:
        return rows
    project = projection(query.attrs)
    return [ForeignAd(project(row), row.host) if isinstance(row, ForeignAd) else project(row) for row in rows]
