"""Root on one host: a conversation with `on_host` over one SSH channel. Every call here blocks."""

from __future__ import annotations

import io
import json
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from threading import Lock
from typing import Any

from paramiko import Channel, SFTPClient

from roost.install.changes import Call, Change, Run
from roost.install.facts import Facts
from roost.install.plan import Host, Plan
from roost.install.step import File, Output
from roost.pools.ssh.connection import LINK_ERRORS, Connection
from roostd.errors import RoostError


class Remote:
    """Also a `Reader`. Failures are `RoostError`, and a lost connection is `PoolUnavailable`."""

    def __init__(self, name: str, log_in: Callable[[], tuple[Connection, Channel]]) -> None:
        self.name = name
        self._log_in = log_in
        self.connection, self._channel = log_in()
        self._replies = self._channel.makefile("rb", 1 << 16)
        self._turn = Lock()
        self._files: dict[str, File] = {}
        self._outputs: dict[tuple[str, ...], Output] = {}

    @property
    def alive(self) -> bool:
        return self.connection.alive and not self._channel.eof_received

    def facts(self, plan: Plan, host: Host) -> Facts:
        sent = time.time()
        skew = self.ask("clock") - (sent + time.time()) / 2
        folders = [plan.folders.software, plan.folders.state]
        home = plan.home.path if plan.home.kind == "existing" else ""
        report = self.ask("facts", names=plan.names, folders=folders, home=home, criu=plan.criu(host))
        address = host.address or report["address"]
        login = self.connection.host.user
        return Facts.from_report({**report, "clock_skew": skew, "address": address, "login": login})

    def file(self, path: str) -> File:
        self.fetch([path])
        return self._files[path]

    def output(self, *argv: str) -> Output:
        if argv not in self._outputs:
            self._outputs[argv] = self.execute(*argv, timeout=30)
        return self._outputs[argv]

    def fetch(self, paths: Iterable[str]) -> None:
        """Reads in one round trip those that are not remembered."""
        if wanted := [path for path in dict.fromkeys(paths) if path not in self._files]:
            for path, (*rest, names) in zip(wanted, self.ask("files", paths=wanted), strict=True):
                self._files[path] = File._make([*rest, tuple(names)])

    def forget(self) -> None:
        """What was read may have changed."""
        self._files, self._outputs = {}, {}

    def execute(self, *argv: str, input: str = "", timeout: float = 120, user: str = "") -> Output:
        """Runs a program, as root or `user`, outside the record. A secret goes in `input`."""
        return Output(*self.ask("execute", argv=argv, input=input, timeout=timeout, user=user))

    def check(self, *argv: str, input: str = "", timeout: float = 120) -> str:
        """Likewise, but it must succeed. Returns its stdout."""
        return str(self.ask("run", **asdict(Run(argv, input, timeout))))

    def upload(self, data: bytes) -> str:
        """By SFTP, to a private file that is deleted when the connection ends. Returns its path."""
        path: str = self.ask("inbox", user=self.connection.host.user)
        try:
            with self.connection.session() as channel:
                channel.invoke_subsystem("sftp")
                SFTPClient(channel).putfo(io.BytesIO(data), path, confirm=False)
        except LINK_ERRORS as error:
            if not self.connection.alive:
                raise self.connection.failure() from None
            advice = "Check the space in /tmp, and that sshd_config has a line `Subsystem sftp`."
            raise RoostError(f"Cannot send a file by SFTP ({error}). {advice}") from None
        return path

    def make(self, change: Change, step: str, run: str, everyone: Mapping[str, Remote]) -> None:
        """Carries out a change. It is on the host's record, under this `run`, before it begins."""
        self.forget()
        entry = {
            "run": run,
            "step": step,
            "summary": change.summary,
            "undo": list(map(asdict, change.undo)),
            "after_undo": list(map(asdict, change.after_undo)),
            "all_or_nothing": change.all_or_nothing,
        }
        batch: list[dict[str, Any]] = [{"do": "begin", "entry": entry}]
        for action in change.do:
            if not isinstance(action, Call):
                batch.append({"do": type(action).__name__.lower(), **asdict(action)})
                continue
            self.ask("change", actions=batch)
            batch = []
            try:
                action.work(everyone)
            except RoostError as error:
                raise RoostError(f"{error}{self.ask('abandon')}") from None
        self.ask("change", actions=[*batch, {"do": "end"}])
        self.forget()

    def log_in_again(self) -> None:
        """Proves that a new SSH login, and sudo, still work."""
        self._log_in()[0].close()

    def record(self, pool: str) -> list[tuple[str, str]]:
        """The step and the summary of each change that Roost has made here, oldest first."""
        return [(step, summary) for step, summary in self.ask("record", pool=pool)]

    def undo(self, pool: str, *, run: str = "", step: str = "") -> list[str]:
        """Takes back one run's changes, one step's, or all. Returns remarks on what was kept."""
        self.forget()
        return list(self.ask("undo", pool=pool, run=run, step=step))

    def note(self, **notes: object) -> None:
        """Leaves JSON values in the record, for `Facts.notes`."""
        self.ask("note", notes=notes)

    def ask(self, request: str, **arguments: object) -> Any:
        """Calls a method of `on_host.agent.Agent`."""
        with self._turn:
            try:
                self._channel.sendall(json.dumps([request, arguments]).encode() + b"\n")
                line = self._replies.readline()
            except LINK_ERRORS as error:
                raise self.connection.failure(error) from None
        if not line.endswith(b"\n"):
            raise self.connection.failure()
        reply = json.loads(line)
        if "error" in reply:
            raise RoostError(reply["error"])
        return reply["value"]

    def close(self) -> None:
        self.connection.close()
