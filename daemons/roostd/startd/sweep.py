"""Clearing away what dead starters left: their jobs' processes, and their folders."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from roostd.shell import processes
from roostd.shell.files import remove_tree

ROLL = "processes"  # in a starter's folder: a line "PID BORN" for itself and each process last seen below it


def write_roll(folder: str, members: Iterable[tuple[int, int]]) -> None:
    with suppress(OSError), open(os.path.join(folder, ROLL), "w") as roll:  # a full disk must not end the job
        roll.writelines(f"{pid} {born}\n" for pid, born in members)


def sweep(folders: Sequence[Path]) -> None:
    if not folders:
        return
    enrolled = [pid for folder in folders for pid in _enrolled(folder)]
    marks = [b"\0_CONDOR_SCRATCH_DIR=" + os.fsencode(folder) + b"/" for folder in folders]

    def members() -> list[int]:
        roots = enrolled + [pid for pid in processes.all_pids() if _is_marked(pid, marks)]
        return [pid for pid in roots + processes.descendants(*roots) if pid != os.getpid()]

    processes.send(processes.freeze(members), signal.SIGKILL)
    for folder in folders:
        remove_tree(folder)


def _enrolled(folder: Path) -> Iterator[int]:
    with suppress(OSError, ValueError):
        for line in (folder / ROLL).read_text().splitlines():
            pid, born = map(int, line.split())
            if (status := processes.status(pid)) and status.born == born:
                yield pid


def _is_marked(pid: int, marks: Sequence[bytes]) -> bool:
    """Finds those born since the roll was written, unless they dropped the job's environment too."""
    environment = b"\0" + processes.read_proc(pid, "environ")
    return any(mark in environment for mark in marks)
