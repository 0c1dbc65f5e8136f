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

from roostd.errors import NoRoom, PoolUnavailable, RoostError
from roostd.jobs import Account
from roostd.schedd.agent import Errands, owners_spool
from roostd.schedd.backlog import Posting
from roostd.schedd.store import Store
from roostd.schedd.userlog import Append
from roostd.shell import processes
from roostd.shell.room import RETRY_SECONDS
from roostd.wire.framing import Message
from roostd.wire.link import Link

ATTEMPTS = 3  # the owner is free to kill their agent
RETRIES_A_SECOND = 100  # at most, since each job of a sweep may have a log of its own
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
                    answer = await (await self._link(owner)).call("do", errand=errand, **arguments)
                    if "no_room" in answer:
                        raise NoRoom(answer["no_room"])
                    return answer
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

    def __init__(
        self, store: Store, agents: Agents, on_written: Callable[[], None], complain: Callable[[str], None]
    ) -> None:
        self._store, self._agents, self._on_written, self._complain = store, agents, on_written, complain
        self._retriers: dict[tuple[Account, bytes], asyncio.Task[None]] = {}
        self._waiting: defaultdict[Account, deque[Posting]] = defaultdict(deque)
        self._writers: dict[Account, asyncio.Task[None]] = {}

    def write(self) -> None:
        if not self._agents.shared:
            self._store.write_logs()
            self._retry_backlog()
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
        for writer in (*self._writers.values(), *self._retriers.values()):
            writer.cancel()

    async def _write_for(self, owner: Account) -> None:
        waiting = self._waiting[owner]
        while waiting:
            record = self._store.record(posting := waiting[0])
            if self._store.backlog.has(posting, record.path) or not await self._append(posting, record):
                self._store.backlog.add(posting, record.path)
                self._retry_backlog()
            waiting.popleft()
        del self._waiting[owner], self._writers[owner]

    async def _append(self, posting: Posting, record: Append) -> bool:
        """False if there is no room for it."""
        path, how = os.fsdecode(record.path), {"size_before": record.size_before, "data": record.text}
        try:
            await self._agents.do(posting.owner, "append", path=path, unless_there=posting.doubtful, **how)
        except NoRoom:
            return False
        except (RoostError, OSError) as error:
            log.warning("cannot write the event log %r: %s", path, error)
        self._store.written(posting)
        self._on_written()
        return True

    def _retry_backlog(self) -> None:
        backlog = self._store.backlog
        if len(backlog.logs) > len(self._retriers):
            for key in backlog.logs.keys() - self._retriers.keys():
                self._retriers[key] = asyncio.create_task(self._retry(key))
            self._complain(backlog.in_words())

    async def _retry(self, key: tuple[Account, bytes]) -> None:
        backlog = self._store.backlog
        postings = backlog.logs[key]
        while postings:
            await asyncio.sleep(RETRY_SECONDS * (1 + len(backlog.logs) / RETRIES_A_SECOND))
            while postings and await self._append(postings[0], self._store.record(postings[0])):
                postings.popleft()
        del backlog.logs[key], self._retriers[key]
        self._complain(backlog.in_words())
