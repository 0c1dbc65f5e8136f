"""Programs that a starter runs on a job's behalf, before it or after it."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import NamedTuple

from roostd.shell import processes

_KEPT_BYTES = 4096


class Answer(NamedTuple):
    succeeded: bool
    output: str
    complaint: str

    @property
    def last_words(self) -> str:
        return last_words(self.complaint) or last_words(self.output) or "it gave no reason"


class Errands:
    """`attend` waits a while, minding the startd's orders and the lease. It says if the job is suspended."""

    def __init__(self, attend: Callable[[], bool]) -> None:
        self._attend = attend

    def run(self, argv: list[str], variables: Mapping[str, str], patience: float = math.inf) -> Answer:
        return _run(argv, variables, patience, self._attend)


def run_regardless(argv: list[str], variables: Mapping[str, str], patience: float) -> Answer:
    """For clearing up, which no order may cut short."""

    def pause() -> bool:
        time.sleep(0.01)
        return False

    return _run(argv, variables, patience, pause)


def last_words(text: str) -> str:
    lines = [line for line in text.splitlines() if line.strip() and "--help'" not in line]
    return " ".join(lines[-1].split()).removeprefix("Error: ").rstrip(".")[:400] if lines else ""


def _run(
    argv: list[str], variables: Mapping[str, str], patience: float, attend: Callable[[], bool]
) -> Answer:
    with ExitStack() as cleanup:
        streams = [os.open(os.devnull, os.O_RDONLY), os.memfd_create("output"), os.memfd_create("complaint")]
        for stream in streams:
            cleanup.callback(os.close, stream)
        try:
            child = processes.spawn_leader(argv, variables, streams)
        except OSError as error:
            return Answer(False, "", f"{argv[0]}: {error.strerror}")
        status = _wait(child, patience, attend)
        if status is None:
            return Answer(False, "", f"it gave no answer in {patience:g} s")
        return Answer(status == 0, _end_of(streams[1]), _end_of(streams[2]))


def _wait(child: int, patience: float, attend: Callable[[], bool]) -> int | None:
    deadline, ended = time.monotonic() + patience, 0
    try:
        while time.monotonic() < deadline:
            if attend():
                deadline = time.monotonic() + patience
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                return status
        return None
    finally:
        if not ended:
            processes.kill_trees([child])
            os.waitpid(child, 0)


def _end_of(stream: int) -> str:
    start = max(os.fstat(stream).st_size - _KEPT_BYTES, 0)
    return os.pread(stream, _KEPT_BYTES, start).decode(errors="replace")
