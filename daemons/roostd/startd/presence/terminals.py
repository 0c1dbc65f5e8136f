"""Keys on terminals: text consoles, terminal windows and SSH logins.

A terminal's access time is when a program last read a key from it, but the kernel moves it only once in
eight seconds. So those that we may watch are also watched for reads.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from roostd.shell import processes
from roostd.startd.presence.inotify import Reads

_FIRST_PTY_MAJOR, _LAST_PTY_MAJOR = 136, 143
_MASTERS = ("/dev/ptmx", "/dev/pts/ptmx")
# A pty exists a moment before its maker holds it, and after. A job's must not be misjudged in that moment.
SETTLING_SECONDS = 0.2


class Key(NamedTuple):
    age: float  # seconds
    at_console: bool


@dataclass
class _Terminal:
    identity: tuple[int, ...]
    pty: int | None  # its number
    found_at: float
    is_a_jobs: bool = False
    watch: int | None = None  # once it is known to be a person's
    accessed: float = 0


class Terminals:
    def __init__(self, jobs_ptys: Callable[[], Collection[int]]) -> None:
        self._jobs_ptys = jobs_ptys
        self._reads = Reads()
        self._known: dict[str, _Terminal] = {}

    @property
    def unsettled(self) -> bool:
        """There is a new one, and the next look should come soon."""
        return any(each.watch is None and not each.is_a_jobs for each in self._known.values())

    def look(self, files: Mapping[str, os.stat_result], now: float) -> list[Key]:
        """The keys since the last look. A terminal that is new tells of its latest, or of its opening."""
        read = self._reads.since_last_asked()
        keys = [Key(0, each.pty is None) for each in self._known.values() if each.watch in read]
        self._known = {path: self._recognise(path, status, now) for path, status in files.items()}
        jobs_ptys = cache(self._jobs_ptys)
        for path, terminal in self._known.items():
            if terminal.watch is None and not terminal.is_a_jobs:
                terminal.is_a_jobs = terminal.pty is not None and terminal.pty in jobs_ptys()
                is_settled = terminal.pty is None or abs(now - terminal.found_at) >= SETTLING_SECONDS
                if is_settled and not terminal.is_a_jobs and _is_still(path, terminal):
                    terminal.watch = self._reads.watch(path)
            if terminal.watch is not None and files[path].st_atime != terminal.accessed:
                terminal.accessed = files[path].st_atime
                keys.append(Key(max(now - terminal.accessed, 0), terminal.pty is None))
        return keys

    def close(self) -> None:
        self._reads.close()

    def _recognise(self, path: str, status: os.stat_result, now: float) -> _Terminal:
        known, identity = self._known.get(path), _identity(status)
        if known and known.identity == identity:
            return known
        return _Terminal(identity, _pty_number(status), found_at=min(now, status.st_ctime))


def ptys_held_by(pids: Iterable[int]) -> set[int]:
    """The numbers of those whose master side one of these processes has open."""
    return {number for pid in pids for number in _ptys_of(pid)}


def _ptys_of(pid: int) -> Iterator[int]:
    with suppress(OSError):
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                if os.readlink(f"/proc/{pid}/fd/{descriptor}") in _MASTERS:
                    facts = processes.read_proc(pid, f"fdinfo/{descriptor}")
                    yield from map(int, facts.partition(b"tty-index:")[2].split()[:1])


def _pty_number(status: os.stat_result) -> int | None:
    major = os.major(status.st_rdev)
    if stat.S_ISCHR(status.st_mode) and _FIRST_PTY_MAJOR <= major <= _LAST_PTY_MAJOR:
        return (major - _FIRST_PTY_MAJOR) * 256 + os.minor(status.st_rdev)
    return None


def _identity(status: os.stat_result) -> tuple[int, ...]:
    """Ptys' numbers are used again, and only the time of their making tells them apart."""
    return status.st_dev, status.st_ino, 0 if _pty_number(status) is None else status.st_ctime_ns


def _is_still(path: str, terminal: _Terminal) -> bool:
    try:
        return _identity(os.stat(path)) == terminal.identity
    except OSError:
        return False
