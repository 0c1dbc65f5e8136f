"""Everything that the schedd does to a user's files. In a shared pool this is a process that runs as them."""

from __future__ import annotations

import asyncio
import logging
import os
import re
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from roostd.errors import NoRoom, RoostError
from roostd.jobs import Account
from roostd.lang.classad import Ad
from roostd.schedd.job_files import JobFiles
from roostd.schedd.userlog import Append
from roostd.shell import processes
from roostd.shell.accounts import become, entry_of
from roostd.shell.files import read_chunk
from roostd.shell.room import NO_ROOM
from roostd.wire.framing import Message
from roostd.wire.link import Link


class Errands:
    """Each may block for as long as a file server likes."""

    def __init__(self, spool: Path) -> None:
        self._spool = spool
        self._open: dict[str, JobFiles] = {}  # by run
        self._last_steps: dict[str, asyncio.Task[Any]] = {}  # by job and node

    async def do(self, errand: str, /, **arguments: Any) -> Message:
        try:
            work = partial(getattr(self, errand), **arguments)
            if errand == "transfer":
                return await self._in_turn(re.sub(r"#\d+", "", arguments["run"]), work) or {}
            return await asyncio.to_thread(work) or {}
        except OSError as error:
            name = f"{error.filename}: " if error.filename else ""
            raise (NoRoom if error.errno in NO_ROOM else RoostError)(f"{name}{error.strerror}.") from None

    def _in_turn(self, whose: str, work: Callable[[], Any]) -> Awaitable[Any]:
        """A thread goes on when its caller has given up. It must not overtake a retry, or a later run."""
        before = self._last_steps.get(whose)

        async def step() -> Any:
            if before:
                await asyncio.wait([before])
            return await asyncio.to_thread(work)

        def forget(done: asyncio.Task[Any]) -> None:
            if not done.cancelled():
                done.exception()  # nobody may be left to hear of it
            if self._last_steps.get(whose) is done:
                del self._last_steps[whose]

        task = self._last_steps[whose] = asyncio.create_task(step())
        task.add_done_callback(forget)
        return asyncio.shield(task)

    def read(self, path: str, offset: int, limit: int) -> Message:
        return read_chunk(path, offset, limit)

    def append(self, path: str, size_before: int, unless_there: bool, data: bytes) -> None:
        Append(os.fsencode(path), size_before, data).write(unless_there)

    def transfer(self, run: str, job: Ad, step: str, **arguments: Any) -> Message | None:
        if run not in self._open:
            self._open[run] = JobFiles(job, run, self._spool)
        files = self._open.pop(run) if step == "clean_up" else self._open[run]
        answer: Message | None = getattr(files, step)(**arguments)
        return answer


def owners_spool(spool: Path, owner: Account) -> Path:
    """Where outputs are staged when their job's own folder cannot be written."""
    return spool / "jobs" / str(owner.uid)


async def _serve(errands: Errands | RoostError) -> None:
    async def do(_: Link, errand: str, **arguments: Any) -> Message:
        if isinstance(errands, RoostError):
            raise errands
        try:
            return await errands.do(errand, **arguments)
        except NoRoom as error:  # a link carries only an error's text
            return {"no_room": str(error)}

    streams = await asyncio.open_connection(sock=socket.socket(fileno=os.dup(0)), limit=1 << 20)
    await Link(*streams, "the schedd", {"do": do}).wait_closed()
    sys.stderr.flush()
    os._exit(0)  # without waiting for a thread that is stuck on a dead mount


def main(name: str, spool: str, user: str, uid: str) -> None:
    logging.basicConfig(format=f"%(asctime)s %(levelname)s for uid {uid}: %(message)s", datefmt="%F %T")
    logging.raiseExceptions = False
    processes.close_inherited()
    owner = Account(user, int(uid))
    errands: Errands | RoostError
    try:
        entry = entry_of(owner)
    except RoostError as error:
        errands = RoostError(f"The submit host cannot act for the job's owner: {error}.")
    else:
        folder = owners_spool(Path(spool), owner)
        with suppress(OSError):  # the spool is full, and few errands need it
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.chown(folder, entry.pw_uid, entry.pw_gid)
        become(entry)
        errands = Errands(folder)
    asyncio.run(_serve(errands))
