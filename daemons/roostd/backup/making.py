"""Making a backup while the daemons run. Each database is copied as it stood at one moment."""

from __future__ import annotations

import fcntl
import os
import sqlite3
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from roostd.backup import archive
from roostd.backup.checking import check
from roostd.backup.parts import KEEPERS, PARTS, backup_folder, files_of, next_automatic
from roostd.errors import DamagedFile, RoostError
from roostd.lang.units import format_size
from roostd.layout import Layout
from roostd.settings import Settings
from roostd.shell.database import check_length, companions, open_to_read, reading
from roostd.shell.files import remove_tree
from roostd.shell.room import SPOOL_RESERVE, free_bytes, sync_folder

_WORKING = ".roost-backup-"


class Made(NamedTuple):
    backup: archive.Backup
    left_out: dict[str, str]  # by part, why


def make_backup(layout: Layout, host: str, target: Path) -> Made:
    """A damaged database is left out, so that the others still get their backup."""
    members: dict[str, Path] = {}
    left_out: dict[str, str] = {}
    try:
        _check_room(layout, target.parent)
        with tempfile.TemporaryDirectory(prefix=_WORKING, dir=target.parent) as working:
            made = time.time()
            for part in PARTS:
                try:
                    members |= _gather(layout, part, Path(working))
                except DamagedFile as error:
                    left_out[part] = str(error)
            if not members:
                raise RoostError(" ".join(left_out.values()) or f"{layout.state} holds nothing to back up.")
            draft = Path(working, "draft")
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                archive.write(file, host, made, members)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        sync_folder(target.parent)
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise RoostError(f"Cannot make a backup in {target.parent}: {cause}.") from None
    return Made(archive.Backup(target, host, made, [*members]), left_out)


def _check_room(layout: Layout, folder: Path) -> None:
    """For the copies and their archive. A backup must not be what fills the spool's disk."""
    databases = [files_of(layout, part)[0] for part in KEEPERS]
    files = [path for database in databases for path in (database, *companions(database)) if path.exists()]
    needed = 2 * sum(path.stat().st_size for path in files) + SPOOL_RESERVE
    if (free := free_bytes(folder)) < needed:
        raise RoostError(
            f"Cannot make a backup in {folder}: it needs {format_size(needed)}, "
            f"and the disk has {format_size(free)} free."
        )


def _gather(layout: Layout, part: str, working: Path) -> dict[str, Path]:
    paths = files_of(layout, part)
    members = {f"{part}/{path.name}": path for path in paths if path.exists()}
    if part not in KEEPERS:
        return members
    if not (database := paths[0]).exists():
        return {}
    check_length(database)
    copy = members[f"{part}/{database.name}"] = working / database.name
    with reading(database), closing(open_to_read(database)) as source, closing(sqlite3.connect(copy)) as to:
        to.execute("PRAGMA synchronous = OFF")
        source.backup(to)
    check(copy, part, database)
    return members


def make_automatic(layout: Layout, settings: Settings) -> list[str]:
    """Returns what an admin should hear."""
    folder = backup_folder(layout, settings)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(layout.lock("backup"), "ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for leftover in folder.glob(f"{_WORKING}*"):  # of one that was killed
                remove_tree(leftover)
            made = make_backup(layout, settings.host, next_automatic(folder))
            _drop_old(folder, settings.integer("BACKUPS_KEPT"))
    except OSError as error:
        raise RoostError(f"Cannot make a backup in {folder}: {error.strerror}.") from None
    return [
        f"The last backup lacks the {part}: {why} {archive.way_back(layout, settings, part)}"
        for part, why in made.left_out.items()
    ]


def _drop_old(folder: Path, kept: int) -> None:
    """The last that holds a part stays, however old it is."""
    covered: set[str] = set()
    for place, backup in enumerate(archive.readable_backups(folder)):
        if place >= kept and covered.issuperset(backup.parts):
            backup.path.unlink()
        covered.update(backup.parts)


def main(_: str, settings: str, state: str) -> None:
    """Run by the master, which reads a line for each trouble from standard input's other end."""
    os.nice(19)
    layout, status = Layout(Path(settings), Path(state)), 0
    try:
        troubles = make_automatic(layout, Settings.load(layout))
    except RoostError as error:
        troubles, status = [f"The automatic backup failed. {error}"], 1
    with suppress(OSError):
        os.write(0, os.fsencode("\n".join(troubles)))
    sys.exit(status)
