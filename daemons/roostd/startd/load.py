"""The machine's load, split between its owner and its jobs.

The kernel's load average cannot be split: it does not say whose tasks it counted, it counts those that wait
on a disk, and it lags. So both shares are measured here, as cores in use, and averaged as the kernel would.
"""

from __future__ import annotations

import math
import os
from collections import defaultdict
from typing import NamedTuple

from roostd.kernel import busy_seconds
from roostd.lang.classad import Ad
from roostd.shell import processes

AVERAGED_SECONDS = 60
SHORTEST_SECONDS = 0.5  # the kernel counts in hundredths, so a shorter stretch says little
QUIET_CORES = 0.2  # of a machine with no job, this much is called the owner's without asking each process
_KERNEL_THREADS = 2  # their parent's pid


class Spent(NamedTuple):
    """CPU seconds. The kernel's own threads are in none, since they work as much for jobs as for people."""

    jobs: float  # of this machine, with its startd and starters
    pool: float  # those, the host's other daemons, and the jobs of its other machines
    others: float | None  # None if their processes are hidden from us


class Load:
    """The arithmetic, which reads nothing."""

    def __init__(self, kernels_average: float, busy: float, now: float) -> None:
        self._owner, self._jobs = kernels_average, 0.0
        self._is_a_guess = True
        self._busy, self._at = busy, now
        self._loud_at = now
        self._spent: Spent | None = None

    def ad(self) -> Ad:
        owner, jobs = round(self._owner, 2), round(self._jobs, 2)
        return {
            **dict.fromkeys(("LoadAvg", "TotalLoadAvg"), round(owner + jobs, 2)),
            **dict.fromkeys(("CondorLoadAvg", "TotalCondorLoadAvg"), jobs),
        }

    def is_due(self, now: float) -> bool:
        return now - self._at >= SHORTEST_SECONDS

    def is_quiet(self, busy: float, now: float) -> bool:
        """And has been for a while: a stretch is split only if each process was read at both its ends."""
        if busy - self._busy >= QUIET_CORES * (now - self._at):
            self._loud_at = now
        return now - self._loud_at > AVERAGED_SECONDS

    def add(self, busy: float, spent: Spent | None, now: float) -> None:
        """`busy` is the whole machine's CPU seconds. Without `spent`, all of them are the owner's."""
        seconds, used, before = now - self._at, max(busy - self._busy, 0), self._spent
        self._busy, self._spent, self._at = busy, spent, now
        owner, jobs = used, 0.0
        if spent:
            if before is None:
                return
            # A process that ends while they are being read is missed or counted twice, so each sum can
            # jump. Time is the owner's only as far as both of them say so.
            jobs = min(max(spent.jobs - before.jobs, 0), used)
            owner = used - max(spent.pool - before.pool, 0)
            if spent.others is not None and before.others is not None:
                owner = min(owner, spent.others - before.others)
        cores = max(owner, 0) / seconds
        if self._is_a_guess:  # the kernel's average may be of jobs that ran before we started
            self._owner, self._is_a_guess = min(self._owner, cores), False
        kept = math.exp(-seconds / AVERAGED_SECONDS)
        self._owner = self._owner * kept + cores * (1 - kept)
        self._jobs = self._jobs * kept + jobs / seconds * (1 - kept)


class Meter:
    def __init__(self, master: int, now: float) -> None:
        self._master = master
        self._load = Load(os.getloadavg()[0], busy_seconds(), now)
        self._load.add(busy_seconds(), self._spent(), now)

    def readings(self, has_jobs: bool, now: float) -> Ad:
        if self._load.is_due(now):
            busy = busy_seconds()
            is_idle = self._load.is_quiet(busy, now) and not has_jobs
            self._load.add(busy, None if is_idle else self._spent(), now)
        return self._load.ad()

    def _spent(self) -> Spent:
        """A process's time passes to its parent when it ends, so the sum over a tree only grows."""
        kernel: set[int] = set()
        if processes.read_proc(_KERNEL_THREADS, "comm") == b"kthreadd\n":  # not so in a container
            kernel = {_KERNEL_THREADS, *processes.child_finder()(_KERNEL_THREADS)}
        seconds: dict[int, float] = {}
        children = defaultdict(list)
        for pid in processes.all_pids():
            if pid not in kernel and (status := processes.status(pid)):
                seconds[pid] = status.user_cpu + status.system_cpu
                children[status.parent].append(pid)

        def tree(root: int, without: int = -1) -> float:
            members = [root]
            for pid in members:
                members += (child for child in children[pid] if child != without)
            return sum(seconds.get(pid, 0) for pid in members)

        others = tree(0, without=self._master) if 1 in seconds else None
        return Spent(tree(os.getpid()), tree(self._master), others)
