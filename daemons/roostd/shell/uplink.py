"""A link to another daemon that dials again whenever it drops."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from roostd.errors import PoolUnavailable
from roostd.wire.link import Handler, Link, Streams

FIRST_PAUSE, LONGEST_PAUSE = 0.02, 1.0

log = logging.getLogger(__name__)


class Uplink:
    def __init__(
        self,
        peer: str,
        dial: Callable[[], Awaitable[Streams]],
        handlers: Mapping[str, Handler],
        on_open: Callable[[], None],
        on_close: Callable[[], None] | None = None,
    ) -> None:
        self._peer, self._dial, self._handlers = peer, dial, handlers
        self._on_open, self._on_close = on_open, on_close
        self._link: Link | None = None
        self._opened = asyncio.Event()
        self.problem = f"Not connected to {peer} yet."  # the latest, for while it is not `connected`

    @property
    def connected(self) -> bool:
        return self._link is not None and not self._link.closed

    def notify(self, op: str, /, **arguments: Any) -> None:
        """Dropped while there is no link: `on_open` must say again whatever still matters."""
        if self._link:
            self._link.notify(op, **arguments)

    async def link(self) -> Link:
        while self._link is None or self._link.closed:
            self._opened.clear()
            await self._opened.wait()
        return self._link

    async def maintain(self) -> None:
        clock = asyncio.get_running_loop().time
        pause, logged = FIRST_PAUSE, set[str]()
        while True:
            try:
                streams = await self._dial()
            except PoolUnavailable as error:
                self.problem = str(error)
            else:
                opened = clock()
                await self._use(Link(*streams, self._peer, self._handlers).greet())
                if clock() - opened > LONGEST_PAUSE:
                    pause, logged = FIRST_PAUSE, set()
            if pause > LONGEST_PAUSE / 4 and self.problem not in logged:  # a quick restart is no news
                logged.add(self.problem)
                log.warning("%s", self.problem)
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, LONGEST_PAUSE)

    async def _use(self, link: Link) -> None:
        self._link = link
        self._on_open()
        self._opened.set()
        try:
            await link.wait_closed()
        finally:
            link.close()
        self.problem = str(link.cause)
        if self._on_close:
            self._on_close()
