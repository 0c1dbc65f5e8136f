"""Noticing changes in a pool that announces none. Each daemon is asked something cheap, at its own pace."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager
from typing import NamedTuple

from roost.pools.htcondor.pacing import Source
from roostd.errors import RoostError
from roostd.query import Table

LEAST_REST = 1.0
STALE_AFTER = 15.0  # edits and usage do not show in a pulse, so all is read again this often
_SETTLING = 3  # looks that follow our own change, whose effects take a moment


class Watched(NamedTuple):
    source: Source
    pulse: Callable[[], Awaitable[object]]
    tables: frozenset[Table]
    least_rest: float = LEAST_REST


@contextmanager
def shared_answers(source: Source) -> Iterator[None]:
    source.answers.watchers += 1
    try:
        yield
    finally:
        source.answers.watchers -= 1
        source.forget()


async def changes(watched: Watched) -> AsyncGenerator[frozenset[Table] | RoostError]:
    """Its tables at once and after each change; or the failure, for as long as the daemon is away."""
    source, last, told_at, eager = watched.source, None, 0.0, 0
    with shared_answers(source):
        while True:
            was_stirred = source.stirred.is_set()
            source.stirred.clear()
            try:
                pulse = await watched.pulse()
            except RoostError as error:
                last = None
                yield error
                await asyncio.sleep(STALE_AFTER)
                continue
            if pulse != last or was_stirred or source.wants_more or time.monotonic() > told_at + STALE_AFTER:
                if last is not None:
                    source.forget()
                last, told_at, source.wants_more = pulse, time.monotonic(), False
                yield watched.tables
            eager = _SETTLING if was_stirred else max(eager - 1, 0)
            await _first_of(_rest(watched, eager > 0), source.stirred.wait())


async def _rest(watched: Watched, eager: bool) -> None:
    await asyncio.sleep(watched.least_rest)
    await watched.source.answers.all_in()
    if not eager:
        await watched.source.pace.rest(0)


async def _first_of(*waits: Awaitable[object]) -> None:
    tasks = list(map(asyncio.ensure_future, waits))
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()


class Watch:
    """The changes of several daemons, as they come."""

    def __init__(self) -> None:
        self._news: asyncio.Queue[tuple[str, frozenset[Table] | RoostError]] = asyncio.Queue()
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def keep(self, wanted: dict[str, Watched]) -> None:
        """Watches these from now on, and no others."""
        for name in self._tasks.keys() - wanted.keys():
            self._tasks.pop(name).cancel()
        for name in wanted.keys() - self._tasks.keys():
            self._tasks[name] = asyncio.create_task(self._relay(name, wanted[name]))

    async def next(self) -> tuple[str, frozenset[Table] | RoostError]:
        return await self._news.get()

    async def close(self) -> None:
        tasks = list(self._tasks.values())
        self.keep({})
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _relay(self, name: str, watched: Watched) -> None:
        async with aclosing(changes(watched)) as news:
            async for each in news:
                self._news.put_nowait((name, each))
