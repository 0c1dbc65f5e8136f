"""SQLite files that know their format, and are left as they are if they cannot be used."""

from __future__ import annotations

import fcntl
import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from roostd.errors import DamagedFile, NewerFormat, NoRoom, RoostError
from roostd.shell.room import NO_ROOM, is_full

MEMORY = Path(":memory:")
_SMALLEST_PAGE = 512
# Python 3.10 does not give SQLite's codes.
_OF_THE_DISK = ("disk is full", "disk I/O error", "unable to open", "readonly", "locked", "locking protocol")
_BAD_CONTENTS = (ValueError, TypeError, LookupError, AttributeError, AssertionError, OverflowError)


def open_database(
    path: Path, schema: str, migrations: Sequence[str] = (), *, durable: bool
) -> sqlite3.Connection:
    """`schema` makes format 1, and each migration the next format from the one before.

    With `durable`, a commit outlasts a power cut; without, only a crash.
    """
    scripts = [schema, *migrations]
    version = len(scripts)
    try:
        if path != MEMORY:
            _create_if_missing(path)
            check_length(path)
        with reading(path), ExitStack() as on_failure:
            database = sqlite3.connect(path, isolation_level=None)
            on_failure.callback(close_untouched, database, path)
            found = database.execute("PRAGMA user_version").fetchone()[0]
            if found > version:
                raise NewerFormat(path, found, version)
            if suspicion(path).exists():
                check_every_page(database, path)
                suspicion(path).unlink()
            database.execute("PRAGMA journal_mode = WAL")
            database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            database.execute("PRAGMA journal_size_limit = 16000000")
            if found < version:
                pending = "; ".join(scripts[found:])
                database.executescript(f"BEGIN; {pending}; PRAGMA user_version = {version}; COMMIT")
            on_failure.pop_all()
    except (sqlite3.Error, OSError) as error:
        raise explained(error, path, "open") from None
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


@contextmanager
def reading(path: Path, *, for_a_client: bool = False) -> Iterator[None]:
    """Around code whose only input is the file, so that nonsense means damage. A client may bring its own."""
    nonsense = (json.JSONDecodeError,) if for_a_client else _BAD_CONTENTS
    try:
        yield
    except sqlite3.Error as error:
        if is_damage(error):
            raise DamagedFile(path, error) from None
        raise
    except nonsense as error:
        raise DamagedFile(path, f"a row makes no sense: {error!r:.100}") from None


def is_damage(error: Exception) -> bool:
    return type(error) in (sqlite3.DatabaseError, sqlite3.OperationalError) and not may_pass(error)


def may_pass(error: Exception) -> bool:
    return any(words in str(error) for words in _OF_THE_DISK)


def explained(error: Exception, path: Path, verb: str = "write") -> RoostError:
    if is_damage(error):
        return DamagedFile(path, error)
    if "is full" in str(error) or getattr(error, "errno", 0) in NO_ROOM or is_full(path.parent):
        return NoRoom(f"Cannot {verb} {path}: its disk is full.")
    return RoostError(f"Cannot {verb} {path}: {getattr(error, 'strerror', error)}.")


def companions(path: Path) -> list[Path]:
    """The write-ahead log, which holds the latest commits, and its index."""
    return [path.with_name(path.name + ending) for ending in ("-wal", "-shm")]


def suspicion(path: Path) -> Path:
    """While this file exists, opening the database reads all of it."""
    return path.with_name(f"{path.name}.suspect")


def check_length(path: Path) -> None:
    """SQLite would take an empty file for a new database, and fill a torn page with zeros."""
    size, log = path.stat().st_size, companions(path)[0]
    if size < _SMALLEST_PAGE or (size % _SMALLEST_PAGE and not (log.exists() and log.stat().st_size)):
        raise DamagedFile(path, "it is cut short" if size else "it is empty")


def check_every_page(database: sqlite3.Connection, path: Path) -> None:
    (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise DamagedFile(path, verdict.splitlines()[-1])


def open_to_read(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, isolation_level=None)


def close_untouched(database: sqlite3.Connection, path: Path) -> None:
    """The last connection to close copies the log into the file, unless it may only read."""
    with ExitStack() as last:
        with suppress(sqlite3.Error):
            last.enter_context(closing(open_to_read(path))).execute("PRAGMA user_version")
        database.close()


def _create_if_missing(path: Path) -> None:
    """It gets its name only when it has a header, so an empty file is always a damaged one."""
    if path.exists():
        return
    with ExitStack() as stack:
        stack.callback(os.close, folder := os.open(path.parent, os.O_RDONLY))
        with suppress(OSError):  # a file system with no locks
            fcntl.flock(folder, fcntl.LOCK_EX)
        if path.exists():
            return
        for orphan in companions(path):  # of one that was moved away; SQLite would apply it to ours
            with suppress(FileNotFoundError):
                orphan.rename(f"{orphan}.orphan")
        draft = path.with_name(f".{path.name}.new")
        stack.callback(os.close, file := os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600))
        with closing(sqlite3.connect(draft, isolation_level=None)) as database:
            database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; VACUUM")
        os.fsync(file)
        draft.rename(path)
