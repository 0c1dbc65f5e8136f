"""All the processes of one job: measuring, stopping and ending them."""

from __future__ import annotations

import os
import signal
import time

from roostd.lang.classad import Ad
from roostd.shell import processes


class Tree:
    """Every descendant of this process belongs to the job. It may be started several times in one run."""

    may_linger = True  # others can outlive the leader

    def __init__(self, leader: int) -> None:
        self.leader = leader
        self.wait_status: int | None = None  # the leader's
        self.members: list[tuple[int, int]] = []  # pid and birth, at the last sample
        self.peak_kb = 0
        self._reaped_user = self._reaped_system = self._live_user = self._live_system = 0.0
        self._reaped_peak_kb = 0

    def begin_again(self, leader: int) -> None:
        self.leader, self.wait_status = leader, None

    def program(self) -> int | None:
        """The job's own first process."""
        return self.leader

    def everyone(self) -> list[int]:
        return processes.descendants(os.getpid())

    def reap(self) -> bool:
        """Collect the dead. False once there is nobody left."""
        while True:
            try:
                pid, wait_status, used = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                self._live_user = self._live_system = 0
                return False
            if not pid:
                return True
            self._reaped_user += used.ru_utime
            self._reaped_system += used.ru_stime
            self._reaped_peak_kb = max(self._reaped_peak_kb, used.ru_maxrss)
            if pid == self.leader:
                self.wait_status = wait_status

    def sample(self) -> None:
        found = {pid: status for pid in self.everyone() if (status := processes.status(pid))}
        missed = [  # as a walk can miss a process whose parent or sibling is just dying
            (pid, born)
            for pid, born in self.members
            if pid not in found and (status := processes.status(pid)) and status.born == born
        ]
        self.members = [(pid, status.born) for pid, status in found.items()] + missed
        self._live_user = sum(status.user_cpu for status in found.values())
        self._live_system = sum(status.system_cpu for status in found.values())
        resident = sum(status.resident_kb for status in found.values())
        if resident > self.peak_kb and len(found) > 1:
            # Forked workers share pages, which the plain sum counts once for each of them.
            shared_out = sum(processes.figure(pid, "smaps_rollup", b"Pss") for pid in found)
            resident = max(shared_out, *(status.resident_kb for status in found.values()))
        self.peak_kb = max(self.peak_kb, resident)

    def usage(self, starter_peak_kb: int) -> Ad:
        # A child's own peak starts from its parent's, so one near the starter's says nothing.
        trusted = self._reaped_peak_kb if self._reaped_peak_kb > starter_peak_kb else 0
        peak = max(self.peak_kb, trusted)
        return {
            "RemoteUserCpu": round(self._reaped_user + self._live_user, 2),
            "RemoteSysCpu": round(self._reaped_system + self._live_system, 2),
            "NumPids": len(self.members),
            "ResidentSetSize": peak,
            "MemoryUsage": max(-(-peak // 1024), 1),
        }

    def suspend(self) -> None:
        processes.freeze(self.everyone)

    def resume(self) -> None:
        processes.send(self.everyone(), signal.SIGCONT)

    def ask_to_leave(self, number: int) -> None:
        processes.send(self.everyone(), number)
        self.resume()

    def end(self) -> None:
        """Kill whoever is left, and wait until they are gone."""
        pause = 0.0005
        while self.reap():
            processes.send(processes.freeze(self.everyone), signal.SIGKILL)
            time.sleep(pause)
            pause = min(pause * 2, 0.1)
