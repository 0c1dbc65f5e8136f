"""The automatic backup. A process of its own makes it, since that takes a while with a long history."""

from __future__ import annotations

import asyncio
import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress

from roostd.backup.parts import automatic_backups, backup_folder, has_databases
from roostd.shell import processes
from roostd.shell.network import Network

SETTLING_SECONDS = 600.0  # after the pool starts, and after a try that failed
PATIENCE = 6 * 3600.0


class Backups:
    def __init__(self, network: Network, complain: Callable[[str, str], None]) -> None:
        self._network, self._complain = network, complain
        self._reconfigured = asyncio.Event()

    def reconfigured(self) -> None:
        self._reconfigured.set()

    async def maintain(self) -> None:
        clock, network = asyncio.get_running_loop().time, self._network
        tried_at, is_owed = clock(), False
        while True:
            interval = network.settings.number("BACKUP_INTERVAL")
            pause = tried_at + min(interval or SETTLING_SECONDS, SETTLING_SECONDS) - clock()
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._reconfigured.wait(), max(pause, 0.01))
                self._reconfigured.clear()
                continue
            tried_at = clock()
            if not interval:
                self._complain("backup", "")
            elif has_databases(network.layout) and (is_owed or await asyncio.to_thread(self._is_due)):
                is_owed = not await self._make()
                tried_at = clock()

    def _is_due(self) -> bool:
        """In a thread, since BACKUP_DIR may be on a mount that hangs."""
        layout, settings = self._network.layout, self._network.settings
        with suppress(OSError, IndexError):
            newest = automatic_backups(backup_folder(layout, settings))[0]
            return abs(time.time() - newest.stat().st_mtime) >= settings.number("BACKUP_INTERVAL")
        return True

    async def _make(self) -> bool:
        ours, theirs = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=ours)
        pid, said = 0, ""
        try:
            with theirs:
                pid = processes.spawn_roostd(
                    ["backup", *map(str, self._network.layout)], {0: theirs.fileno()}
                )
            said = os.fsdecode(await asyncio.wait_for(reader.read(), PATIENCE))
        except (OSError, asyncio.TimeoutError, asyncio.CancelledError) as error:
            processes.send([pid] if pid else [], signal.SIGKILL)
            if isinstance(error, asyncio.CancelledError):
                raise
            said = f"The automatic backup failed: {str(error) or 'it took too long'}."
        finally:
            writer.close()
        status = (await asyncio.to_thread(os.waitpid, pid, 0))[1] if pid else 1
        if status and not said:
            said = f"The automatic backup failed: its process {processes.describe_exit(status)}."
        self._complain("backup", " ".join(said.splitlines()))
        return not status
