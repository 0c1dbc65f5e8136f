"""Answers the installer: a line of JSON in, a line of JSON out."""

import contextlib
import json
import os
import pwd
import shutil
import signal
import sys
import tempfile
import time
from typing import Any

from roost.install.on_host import disk, homes, programs, release, survey
from roost.install.on_host.programs import Refusal
from roost.install.on_host.record import Record

# The steps after which a host belongs to an engine, the later first.
_ENGINES = (("HTCondor daemons", "htcondor"), ("move", "htcondor"), ("daemons", "builtin"))


class Agent:
    """Each public method is a request."""

    execute = staticmethod(programs.execute)
    run = staticmethod(programs.run)
    unpack = staticmethod(release.unpack)
    prune = staticmethod(release.prune)

    def __init__(self, ssh_connection: str) -> None:
        self._ssh_connection = ssh_connection
        self._changing: Record | None = None
        self._inboxes: list[str] = []
        self._receivers: dict[str, homes.Receiver] = {}

    def clock(self) -> float:
        return time.time()

    def facts(self, names: "list[str]", folders: "list[str]", home: str, criu: str) -> "dict[str, object]":
        record = Record()
        report = survey.report(names, folders, home, self._ssh_connection)
        report["criu"] = survey.criu(criu)
        started = {entry["step"] for entry in record.entries if entry["ended"]}
        report["engine"] = next((engine for step, engine in _ENGINES if step in started), "")
        return dict(report, pool=record.pool, unfinished=record.unfinished, notes=record.notes)

    def files(self, paths: "list[str]") -> "list[Any]":
        return disk.unless_hung(disk.describe, paths, ["hung", "", 0, "", []])

    def inbox(self, user: str) -> str:
        """A file that `user` can write by SFTP, in a folder where only root can replace it."""
        folder = tempfile.mkdtemp(prefix="roost-install-", dir="/tmp")
        self._inboxes.append(folder)
        path = os.path.join(folder, "upload")
        disk.write(path, "", 0o600)
        os.chown(path, pwd.getpwnam(user).pw_uid, -1)
        os.chmod(folder, 0o711)
        return path

    def send_homes(self, folder: str) -> None:
        self._sender = homes.Sender(folder)

    def read_homes(self) -> str:
        return self._sender.read()

    def receive_homes(self, folder: str, sender: str) -> None:
        if sender in self._receivers:
            self._receivers[sender].discard()
        self._receivers[sender] = homes.Receiver(folder, sender)

    def write_homes(self, sender: str, piece: str) -> None:
        self._receivers[sender].write(piece)

    def claim(self, pool: str, addresses: "dict[str, str]") -> None:
        with contextlib.closing(Record().acquire()) as record:
            record.pool = pool
            record.notes.update(addresses=addresses, verified=False)
            record.store()

    def note(self, notes: "dict[str, object]") -> None:
        with contextlib.closing(Record().acquire()) as record:
            record.notes.update(notes)
            record.store()

    def record(self, pool: str) -> "list[list[str]]":
        return [[entry["step"], entry["summary"]] for entry in _record_of(pool).entries]

    def change(self, actions: "list[dict[str, Any]]") -> None:
        """All or part of one change: "begin", its actions, "end"."""
        try:
            for action in actions:
                kind = action.pop("do")
                record = self._changing = self._changing or Record().acquire()
                (programs.run if kind == "run" else getattr(record, kind))(**action)
                if kind == "end":
                    self._changing = None
                    record.close()
        except (Refusal, OSError) as error:
            raise Refusal(_words(error) + self.abandon()) from None

    def abandon(self) -> str:
        """Gives up the change under way, if there is one. Returns a line to add to the error."""
        record, self._changing = self._changing, None
        if record is None:
            return ""
        with contextlib.closing(record):
            last = record.entries[-1:]
            if not any(entry["all_or_nothing"] and not entry["ended"] for entry in last):
                return ""
            return "\n".join(["", "This change was taken back.", *record.undo(last)])

    def undo(self, pool: str, run: str, step: str) -> "list[str]":
        with contextlib.closing(_record_of(pool).acquire()) as record:
            chosen = [e for e in record.entries if run in ("", e["run"]) and step in ("", e["step"])]
            return record.undo(chosen)

    def leave(self) -> None:
        for receiver in self._receivers.values():
            receiver.discard()
        for folder in self._inboxes:
            shutil.rmtree(folder, ignore_errors=True)
        self.abandon()


def serve(ssh_connection: str) -> None:
    signal.signal(signal.SIGHUP, lambda *_: None)  # a change that has begun is seen through
    os.umask(0o022)
    os.chdir("/")
    agent = Agent(ssh_connection)
    try:
        for line in sys.stdin:
            request, arguments = json.loads(line)
            try:
                reply = {"value": getattr(agent, request)(**arguments)}
            except Exception as error:
                reply = {"error": _words(error)}
            print(json.dumps(reply), flush=True)
    finally:
        agent.leave()


def _record_of(pool: str) -> Record:
    record = Record()
    if record.pool not in ("", pool):
        raise Refusal(f"It belongs to the pool {record.pool}, so it was left alone.")
    return record


def _words(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) if isinstance(error, (Refusal, OSError)) else f"{type(error).__name__}: {error}"
