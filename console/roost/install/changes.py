"""Changes to a host, as data. `on_host` carries them out as root, and keeps the record that undoes them.

Whatever a `Write`, `Block`, `Link` or `Folder` replaces is backed up and restored with no more said.
Only the effects of a `Run` or a `Call` need an `undo`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from roost.install.remote import Remote


@dataclass(frozen=True)
class Write:
    """A whole file. Missing folders above it are made."""

    path: str
    text: str
    mode: int = 0o644


@dataclass(frozen=True)
class Block:
    """Roost's lines, between two # comments, in a file that is the admin's, such as /etc/fstab."""

    path: str
    text: str  # empty for no block


@dataclass(frozen=True)
class Link:
    path: str
    target: str


@dataclass(frozen=True)
class Folder:
    """If Roost made it, undoing removes it: with all that is in it if `ours`, else only when empty."""

    path: str
    mode: int = 0o755  # of a new one; one that is there is left as it is
    ours: bool = False


@dataclass(frozen=True)
class Run:
    """A program, with no shell. It fails, in its own words, unless it exits 0."""

    argv: Sequence[str]
    input: str = ""
    timeout: float = 120
    patience: float = 0  # seconds in which it is tried again and again, to wait for a service
    may_fail: bool = False


@dataclass(frozen=True)
class Call:
    """Work that spans computers. It blocks, is given each reached host by name, and raises `RoostError`."""

    work: Callable[[Mapping[str, Remote]], None]


State = Write | Block | Link | Folder
Action = State | Run | Call


@dataclass(frozen=True)
class Change:
    """One line of the review. Every action and every undoing must be safe to repeat."""

    summary: str  # "Export /home to 2 hosts"
    do: Sequence[Action]
    undo: Sequence[Run] = ()  # before its files are restored: stop, unmount
    after_undo: Sequence[Run] = ()  # once, after all that is being undone is restored: reload
    diff: str = ""
    all_or_nothing: bool = False  # if it fails it is undone at once, as when logins are at stake


def run(
    *argv: str, input: str = "", timeout: float = 120, patience: float = 0, may_fail: bool = False
) -> Run:
    return Run(argv, input, timeout, patience, may_fail)


def script(text: str, *arguments: str, timeout: float = 120, patience: float = 0) -> Run:
    """`text` is a constant. Whatever comes from a plan or a host is an argument: "$1", "$2"."""
    return Run(("sh", "-ec", text, "sh", *arguments), timeout=timeout, patience=patience)
