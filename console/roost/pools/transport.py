"""How a client reaches the daemons of a built-in pool."""

from __future__ import annotations

from abc import ABC, abstractmethod
from asyncio import StreamReader, StreamWriter
from collections.abc import Mapping, Sequence


class Transport(ABC):
    @abstractmethod
    async def connect(self, daemon: str, start: bool) -> tuple[StreamReader, StreamWriter]:
        """A byte stream to "master", "collector", "schedd" or "schedd@HOST", or `PoolUnavailable`.

        With `start`, a personal pool that is down is started. One that crashed is started either way.
        """

    @abstractmethod
    async def run_in_terminal(self, argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> int:
        """Run a program (with no `argv`, a shell) on the pool's host. Returns its exit status."""

    @abstractmethod
    async def close(self) -> None: ...
