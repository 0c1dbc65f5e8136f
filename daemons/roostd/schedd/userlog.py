"""Appending to users' event logs, exactly once.

Records are committed to the queue's outbox with the change that they tell of, and appended afterwards.
After a crash, what is still in the outbox is appended unless the log has it.
What a full disk cuts off is taken back, and tried again later.
"""

from __future__ import annotations

import logging
import mmap
import os
from contextlib import suppress
from typing import NamedTuple

from roostd.errors import NoRoom
from roostd.shell.files import open_regular
from roostd.shell.room import NO_ROOM, write_all

log = logging.getLogger(__name__)


def size_of(path: str) -> int:
    try:
        return os.stat(path).st_size
    except (OSError, ValueError):
        return 0


class Append(NamedTuple):
    path: bytes
    size_before: int  # the text cannot lie earlier in the file than this
    text: bytes

    def write(self, unless_there: bool = False) -> None:
        if self.path == os.fsencode(os.devnull):
            return
        path, start = os.fsdecode(self.path), None
        try:
            descriptor = open_regular(path, os.O_RDWR | os.O_APPEND | os.O_CREAT)
            try:
                there = self._bytes_in(descriptor) if unless_there else 0
                start = os.fstat(descriptor).st_size - there if there < len(self.text) else None
                write_all(descriptor, self.text[there:])
            finally:
                os.close(descriptor)  # a file server may say only now that it is full
        except (OSError, ValueError) as error:
            if start is not None:
                self._take_back(path, start)
            if isinstance(error, OSError) and error.errno in NO_ROOM:
                raise NoRoom(f"{path}: {error.strerror}.") from None
            log.warning("cannot write the event log %r: %s", path, error)

    def _bytes_in(self, descriptor: int) -> int:
        """All of the text, or as much of it as the log ends with: a crash may have cut it off."""
        if (size := os.fstat(descriptor).st_size) <= self.size_before:
            return 0
        with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as contents:
            if contents.find(self.text, self.size_before) >= 0:
                return len(self.text)
            earliest = max(size - len(self.text), self.size_before)
            first_line = self.text[: self.text.find(b"\n") + 1]
            starts = contents.rfind(first_line, earliest), contents.rfind(b"\n") + 1
            torn = (size - at for at in starts if at >= earliest and self.text.startswith(contents[at:size]))
            return next(torn, 0)

    def _take_back(self, path: str, start: int) -> None:
        """Unless another writer has appended meanwhile."""
        with suppress(OSError), open(open_regular(path, os.O_RDWR), "rb+") as file:
            file.seek(start)
            if (tail := file.read(len(self.text) + 1)) and self.text.startswith(tail):
                file.truncate(start)
