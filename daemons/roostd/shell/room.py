"""Telling a full disk from other faults."""

from __future__ import annotations

import errno
import os
from contextlib import suppress

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
LAST_BYTES = 256 << 10  # a file system may refuse a write with this much free
SPOOL_RESERVE = 16 << 20  # submits leave this, so that the jobs in the queue can run and be recorded
RETRY_SECONDS = 1.0
TRY_LATER = "Nothing was submitted. Submit again when there is room."  # a workflow's runner does


def free_bytes(path: str | os.PathLike[str]) -> float:
    """Nothing if no file can be made there, and no limit if the file system does not say."""
    with suppress(OSError):
        found = os.statvfs(path)
        if found.f_files and not found.f_favail:
            return 0
        if found.f_blocks:
            return found.f_bavail * found.f_frsize
    return float("inf")


def is_full(path: str | os.PathLike[str]) -> bool:
    return free_bytes(path) < LAST_BYTES


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def sync_folder(folder: str | os.PathLike[str]) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
