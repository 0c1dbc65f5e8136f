"""Putting a backup's files in the place of a host's own, which are kept beside them."""

from __future__ import annotations

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from roostd.backup.archive import Backup
from roostd.backup.checking import check
from roostd.backup.parts import KEEPERS, PRIORITIES, QUEUE, SETTINGS, files_of
from roostd.collector.store import UsageStore
from roostd.errors import DamagedFile, RoostError
from roostd.jobs import HoldCode
from roostd.layout import Layout
from roostd.negotiator.store import LedgerStore
from roostd.schedd.jobs import COMPLETED, HELD, REMOVED
from roostd.schedd.numbering import Numbering
from roostd.schedd.queue import Queue
from roostd.schedd.store import Store
from roostd.settings import Settings, load_config
from roostd.shell.database import companions, open_to_read, reading, suspicion
from roostd.shell.room import sync_folder

STOP_PATIENCE = 120.0


class Restored(NamedTuple):
    kept: list[Path]  # the files that were replaced, under their new names
    queued: int  # the jobs in the restored queue
    last_in_backup: int  # cluster
    last_handed_out: int


class Restoration:
    """Nothing is touched until every file has been unpacked and found sound."""

    def __init__(self, layout: Layout, sources: Mapping[str, Backup | None], hold: bool) -> None:
        """A part with no backup is emptied. With `hold`, the queue's jobs come back held."""
        self._layout, self._sources, self._hold = layout, sources, hold
        self._drafts: dict[Path, Path] = {}
        self._queued = self._last_cluster = 0

    def unpack(self) -> None:
        with _explained("Nothing was changed."):
            self._layout.create()
            for part, backup in self._sources.items():
                if backup:
                    self._unpack(part, backup)

    def put_in_place(self) -> Restored:
        """Waits for the daemons that have the files open to stop, and keeps them from starting."""
        layout, last = self._layout, self._last_cluster
        with _explained("Mend that, and restore again."), ExitStack() as locks:
            for part in self._sources.keys() & KEEPERS:
                locks.enter_context(_locked(layout, KEEPERS[part]))
            if QUEUE in self._sources:
                with closing(Numbering(layout.cluster_mark)) as numbering:
                    last = max(last, numbering.last, _last_cluster_in(layout.queue))
                    numbering.note(last, durable=True)
            kept = [path for part in self._sources for path in self._replace(part)]
        return Restored(kept, self._queued, self._last_cluster, last)

    def close(self) -> None:
        for draft in self._drafts.values():
            _remove(draft)

    def _unpack(self, part: str, backup: Backup) -> None:
        paths = files_of(self._layout, part)
        for path in paths:
            if (member := f"{part}/{path.name}") in backup.members:
                path.parent.mkdir(parents=True, exist_ok=True)
                draft = self._drafts[path] = path.with_name(f".{path.name}.restoring")
                _remove(draft)
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                    backup.extract(member, file)
                    file.flush()
                    if part == SETTINGS:  # every user's commands read them
                        os.fchmod(file.fileno(), 0o644)
                    elif os.geteuid() == 0:  # the collector's folder belongs to its account
                        os.fchown(file.fileno(), (folder := path.parent.stat()).st_uid, folder.st_gid)
                    os.fsync(file.fileno())
        try:
            self._try(part, paths)
        except RoostError as error:
            cause = f"It is damaged: {error.cause}." if isinstance(error, DamagedFile) else str(error)
            raise RoostError(f"The {part} in {backup.path} cannot be used. {cause}") from None

    def _try(self, part: str, paths: list[Path]) -> None:
        """As the daemons will read it."""
        if part == SETTINGS:
            stand_ins = {path: self._drafts.get(path, Path(os.devnull)) for path in paths}
            Settings(load_config(self._layout, stand_ins)).check_every_daemon()
            return
        if (draft := self._drafts.get(paths[0])) is None:
            raise RoostError(f"It has no {paths[0].name}.")
        with reading(draft):
            if part == QUEUE:
                self._try_queue(draft)
            elif part == PRIORITIES:
                with closing(LedgerStore(draft)) as ledger:
                    ledger.load()
            else:
                UsageStore(draft).close()
        check(draft, part, draft)

    def _try_queue(self, draft: Path) -> None:
        queue, now = Queue(life=""), time.time()
        with closing(Store(draft, lambda _: 0)) as store:
            store.recover()
            store.load(queue, 0, now)
            jobs = [job for cluster in queue.clusters.values() for job in cluster.jobs.values()]
            self._queued, self._last_cluster = len(jobs), store.last_cluster()
            if self._hold:
                reason = "It was restored from a backup, and may have run since."
                for job in reversed(jobs):  # so that no unexpanded job moves up
                    if job.status not in (HELD, REMOVED, COMPLETED):
                        queue.hold(job, reason, HoldCode.USER_REQUEST, 0, now)
                store.commit(queue.journal, now)

    def _replace(self, part: str) -> Iterator[Path]:
        paths = files_of(self._layout, part)
        for path in paths:
            draft, is_database = self._drafts.get(path), part in KEEPERS and path == paths[0]
            if path.exists() and (is_database or _differs(path, draft, part)):
                yield _set_aside(path)
            if is_database:
                suspicion(path).unlink(missing_ok=True)
            for orphan in companions(path) if is_database else ():
                if orphan.exists():  # its database was deleted by hand
                    _set_aside(orphan)
            if draft and not path.exists():
                draft.rename(path)
            if path.parent.exists():
                sync_folder(path.parent)


def _differs(path: Path, draft: Path | None, part: str) -> bool:
    return path.read_bytes() != draft.read_bytes() if draft else part == SETTINGS


def _set_aside(path: Path) -> Path:
    """With its write-ahead log, so that it can still be opened under its new name."""
    names = (path.with_name(f"{path.name}.replaced-{number}") for number in count(1))
    kept = next(name for name in names if not name.exists())
    for old, new in zip((path, *companions(path)), (kept, *companions(kept)), strict=True):
        with suppress(FileNotFoundError):
            old.rename(new)
    return kept


def _remove(draft: Path) -> None:
    for path in (draft, *companions(draft)):
        path.unlink(missing_ok=True)


def _last_cluster_in(queue: Path) -> int:
    """As far as it can still be read."""
    with suppress(OSError, sqlite3.Error, TypeError, ValueError):
        if queue.stat().st_size:  # SQLite would delete an empty file's log
            with closing(open_to_read(queue)) as database:
                return int(database.execute("SELECT max(seq) FROM sqlite_sequence").fetchone()[0])
    return 0


@contextmanager
def _locked(layout: Layout, daemon: str) -> Iterator[None]:
    deadline = time.monotonic() + STOP_PATIENCE
    with open(os.open(layout.lock(daemon), os.O_RDWR | os.O_CREAT, 0o600), "rb") as lock:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise RoostError(f"The {daemon} has not stopped, so nothing was changed.")
            time.sleep(0.02)
        yield


@contextmanager
def _explained(outcome: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = f"{error.filename}: " if error.filename else ""
        raise RoostError(f"Cannot restore: {name}{error.strerror}. {outcome}") from None
    except sqlite3.Error as error:
        raise RoostError(f"Cannot restore: {error}. {outcome}") from None
