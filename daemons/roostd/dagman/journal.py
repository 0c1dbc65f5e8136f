"""The record of one run, from which its runner goes on after a crash, and which the console follows.

Each line is JSON. An object says something of the whole run. A list is a node's name and `Progress`, and
replaces the one before. A line counts only once its newline is there.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, TypeVar

from roostd.dagman.progress import Progress, State, Status
from roostd.errors import SourceError

VERSION = 1
_FIELDS = attrgetter(*Progress.__dataclass_fields__)
_TYPES = (str, *map(type, _FIELDS(Progress())[1:-1]))
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

T = TypeVar("T")


def opening(job: str, cluster: int, done: list[str]) -> str:
    """`job` is the runner's `GlobalJobId`. What was done before the run is here, so as to be all or none."""
    return fact(version=VERSION, job=job, cluster=cluster, done=done)


def fact(**facts: object) -> str:
    return f"{_encode(facts)}\n"


def entry(name: str, progress: Progress) -> str:
    return f"{_encode((name, *_FIELDS(progress)))}\n"


@dataclass
class Record:
    """What a journal says, as far as it has been read."""

    source: str
    job: str = ""
    cluster: int = 0
    nodes: dict[str, Progress] = field(default_factory=dict)
    stopped: tuple[int, int] | None = None  # the `Status`, and the exit code that goes with it
    ended: int | None = None  # the exit code
    length: int = 0  # of the whole lines, in bytes
    _torn: bytes = b""
    _lines: int = 0

    def take(self, data: bytes) -> list[str]:
        """Reads on. Returns the names of the nodes that it has news of."""
        *lines, self._torn = (self._torn + data).split(b"\n")
        names = []
        for line in lines:
            self._lines += 1
            self.length += len(line) + 1
            try:
                names += self._take(json.loads(line))
            except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
                problem = "this line is damaged. To run the whole workflow afresh, submit it with --force."
                raise SourceError(problem, self.source, self._lines) from None
        return names

    def names(self, state: State) -> list[str]:
        return [name for name, progress in self.nodes.items() if progress.state is state]

    def _take(self, line: Any) -> list[str]:
        if not self.job:
            if _of(int, line["version"]) > VERSION:
                problem = f"this is in format {line['version']}, and this Roost reads up to {VERSION}."
                raise NewerJournal(f"{problem} Upgrade Roost.", self.source)
            self.job, self.cluster = _of(str, line["job"]), _of(int, line["cluster"])
            done = [_of(str, name) for name in _of(list, line["done"])]
            self.nodes = {name: Progress(State.DONE, detail="it was done before") for name in done}
            return list(self.nodes)
        if isinstance(line, list):
            name, state, *rest = line
            if (type(name), *map(type, rest[:-1])) != _TYPES:  # a console may be reading another's file
                raise TypeError
            if rest[-1] is not None:
                rest[-1] = {str(int(code)): _of(int, jobs) for code, jobs in _of(dict, rest[-1]).items()}
            self.nodes[name] = Progress(State(state), *rest)
            return [name]
        if "stopped" in line:
            self.stopped = Status(line["stopped"]).value, _of(int, line["code"])
        else:
            self.ended = _of(int, line["ended"])
        return []


def _of(kind: type[T], value: object) -> T:
    if not isinstance(value, kind):
        raise TypeError
    return value


class NewerJournal(SourceError):
    """One that even --force leaves as it is."""
