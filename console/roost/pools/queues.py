"""A pool has a queue on each submit host. This takes a request to those that it concerns."""

from __future__ import annotations

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeVar

from roost.identity import ForeignAd
from roost.pools.base import Outcome, Page, Tally
from roostd.errors import PoolUnavailable, RoostError
from roostd.jobs import JobId
from roostd.query import Query, Table
from roostd.tables import natural

if TYPE_CHECKING:
    from roostd.lang.classad import Ad

T = TypeVar("T")

HERE = ""  # in place of the host of the connected queue

Activity = tuple[dict[str, dict[str, int]], list[int]]  # each owner's jobs, and those finished each minute


class Engine(Protocol):
    """What this needs of the pool."""

    every_queue: bool

    async def survey_queues(self) -> tuple[str, dict[str, str]]:
        """The connected queue's host; and for each host with a queue, why that is down, if it is."""

    async def query_queue(self, host: str, table: Table, query: Query) -> Page: ...
    async def summarize_queue(self, host: str) -> Activity: ...
    def scan_queue(self, host: str, table: Table, query: Query) -> AsyncGenerator[list[Ad]]: ...
    def follow_queue(self, host: str, ids: tuple[str, ...]) -> AsyncGenerator[Tally]: ...


class Queues:
    """Where a request concerns the connected queue alone, as most do, it costs nothing more."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._here = ""
        self._hosts: list[str] = []  # HERE first; empty until they are needed
        self._down: dict[str, str] = {}
        self._surveying = asyncio.Lock()

    @property
    def down(self) -> dict[str, str]:
        return {host or self._here: cause for host, cause in self._down.items()}

    @property
    def several(self) -> bool:
        return len(self._hosts) > 1

    @property
    def hosts(self) -> list[str]:
        return self._hosts or [HERE]

    @property
    def answering(self) -> list[str]:
        return [host for host in self.hosts if host not in self._down]

    async def survey(self) -> bool:
        """Learns which queues there are. True if that, or which of them are down, has changed."""
        self._here, causes = await self._engine.survey_queues()
        before = self._hosts, self._down
        self._hosts = [HERE, *sorted(causes.keys() - {self._here}, key=natural)]
        self._down = {host: cause for host in self._hosts if (cause := causes.get(host or self._here))}
        if not (self.several and self._here):  # then its failure is the pool's
            self._down.pop(HERE, None)
        return before != (self._hosts, self._down)

    def lose(self, host: str, error: RoostError) -> None:
        """Goes on without a queue until the next survey, or raises if that will not do."""
        if not (self._engine.every_queue and self.several):
            raise error
        self._down = {**self._down, host: str(error)}

    async def query(self, table: Table, query: Query) -> Page:
        parts = await self._split(query)

        async def read(host: str, asked: Query) -> Page:
            asked = replace(asked, names=parts[host].names)
            page = await self._spare(host, lambda: self._engine.query_queue(host, table, asked))
            return Page(_marked(page.rows, host), page.total) if page else Page([], 0)

        if len(parts) == 1:
            return await read(next(iter(parts)), query)
        from roost.pools import merging

        return await merging.window([partial(read, host) for host in parts], table, query)

    async def scan(self, table: Table, query: Query) -> AsyncGenerator[list[Ad]]:
        parts = await self._split(query)
        async with AsyncExitStack() as stack:

            def opened(scan: AsyncGenerator[list[Ad]]) -> AsyncGenerator[list[Ad]]:
                stack.push_async_callback(scan.aclose)
                return scan

            if len(parts) == 1:
                batches = self._scan(table, *parts.popitem())
            else:
                from roost.pools import merging

                scans = [
                    opened(self._scan(table, host, merging.whole(table, q))) for host, q in parts.items()
                ]
                batches = merging.stream(scans, table, query)
            async for rows in opened(batches):
                yield rows

    async def summary(self) -> Activity:
        users: defaultdict[str, Counter[str]] = defaultdict(Counter)
        finished = [0] * 60
        parts = await _each(
            await self._split(Query()),
            lambda host, _: self._spare(host, lambda: self._engine.summarize_queue(host)),
        )
        for owners, minutes in filter(None, parts):
            for user, counts in owners.items():
                users[user].update(counts)
            finished = [ours + theirs for ours, theirs in zip(finished, minutes, strict=True)]
        return {user: dict(counts) for user, counts in users.items()}, finished

    async def change(self, jobs: Query, work: Callable[[str, Query], Awaitable[Outcome]]) -> Outcome:
        """Of several queues, one that refuses or is down is a problem, and the others go on."""
        parts = await self._split(jobs)

        async def ask(host: str, part: Query) -> Outcome:
            try:
                if self._is_left_out(host):
                    raise RoostError(f"Its queue is down: {self._down[host]}.")
                outcome = await work(host, part)
            except RoostError as error:
                if len(parts) == 1:
                    raise
                return Outcome(0, 0, [f"{host or self._here}: {error}"], [])
            if host == HERE:
                return outcome
            problems = [f"{host}: {problem}" for problem in outcome.problems]
            return Outcome(outcome.done, outcome.skipped, problems, [])

        outcomes = await _each(parts, ask)
        return Outcome(
            sum(each.done for each in outcomes),
            sum(each.skipped for each in outcomes),
            [problem for each in outcomes for problem in each.problems],
            [cluster for each in outcomes for cluster in each.clusters],
        )

    async def progress(self, ids: tuple[str, ...]) -> AsyncGenerator[Tally]:
        parts = await self._split(Query(ids))
        feeds = [self._engine.follow_queue(host, part.names) for host, part in parts.items()]
        coming = {asyncio.ensure_future(anext(feed)): feed for feed in feeds}
        latest: dict[object, Tally] = {}
        try:
            while coming:
                arrived, _ = await asyncio.wait(coming, return_when=asyncio.FIRST_COMPLETED)
                for news in arrived:
                    feed = coming.pop(news)
                    latest[feed] = news.result()
                    if not latest[feed].settled:
                        coming[asyncio.ensure_future(anext(feed))] = feed
                if len(latest) == len(feeds):
                    yield Tally(*map(sum, zip(*latest.values(), strict=True)))
        finally:
            for news in coming:
                news.cancel()
            await asyncio.gather(*coming, return_exceptions=True)
            await asyncio.gather(*(feed.aclose() for feed in feeds))

    async def _split(self, query: Query) -> dict[str, Query]:
        """Each queue's share of a query. An ID with no host is the connected queue's."""
        everywhere = self._engine.every_queue
        if not everywhere and not any("@" in name for name in query.names):
            return {HERE: query}
        async with self._surveying:
            if not self._hosts:
                await self.survey()
        searched = self._hosts if everywhere else [HERE]
        if not query.names:
            return dict.fromkeys(searched, query)
        names: dict[str, list[str]] = {host: [] for host in self._hosts}
        for name in query.names:
            job = JobId.parse(name)
            for host in [self._meant(job.host)] if job else searched:
                names.setdefault(host, []).append(name)
        return {host: replace(query, names=tuple(own)) for host, own in names.items() if own}

    async def host_of(self, job: JobId) -> str:
        return next(iter(await self._split(Query((str(job),)))))

    def _meant(self, written: str | None) -> str:
        """One that is not known is asked for all the same, and the pool says which there are."""
        for host in self._hosts:
            name = (host or self._here).lower()
            machine = name.rpartition("@")[2]
            if written and written.lower() in (name, machine, machine.partition(".")[0]):
                return host
        return written or HERE

    def _is_left_out(self, host: str) -> bool:
        return self._engine.every_queue and host in self._down

    async def _spare(self, host: str, ask: Callable[[], Awaitable[T]]) -> T | None:
        """None from a queue that is down, where the others can stand without it."""
        try:
            return None if self._is_left_out(host) else await ask()
        except PoolUnavailable as error:
            self.lose(host, error)
            return None

    async def _scan(self, table: Table, host: str, query: Query) -> AsyncGenerator[list[Ad]]:
        if self._is_left_out(host):
            return
        try:
            async with aclosing(self._engine.scan_queue(host, table, query)) as batches:
                async for rows in batches:
                    yield _marked(rows, host)
        except PoolUnavailable as error:
            self.lose(host, error)


def _marked(rows: list[Ad], host: str) -> list[Ad]:
    return [ForeignAd(row, host) for row in rows] if host else rows


async def _each(parts: Mapping[str, Query], ask: Callable[[str, Query], Awaitable[T]]) -> list[T]:
    if len(parts) == 1:
        return [await ask(host, part) for host, part in parts.items()]
    return await asyncio.gather(*map(ask, parts, parts.values()))
