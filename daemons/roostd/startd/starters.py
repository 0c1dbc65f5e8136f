"""The startd's side of its starter processes."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from roostd.shell import processes
from roostd.startd.sweep import sweep
from roostd.wire.link import Handler, Link

log = logging.getLogger(__name__)


class Starter:
    def __init__(self, execute: Path, handlers: Mapping[str, Handler]) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self.pid = processes.spawn_roostd(["starter", str(execute)], {0: theirs.fileno()})
        self.claim = ""
        self.owner = ""  # of the jobs that it has run; it runs nobody else's
        self._open: Link | None = None
        self._unsent: list[tuple[str, dict[str, Any]]] = []
        self.link = asyncio.ensure_future(self._connect(ours, handlers))

    async def _connect(self, ours: socket.socket, handlers: Mapping[str, Handler]) -> Link:
        self._open = Link(*await asyncio.open_connection(sock=ours, limit=1 << 20), str(self.pid), handlers)
        for op, arguments in self._unsent:
            self.notify(op, **arguments)
        self._unsent = []
        return self._open

    def notify(self, op: str, **arguments: Any) -> None:
        if self._open:
            self._open.notify(op, **arguments)
            self._open.flush()
        else:
            self._unsent.append((op, arguments))

    def dismiss(self) -> None:
        self.link.add_done_callback(lambda link: link.result().close())


class Starters:
    """One for each claim, and one to spare, so that the next claim need not wait for Python to start."""

    def __init__(
        self,
        execute: Path,
        handlers: Mapping[str, Handler],
        on_death: Callable[[str, str], None],
        spare_seconds: float | None,
    ) -> None:
        """With no `spare_seconds`, a spare is kept for good."""
        self._execute, self._handlers, self._on_death = execute, handlers, on_death
        self._by_pid: dict[int, Starter] = {}
        self.by_claim: dict[str, Starter] = {}
        self._spare: Starter | None = None
        self._spare_seconds = spare_seconds
        self._retirement: asyncio.TimerHandle | None = None
        processes.adopt_orphans()
        asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, self._reap)
        self.renew_spare()

    @property
    def all_gone(self) -> bool:
        return not self._by_pid

    def claim_of(self, link: Link) -> str:
        starter = self._by_pid.get(int(link.peer))
        return starter.claim if starter else ""

    def assign(self, claim: str, owner: str) -> Starter:
        if claim not in self.by_claim:
            if self._spare and self._spare.owner in ("", owner):
                starter, self._spare = self._spare, None
            else:
                starter = self._spawn()
            starter.claim, starter.owner = claim, owner
            self.by_claim[claim] = starter
        return self.by_claim[claim]

    def dismiss(self, claim: str) -> None:
        if starter := self.by_claim.pop(claim, None):
            starter.claim = ""
            self._keep_spare(starter)

    def dismiss_spare(self) -> None:
        if self._spare:
            self._spare.dismiss()
            self._spare = None

    def renew_spare(self) -> None:
        self._keep_spare(self._spawn())

    def kill(self, claim: str) -> None:
        if starter := self.by_claim.get(claim):
            log.warning("killing starter %d, whose job would not end", starter.pid)
            processes.kill_trees([starter.pid])

    def _keep_spare(self, starter: Starter) -> None:
        self.dismiss_spare()
        self._spare = starter
        if self._retirement:
            self._retirement.cancel()
        if self._spare_seconds is not None:
            self._retirement = asyncio.get_running_loop().call_later(self._spare_seconds, self.dismiss_spare)

    def _spawn(self) -> Starter:
        starter = Starter(self._execute, self._handlers)
        self._by_pid[starter.pid] = starter
        return starter

    def _reap(self) -> None:
        while True:
            try:
                pid, wait_status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not pid:
                return
            if starter := self._by_pid.pop(pid, None):
                self._bury(starter, wait_status)

    def _bury(self, starter: Starter, wait_status: int) -> None:
        how = processes.describe_exit(wait_status)
        if wait_status:
            log.warning("starter %d %s", starter.pid, how)
            # Its job's processes are our children now.
            processes.kill_trees([p for p in processes.child_finder()(os.getpid()) if p not in self._by_pid])
        folder = self._execute / str(starter.pid)
        if not wait_status:
            with suppress(OSError):
                folder.rmdir()  # one that has given up root can only empty it
        sweep([folder])
        if starter is self._spare:
            self._spare = None
        self.by_claim.pop(starter.claim, None)
        self._on_death(starter.claim, how)
