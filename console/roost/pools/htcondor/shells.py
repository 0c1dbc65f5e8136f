"""Running one command after another in a lasting `sh`, which may be on another host.

A command reaches the shell on its standard input, so the user's login shell never reads it, and start-up
files run once. A random mark frames each answer, so nothing that a tool or a banner prints is taken for it.
"""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import AsyncGenerator, Callable
from typing import NamedTuple

_READ_BYTES = 1 << 20
# A long answer comes in small pieces. Letting them gather for a moment saves more than it costs.
_PIECE_BYTES, _GATHERING = 4000, 0.01


class Line(NamedTuple):
    """The way to a new `sh`."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    hang_up: Callable[[], None]


class Shell:
    """Raises `asyncio.TimeoutError` after `patience` seconds of silence, and `EOFError` if the line ends."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self._heard = b""
        self.status = 0  # of the last command
        self.complaint = ""  # its stderr

    @property
    def is_alive(self) -> bool:
        return not (self._line.reader.at_eof() or self._line.reader.exception())

    def close(self) -> None:
        self._line.hang_up()

    async def run(self, script: str, patience: float) -> AsyncGenerator[bytes]:
        """Its stdout, as it comes."""
        mark = secrets.token_hex(16)
        # In braces, so that a script which is cut short is a syntax error, and no part of it runs.
        self._line.writer.write(
            f"{{ printf %s {mark}; {{ said=$({{ {script}\n}} 2>&1 >&3 </dev/null); status=$?; }} 3>&1\n"
            f'printf "%s%d %s%s" {mark} $status "$said" {mark}; }}\n'.encode(errors="surrogateescape")
        )
        async for _noise in self._until(mark.encode(), patience):
            pass
        async for data in self._until(mark.encode(), patience):
            yield data
        ending = b"".join([data async for data in self._until(mark.encode(), patience)])
        status, _, self.complaint = ending.decode(errors="replace").partition(" ")
        self.status = int(status)

    async def _until(self, mark: bytes, patience: float) -> AsyncGenerator[bytes]:
        while (end := self._heard.find(mark)) < 0:
            data, self._heard = self._heard[: -len(mark)], self._heard[-len(mark) :]
            if data:
                yield data
            if _PIECE_BYTES <= len(data) < _READ_BYTES // 4:
                await asyncio.sleep(_GATHERING)
            if not (more := await asyncio.wait_for(self._line.reader.read(_READ_BYTES), patience)):
                raise EOFError
            self._heard += more
        data, self._heard = self._heard[:end], self._heard[end + len(mark) :]
        yield data
