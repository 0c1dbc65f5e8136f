"""Appending to users' event logs, exactly once.

Records are committed to the queue's outbox with the change that they tell of, and appended afterwards.
After a crash, what is still in the outbox is appended unless the log has it.
"""

from __future__ import annotations

import logging
import mmap
import os
from typing import NamedTuple

from roostd.shell.files import open_regular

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
        try:
            descriptor = open_regular(os.fsdecode(self.path), os.O_RDWR | os.O_APPEND | os.O_CREAT)
            with open(descriptor, "ab") as file:
                if not (unless_there and self._is_in(descriptor)):
                    file.write(self.text)
        except (OSError, ValueError) as error:
            log.warning("cannot write the event log %r: %s", os.fsdecode(self.path), error)

    def _is_in(self, descriptor: int) -> bool:
        if os.fstat(descriptor).st_size <= self.size_before:
            return False
        with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as contents:
            return contents.find(self.text, self.size_before) >= 0
