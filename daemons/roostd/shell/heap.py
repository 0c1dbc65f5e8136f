"""Giving back the memory that a daemon has done with.

A closed link is a cycle of a few objects with big buffers, and Python's collector counts objects, not bytes.
And asyncio takes a big buffer for every read, which leaves holes that malloc keeps.
"""

from __future__ import annotations

import gc
import os
import sys
from contextlib import suppress

from roostd.shell import processes

TIDYING_SECONDS = 10.0
_SLACK_KB = 256
_MOST_BLOCKS_WALKED = 1_000_000  # walking a big queue would stall its daemon, and free little beside it


class Heap:
    def __init__(self) -> None:
        self._tidy_kb = _resident_kb()

    def tidy(self) -> None:
        """Does nothing unless it has grown, so a daemon at rest does not even load ctypes."""
        if _resident_kb() < self._tidy_kb + _SLACK_KB:
            return
        import ctypes

        gc.collect(2 if sys.getallocatedblocks() < _MOST_BLOCKS_WALKED else 1)
        with suppress(AttributeError):  # only glibc has it
            ctypes.CDLL(None).malloc_trim(0)
        self._tidy_kb = _resident_kb()


def _resident_kb() -> int:
    return processes.figure(os.getpid(), "status", b"RssAnon")
