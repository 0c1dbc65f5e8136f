"""Logging what a peer does wrong, so that one that keeps doing it cannot fill the log."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable

REPEAT_SECONDS = 600
MOST_LINES = 100  # in that time
LONGEST_LINE = 400

log = logging.getLogger(__name__)


class Complaints:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._logged: dict[object, float] = {}  # oldest first

    def make(self, subject: object, text: str, fault: BaseException | None = None) -> None:
        """One line for a subject. A `fault` is Roost's own, and so gets its traceback."""
        logged, now = self._logged, self._clock()
        while logged and now - logged[oldest := next(iter(logged))] >= REPEAT_SECONDS:
            del logged[oldest]
        if subject in logged or (len(logged) >= MOST_LINES and not fault):
            return
        logged[subject] = now
        line = "".join(each if each.isprintable() else " " for each in text[:LONGEST_LINE])
        if len(logged) == MOST_LINES:
            line += " (So many peers are at fault that others may go unlogged for some minutes.)"
        log.log(logging.ERROR if fault else logging.WARNING, "%s", line, exc_info=fault)


complain = Complaints().make
