"""Keeping jobs out of their machine's owner's way. What is done to a starter, its jobs inherit."""

from __future__ import annotations

import os
import zlib
from contextlib import suppress
from pathlib import Path

from roostd.settings import Settings
from roostd.shell import processes
from roostd.startd.cgroups import Cgroups

LOWEST_IO_LEVEL = 7  # of the usual class; in the idle one, a busy disk could starve a checkpoint
FIRST_TO_BE_KILLED = 500  # for the kernel, when the whole machine is out of memory
NICEST = 19


class Confinement:
    def __init__(self, settings: Settings, execute: Path, master: int) -> None:
        # Several pools on one host may each have a startd of this name.
        name = f"{execute.name}-{zlib.crc32(os.fsencode(execute)):08x}"
        self.nice = settings.integer("JOB_RENICE_INCREMENT")
        self._cgroups = Cgroups.make(name, settings.text("BASE_CGROUP"), master, self.nice)
        self._lowered: set[int] = set()

    @property
    def controllers(self) -> list[str]:
        return self._cgroups.controllers if self._cgroups else []

    def admit(self, starter: int, cpus: int, megabytes: int) -> None:
        """Before each job."""
        if starter not in self._lowered:
            self._lowered.add(starter)
            with suppress(OSError):
                Path(f"/proc/{starter}/oom_score_adj").write_text(str(FIRST_TO_BE_KILLED))
            if self.nice:
                processes.set_io_level(starter, LOWEST_IO_LEVEL)
        if self._cgroups:
            self._cgroups.confine(starter, cpus, megabytes)

    def lower_sessions(self, starter: int) -> None:
        """Outside a cgroup, most kernels share the CPU evenly among sessions, however nice they are."""
        ours = processes.read_proc(os.getpid(), "autogroup").split()
        if not (ours and self.nice) or "cpu" in self.controllers:
            return
        wanted = min(self.nice, NICEST)
        for pid in processes.descendants(starter):
            session = processes.read_proc(pid, "autogroup").split()  # its name, "nice", and a number
            if session and session[0] != ours[0] and int(session[-1]) < wanted:
                with suppress(OSError):  # any but root may do it ten times a second, so some wait their turn
                    Path(f"/proc/{pid}/autogroup").write_text(str(wanted))

    def limit_reached(self, starter: int) -> int | None:
        return self._cgroups.limit_reached(starter) if self._cgroups else None

    def tidy(self) -> None:
        """After a starter has died, and now and then."""
        self._lowered = {pid for pid in self._lowered if processes.status(pid)}
        if self._cgroups:
            self._cgroups.tidy()

    def close(self) -> None:
        if self._cgroups:
            self._cgroups.remove()
