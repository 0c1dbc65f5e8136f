"""Where the tools run."""

from __future__ import annotations

import asyncio
import os
import signal
import socket
import subprocess
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from roost.pools.htcondor.shells import Line
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.pools.base import Pool
    from roost.pools.ssh.upload import Upload
    from roostd.jobs import JobId


class Host(ABC):
    where: str  # to follow a verb: "on node1"
    address: str  # as `--pool` takes it
    # For each new shell. The admin's tools are often in a folder that a user's PATH lacks.
    preparation = "found=$(command -v condor_q) && PATH=$PATH:${found%/*}/../sbin"

    @abstractmethod
    async def dial(self) -> Line: ...

    @abstractmethod
    async def run_in_terminal(self, script: str) -> int:
        """Lends this terminal to a script, given by its path on the host."""

    @abstractmethod
    def uploading(
        self, folder: Path, uploads: Callable[[], Awaitable[str]]
    ) -> AbstractAsyncContextManager[Upload | None]:
        """None if the host sees the folder as we do. `uploads` gives its place for them."""

    async def submitted(self, pool: Pool, upload: Upload) -> None:  # noqa: B027
        """The jobs of an upload are queued."""

    async def fetch(self, pool: Pool, job: JobId) -> list[Path]:
        return []

    async def close(self) -> None:  # noqa: B027
        pass


class ThisComputer(Host):
    where = "on this computer"
    address = "htcondor"

    async def dial(self) -> Line:
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                # A session of its own keeps Ctrl-C from the tools, and lets one signal end a tool that hangs.
                shell = subprocess.Popen(
                    ["/bin/sh"],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    start_new_session=True,
                )
        except OSError as error:
            ours.close()
            raise RoostError(f"Cannot start /bin/sh for HTCondor's tools: {error.strerror}.") from None
        reader, writer = await asyncio.open_connection(sock=ours, limit=1 << 20)

        def hang_up() -> None:
            writer.transport.abort()
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
            shell.wait()

        return Line(reader, writer, hang_up)

    async def run_in_terminal(self, script: str) -> int:
        from roost.pools.terminal import run_in_foreground

        return run_in_foreground(["/bin/sh", script], "/", os.environ)

    @asynccontextmanager
    async def uploading(self, folder: Path, uploads: Callable[[], Awaitable[str]]) -> AsyncIterator[None]:
        yield None
