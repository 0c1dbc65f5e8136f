"""The console's hold on a pool: hears of changes, notices a lost connection and makes a new one."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import NamedTuple

from roost.pools.base import Pool
from roostd.errors import PoolUnavailable, RoostError
from roostd.query import Table

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 4.0
_REFUSAL_PAUSE = 60.0  # a host may ban someone who keeps failing to log in


class Outage(NamedTuple):
    reason: str
    data_from: float | None  # None if the pool was never reached


class Link:
    def __init__(
        self, pool: Pool, on_change: Callable[[frozenset[Table]], None], on_status: Callable[[], None]
    ) -> None:
        self.pool = pool
        pool.every_queue = True
        self.outage: Outage | None = None
        self.reached = False
        self._on_change = on_change
        self._on_status = on_status
        self._trouble: asyncio.Queue[RoostError] = asyncio.Queue()
        self._impatient = asyncio.Event()

    def report(self, error: RoostError) -> None:
        """Some call found the pool gone, perhaps before the watch did."""
        if self.outage is None:
            self._trouble.put_nowait(error)

    def retry_now(self) -> None:
        self._impatient.set()

    async def run(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            began = time.monotonic()
            error = await self._watch_until_trouble()
            heard = (error.since if isinstance(error, PoolUnavailable) else None) or time.time()
            data_from = self.outage.data_from if self.outage else heard if self.reached else None
            self.outage = Outage(str(error), data_from)
            self._on_status()
            lasted = time.monotonic() - began > _LONGEST_PAUSE
            pause = _FIRST_PAUSE if lasted else min(pause * 2, _LONGEST_PAUSE)
            self._impatient.clear()
            with suppress(asyncio.TimeoutError):
                wait = pause if isinstance(error, PoolUnavailable) else _REFUSAL_PAUSE
                await asyncio.wait_for(self._impatient.wait(), wait)

    async def _watch_until_trouble(self) -> RoostError:
        self._trouble = asyncio.Queue()
        tasks = [asyncio.create_task(self._watch()), asyncio.create_task(self._trouble.get())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            return done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _watch(self) -> RoostError:
        try:
            # With no cursor, the first change names every table, so all that is shown is read again.
            async with aclosing(self.pool.watch()) as changes:
                async for change in changes:
                    if self.outage or not self.reached:
                        self.outage, self.reached = None, True
                        self._on_status()
                    self._on_change(change.tables)
        except RoostError as error:
            return error
        return PoolUnavailable("The pool closed the connection.")
