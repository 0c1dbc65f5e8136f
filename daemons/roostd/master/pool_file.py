"""This host's copy of the settings that were made for every host."""

from __future__ import annotations

import time
from collections.abc import Mapping

from roostd.errors import RoostError
from roostd.settings import Settings
from roostd.shell.network import Network
from roostd.stored_settings import replace_if_sound, store_all


class PoolFile:
    """Most hosts take the leader's text as it is. A manager and its standby merge theirs."""

    def __init__(self, network: Network) -> None:
        self._network, self._layout = network, network.layout

    def text(self) -> str:
        """The first manager's file counts however it came to change. The standby's, only through `change`."""
        if self._network.settings.managers[:1] == [self._network.settings.host]:
            self._stamp()
        return self._read()

    def change(self, changes: Mapping[str, str | None]) -> Settings:
        self._stamp()
        settings = store_all(self._layout, changes, self._layout.pool_file)
        self._stamp()
        return settings

    def take(self, theirs: str) -> Settings | None:
        """None if nothing has changed."""
        ours = self.text()
        if self._network.settings.other_manager:
            from roostd.master.settings_history import has_history, merged

            theirs = merged(ours, theirs) if has_history(ours) else theirs
        return self._write(theirs) if theirs != ours else None

    def _stamp(self) -> None:
        if self._network.settings.other_manager:
            from roostd.master.settings_history import stamped

            if (text := stamped(before := self._read(), time.time())) != before:
                self._write(text)

    def _read(self) -> str:
        try:
            return self._layout.pool_file.read_text(errors="surrogateescape")
        except FileNotFoundError:
            return ""
        except OSError as error:
            raise RoostError(f"Cannot read {error.filename}: {error.strerror}.") from None

    def _write(self, text: str) -> Settings:
        return replace_if_sound(self._layout, {self._layout.pool_file: text.splitlines()})
