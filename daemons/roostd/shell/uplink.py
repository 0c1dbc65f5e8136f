"""A link to another daemon that dials again whenever it drops."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from roostd.wire.link import Handler, Link
from roostd.wire.sockets import dial

FIRST_PAUSE, LONGEST_PAUSE = 0.02, 1.0


class Uplink:
    def __init__(
        self,
        path: Path,
        handlers: Mapping[str, Handler],
        on_open: Callable[[], None],
        on_close: Callable[[], None] | None = None,
    ) -> None:
        self._path, self._handlers = path, handlers
        self._on_open, self._on_close = on_open, on_close
        self._link: Link | None = None
        self._opened = asyncio.Event()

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
        loop = asyncio.get_running_loop()
        pause = FIRST_PAUSE
        while True:
            try:
                streams = await dial(self._path)
            except OSError:
                pass
            else:
                opened = loop.time()
                self._link = Link(*streams, f"the {self._path.stem}", self._handlers).greet()
                self._on_open()
                self._opened.set()
                try:
                    await self._link.wait_closed()
                finally:
                    self._link.close()
                if self._on_close:
                    self._on_close()
                if loop.time() - opened > LONGEST_PAUSE:
                    pause = FIRST_PAUSE
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, LONGEST_PAUSE)
