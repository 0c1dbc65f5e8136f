"""What becomes of a run that failed while its scratch folder's disk was full."""

from __future__ import annotations

import os

from roostd.ads import integer_of
from roostd.jobs import OVER_DISK, HoldCode
from roostd.lang.classad import Ad
from roostd.lang.units import KB, format_size
from roostd.shell.room import is_full
from roostd.startd.starter.sandbox import disk_usage_kb
from roostd.wire.runs import Result, Usage, evicted, held

OWN_DOING = 0.25  # of the disk
LEAST_REQUEST_KB = 1024


class DiskFull(Exception):
    def __init__(self, folder: str) -> None:
        disk = os.statvfs(folder)
        self._used_kb, self._disk_bytes = disk_usage_kb(folder), disk.f_blocks * disk.f_frsize

    def result(self, job: Ad, usage: Usage) -> Result:
        """One that goes back to the queue asks for more than it got, so it waits for a machine with room."""
        asked = integer_of(job, "DiskProvisioned") or integer_of(job, "RequestDisk")
        if self._used_kb > asked and self._used_kb * KB > OWN_DOING * self._disk_bytes:
            reason = (
                f"The job asked for {format_size(asked * KB)} of disk, and had used "
                f"{format_size(self._used_kb * KB)} when its machine's disk was full."
            )
            return held(reason, HoldCode.OUT_OF_MEMORY, OVER_DISK, usage)
        if (needed := max(2 * self._used_kb, LEAST_REQUEST_KB)) > asked:
            usage["attributes"]["RequestDisk"] = needed
        return {**evicted("its machine's disk was full", usage), "subcode": OVER_DISK}


def blame_a_full_disk(folder: str) -> None:
    """After a failure, while the run's files are still in the starter's folder."""
    if is_full(folder):
        raise DiskFull(folder)
