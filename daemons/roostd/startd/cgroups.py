"""The cgroups (version 2) that hold a machine's jobs: one for each starter, with all that it starts.

Where systemd has delegated the daemons' cgroup, the daemons move into `daemons` below it, and the jobs go
beside them. Elsewhere root makes a cgroup of its own at the top.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from roostd import kernel
from roostd.lang.units import MB
from roostd.shell import processes

_CONTROLLERS = ("memory", "cpu", "io")
_DAEMONS = "daemons"
_USUAL_WEIGHT = 100
_NICE_STEP = 1.25  # each step of niceness divides the kernel's weight by this

log = logging.getLogger(__name__)


class Cgroups:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._limits: dict[int, tuple[int, int]] = {}  # by starter: cores and MB
        self._kills: dict[int, int] = {}  # by starter: how many there had been when its job began
        self.controllers = _read(folder / "cgroup.subtree_control").split()
        self.tidy()

    @classmethod
    def make(cls, name: str, top: str, master: int, nice: int) -> Cgroups | None:
        """None if the host has none for us. `top` is used unless ours is delegated; empty, it forbids all."""
        mount = _mount()
        if not top or mount is None or "memory" not in _offered(mount):
            return None
        try:
            own = mount / _own_path()
            own = own.parent if own.name == _DAEMONS else own
            weight = max(round(_USUAL_WEIGHT / _NICE_STEP ** min(nice, 19)), 1)
            if _is_delegated(own):
                _move_daemons(own, master)
                base = own
            elif os.geteuid() == 0:
                _pass_on(mount)
                (base := mount / top).mkdir(exist_ok=True)
                _weigh(base, weight)
            else:
                return None
            _pass_on(base)
            (folder := base / name).mkdir(exist_ok=True)
            _weigh(folder, weight)
            _pass_on(folder)
        except OSError as error:
            log.warning("jobs will have no cgroup: %s: %s", error.filename, error.strerror)
            return None
        log.info("jobs run in cgroups below %s", folder)
        return cls(folder)

    def confine(self, starter: int, cpus: int, megabytes: int) -> None:
        """Before each job."""
        group = self._folder / str(starter)
        try:
            if starter not in self._limits:
                group.mkdir(exist_ok=True)
                _write(group / "cgroup.procs", starter)
            if self._limits.get(starter) != (cpus, megabytes):
                self._limits[starter] = (cpus, megabytes)
                _weigh(group, min(_USUAL_WEIGHT * cpus, 10_000))
                if "memory" in self.controllers:
                    _write(group / "memory.max", megabytes * MB)
        except OSError as error:
            log.warning("cannot limit starter %d: %s: %s", starter, error.filename, error.strerror)
        self._kills[starter] = _memory_kills(group)

    def limit_reached(self, starter: int) -> int | None:
        """In MB, if the kernel has killed a process of the present job for it."""
        if starter in self._limits and _memory_kills(self._folder / str(starter)) > self._kills[starter]:
            return self._limits[starter][1]
        return None

    def tidy(self) -> None:
        """Kills what dead starters left. A cgroup that is not empty at once goes the next time."""
        for starter in [pid for pid in self._limits if processes.status(pid) is None]:
            del self._limits[starter], self._kills[starter]
        with suppress(OSError):
            for name in filter(str.isdecimal, os.listdir(self._folder)):
                if int(name) not in self._limits:
                    with suppress(OSError):  # Linux has it since 5.14
                        _write(self._folder / name / "cgroup.kill", 1)
                    with suppress(OSError):
                        (self._folder / name).rmdir()

    def remove(self) -> None:
        self.tidy()
        with suppress(OSError):
            self._folder.rmdir()
            self._folder.parent.rmdir()  # refused while it holds daemons, or another machine


def _mount() -> Path | None:
    return next((Path(folder) for folder, kind in kernel.mounts() if kind == "cgroup2"), None)


def _own_path() -> str:
    lines = _read(Path("/proc/self/cgroup")).splitlines()
    return next((line.removeprefix("0::/") for line in lines if line.startswith("0::/")), "")


def _is_delegated(group: Path) -> bool:
    for mark in ("user.delegate", "trusted.delegate"):
        with suppress(OSError):
            return os.getxattr(group, mark) == b"1"
    return False


def _move_daemons(group: Path, master: int) -> None:
    """A cgroup that has processes of its own can give its children no limits."""
    (group / _DAEMONS).mkdir(exist_ok=True)
    moved: set[int] = set()
    while left := _members(group, [master, *processes.descendants(master)]) - moved:
        for pid in left:
            with suppress(ProcessLookupError):
                _write(group / _DAEMONS / "cgroup.procs", pid)
        moved |= left


def _members(group: Path, among: Iterable[int]) -> set[int]:
    return set(map(int, _read(group / "cgroup.procs").split())).intersection(among)


def _offered(group: Path) -> list[str]:
    offered = _read(group / "cgroup.controllers").split()
    return [name for name in _CONTROLLERS if name in offered]


def _pass_on(group: Path) -> None:
    """Memory comes first, and must be had. The kernel may refuse cpu to a host with real-time tasks."""
    for name in _offered(group):
        try:
            _write(group / "cgroup.subtree_control", f"+{name}")
        except OSError:
            if name == "memory":
                raise


def _weigh(group: Path, weight: int) -> None:
    for name in ("cpu.weight", "io.weight", "io.bfq.weight"):
        with suppress(OSError):  # which of them a kernel has varies
            _write(group / name, weight)


def _memory_kills(group: Path) -> int:
    """A kill when the whole machine ran out is counted too, but then the cgroup has no `oom` of its own."""
    words = _read(group / "memory.events").split()
    counts = dict(zip(words[::2], map(int, words[1::2]), strict=True))
    return min(counts.get("oom", 0), counts.get("oom_kill", 0))


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _write(path: Path, value: object) -> None:
    descriptor = os.open(path, os.O_WRONLY)
    try:
        os.write(descriptor, str(value).encode())
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        os.close(descriptor)
