"""Giving the files of a pool's host to a reader that knows nothing of asyncio."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from roost.pools.base import Chunk
from roostd.lang.text import MAX_FILE_BYTES, decode, too_large

Result = TypeVar("Result")
Fetch = Callable[[str, int], Awaitable[Chunk]]  # from a path and an offset


async def whole_text(fetch: Fetch, path: str) -> str:
    """Empty, if there is no such file."""
    data = bytearray()
    while (chunk := await fetch(path, len(data))).data:
        if chunk.size > MAX_FILE_BYTES:
            raise too_large(path)
        data += chunk.data
        if len(data) >= chunk.size:
            break
    return decode(bytes(data), path)


async def with_files(fetch: Fetch, read: Callable[[Callable[[str], str]], Result]) -> Result:
    """Runs `read` in a thread, with a function that gives a file's text."""
    loop, is_wanted = asyncio.get_running_loop(), True

    def load(path: str) -> str:
        if not is_wanted:
            raise asyncio.CancelledError
        return asyncio.run_coroutine_threadsafe(whole_text(fetch, path), loop).result()

    try:
        return await asyncio.to_thread(read, load)
    finally:
        is_wanted = False
