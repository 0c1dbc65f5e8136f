"""Keeping the annex running while local or scheduler jobs need it."""

from __future__ import annotations

import asyncio
import logging
import os
import socket
from collections.abc import Callable
from contextlib import suppress

from roostd.layout import Layout
from roostd.shell import processes
from roostd.wire.link import Link

RESTART_PAUSE = 1.0

log = logging.getLogger(__name__)


class AnnexKeeper:
    def __init__(self, layout: Layout, is_needed: Callable[[], bool]) -> None:
        self._layout, self._is_needed = layout, is_needed
        self._wanted = asyncio.Event()
        self._link: Link | None = None
        self.is_closed = False

    def wake(self) -> None:
        self._wanted.set()

    def reconfigure(self) -> None:
        if self._link:
            self._link.notify("reconfigure")

    def rotate_log(self, most: int) -> None:
        path = self._layout.log("annex")
        with suppress(OSError):
            if path.stat().st_size > most:
                path.replace(f"{path}.old")
                if self._link:
                    self._link.notify("reopen_log")

    async def maintain(self) -> None:
        while True:
            if not self._is_needed():
                self._wanted.clear()
                await self._wanted.wait()
            if self.is_closed:
                return
            await self._run()
            await asyncio.sleep(RESTART_PAUSE)

    async def close(self, fast: bool) -> None:
        """Returns when its jobs have left."""
        self.is_closed = True
        if self._link:
            self._link.notify("stop", fast=fast)
            await self._link.wait_closed()

    async def _run(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            folders = str(self._layout.settings), str(self._layout.state)
            pid = processes.spawn_roostd(["annex", *folders], {0: theirs.fileno()})
        # Its own log has them, and we say below that it ended.
        unheeded = {"troubles": lambda _, troubles: None}
        self._link = Link(*await asyncio.open_connection(sock=ours), "the annex", unheeded)
        await self._link.wait_closed()
        _, wait_status = await asyncio.to_thread(os.waitpid, pid, 0)
        if not self.is_closed:
            how = processes.describe_exit(wait_status)
            log.error("the annex ended (%s); see %s", how, self._layout.log("annex"))
