"""The processes in a Podman or Docker container, which the starter treats as those of any job.

Docker's are not the starter's descendants, and Podman's are mixed with its helpers. But they are the
owner's, so the starter can signal and measure them, with no need of the cgroups that `pause` wants.
"""

from __future__ import annotations

import os
import re
import signal
import sys
import time
from contextlib import suppress

from roostd.lang.classad import Ad
from roostd.shell import processes
from roostd.startd.starter.tree import Tree

PARTING_SECONDS = 5.0  # for the engine's client to notice that the container has ended


class Guests(Tree):
    """The leader is the engine's client, which ends when the container does."""

    may_linger = False  # the kernel ends them all with the first

    def __init__(self, leader: int, scratch: str) -> None:
        super().__init__(leader)
        self._mount_point = re.sub(rb"[ \t\n\\]", lambda sign: b"\\%03o" % sign[0][0], os.fsencode(scratch))
        self._first: tuple[int, int] | None = None  # pid and birth of the container's process 1
        self._is_suspended = self._is_doomed = False
        self._cpu = {"RemoteUserCpu": 0.0, "RemoteSysCpu": 0.0}

    def begin_again(self, leader: int) -> None:
        super().begin_again(leader)
        self._first = None

    def program(self) -> int | None:
        if self._first is None and self.wait_status is None:
            self._look_for_first()
        found = self._first and processes.status(self._first[0])
        return self._first[0] if self._first and found and found.born == self._first[1] else None

    def everyone(self) -> list[int]:
        first = self.program()
        return [first, *processes.descendants(first)] if first else []

    def sample(self) -> None:
        if self._is_suspended:  # it may have started since
            super().suspend()
        super().sample()
        self._cpu["RemoteUserCpu"] = max(self._cpu["RemoteUserCpu"], round(self._live_user, 2))
        self._cpu["RemoteSysCpu"] = max(self._cpu["RemoteSysCpu"], round(self._live_system, 2))
        if self._is_doomed and not any(map(_is_alive, self.everyone()[1:])):
            self._kill()

    def usage(self, starter_peak_kb: int) -> Ad:
        """What the starter has reaped is the engine's, not the job's."""
        return {**super().usage(sys.maxsize), **self._cpu}

    def suspend(self) -> None:
        self._is_suspended = True
        super().suspend()

    def resume(self) -> None:
        self._is_suspended = False
        super().resume()

    def ask_to_leave(self, number: int) -> None:
        """Process 1 is spared a signal that it does not catch. So it is killed, once the rest have left."""
        first = self.program()
        if first is None:
            processes.kill_trees([self.leader])
        elif processes.has_signal(first, number, among=(b"SigCgt", b"SigBlk", b"SigIgn")):
            super().ask_to_leave(number)
        else:
            self._is_doomed, self._is_suspended = True, False
            processes.send([first], signal.SIGSTOP)
            for each in (number, signal.SIGCONT):
                processes.send(self.everyone()[1:], each)

    def end(self) -> None:
        """The engine's helpers stay, since they are needed to remove the container."""
        deadline = time.monotonic() + PARTING_SECONDS
        while self.reap() and self.wait_status is None:
            self._kill()
            if time.monotonic() > deadline:
                processes.kill_trees([self.leader])
            time.sleep(0.01)
        self._kill()

    def _kill(self) -> None:
        processes.send(self.everyone()[:1], signal.SIGKILL)

    def _look_for_first(self) -> None:
        """Only this job's container has its scratch folder mounted."""
        for pid in processes.all_pids():
            if not re.search(rb"\nNSpid:\t.*\t1\n", processes.read_proc(pid, "status")):
                continue
            points = [line.split()[4] for line in processes.read_proc(pid, "mountinfo").splitlines()]
            if self._mount_point in points and (found := processes.status(pid)):
                self._first = pid, found.born
                for each in self.everyone():
                    with suppress(OSError):  # Docker's start from its daemon's niceness
                        os.setpriority(os.PRIO_PROCESS, each, os.nice(0))
                return


def _is_alive(pid: int) -> bool:
    found = processes.status(pid)
    return found is not None and not found.zombie
