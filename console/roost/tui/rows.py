"""Where a list gets its rows: a window at a time, so that its size does not matter."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from roost.display import job_id
from roost.pools.base import Page, Pool
from roostd import tables
from roostd.lang.classad import Ad
from roostd.query import Query, Table

_KEY_ATTRIBUTES = ("ClusterId", "ProcId", "Name")
_SEARCH_REACHES = (200, 2000)  # rows on either side of where a lost row was


@dataclass
class Row:
    key: str  # the same for as long as the row stands for the same thing
    ad: Ad
    place: int = 0  # in the table that it came from
    branch: str = ""  # drawn before its name, in a tree
    label: str = ""  # what tells it from its neighbours
    note: str = ""  # what was learnt about it after it was read


class Window(NamedTuple):
    offset: int
    rows: Sequence[Row]
    total: int

    def index_of(self, key: str) -> int | None:
        return next((index for index, row in enumerate(self.rows, self.offset) if row.key == key), None)

    def at(self, index: int) -> Row | None:
        return self.rows[index - self.offset] if 0 <= index - self.offset < len(self.rows) else None


class Source(ABC):
    @abstractmethod
    async def window(self, query: Query) -> Window: ...

    @abstractmethod
    async def locate(self, row: Row, query: Query) -> int | None:
        """Where a row is now, if it can be found cheaply."""


def key_of(ad: Ad, table: Table) -> str:
    return job_id(ad) if table in (Table.JOBS, Table.HISTORY, Table.BATCHES) else str(ad["Name"])


def rows_of(page: Page, table: Table, offset: int) -> list[Row]:
    return [Row(key_of(ad, table), ad, place) for place, ad in enumerate(page.rows, offset)]


async def find(pool: Pool, table: Table, query: Query, key: str, near: int) -> int | None:
    """Looks for a row around where it was, and then at both ends, where new rows go."""
    attrs = _KEY_ATTRIBUTES[:1] if table is Table.BATCHES else _KEY_ATTRIBUTES
    spans = [(max(0, near - reach), 2 * reach) for reach in _SEARCH_REACHES]
    ends_added = False
    while spans:
        offset, limit = spans.pop(0)
        page = await pool.query(table, replace(query, attrs=attrs, offset=offset, limit=limit))
        place = Window(offset, rows_of(page, table, offset), page.total).index_of(key)
        if place is not None or len(page.rows) == page.total:
            return place
        if not spans and not ends_added:
            spans, ends_added = [(max(0, page.total - limit), limit), (0, limit)], True
    return None


class PoolSource(Source):
    def __init__(self, pool: Pool, table: Table) -> None:
        self._pool = pool
        self._table = table

    async def window(self, query: Query) -> Window:
        page = await self._pool.query(self._table, query)
        return Window(query.offset, rows_of(page, self._table, query.offset), page.total)

    async def locate(self, row: Row, query: Query) -> int | None:
        return await find(self._pool, self._table, query, row.key, row.place)


class LocalSource(Source):
    """A short list that is read whole, then filtered and sorted here. Each ad's `Name` is its key."""

    def __init__(self, read: Callable[[], Awaitable[list[Ad]]], searched: Sequence[str]) -> None:
        self._read = read
        self._searched = searched
        self._last = Window(0, (), 0)

    async def window(self, query: Query) -> Window:
        ads = tables.select(await self._read(), query, self._searched)
        self._last = Window(0, [Row(str(ad["Name"]), ad, place) for place, ad in enumerate(ads)], len(ads))
        return self._last

    async def locate(self, row: Row, query: Query) -> int | None:
        return self._last.index_of(row.key)
