"""What Roost has changed on this host, and how to take it back.

An entry is stored before its change begins, and a path's former state before the path is touched, so a run
that is cut off anywhere can be finished or undone.
"""

import contextlib
import difflib
import fcntl
import json
import os
import shutil
import stat
from typing import Any

from roost.install.on_host import disk
from roost.install.on_host.blocks import block_of, with_block
from roost.install.on_host.programs import Refusal, run

VERSION = 1
FOLDER = "/var/lib/roost-install"
KEPT = "/var/backups/roost"


class Record:
    def __init__(self, folder: str = FOLDER, kept: str = KEPT) -> None:
        self._folder = folder
        self._kept = kept
        self._file = os.path.join(folder, "record.json")
        self._lock: int | None = None
        self.load()

    def load(self) -> None:
        try:
            stored = json.loads(disk.read(self._file) or '{"version": 1}')
            version = int(stored["version"])
        except (ValueError, KeyError, TypeError):
            raise Refusal(f"{self._file} is damaged. Restore it, or move it away to start afresh.") from None
        if version > VERSION:
            raise Refusal(f"{self._file} is format version {version}, from a newer Roost. Upgrade Roost.")
        self.pool: str = stored.get("pool", "")
        self.notes: dict[str, Any] = stored.get("notes", {})
        self.entries: list[dict[str, Any]] = stored.get("entries", [])

    def store(self) -> None:
        stored = {"version": VERSION, "pool": self.pool, "notes": self.notes, "entries": self.entries}
        disk.write(self._file, json.dumps(stored, indent=1), 0o600)

    def acquire(self) -> "Record":
        """Waits for another installer's change to end, such as that of a run that was just interrupted."""
        os.makedirs(os.path.dirname(self._folder), exist_ok=True)
        with contextlib.suppress(FileExistsError):
            os.mkdir(self._folder, 0o700)
        self._lock = os.open(self._folder, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self.load()
        return self

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    @property
    def unfinished(self) -> "list[str]":
        ended = {entry["summary"]: entry["ended"] for entry in self.entries}
        return [summary for summary in ended if not ended[summary]]

    def begin(self, entry: "dict[str, Any]") -> None:
        self.entries.append(dict(entry, ended=False, paths=[]))
        self.store()

    def end(self) -> None:
        self.entries[-1]["ended"] = True
        self.store()

    def write(self, path: str, text: str, mode: int) -> None:
        path = os.path.realpath(path)
        self.folder(os.path.dirname(path))
        self._remember(kind="file", path=path, wrote=text, **self._back_up(path))
        disk.write(path, text, mode)

    def block(self, path: str, text: str) -> None:
        path = os.path.realpath(path)
        self.folder(os.path.dirname(path))
        before, former = disk.read(path), self._back_up(path)
        self._remember(kind="block", path=path, block=block_of(before), **former)
        disk.write(path, with_block(before, text), former.get("mode", 0o644))

    def link(self, path: str, target: str) -> None:
        self.folder(os.path.dirname(path))
        former = {"target": os.readlink(path)} if os.path.islink(path) else self._back_up(path)
        self._remember(kind="link", path=path, **former)
        disk.link(path, target)

    def folder(self, path: str, mode: int = 0o755, ours: bool = False) -> None:
        for each in disk.missing_folders(path):
            self._remember(kind="folder", path=each, ours=ours and each == path)
            os.mkdir(each, mode if each == path else 0o755)

    def undo(self, entries: "list[dict[str, Any]]") -> "list[str]":
        """Newest first. It stops at a failure, with the rest still on record. Returns remarks."""
        remarks = []
        afterwards = self.notes.setdefault("after_undo", [])
        for entry in reversed(entries):
            try:
                for command in entry["undo"]:
                    run(**command)
                for former in reversed(entry["paths"]):
                    remarks += self._restore(former)
            except (Refusal, OSError) as error:
                raise Refusal(f'Cannot take back "{entry["summary"]}": {error}') from None
            afterwards += [command for command in entry["after_undo"] if command not in afterwards]
            self.entries = [each for each in self.entries if each is not entry]
            self.store()
            for former in entry["paths"]:
                if "backup" in former:
                    disk.remove(former["backup"])
        for command in self.notes.pop("after_undo"):
            try:
                run(**command)
            except Refusal as error:
                remarks.append(str(error))
        if self.entries:
            self.store()
        else:
            shutil.rmtree(self._folder)
        return remarks

    def _remember(self, **former: object) -> None:
        self.entries[-1]["paths"].append(former)
        self.store()

    def _back_up(self, path: str) -> "dict[str, Any]":
        if not os.path.exists(path):
            return {}
        backup = _unused_name(os.path.join(self._folder, "backups"), path)
        disk.write(backup, disk.read(path), 0o600)
        return {"backup": backup, "mode": stat.S_IMODE(os.stat(path).st_mode)}

    def _restore(self, former: "dict[str, Any]") -> "list[str]":
        path = former["path"]
        if former["kind"] == "file":
            return self._restore_file(former)
        if former["kind"] == "block" and os.path.exists(path):
            text = with_block(disk.read(path), former["block"])
            _put(path, text if text or "backup" in former else None, stat.S_IMODE(os.stat(path).st_mode))
        elif former["kind"] == "link" and os.path.islink(path):
            if "target" in former:
                disk.link(path, former["target"])
            else:
                os.unlink(path)
                _put(path, _backed_up(former), former.get("mode", 0))
        elif former["kind"] == "folder" and former["ours"] and not os.path.ismount(path):
            run(["rm", "-rf", "--one-file-system", "--", path], timeout=3600)
        elif former["kind"] == "folder":
            with contextlib.suppress(OSError):  # someone has put it to use
                os.rmdir(path)
        return []

    def _restore_file(self, former: "dict[str, Any]") -> "list[str]":
        """What a person has changed in it since is never lost."""
        path, before, remarks = former["path"], _backed_up(former), []
        now = disk.read(path)
        if os.path.exists(path) and now not in (former["wrote"], before):
            merged = None if before is None else without_edit(now, before, former["wrote"])
            if merged is None:
                copy = _unused_name(self._kept, path)
                disk.write(copy, now, 0o600)
                remarks.append(f"{path} was edited after Roost wrote it. That version is kept as {copy}.")
            else:
                before = merged
        _put(path, before, former.get("mode", 0))
        return remarks


def without_edit(now: str, before: str, after: str) -> "str | None":
    """`now` without the edit that made `after` of `before`. None if someone has changed the same lines."""
    old, new = before.splitlines(True), after.splitlines(True)
    text = "\n" + now
    for tag, old_start, old_end, start, end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            ours = "\n" + "".join(new[start:end])
            if start == end or text.count(ours) != 1:
                return None
            text = text.replace(ours, "\n" + "".join(old[old_start:old_end]))
    return text[1:]


def _backed_up(former: "dict[str, Any]") -> "str | None":
    if "backup" not in former:
        return None
    if not os.path.exists(former["backup"]):
        raise Refusal(f"the backup of {former['path']}, {former['backup']}, is gone.")
    return disk.read(former["backup"])


def _put(path: str, text: "str | None", mode: int) -> None:
    if text is None:
        disk.remove(path)
    elif os.path.isdir(os.path.dirname(path)):
        disk.write(path, text, mode)


def _unused_name(folder: str, path: str) -> str:
    os.makedirs(folder, 0o700, exist_ok=True)
    stem, number = os.path.join(folder, path.strip("/").replace("/", "_")[-200:]), 1
    while os.path.lexists(f"{stem}.{number}"):
        number += 1
    return f"{stem}.{number}"
