"""Carries users' connections to daemons on other hosts, since only root can use this host's certificate.

A client writes one line: `collector`, `schedd` or `schedd@HOST`. It reads one line of JSON, with an `error`,
or with `here` if it should dial the daemon's own socket. After any other, its bytes go to the daemon.
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress

from roostd.errors import RoostError
from roostd.shell.crowd import Crowd, Visit
from roostd.shell.network import Network
from roostd.shell.reception import local_caller
from roostd.tables import natural
from roostd.wire.framing import encode
from roostd.wire.link import HELLO, READ_BYTES, Reader, Streams, Writer
from roostd.wire.sockets import STREAM_LIMIT, abort

_LONGEST_NAME = 300


class Gateway:
    def __init__(self, network: Network, crowd: Crowd, takeover_ends: Callable[[], float]) -> None:
        self._network, self._crowd, self._takeover_ends = network, crowd, takeover_ends
        self.queues: dict[str, str] = {}  # the schedds' addresses, by host

    async def attend(self, visit: Visit) -> None:
        writer = visit.writer
        try:
            far = await self._dial(await _first_line(visit))
        except (RoostError, OSError, ValueError) as error:
            writer.write(json.dumps({"error": str(error)}).encode() + b"\n")
        else:
            writer.write(json.dumps({} if far else {"here": True}).encode() + b"\n")
            if far:
                await self._carry(visit, *far)

    async def _carry(self, visit: Visit, far_reader: Reader, far_writer: Writer) -> None:
        def held_bytes() -> int:
            """Behind an end that does not read, the other's buffer fills too."""
            unsent = (end.transport.get_write_buffer_size() for end in (visit.writer, far_writer))
            return sum(size + 2 * STREAM_LIMIT for size in unsent if size)

        async def pump(source: Reader, sink: Writer) -> None:
            with suppress(OSError, RoostError):
                while (data := await source.read(READ_BYTES)) and not sink.is_closing():
                    sink.write(data)
                    self._crowd.weigh(visit)
                    await sink.drain()
            sink.close()

        visit.held_bytes, visit.hang_up = held_bytes, lambda: abort(far_writer.transport)
        caller = local_caller(visit.origin.uid, self._network)
        far_writer.write(encode({**HELLO, "user": caller.user, "uid": caller.uid}))
        await asyncio.gather(pump(visit.reader, far_writer), pump(far_reader, visit.writer))

    async def _dial(self, daemon: str) -> Streams | None:
        """Never a socket on this host, where the caller would pass for root."""
        network = self._network
        kind, _, host = daemon.partition("@")
        if kind == "collector":
            leader = await network.find_leader(until=self._takeover_ends())
            return None if network.is_here(leader) else await network.dial_leader(leader)
        if host in ("", network.settings.host) and network.runs_here("schedd"):
            return None
        others = sorted(self.queues.keys() - {network.settings.host}, key=natural)
        for name in others:
            if host.lower() in ("", name.lower(), name.lower().partition(".")[0]):
                return await network.dial_schedd(name, self.queues[name])
        if host.lower() == network.settings.host.lower().partition(".")[0] and network.runs_here("schedd"):
            return None
        answering = (
            f"These are: {', '.join(self.queues)}." if self.queues else "`roost doctor` looks for the cause."
        )
        raise RoostError(f"No queue {f'on {host} ' if host else ''}is answering. {answering}")


async def _first_line(visit: Visit) -> str:
    line = b""
    while not line.endswith(b"\n"):
        if len(line) > _LONGEST_NAME or not (byte := await visit.reader.read(1)):
            raise RoostError("The gateway takes one line that names a daemon.")
        line += byte
    visit.has_greeted = True
    return line.decode().strip()
