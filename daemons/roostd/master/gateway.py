"""Carries users' connections to daemons on other hosts, since only root can use this host's certificate.

A client writes one line: `collector`, `schedd` or `schedd@HOST`. It reads one line of JSON, with an `error`,
or with `here` if it should dial the daemon's own socket. After any other, its bytes go to the daemon.
"""

from __future__ import annotations

import asyncio
import json
from contextlib import suppress

from roostd.errors import RoostError
from roostd.shell.network import Network
from roostd.shell.reception import local_caller
from roostd.tables import natural
from roostd.wire.framing import encode
from roostd.wire.link import HELLO, READ_BYTES, Reader, Streams, Writer


class Gateway:
    def __init__(self, network: Network) -> None:
        self._network = network
        self.queues: dict[str, str] = {}  # the schedds' addresses, by host

    async def attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        caller = local_caller(writer, self._network)
        try:
            far = await self._dial((await reader.readline()).decode().strip())
        except (RoostError, OSError, ValueError) as error:
            writer.write(json.dumps({"error": str(error)}).encode() + b"\n")
        else:
            writer.write(json.dumps({} if far else {"here": True}).encode() + b"\n")
            if far:
                far[1].write(encode({**HELLO, "user": caller.user, "uid": caller.uid}))
                await asyncio.gather(_pump(reader, far[1]), _pump(far[0], writer))
        writer.close()

    async def _dial(self, daemon: str) -> Streams | None:
        """Never a socket on this host, where the caller would pass for root."""
        network = self._network
        kind, _, host = daemon.partition("@")
        if kind == "collector":
            return None if network.runs_here(kind) else await network.dial_collector()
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


async def _pump(source: Reader, sink: Writer) -> None:
    with suppress(OSError, RoostError):
        while data := await source.read(READ_BYTES):
            sink.write(data)
            await sink.drain()
    sink.close()
