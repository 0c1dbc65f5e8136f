"""The shared pool that is installed on this host."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress

from roost.pools.transport import Transport
from roost.troubles import TROUBLED, why_down
from roostd.errors import PoolUnavailable, RoostError
from roostd.layout import Layout
from roostd.wire.link import Link
from roostd.wire.sockets import dial

RESTART_PATIENCE = 3.0  # for a daemon that its master is about to start again
_POLL_SECONDS = 0.1

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class InstalledPool(Transport):
    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    async def connect(self, daemon: str, start: bool) -> Streams:
        """Only root can start it, so `start` changes nothing."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + RESTART_PATIENCE
        while clock() < deadline:
            with suppress(PoolUnavailable):
                return await self._reach(daemon)
            await asyncio.sleep(_POLL_SECONDS)
        try:
            return await self._reach(daemon)
        except PoolUnavailable as error:
            raise PoolUnavailable(await self._why_down(daemon) or str(error)) from None

    async def _why_down(self, daemon: str) -> str:
        with suppress(OSError, RoostError, asyncio.TimeoutError):
            master = Link(*await dial(self.layout.socket("master")), "the master").greet()
            with closing(master):
                asking = master.call("query", table="daemons", query=vars(TROUBLED))
                return why_down(daemon, (await asyncio.wait_for(asking, RESTART_PATIENCE))["rows"])
        return ""

    async def run_in_terminal(self, argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> int:
        from roost.pools.terminal import run_in_foreground

        return run_in_foreground(argv, cwd, env)

    async def close(self) -> None:
        """The pool outlives its clients."""

    async def _reach(self, daemon: str) -> Streams:
        with suppress(OSError):
            if "@" not in daemon and daemon != "collector":  # the one here may only be standing by
                return await dial(self.layout.socket(daemon))
        kind, down = daemon.partition("@")[0], "master"
        with suppress(OSError, ValueError):
            if kind != "master":
                reader, writer = await dial(self.layout.socket("gateway"))
                writer.write(f"{daemon}\n".encode(errors="replace"))
                if not (answer := json.loads(await reader.readline())):
                    return reader, writer
                writer.close()
                if "error" in answer:
                    raise PoolUnavailable(answer["error"])
                down = kind
                return await dial(self.layout.socket(kind))
        raise PoolUnavailable(
            f"The pool's {down} is not running on this host. An admin can run `roost doctor`; "
            "`--pool personal` needs no admin."
        )
