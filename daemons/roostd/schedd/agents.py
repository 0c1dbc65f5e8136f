"""The schedd's way to users' files: never with its own rights, unless the pool is theirs."""

from __future__ import annotations

import asyncio
import logging
import os
import socket
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from roostd.errors import PoolUnavailable, RoostError
from roostd.jobs import Account
from roostd.schedd.agent import Errands, owners_spool
from roostd.schedd.store import Posting, Store
from roostd.shell import processes
from roostd.wire.framing import Message
from roostd.wire.link import Link

ATTEMPTS = 3  # the owner is free to kill their agent
LOG_PATIENCE = 10.0  # for a slow file server, before a client is answered anyway

log = logging.getLogger(__name__)


class Agents:
    def __init__(self, spool: Path, shared: bool) -> None:
        self._spool, self.shared = spool, shared
        self._own = Errands(owners_spool(spool, Account("", os.geteuid())))
        self._links: dict[Account, asyncio.Task[Link]] = {}
        self._pids: set[int] = set()
        self._working: Counter[Account] = Counter()
        self._used: set[Account] = set()

    async def do(self, owner: Account, errand: str, /, **arguments: Any) -> Message:
        if not self.shared:
            return await self._own.do(errand, **arguments)
        self._used.add(owner)
        self._working[owner] += 1
        try:
            for _ in range(ATTEMPTS):
                with suppress(PoolUnavailable):
                    return await (await self._link(owner)).call("do", errand=errand, **arguments)
                if errand == "append":
                    arguments["unless_there"] = True
            raise RoostError(f"The process that opens {owner.name}'s files keeps dying.")
        finally:
            self._working[owner] -= 1

    def retire_idle(self) -> None:
        """Those with nothing to do since the last call. A new one also learns of its owner's new groups."""
        for owner in self._links.keys() - self._used - (+self._working).keys():
            self._links.pop(owner).add_done_callback(lambda link: link.result().close())
        self._used.clear()
        self._pids = {pid for pid in self._pids if not os.waitpid(pid, os.WNOHANG)[0]}

    def _link(self, owner: Account) -> Awaitable[Link]:
        async def connect(ours: socket.socket) -> Link:
            return Link(*await asyncio.open_connection(sock=ours, limit=1 << 20), f"{owner.name}'s agent")

        link = self._links.get(owner)
        if link is None or (link.done() and link.result().closed):
            ours, theirs = socket.socketpair()
            with theirs:
                arguments = ["agent", str(self._spool), owner.name, str(owner.uid)]
                self._pids.add(processes.spawn_roostd(arguments, {0: theirs.fileno()}))
            link = self._links[owner] = asyncio.create_task(connect(ours))
        return asyncio.shield(link)


class Scribe:
    """Moves records from the outbox to event logs. In a shared pool, a dead mount holds up only its owner."""

    def __init__(self, store: Store, agents: Agents, on_written: Callable[[], None]) -> None:
        self._store, self._agents, self._on_written = store, agents, on_written
        self._waiting: defaultdict[Account, deque[Posting]] = defaultdict(deque)
        self._writers: dict[Account, asyncio.Task[None]] = {}

    def write(self) -> None:
        if not self._agents.shared:
            self._store.write_logs()
            return
        for posting in self._store.take_unwritten():
            self._waiting[posting.owner].append(posting)
            if posting.owner not in self._writers:
                self._writers[posting.owner] = asyncio.create_task(self._write_for(posting.owner))

    async def caught_up(self, owner: Account | None = None) -> None:
        """With all that has been committed so far, for one owner or for all."""
        deadline = asyncio.get_running_loop().time() + LOG_PATIENCE
        last = [(queue, queue[-1]) for each, queue in self._waiting.items() if owner in (None, each)]
        while any(posting in queue for queue, posting in last):
            if asyncio.get_running_loop().time() > deadline:
                return
            await asyncio.sleep(0.002)

    def stop(self) -> None:
        for writer in self._writers.values():
            writer.cancel()

    async def _write_for(self, owner: Account) -> None:
        waiting = self._waiting[owner]
        while waiting:
            path, size_before, text = self._store.record(waiting[0])
            how = {"size_before": size_before, "unless_there": waiting[0].doubtful}
            try:
                await self._agents.do(owner, "append", path=os.fsdecode(path), data=text, **how)
            except (RoostError, OSError) as error:
                log.warning("cannot write the event log %r: %s", os.fsdecode(path), error)
            self._store.written(waiting.popleft())
            self._on_written()
        del self._waiting[owner], self._writers[owner]
