"""Each run's own folder.

To make and remove one can cost more than a short job does, since a disk may wait to discard its block.
So one that is left empty is passed on to the next job, if that comes at once.
"""

from __future__ import annotations

import os
import stat
import time
from contextlib import suppress

from roostd.shell.files import remove_tree

PASSING_SECONDS = 0.05
_PRIVATE = 0o700


class Scratches:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._spare = os.path.join(folder, "spare")
        self._spare_until: float | None = None

    def make(self, path: str) -> None:
        if self._spare_until is not None:
            self._spare_until = None
            with suppress(FileNotFoundError):  # its owner is free to remove it
                os.rename(self._spare, path)
                return
        os.mkdir(path, _PRIVATE)

    def pass_on(self, path: str) -> None:
        with suppress(OSError):
            if os.lstat(path).st_mode == stat.S_IFDIR | _PRIVATE and not os.listdir(path):
                os.rename(path, self._spare)
                self._spare_until = time.monotonic() + PASSING_SECONDS
                return
        remove_tree(path)

    def tidy(self) -> float | None:
        """Returns how soon it must be called again, if at all."""
        if self._spare_until is None:
            return None
        if (rest := self._spare_until - time.monotonic()) > 0:
            return rest
        self._spare_until = None
        remove_tree(self._spare)
        return None
