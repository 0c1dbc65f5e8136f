"""Calling coroutines from ordinary code, even code that an event loop is running, as in a notebook."""

from __future__ import annotations

import asyncio
import functools
import os
import threading
import weakref
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")
_STARTING = threading.Lock()
_CLOSING: set[asyncio.Task[None]] = set()


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run it on this process's background loop. Ctrl-C cancels it."""
    with _STARTING:
        loop = _loop_of(os.getpid())  # a forked child has the parent's loop, but not its thread
    future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    try:
        return future.result()
    finally:
        future.cancel()


def close_with(owner: object, close: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """For when `owner` is dropped unclosed. That can happen in any thread, so nothing waits."""
    with _STARTING:
        loop = _loop_of(pid := os.getpid())

    def begin() -> None:
        _CLOSING.add(task := loop.create_task(close()))
        task.add_done_callback(_CLOSING.discard)

    def dropped() -> None:
        if os.getpid() == pid:  # a forked child must leave its parent's links alone
            loop.call_soon_threadsafe(begin)

    weakref.finalize(owner, dropped).atexit = False


@functools.cache
def _loop_of(pid: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=f"roost-{pid}", daemon=True).start()
    return loop
