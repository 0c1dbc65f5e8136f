"""Bringing back what uploaded jobs wrote. Every call here blocks."""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from roost.files import replacing
from roost.pools.ssh.receipts import Receipt
from roost.pools.ssh.sftp import Entry, HostFiles
from roost.pools.ssh.upload import lineage, rename_outputs, split_list, text
from roostd.errors import RoostError
from roostd.lang.classad import Ad

PATH_ATTRIBUTES = ("Iwd", "Out", "Err", "TransferOutput", "TransferOutputRemaps")


def fetch(
    files: HostFiles, receipt: Receipt, wanted: list[Ad], others: list[Ad], unended: list[Ad]
) -> list[Path]:
    """The new and changed files of the `wanted` jobs, but none that an `unended` job may be writing.

    A file belongs to the jobs that name it, or else to those that run in the nearest folder above it.
    """
    if files.find(receipt.root) is None:
        raise RoostError(f"The files of those jobs are no longer at {files.host}:{receipt.root}.")
    taken = {"/": not others and not unended}
    for jobs, verdict in ((others, False), (wanted, True), (unended, False)):
        taken |= {path.removeprefix(receipt.root) or "/": verdict for job in jobs for path in _paths(job)}
    written = []
    try:
        for path, entry in _news(files, receipt):
            if not next(taken[each] for each in lineage(path) if each in taken):
                continue
            if stat.S_ISDIR(entry.mode):  # even an empty one, which a later job may expect
                with _writing(Path(path)):
                    os.makedirs(path, exist_ok=True)
            else:
                written.append(_bring(files, entry, Path(path)))
                receipt.fetched[path] = entry.edition
        receipt.all_fetched |= not others and not unended
    finally:
        receipt.save()  # so that a fetch which was cut off goes on where it stopped
    return sorted(written + follow_logs(files, receipt))


def _news(files: HostFiles, receipt: Receipt) -> Iterator[tuple[str, Entry]]:
    """The files and folders that we lack, by their paths here. One that we have may have been edited."""
    places = set(receipt.places)
    for found in files.walk(receipt.root):
        path = os.path.normpath(found.path.removeprefix(receipt.root))
        if places.isdisjoint(lineage(path)) or path in receipt.logs:
            continue
        if stat.S_ISDIR(found.mode) and path not in receipt.sent and not os.path.lexists(path):
            yield path, found
        entry = files.find(found.path) if stat.S_ISLNK(found.mode) else found
        if entry is None or not stat.S_ISREG(entry.mode) or receipt.sent.get(path) == entry.edition:
            continue
        if receipt.fetched.get(path) != entry.edition or not os.path.exists(path):
            yield path, entry


def follow_logs(files: HostFiles, receipt: Receipt) -> list[Path]:
    """Appends the new events to each event log here, which other submits may share."""
    written = []
    try:
        for name, known in receipt.logs.items():
            path = Path(name)
            start = known if path.exists() else 0
            entry = files.find(receipt.root + name)
            if entry is None or entry.size <= start:
                continue
            with _writing(path), tempfile.TemporaryFile() as events:
                events.writelines(files.read(entry, start))
                events.seek(0)
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("ab") as log:
                    shutil.copyfileobj(events, log)
            receipt.logs[name] = entry.size
            written.append(path)
    finally:
        receipt.save()
    return written


def _paths(job: Ad) -> list[str]:
    """On the host: its folder, and the results that it names."""
    names = ["."]

    def note(name: str) -> str:
        names.append(name)
        return name

    rename_outputs(job, note)
    for name in split_list(text(job, "TransferOutput")):
        names += [name, os.path.basename(name)]  # where it is made in place, and where a transfer puts it
    return [os.path.normpath(os.path.join(text(job, "Iwd"), name)) for name in names]


def _bring(files: HostFiles, entry: Entry, path: Path) -> Path:
    with _writing(path):
        with replacing(path, entry.mode & 0o777) as file:
            file.writelines(files.read(entry))
        os.utime(path, (entry.modified, entry.modified))
    return path


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RoostError(
            f"Cannot write {path}: {error.strerror}. The host keeps the results: fetch them again."
        ) from None
