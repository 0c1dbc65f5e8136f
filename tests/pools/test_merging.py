"""Several queues' rows as one table, against the same rows sorted in one place."""

import random

import pytest

from roost.display import job_id
from roost.identity import ForeignAd
from roost.pools import merging
from roost.pools.base import Page
from roostd import tables
from roostd.query import Query, Table


class Queue:
    def __init__(self, host, size):
        values = random.Random(host).choices([*range(50), "a", "B", "c", None], k=size)
        self.host, self.rows_sent = host, 0
        self.ads = [{"ClusterId": n, "Value": value, "Host": host} for n, value in enumerate(values)]

    async def read(self, query):
        page = tables.page(tables.select(self.ads, query, ()), query)
        self.rows_sent += len(page["rows"])
        return Page([ForeignAd(row, self.host) for row in page["rows"]], page["total"])

    async def scan(self, query):
        rows = (await self.read(query)).rows
        for start in range(0, len(rows), 70):
            yield rows[start : start + 70]


@pytest.fixture
def queues():
    return [Queue("a", 3000), Queue("b", 0), Queue("c", 40), Queue("d", 2000)]


def expected(queues, query):
    ads = tables.sort_ads([ad for queue in queues for ad in queue.ads], query.sort)
    return [f"{ad['ClusterId']}@{ad['Host']}" for ad in tables.window(ads, query)]


@pytest.mark.parametrize("sort", ["", "Value", "-Value"])
@pytest.mark.parametrize("offset", [0, 90, 2990, 5020, 6000])
async def test_a_window_is_that_of_all_rows_together_and_costs_little_more(queues, sort, offset):
    query = Query(sort=sort, attrs=("ClusterId",), offset=offset, limit=60)
    page = await merging.window([queue.read for queue in queues], Table.JOBS, query)
    assert (list(map(job_id, page.rows)), page.total) == (expected(queues, query), 5040)
    assert all(row.keys() == {"ClusterId"} for row in page.rows)
    assert sum(queue.rows_sent for queue in queues) < 500


@pytest.mark.parametrize("sort", ["", "Value", "-Value"])
@pytest.mark.parametrize(("offset", "limit"), [(0, None), (0, 0), (100, 3000)])
async def test_a_scan_gives_every_row_in_order(queues, sort, offset, limit):
    query = Query(sort=sort, attrs=("ClusterId",), offset=offset, limit=limit)
    scans = [queue.scan(merging.whole(Table.JOBS, query)) for queue in queues]
    rows = [row async for batch in merging.stream(scans, Table.JOBS, query) for row in batch]
    assert list(map(job_id, rows)) == expected(queues, query)


async def test_short_queues_come_as_one_batch_so_that_their_columns_line_up():
    scans = [Queue(host, 3).scan(Query()) for host in "abc"]
    assert [len(batch) async for batch in merging.stream(scans, Table.JOBS, Query())] == [9]


async def test_histories_merge_newest_first(queues):
    for queue, times in zip(queues, ([9, 4], [], [7], [8, 1]), strict=True):
        queue.ads = [{"EnteredCurrentStatus": time} for time in times]
    page = await merging.window([queue.read for queue in queues], Table.HISTORY, Query(limit=4))
    assert [row["EnteredCurrentStatus"] for row in page.rows] == [9, 8, 7, 4]
