"""Having a child process find out whether this machine can checkpoint."""

from __future__ import annotations

import asyncio
import socket
from contextlib import closing
from pathlib import Path

from roostd.errors import RoostError
from roostd.freezer import criu
from roostd.lang.classad import Ad
from roostd.shell.processes import spawn_roostd
from roostd.startd.sweep import sweep
from roostd.wire.codec import loads


async def try_criu(chosen: str, execute: Path, account: str) -> Ad:
    """Returns the machine's attributes. With an `account`, the trial runs as it."""
    try:
        program = criu.find(chosen)
    except RoostError as error:
        return _unable(str(error))
    ours, theirs = socket.socketpair()
    with theirs:
        pid = spawn_roostd(["probe", program, str(execute), account], {0: theirs.fileno()})
    reader, writer = await asyncio.open_connection(sock=ours)
    with closing(writer):
        answer = await reader.read()
    sweep([execute / str(pid)])
    found: Ad = loads(answer.decode()) if answer else _unable(f"a trial with {program} was killed")
    return found


def _unable(problem: str) -> Ad:
    return {"HasCheckpointing": False, "CheckpointProblem": problem}
