"""Runs a reading of the pool in the background, merging the requests that come while it runs."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from textual.widget import Widget

from roostd.errors import RoostError

_LEAST_REST = 0.1  # seconds between readings that nobody is waiting for


class Reloader:
    def __init__(
        self, owner: Widget, load: Callable[[], Awaitable[None]], on_error: Callable[[RoostError], None]
    ) -> None:
        self._owner = owner
        self._load = load
        self._on_error = on_error
        self._wanted = False
        self._running = False
        self._urgent = asyncio.Event()
        self._last_error = ""
        self.fresh = asyncio.Event()  # set once every urgent request has been served

    def request(self, *, urgent: bool = True) -> None:
        """What a person asked for is urgent. What a change in the pool asks for is paced."""
        self._wanted = True
        if urgent:
            self._urgent.set()
            self.fresh.clear()
        if not self._running and self._owner.is_attached:
            self._running = True
            self._owner.run_worker(self._run, group="reload")  # type: ignore[arg-type]

    async def _run(self) -> None:
        try:
            while self._wanted:
                self._wanted = False
                self._urgent.clear()
                began = time.monotonic()
                await self._load_once()
                if not self._urgent.is_set():
                    self.fresh.set()
                # Resting as long as the reading took leaves a busy pool time for its jobs.
                with suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(self._urgent.wait(), max(_LEAST_REST, time.monotonic() - began))
        finally:
            self._running = False

    async def _load_once(self) -> None:
        try:
            await self._load()
        except RoostError as error:
            if str(error) != self._last_error:
                self._on_error(error)
            self._last_error = str(error)
        else:
            self._last_error = ""
