"""What stands between a starter and a job that cannot be run directly: a JVM, or a container runtime."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import NamedTuple

from roostd.errors import RoostError
from roostd.lang.classad import Ad
from roostd.shell.files import read_chunk, remove_tree
from roostd.startd.errands import Errands
from roostd.startd.starter.launch import Paths, Share, Unfit, launch
from roostd.startd.starter.tree import Tree
from roostd.wire.runs import Tool

_TAIL_BYTES = 1 << 18


class Setting(NamedTuple):
    """Where and with what one run takes place."""

    job: Ad
    share: Share
    tool: Tool
    scratch: str
    sandboxed: bool
    errands: Errands


class Command(NamedTuple):
    argv: list[str]
    variables: dict[str, str]


class Wrapper(ABC):
    def __init__(self, setting: Setting) -> None:
        self._job, self._share, self._tool, self._scratch, self._sandboxed, self._errands = setting
        self._private = f"{self._scratch}.own"  # for files that are not the job's
        self._stderr = self._unwanted = os.path.join(self._private, "stderr")
        self._trimmed = b""

    def launch(self, paths: Paths, variables: dict[str, str], append: bool) -> int:
        os.makedirs(self._private, 0o700, exist_ok=True)
        if not self._tool["command"]:
            raise self._unfit("it stopped working after the job was matched")
        command = self._command(paths, variables)
        if paths.stderr != os.devnull:  # else it is kept for a while, since it tells why a run failed
            self._stderr = paths.stderr
        paths = paths._replace(stderr=self._stderr)
        try:
            return launch(self._job, paths, command.variables, self._scratch, append, command.argv)
        except OSError as error:
            raise self._unfit(f"{command.argv[0]}: {error.strerror}") from None

    def tree(self, leader: int) -> Tree:
        return Tree(leader)

    def tidy(self) -> None:
        """Now and then, while the job runs."""
        with suppress(OSError):
            if os.path.getsize(self._unwanted) > 4 * _TAIL_BYTES:
                self._trimmed = read_chunk(self._unwanted, -_TAIL_BYTES)["data"]
                os.truncate(self._unwanted, 0)

    @abstractmethod
    def judge(self, paths: Paths, code: int) -> Ad:
        """What more there is to say of a failure. Raises if it was not the program that failed."""

    def clear_away(self) -> None:
        remove_tree(self._private)

    @abstractmethod
    def _command(self, paths: Paths, variables: dict[str, str]) -> Command: ...

    @abstractmethod
    def _unfit(self, problem: str) -> Unfit: ...

    def _complaints(self) -> str:
        """The end of the job's standard error."""
        return self._trimmed.decode(errors="replace") + end_of(self._stderr)

    def _input(self, paths: Paths, listed: str) -> str:
        """Where a file is that a sandbox receives with the inputs."""
        if "://" in listed:
            from roostd.startd.starter.urls import file_name

            return os.path.join(paths.folder, file_name(listed))
        return os.path.join(paths.folder, os.path.basename(listed.rstrip("/")) if self._sandboxed else listed)


def end_of(path: str) -> str:
    with suppress(RoostError):
        return str(read_chunk(path, -_TAIL_BYTES)["data"].decode(errors="replace"))
    return ""


def wrapper_for(setting: Setting) -> Wrapper:
    match setting.tool["family"]:
        case "java":
            from roostd.startd.starter.java import Java

            return Java(setting)
        case "podman" | "docker":
            from roostd.startd.starter.engine import Engine

            return Engine(setting)
    from roostd.startd.starter.apptainer import Apptainer

    return Apptainer(setting)
