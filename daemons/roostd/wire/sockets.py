"""Unix sockets, at any depth of folder, and who is calling on one."""

from __future__ import annotations

import asyncio
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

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


class Origin(NamedTuple):
    """The kernel's word on who connected: a user's process here, or another host's address."""

    uid: int = -1
    pid: int = 0
    address: str = ""

    @property
    def who(self) -> int | str:
        return self.address or self.uid

    def __str__(self) -> str:
        return self.address or f"process {self.pid} of uid {self.uid}"


def origin_of(connection: socket.socket, address: Any) -> Origin:
    """Of what `accept` returned."""
    if connection.family != socket.AF_UNIX:
        return Origin(address=address[0].removeprefix("::ffff:"))
    credentials = struct.Struct("iII")
    pid, uid, _ = credentials.unpack(
        connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
    )
    return Origin(uid, pid)


def abort(transport: asyncio.WriteTransport) -> None:
    """asyncio's own fails on a transport that was closed, and has since sent all it had."""
    if transport.get_write_buffer_size() or not transport.is_closing():
        transport.abort()
