"""SQLite files that know their format."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from roostd.errors import RoostError


def open_database(
    path: Path, schema: str, migrations: Sequence[str] = (), *, durable: bool
) -> sqlite3.Connection:
    """`schema` makes format 1, and each migration the next format from the one before.

    With `durable`, a commit outlasts a power cut; without, only a crash.
    """
    scripts = [schema, *migrations]
    version = len(scripts)
    try:
        database = sqlite3.connect(path, isolation_level=None)
        found = database.execute("PRAGMA user_version").fetchone()[0]
        if found > version:
            raise RoostError(
                f"{path} is in format {found}, and this Roost reads up to {version}. Upgrade Roost."
            )
        database.execute("PRAGMA journal_mode = WAL")
        database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        database.execute("PRAGMA journal_size_limit = 16000000")
        if found < version:
            pending = "; ".join(scripts[found:])
            database.executescript(f"BEGIN; {pending}; PRAGMA user_version = {version}; COMMIT")
    except sqlite3.Error as error:
        raise RoostError(f"Cannot open {path}: {error}. The file was left as it is.") from None
    return database


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    database.execute("BEGIN")
    try:
        yield
        database.execute("COMMIT")
    finally:
        if database.in_transaction:
            database.execute("ROLLBACK")
