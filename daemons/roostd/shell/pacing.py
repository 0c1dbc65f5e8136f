"""Ways to keep a busy daemon from doing the same work too often, or one piece of it for too long."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Generator
from time import monotonic
from typing import TypeVar

Result = TypeVar("Result")

SLICE_SECONDS = 0.01


class Pacer:
    """Runs a chore once for any number of requests."""

    def __init__(self, chore: Callable[[], None]) -> None:
        self._chore = chore
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.Handle | None = None
        self._due = self._last_run = float("-inf")

    def soon(self) -> None:
        """At the end of this turn of the loop."""
        self.within(0)

    def spaced(self, seconds: float) -> None:
        """Soon, but no sooner than this long after the last run."""
        self.within(self._last_run + seconds - self._loop.time())

    def within(self, seconds: float) -> None:
        due = self._loop.time() + max(seconds, 0)
        if self._timer is not None:
            if self._due <= due:
                return
            self._timer.cancel()
        self._due = due
        self._timer = self._loop.call_at(due, self.now) if seconds > 0 else self._loop.call_soon(self.now)

    def now(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        self._last_run = self._loop.time()
        self._chore()


async def in_slices(work: Generator[None, None, Result]) -> Result:
    """Run long work, letting the loop turn at its `yield`s, so that no request stalls the others."""
    deadline = monotonic() + SLICE_SECONDS
    try:
        while True:
            next(work)
            if monotonic() > deadline:
                # Not sleep(0): answering a request takes several turns, and each would wait for a slice.
                await asyncio.sleep(1e-4)
                deadline = monotonic() + SLICE_SECONDS
    except StopIteration as end:
        result: Result = end.value
        return result
    finally:
        work.close()


async def end_other_tasks(patience: float = 1.0) -> None:
    """`asyncio.run` cancels each once and waits for ever. Before Python 3.12, `wait_for` can swallow that."""
    while others := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in others:
            task.cancel()
        await asyncio.wait(others, timeout=patience)
