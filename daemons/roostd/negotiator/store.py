"""The ledger on disk. The file holds all that a negotiator knows and the other daemons cannot say again."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from roostd.errors import RoostError
from roostd.negotiator.ledger import Record
from roostd.shell.database import open_database, transaction

_SCHEMA = """
CREATE TABLE users (
    name TEXT PRIMARY KEY,
    as_of REAL NOT NULL,
    real_priority REAL NOT NULL,
    core_seconds REAL NOT NULL,
    last_used REAL NOT NULL,
    factor REAL
)
"""


class LedgerStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._database = open_database(path, _SCHEMA, durable=True)

    def load(self) -> list[Record]:
        try:
            return [Record(*row) for row in self._database.execute("SELECT * FROM users")]
        except sqlite3.Error as error:
            raise RoostError(f"Cannot read {self._path}: {error}. The file was left as it is.") from None

    def save(self, records: Iterable[Record]) -> None:
        rows = [(r.name, r.as_of, r.real, r.core_seconds, r.last_used, r.factor) for r in records]
        try:
            with transaction(self._database):
                self._database.executemany("INSERT OR REPLACE INTO users VALUES (?, ?, ?, ?, ?, ?)", rows)
        except sqlite3.Error as error:
            raise RoostError(f"Cannot write {self._path}: {error}.") from None

    def close(self) -> None:
        self._database.close()
