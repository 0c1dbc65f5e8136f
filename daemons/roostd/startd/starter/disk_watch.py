"""Stops a job that is about to fill a disk: its machine's, or the one that it writes to in place."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from roostd.jobs import OVER_DISK, HoldCode
from roostd.lang.units import GB, KB, MB, format_size
from roostd.startd.starter.launch import Trouble
from roostd.startd.starter.sandbox import disk_usage_kb

LOOK_SECONDS = 0.5
BLAMELESS_BYTES = 64 * MB  # or its request, if that is more
MOST_KEPT, SHARE_KEPT = GB, 0.1  # of a disk, whichever is less
WARNING_SECONDS = 4  # room is left for what it writes before the next two looks
RECENT_SECONDS = 60  # growth since longer ago than this says nothing of what it does now
HORIZON_SECONDS = 600  # one that would take longer to fill the disk is no flood


class Reading(NamedTuple):
    at: float
    free: int
    kept: int  # for others


def endangers(reading: Reading, bytes_a_second: float) -> bool:
    is_near = reading.free - bytes_a_second * WARNING_SECONDS < reading.kept
    return is_near and bytes_a_second * HORIZON_SECONDS > reading.free


class Gauge:
    """One disk. The job is to blame only if its own files grow while the disk's room shrinks."""

    def __init__(self, allowed: int) -> None:
        self._allowed = allowed
        self._last: Reading | None = None
        self._used, self._used_at = 0, float("-inf")

    def culprits_use(self, reading: Reading, measure: Callable[[], int]) -> int:
        """The bytes that the job has written, if it must stop. They may be costly to measure."""
        last, self._last = self._last, reading
        if last is None:
            return 0
        shrinking = (last.free - reading.free) / (reading.at - last.at)
        if not endangers(reading, shrinking):
            return 0
        used = measure()
        since = reading.at - self._used_at
        growing = (used - self._used) / since if since < RECENT_SECONDS else 0
        self._used, self._used_at = used, reading.at
        return used if used > self._allowed and endangers(reading, min(growing, shrinking)) else 0


class DiskWatch:
    def __init__(self, scratch: str, asked_kb: int, reserved_kb: int) -> None:
        self._scratch, self._asked, self._reserved = scratch, asked_kb * KB, reserved_kb * KB
        self._allowed = max(self._asked, BLAMELESS_BYTES)
        self._looked_at = 0.0
        self._of_scratch = Gauge(self._allowed)
        self._of_streams: dict[int, Gauge] = {}  # by mount
        self._positions: dict[int, int] = {}

    def look(self, pids: Iterable[int], now: float) -> Trouble | None:
        if now - self._looked_at < LOOK_SECONDS:
            return None
        self._looked_at = now
        with suppress(OSError):
            reading = self._read(self._scratch, now)
            if used := self._of_scratch.culprits_use(reading, lambda: disk_usage_kb(self._scratch) * KB):
                return self._trouble(used, "in its scratch folder", "its machine's disk", reading)
        before, self._positions = self._positions, {}
        for mount, (position, stream) in _longest_streams(pids).items():
            self._positions[mount] = position
            # Only a disk that has just been written to is asked, since one that has gone would hang us.
            if position > max(BLAMELESS_BYTES / 4, before.get(mount, 0)):
                with suppress(OSError):
                    if trouble := self._look_at_stream(mount, stream, position, now):
                        return trouble
        return None

    def _look_at_stream(self, mount: int, stream: str, position: int, now: float) -> Trouble | None:
        reading = self._read(stream, now)
        if self._of_streams.setdefault(mount, Gauge(self._allowed)).culprits_use(reading, lambda: position):
            return self._trouble(position, f"in {os.readlink(stream)}", "that disk", reading)
        return None

    def _read(self, path: str, now: float) -> Reading:
        disk = os.statvfs(path)
        kept = min(MOST_KEPT, int(SHARE_KEPT * disk.f_blocks * disk.f_frsize))
        reserved = self._reserved if os.stat(path).st_dev == os.stat(self._scratch).st_dev else 0
        return Reading(now, disk.f_bavail * disk.f_frsize - reserved, kept)

    def _trouble(self, used: int, where: str, disk: str, reading: Reading) -> Trouble:
        reason = (
            f"The job asked for {format_size(self._asked)} of disk, and had {format_size(used)} {where}. "
            f"It was about to fill {disk}, which had {format_size(max(reading.free, 0))} left for jobs."
        )
        return Trouble(reason, HoldCode.OUT_OF_MEMORY, OVER_DISK)


def _longest_streams(pids: Iterable[int]) -> dict[int, tuple[int, str]]:
    """On each mount, the furthest that any standard output or error has come, and a path to it."""
    longest: dict[int, tuple[int, str]] = {}
    for pid, descriptor in ((pid, descriptor) for pid in pids for descriptor in (1, 2)):
        with suppress(OSError, ValueError), open(f"/proc/{pid}/fdinfo/{descriptor}", "rb", 0) as facts:
            _, position, _, _, _, mount = facts.read(200).split()[:6]
            found = int(position), f"/proc/{pid}/fd/{descriptor}"
            longest[int(mount)] = max(longest.get(int(mount), found), found)
    return longest
