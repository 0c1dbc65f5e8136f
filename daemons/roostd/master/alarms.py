"""Which of the daemons' troubles the admin is mailed about."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

REPEAT_SECONDS = 86400  # a disk that hovers at its limit must not fill a mailbox
_NOT_MAILED = ("down", "log", "output")  # a death has a letter of its own, and the others are users' affairs


class Alarms:
    def __init__(self) -> None:
        self._raised_at: dict[tuple[str, str], float] = {}

    def due(self, troubles_of: Mapping[str, Mapping[str, str]], now: float) -> Iterator[tuple[str, str]]:
        """Each daemon and text."""
        for daemon, troubles in troubles_of.items():
            for kind, text in troubles.items():
                last = self._raised_at.get((daemon, kind))
                if kind not in _NOT_MAILED and (last is None or now - last >= REPEAT_SECONDS):
                    self._raised_at[daemon, kind] = now
                    yield daemon, text
