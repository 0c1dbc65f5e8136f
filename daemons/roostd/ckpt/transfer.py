"""Sending an image to a store, and getting one back. A few chunks are under way at a time."""

from __future__ import annotations

import asyncio
import os
import zlib
from collections import deque
from collections.abc import AsyncIterator, Iterable
from typing import BinaryIO

from roostd.ckpt.images import Image, Label
from roostd.errors import PoolUnavailable, RoostError
from roostd.shell.files import CHUNK_BYTES
from roostd.wire.framing import Message
from roostd.wire.link import Link

CHUNKS_UNDER_WAY = 4
STALL_SECONDS = 60.0
SYNC_BYTES_A_SECOND = 5 << 20  # the slowest disk that is waited for


class Damaged(RoostError):
    """The store has not got the image that was put there."""


async def put(link: Link, label: Label, file: BinaryIO) -> tuple[int, int]:
    """Returns the image's size and checksum, once the store has verified it and synced it."""
    size, checksum = os.fstat(file.fileno()).st_size, 0

    def write(offset: int) -> asyncio.Future[Message]:
        nonlocal checksum
        data = os.pread(file.fileno(), min(CHUNK_BYTES, size - offset), offset)
        checksum = zlib.crc32(data, checksum)
        return link.call("write_image", data=data)

    await _answer(link.call("begin_image", label=label, size=size))
    async for _ in _pipelined(map(write, range(0, size, CHUNK_BYTES))):
        pass
    await _answer(link.call("end_image", checksum=checksum), STALL_SECONDS + size / SYNC_BYTES_A_SECOND)
    return size, checksum


async def get(link: Link, label: Label, image: Image, file: BinaryIO) -> None:
    size = checksum = 0
    offsets = range(0, image["Size"], CHUNK_BYTES)
    async for answer in _pipelined(link.call("read_image", label=label, offset=each) for each in offsets):
        if answer.get("missing"):
            raise Damaged("it is gone")
        size += file.write(answer["data"])
        checksum = zlib.crc32(answer["data"], checksum)
    if (size, checksum) != (image["Size"], image["Checksum"]):
        raise Damaged("its checksum is wrong")


async def _pipelined(calls: Iterable[asyncio.Future[Message]]) -> AsyncIterator[Message]:
    waiting: deque[asyncio.Future[Message]] = deque()
    try:
        for call in calls:
            waiting.append(call)
            if len(waiting) == CHUNKS_UNDER_WAY:
                yield await _answer(waiting.popleft())
        while waiting:
            yield await _answer(waiting.popleft())
    finally:
        for call in waiting:
            if not call.cancel():
                call.exception()  # the first failure has been raised, and the rest are no news


async def _answer(call: asyncio.Future[Message], patience: float = STALL_SECONDS) -> Message:
    try:
        return await asyncio.wait_for(call, patience)
    except asyncio.TimeoutError:
        raise PoolUnavailable("It stopped answering.") from None
