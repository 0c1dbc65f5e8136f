"""The runner's side of its link to the schedd."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from itertools import islice

from roostd.errors import PoolUnavailable, RoostError
from roostd.jobs import Action
from roostd.lang.classad import Ad, quote
from roostd.lang.submit import Description
from roostd.layout import Layout
from roostd.query import Query, Table
from roostd.wire.codec import dumps
from roostd.wire.framing import Message
from roostd.wire.link import Link
from roostd.wire.sockets import dial

BATCH_JOBS = 2000
BATCH_BYTES = 4 << 20


class Schedd:
    def __init__(self, link: Link) -> None:
        self._link = link

    @classmethod
    async def dial(cls, layout: Layout) -> Schedd:
        try:
            return cls(Link(*await dial(layout.socket("schedd")), "the schedd").greet())
        except OSError as error:
            raise PoolUnavailable(f"Cannot reach the schedd: {error.strerror}.") from None

    async def job(self, job: str) -> Ad:
        (ad,) = await self._rows(Table.JOBS, Query((job,)))
        return ad

    async def has(self, table: Table, cluster: int, global_id: str) -> bool:
        query = Query((str(cluster),), f"GlobalJobId == {quote(global_id)}", attrs=("ProcId",))
        return bool(await self._rows(table, query))

    async def rejoin(self, job: str, clusters: Sequence[int]) -> Message:
        return await self._link.call("rejoin_workflow", job=job, clusters=clusters)

    async def news(self, job: str, cursor: int, running: int, orders: Ad) -> Message:
        return await self._link.call("workflow_news", job=job, cursor=cursor, running=running, orders=orders)

    async def submit(
        self, description: Description, marks: Ad, before_commit: Callable[[int, int], Awaitable[None]]
    ) -> int:
        """Returns the cluster. `before_commit` is given its number and its count of jobs."""
        if not description.count:
            raise RoostError(f"{description.source} makes no job.")
        cluster: int = (await self._link.call("begin_submit"))["cluster"]
        for batch, sent in self._batches(description, cluster, marks):
            if last := sent == description.count:
                await before_commit(cluster, sent)
            await self._link.call("submit", cluster=cluster, last=last, **batch)
        return cluster

    def _batches(self, description: Description, cluster: int, marks: Ad) -> Iterator[tuple[Message, int]]:
        """Each with the count of jobs so far."""
        try:
            shared, jobs = description.expand(cluster)
            head, sent = {"shared": shared | marks}, 0
            for first in jobs:
                batch = [first, *islice(jobs, min(BATCH_JOBS - 1, BATCH_BYTES // len(dumps(first))))]
                yield {"jobs": batch, **head}, (sent := sent + len(batch))
                head = {}
        except RoostError:  # not after the schedd's own refusal, when the number may be another node's
            self._link.notify("abort_submit", cluster=cluster)
            raise

    async def remove(self, clusters: Sequence[int], reason: str) -> None:
        query = Query(tuple(map(str, clusters)))
        await self._link.call("act", action=Action.REMOVE, query=vars(query), reason=reason)

    async def publish(self, job: str, counts: Mapping[str, int]) -> None:
        await self._link.call("workflow_counts", job=job, counts=counts)

    async def _rows(self, table: Table, query: Query) -> list[Ad]:
        return list((await self._link.call("query", table=table, query=vars(query)))["rows"])
