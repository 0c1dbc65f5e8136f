"""The pool's past is kept in memory while its file cannot be used: graphs are not worth the pool."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from typing import TypeVar

from roostd.collector.store import UsageStore
from roostd.errors import DamagedFile, NoRoom, RoostError
from roostd.shell.daemon import Daemon
from roostd.shell.database import MEMORY, explained, reading

Result = TypeVar("Result")


class Keeper:
    def __init__(self, collector: Daemon) -> None:
        self._collector, self._path = collector, collector.layout.usage
        self._store = UsageStore(MEMORY)
        self._is_in_memory = self._awaits_room = True
        self._open()

    def read(self, reader: Callable[[UsageStore], Result], for_a_client: bool = True) -> Result:
        try:
            with reading(self._path, for_a_client=for_a_client):
                return reader(self._store)
        except DamagedFile as error:
            self._store.abandon()
            self._store, self._is_in_memory = UsageStore(MEMORY), True
            self._do_without(error)
            return reader(self._store)
        except sqlite3.Error as error:
            raise explained(error, self._path, "use") from None

    def write(self, writer: Callable[[UsageStore], None]) -> None:
        if self._awaits_room:
            self._open()
        try:
            self.read(writer, for_a_client=False)
        except RoostError as error:
            self._collector.complain("usage", f"{error} The pool's graphs will have a gap.")
        else:
            if not self._is_in_memory:
                self._collector.complain("usage", "")

    def _open(self) -> None:
        try:
            self._store, self._is_in_memory, self._awaits_room = UsageStore(self._path), False, False
        except RoostError as error:
            self._awaits_room = isinstance(error, NoRoom)
            self._do_without(error)

    def _do_without(self, error: RoostError) -> None:
        advised = self._collector.advised(error, "usage")
        self._collector.complain("usage", f"Jobs run on, but usage is not recorded. {advised}")
