"""Unix sockets, at any depth of folder, and who is calling on one."""

from __future__ import annotations

import asyncio
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MAX_ADDRESS_BYTES = 100  # sun_path holds 108 on Linux
STREAM_LIMIT = 1 << 20


@contextmanager
def _address(path: Path) -> Iterator[str]:
    if len(os.fsencode(path)) <= MAX_ADDRESS_BYTES:
        yield str(path)
        return
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def listen(path: Path, *, for_all: bool = False) -> socket.socket:
    """Replaces what a dead daemon left at `path`."""
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    with _address(path) as address:
        listener.bind(address)
    if for_all:
        path.chmod(0o666)
    listener.listen(1024)
    return listener


async def dial(path: Path) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    with _address(path) as address:
        return await asyncio.open_unix_connection(address, limit=STREAM_LIMIT)


def peer_uid(writer: asyncio.StreamWriter) -> int:
    """The kernel's word on who connected."""
    credentials = struct.Struct("iII")
    connection = writer.get_extra_info("socket")
    _, uid, _ = credentials.unpack(
        connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
    )
    return int(uid)
