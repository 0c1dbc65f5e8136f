"""As much of D-Bus as it takes to read a number from a service, and to hear its signals."""

from __future__ import annotations

import asyncio
import os
import struct
from pathlib import Path
from typing import Literal

_CALL, _RETURN, _SIGNAL = 1, 2, 4
_PATH, _INTERFACE, _MEMBER, _DESTINATION, _SIGNATURE = 1, 2, 3, 6, 8
_BUS, _BUS_PATH = "org.freedesktop.DBus", "/org/freedesktop/DBus"


class Bus:
    """One call at a time. When the bus fails, any of them raises `OSError` or `EOFError`."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._serial = 0
        self._signalled = False

    @classmethod
    async def connect(cls, socket: Path) -> Bus:
        return cls(*await asyncio.open_unix_connection(socket))

    async def subscribe(self, rule: str) -> None:
        """Comes first, since it also says who we are."""
        self._writer.write(b"\0AUTH EXTERNAL " + str(os.geteuid()).encode().hex().encode() + b"\r\n")
        if not (await self._reader.readline()).startswith(b"OK"):
            raise ConnectionRefusedError("the bus refused us")
        self._writer.write(b"BEGIN\r\n")
        await self._call(_BUS, _BUS_PATH, _BUS, "Hello")
        await self._call(_BUS, _BUS_PATH, _BUS, "AddMatch", rule)

    async def number(self, service: str, path: str, interface: str, name: str) -> int | None:
        """A property that is a flag or a 64-bit number. None if the service answers with an error."""
        answer = await self._call(service, path, f"{_BUS}.Properties", "Get", interface, name)
        if answer is None:
            return None
        body, order = answer
        return int.from_bytes(body[8:] if body[1:2] == b"t" else body[4:], order)

    async def signal(self) -> None:
        """Returns when there has been one since this last returned."""
        while not self._signalled:
            await self._receive()
        self._signalled = False

    def close(self) -> None:
        self._writer.close()

    async def _call(
        self, service: str, path: str, interface: str, member: str, *texts: str
    ) -> tuple[bytes, Literal["little", "big"]] | None:
        body = b""
        for text in texts:
            body = _padded(body, 4) + _string(text)
        fields = b""
        for code, kind, value in (
            (_PATH, b"o", _string(path)),
            (_INTERFACE, b"s", _string(interface)),
            (_MEMBER, b"s", _string(member)),
            (_DESTINATION, b"s", _string(service)),
            (_SIGNATURE, b"g", bytes([len(texts)]) + b"s" * len(texts) + b"\0"),
        ):
            fields = _padded(fields, 8) + bytes([code, 1]) + kind + b"\0" + value
        self._serial += 1
        head = struct.pack("<cBBBIII", b"l", _CALL, 0, 1, len(body), self._serial, len(fields))
        self._writer.write(head + _padded(fields, 8) + body)
        while True:
            message_kind, answer, order = await self._receive()
            if message_kind not in (_CALL, _SIGNAL):
                return (answer, order) if message_kind == _RETURN else None

    async def _receive(self) -> tuple[int, bytes, Literal["little", "big"]]:
        head = await self._reader.readexactly(16)
        order: Literal["little", "big"] = "little" if head[:1] == b"l" else "big"
        body_length, fields_length = (int.from_bytes(head[at : at + 4], order) for at in (4, 12))
        await self._reader.readexactly(fields_length + -fields_length % 8)
        self._signalled |= head[1] == _SIGNAL
        return head[1], await self._reader.readexactly(body_length), order


def _string(text: str) -> bytes:
    data = text.encode()
    return struct.pack("<I", len(data)) + data + b"\0"


def _padded(data: bytes, boundary: int) -> bytes:
    return data + bytes(-len(data) % boundary)
