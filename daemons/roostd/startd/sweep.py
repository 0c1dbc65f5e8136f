"""Clearing away what dead starters left: their jobs' processes, and their folders."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from roostd.shell import processes
from roostd.shell.files import open_regular, remove_tree, replace_file
from roostd.wire.codec import dumps

ROLL = "processes"  # in a starter's folder: a line "PID BORN" for itself and each process last seen below it
MAX_ROLL_BYTES = 1 << 22
_CONTAINER = "container"  # beside it, while its job may have one: the command that removes that


def write_roll(folder: str, members: Iterable[tuple[int, int]]) -> None:
    """It must outlast a kill in mid-write, but not a power cut, which ends the processes too."""
    with suppress(OSError):  # a full disk must not end the job
        replace_file(Path(folder, ROLL), "".join(f"{pid} {born}\n" for pid, born in members), durable=False)


def note_container(folder: str, removal: list[str], variables: Mapping[str, str]) -> None:
    replace_file(Path(folder, _CONTAINER), dumps([removal, dict(variables)]), 0o600, durable=False)


def forget_container(folder: str) -> None:
    Path(folder, _CONTAINER).unlink(missing_ok=True)


def sweep(folders: Sequence[Path]) -> None:
    """A folder may be a user's. So only that user's processes are killed, and no link in it is followed."""
    owners = {folder: folder.lstat().st_uid for folder in folders if os.path.lexists(folder)}
    if not owners:
        return
    enrolled = [pid for folder, uid in owners.items() for pid in _enrolled(folder) if _uid_of(pid) == uid]
    marks = [b"\0_CONDOR_SCRATCH_DIR=" + os.fsencode(folder) + b"/" for folder in owners]

    def members() -> list[int]:
        roots = enrolled + [pid for pid in processes.all_pids() if _is_marked(pid, marks)]
        return [pid for pid in roots + processes.descendants(*roots) if pid != os.getpid()]

    processes.send(processes.freeze(members), signal.SIGKILL)
    for folder, uid in owners.items():
        _remove_container(folder / _CONTAINER, uid)
        if uid == os.geteuid():
            remove_tree(folder)
        else:  # rm walks by descriptor, and so cannot be led out of the tree by a link made meanwhile
            os.waitpid(os.posix_spawnp("rm", ["rm", "-rf", "--", str(folder)], os.environ), 0)


def _remove_container(note: Path, uid: int) -> None:
    """In the background, since an engine may take seconds over it."""
    with suppress(OSError), open(open_regular(note, os.O_RDONLY | os.O_NOFOLLOW)) as file:
        if os.fstat(file.fileno()).st_uid == uid:
            argv = [sys.executable, "-m", "roostd.startd.engines", str(uid)]
            with open(os.devnull, "w") as nowhere:
                processes.spawn_leader(argv, os.environ, [file.fileno(), nowhere.fileno(), nowhere.fileno()])


def _enrolled(folder: Path) -> Iterator[int]:
    with suppress(OSError, ValueError):
        with open(open_regular(folder / ROLL, os.O_RDONLY | os.O_NOFOLLOW)) as roll:
            lines = roll.read(MAX_ROLL_BYTES).splitlines()
        for line in lines:
            pid, born = map(int, line.split())
            if (status := processes.status(pid)) and status.born == born:
                yield pid


def _uid_of(pid: int) -> int:
    return processes.figure(pid, "status", b"Uid")


def _is_marked(pid: int, marks: Sequence[bytes]) -> bool:
    """Finds those born since the roll was written, unless they dropped the job's environment too."""
    environment = b"\0" + processes.read_proc(pid, "environ")
    return any(mark in environment for mark in marks)
