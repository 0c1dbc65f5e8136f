"""The highest cluster number so far, kept apart from the queue so that it outlasts the queue's loss.

The file is one line: its format's version and the number. It is rewritten in place, which needs no room.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from roostd.errors import NewerFormat

FORMAT = 1


class Numbering:
    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        version = self.last = 0
        with suppress(ValueError, IndexError):  # new or damaged: the queue knows the number too
            words = os.pread(self._descriptor, 100, 0).split()
            version = int(words[0])
            self.last = int(words[1][:18])
        if version > FORMAT:
            self.close()
            raise NewerFormat(path, version, FORMAT)

    def note(self, cluster: int, *, durable: bool = False) -> None:
        self.last = max(self.last, cluster)
        os.pwrite(self._descriptor, b"%d %018d\n" % (FORMAT, self.last), 0)
        if durable:
            os.fsync(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)
