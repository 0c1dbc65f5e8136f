"""A step reads a host and says what should change. It changes nothing, so a dry run is the same code."""

from __future__ import annotations

import difflib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from roost.install.changes import Action, Block, Change, Folder, Link, Run, State, Write
from roost.install.facts import Facts, Problem
from roost.install.on_host.blocks import with_block
from roost.install.plan import Host, Plan
from roost.install.policies import PRESETS
from roost.install.services import Master, disable, starts_at_boot


class File(NamedTuple):
    kind: str  # "file", "folder", "missing", or "hung" on a mount that does not answer
    text: str = ""
    mode: int = 0o644
    link: str = ""  # set if the path is a symbolic link; the rest describes what it leads to
    names: tuple[str, ...] = ()  # what a folder holds

    @property
    def exists(self) -> bool:
        return self.kind != "missing"


class Output(NamedTuple):
    status: int  # 127 if there is no such program, 124 if it timed out
    out: str = ""
    err: str = ""

    @property
    def ok(self) -> bool:
        return self.status == 0


class Reader(Protocol):
    """Looks at a host as root. Answers are remembered until the host is changed."""

    def file(self, path: str) -> File: ...

    def output(self, *argv: str) -> Output:
        """Of a program that changes nothing."""


class Opening(NamedTuple):
    """A port that the pool's other hosts must reach."""

    port: int
    protocol: str  # "tcp" or "udp"
    purpose: str
    for_friends: bool = False  # the hosts of a friendly pool must reach it too


@dataclass(frozen=True)
class Site:
    """One host as a step sees it."""

    plan: Plan
    host: Host
    read: Reader
    everyone: Mapping[str, Facts]  # of the hosts that were reached

    @property
    def name(self) -> str:
        return self.host.name

    @property
    def facts(self) -> Facts:
        return self.everyone[self.name]

    def address_of(self, name: str) -> str:
        """For a host that is down, the last one known, so that it keeps its place. Empty if there is none."""
        if name in self.everyone:
            return self.everyone[name].address
        known = self.plan.host(name).address or self.facts.notes.get("addresses", {}).get(name)
        resolved = (each for each in self.facts.resolves.get(name, []) if not is_loopback(each))
        return known or next(resolved, "")

    @property
    def peers(self) -> list[str]:
        """The addresses of the pool's other hosts."""
        addresses = (self.address_of(name) for name in self.plan.names if name != self.name)
        return list(dict.fromkeys(filter(None, addresses)))

    @property
    def policy(self) -> dict[str, str]:
        """The settings that the plan and its presets give this host."""
        plan, host = self.plan, self.host
        return {**PRESETS[plan.pool.policy], **plan.settings, **PRESETS.get(host.policy, {}), **host.settings}

    def runs(self, master: Master) -> bool:
        return self.read.output(*master.runs().argv).ok

    def as_it_boots_now(self, service: str) -> list[Run]:
        """Undoes the enabling of a service, unless the host starts it at boot already."""
        is_enabled = self.read.output(*starts_at_boot(self.facts, service).argv).ok
        return [] if is_enabled else disable(self.facts, service)

    def problem(self, kind: str, message: str, *, blocks: bool = False) -> Problem:
        return Problem(self.name, kind, message, blocks)

    def ensure(
        self,
        summary: str,
        *states: State,
        then: Sequence[Action] = (),
        needed: bool = False,
        undo: Sequence[Run] = (),
        after_undo: Sequence[Run] = (),
        all_or_nothing: bool = False,
    ) -> Iterator[Change]:
        """A change, if one of `states` does not hold, if it is `needed`, or if an earlier try was cut off."""
        diffs = {state: diff for state in states if (diff := self.difference(state))}
        if diffs or needed or summary in self.facts.unfinished:
            yield Change(summary, [*diffs, *then], undo, after_undo, "".join(diffs.values()), all_or_nothing)

    def difference(self, state: State) -> str:
        """For a person to read. Empty if the state holds."""
        path, found = state.path, self.read.file(state.path)
        match state:
            case Write(text=text, mode=mode):
                if found.kind == "file" and found.text == text:
                    return "" if found.mode == mode else f"mode of {path}: {found.mode:o} -> {mode:o}\n"
                return _diff(path, found, text) or f"new file {path}\n"
            case Block(text=text):
                return _diff(path, found, with_block(found.text, text))
            case Link(target=target):
                return "" if found.link == target else f"link {path} -> {target}\n"
            case Folder():
                return "" if found.exists else f"new folder {path}\n"


class Step(ABC):
    """Listed in `steps.STEPS`, in the order of work. Its methods block, each host in a thread of its own.

    `changes` is asked for the review, when no earlier step has been applied, and so must cope with programs
    and files that are yet to come. If it listed any, it is asked again just before they are made, with
    fresh reads but the same facts. A step is done when it lists none.
    """

    name: ClassVar[str]
    engine: ClassVar[str] = ""  # if it is for one alone
    files: ClassVar[Sequence[str]] = ()  # that it will read, so that all steps' come in one round trip

    def applies(self, site: Site) -> bool:
        return self.engine in ("", site.plan.pool.engine)

    def packages(self, site: Site) -> Iterable[str]:
        """What it needs installed, by the names of `site.facts.package_manager`."""
        return ()

    def openings(self, site: Site) -> Iterable[Opening]:
        return ()

    def problems(self, site: Site) -> Iterable[Problem]:
        return ()

    def waits_for(self, site: Site) -> str | None:
        """The host that must get past this step first: a client's server. It may be the site itself."""
        return None

    @abstractmethod
    def changes(self, site: Site) -> Iterable[Change]: ...


def is_loopback(address: str) -> bool:
    return address.startswith("127.") or address == "::1"


def _diff(path: str, found: File, text: str) -> str:
    before = path if found.exists else "/dev/null"
    lines = difflib.unified_diff(found.text.splitlines(), text.splitlines(), before, path, lineterm="")
    return "".join(f"{line}\n" for line in lines)
