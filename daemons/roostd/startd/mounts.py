"""Watching shared folders, whose server may be gone."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence

from roostd import kernel

HUNG_SECONDS = 5.0


class _Probe(threading.Thread):
    """One look at a folder. On a hung mount it may never end."""

    def __init__(self, folder: str, kind: str, began: float, on_done: Callable[[], object]) -> None:
        super().__init__(daemon=True)
        self.folder, self.began, self._kind, self._on_done = folder, began, kind, on_done
        self.problem: str | None = None  # empty if all is well

    def run(self) -> None:
        try:
            os.statvfs(self.folder)  # unlike stat, never answered from a cache; it also wakes an automount
            self.problem = "" if self._is_mounted() else f"{self.folder} is not mounted."
        except OSError as error:
            self.problem = f"The mount {self.folder} does not work: {error.strerror}."
        self._on_done()

    def _is_mounted(self) -> bool:
        """The kind tells a shared folder from the local disk that it is mounted over."""
        if not self._kind:
            return os.path.ismount(self.folder)
        return dict(kernel.mounts()).get(os.path.realpath(self.folder)) == self._kind


class Mounts:
    def __init__(self, on_news: Callable[[], object]) -> None:
        """`on_news` is called from another thread."""
        self._on_news = on_news
        self._probes: dict[str, _Probe] = {}
        self._known: dict[str, str] = {}

    def look_again(self, folders: Sequence[str], kind: str, now: float) -> None:
        self.problems(now)
        self._probes = {folder: probe for folder, probe in self._probes.items() if folder in folders}
        for folder in folders:
            if folder not in self._probes or self._probes[folder].problem is not None:
                probe = self._probes[folder] = _Probe(folder, kind, now, self._on_news)
                probe.start()

    def problems(self, now: float) -> list[str]:
        for folder, probe in self._probes.items():
            if probe.problem is not None:
                self._known[folder] = probe.problem
            elif now - probe.began > HUNG_SECONDS:
                self._known[folder] = f"The mount {folder} is hung: its server does not answer."
        found = (
            self._known.get(folder, f"The mount {folder} has not answered yet.") for folder in self._probes
        )
        return list(filter(None, found))
