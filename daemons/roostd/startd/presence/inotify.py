"""Learning that a file was read, and nothing of what was read."""

from __future__ import annotations

import ctypes
import os
import struct
from contextlib import suppress

_IN_ACCESS = 0x1
_EVENT = struct.Struct("iIII")  # the watch, the kind, a cookie, and the length of the name that follows
_libc = ctypes.CDLL(None)


class Reads:
    """The kernel remembers them until `since_last_asked`. Where it refuses, there are never any."""

    def __init__(self) -> None:
        self._descriptor: int = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def watch(self, path: str) -> int:
        """The watch's number; negative if the file is not ours to read. It ends with the file."""
        return int(_libc.inotify_add_watch(self._descriptor, os.fsencode(path), _IN_ACCESS))

    def since_last_asked(self) -> set[int]:
        watches = set()
        with suppress(OSError):
            while events := os.read(self._descriptor, 1 << 16):
                offset = 0
                while offset < len(events):
                    watch, kind, _, length = _EVENT.unpack_from(events, offset)
                    offset += _EVENT.size + length
                    if kind & _IN_ACCESS:
                        watches.add(watch)
        return watches

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
