"""What lets a client watch a daemon's tables, and resume the watch later."""

from __future__ import annotations

import asyncio
import os

from roostd.query import Table
from roostd.wire.framing import Message
from roostd.wire.link import Link


class Changes:
    def __init__(self, *tables: Table) -> None:
        self._life = os.urandom(4).hex()  # a cursor from before a restart means "everything changed"
        self._revision = 0
        self.revisions = dict.fromkeys(tables, 0)
        self._waiting: set[asyncio.Future[None]] = set()

    def touch(self, *tables: Table) -> None:
        self._revision += 1
        for table in tables:
            self.revisions[table] = self._revision
        for waiter in self._waiting:
            _wake(waiter)

    async def next(self, timeout: float | None = None) -> None:
        loop = asyncio.get_running_loop()
        waiter = loop.create_future()
        timer = None if timeout is None else loop.call_later(timeout, _wake, waiter)
        self._waiting.add(waiter)
        try:
            await waiter
        finally:
            self._waiting.discard(waiter)
            if timer:
                timer.cancel()

    async def since(self, _: Link, cursor: str) -> Message:
        """Answers as soon as anything is newer than the cursor."""
        life, _colon, revision = cursor.partition(":")
        seen = int(revision) if life == self._life and revision.isdecimal() else -1
        if seen >= self._revision:
            await self.next()
        tables = [table.value for table, changed in self.revisions.items() if changed > seen]
        return {"tables": tables, "cursor": f"{self._life}:{self._revision}"}


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
