"""Clients' requests about fair share. They are carried to the negotiator, which listens on nothing."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from roostd.errors import RoostError
from roostd.wire.framing import Message
from roostd.wire.link import Link

STARTING_SECONDS = 10.0  # for which a negotiator that is missing is taken to be on its way
PATIENCE = 30.0


class Priorities:
    def __init__(
        self, negotiator: Callable[[], Link | None], replicate: Callable[[], Awaitable[None]]
    ) -> None:
        self._negotiator, self._replicate = negotiator, replicate
        self._missed_since = time.monotonic()

    def link_closed(self, link: Link) -> None:
        if link is self._negotiator():
            self._missed_since = time.monotonic()

    async def priorities(self, _: Link) -> Message:
        return await self._ask("priorities")

    async def set_priority_factor(self, link: Link, user: str, factor: float) -> Message:
        return await self._amend("set_factor", user=user, factor=factor, by=str(link.caller))

    async def reset_usage(self, link: Link, user: str) -> Message:
        return await self._amend("reset_usage", user=user, by=str(link.caller))

    async def _amend(self, op: str, /, **arguments: Any) -> Message:
        """Answered once a standby that is in touch has it too."""
        answer = await self._ask(op, **arguments)
        await self._replicate()
        return answer

    async def _ask(self, op: str, /, **arguments: Any) -> Message:
        while (link := self._negotiator()) is None or link.closed:
            await asyncio.sleep(0.02)
            if time.monotonic() - self._missed_since > STARTING_SECONDS:
                break
        else:
            with suppress(asyncio.TimeoutError):
                return await asyncio.wait_for(link.call(op, **arguments), PATIENCE)
        raise RoostError("The negotiator, which keeps priorities, is not answering. See `roost daemon list`.")
