"""Calling coroutines from ordinary code, even code that an event loop is running, as in a notebook."""

from __future__ import annotations

import asyncio
import functools
import os
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")
_STARTING = threading.Lock()


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run it on this process's background loop. Ctrl-C cancels it."""
    with _STARTING:
        loop = _loop_of(os.getpid())  # a forked child has the parent's loop, but not its thread
    future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    try:
        return future.result()
    finally:
        future.cancel()


@functools.cache
def _loop_of(pid: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=f"roost-{pid}", daemon=True).start()
    return loop
