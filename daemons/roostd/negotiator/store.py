"""The ledger on disk. The file holds all that a negotiator knows and the other daemons cannot say again."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from roostd.errors import DamagedFile
from roostd.negotiator.ledger import Record
from roostd.shell.database import close_untouched, explained, open_database, transaction

_KINDS: tuple[type | tuple[type, ...], ...] = (
    str,
    float,
    float,
    float,
    float,
    (float, type(None)),
    float,
    float,
)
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
_WHEN_AMENDED = """
ALTER TABLE users ADD COLUMN factor_set_at REAL NOT NULL DEFAULT 0;
ALTER TABLE users ADD COLUMN reset_at REAL NOT NULL DEFAULT 0
"""


class LedgerStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._database = open_database(path, _SCHEMA, [_WHEN_AMENDED], durable=True)

    def load(self) -> list[Record]:
        try:
            rows = self._database.execute("SELECT * FROM users").fetchall()
        except sqlite3.Error as error:
            close_untouched(self._database, self._path)
            raise explained(error, self._path, "read") from None
        if not all(len(row) == len(_KINDS) and all(map(isinstance, row, _KINDS)) for row in rows):
            close_untouched(self._database, self._path)
            raise DamagedFile(self._path, "a row makes no sense")
        return [Record(*row) for row in rows]

    def save(self, records: Iterable[Record]) -> None:
        rows = [
            (r.name, r.as_of, r.real, r.core_seconds, r.last_used, r.factor, r.factor_set_at, r.reset_at)
            for r in records
        ]
        try:
            with transaction(self._database):
                self._database.executemany(
                    "INSERT OR REPLACE INTO users VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows
                )
        except sqlite3.Error as error:
            raise explained(error, self._path) from None

    def close(self) -> None:
        self._database.close()
