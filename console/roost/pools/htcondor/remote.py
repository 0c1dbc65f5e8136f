"""A submit host that is reached over SSH. It needs HTCondor's tools and `sh`, and nothing of Roost's."""

from __future__ import annotations

import os
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from paramiko import Channel

from roost.pools.htcondor.hosts import Host
from roost.pools.htcondor.shells import Line
from roost.pools.ssh import shell
from roost.pools.ssh.address import Address
from roost.pools.ssh.connection import Connection
from roost.pools.ssh.courier import Courier
from roost.pools.ssh.terminal import raw_input_mode
from roost.pools.ssh.threads import in_thread
from roost.pools.ssh.transport import SshTransport

if TYPE_CHECKING:
    from roost.pools.base import Pool
    from roost.pools.ssh.upload import Upload
    from roostd.jobs import JobId


class SshHost(Host):
    # sshd gives a command a bare PATH, and sites put HTCondor on a login shell's.
    preparation = (
        """
        command -v condor_q >/dev/null || {
            login=$(echo 'echo; env' | "${SHELL:-sh}" -l 2>/dev/null | grep -E '^(PATH|CONDOR_CONFIG)=')
            while IFS= read -r each; do test -z "$each" || export "$each"; done <<END\n$login\nEND
        }
        """
        + Host.preparation
    )

    def __init__(self, address: str, ssh_config: Path | None) -> None:
        self.transport = SshTransport(Address.parse(address.partition("+")[2]), ssh_config)
        self.address = address
        self.where = f"on {self.transport.address.host}"
        self._courier = Courier(self.transport, address)

    async def dial(self) -> Line:
        reader, writer = await self.transport.join(_start_shell)
        return Line(reader, writer, writer.transport.abort)

    async def run_in_terminal(self, script: str) -> int:
        async with self.transport.channel() as (connection, channel):
            if shell.on_terminal():
                await in_thread(channel.get_pty, os.environ.get("TERM", "dumb"), *os.get_terminal_size(1))
            await in_thread(channel.exec_command, f"sh {shlex.quote(script)}")
            with raw_input_mode() if shell.on_terminal() else nullcontext():
                return await in_thread(shell.converse, connection, channel)

    @asynccontextmanager
    async def uploading(
        self, folder: Path, uploads: Callable[[], Awaitable[str]]
    ) -> AsyncIterator[Upload | None]:
        self.transport.uploads = self.transport.uploads or await uploads()
        async with self._courier.uploading(folder) as upload:
            yield upload

    async def submitted(self, pool: Pool, upload: Upload) -> None:
        await self._courier.submitted(pool, upload.receipt)

    async def fetch(self, pool: Pool, job: JobId) -> list[Path]:
        return await self._courier.fetch(pool, job)

    async def close(self) -> None:
        await self.transport.close()


def _start_shell(_: Connection, channel: Channel) -> None:
    channel.set_combine_stderr(True)  # noise that nobody read would use up the channel's window
    channel.exec_command("exec sh")
