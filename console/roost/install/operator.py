"""The person in charge of a run. All calls come on the event loop, and one question at a time."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Asking(Enum):
    HOST_KEY = "host key"  # the text has the fingerprint; answer "yes" to trust it
    PASSPHRASE = "passphrase"
    PASSWORD = "password"
    SUDO = "sudo password"
    OTHER = "other"  # the server's own question, such as a one-time code


class Question(NamedTuple):
    host: str
    kind: Asking
    text: str  # may hold a server's words
    secret: bool
    again: bool = False  # the last answer was refused


class Stage(Enum):
    CONNECTING = "connecting"
    READING = "reading"
    READY = "ready"  # it was read, and nothing is under way
    WAITING = "waiting"  # for another host
    CHANGING = "changing"
    UNDOING = "undoing"
    VERIFYING = "verifying"
    DONE = "done"
    FAILED = "failed"


class Progress(NamedTuple):
    host: str
    stage: Stage
    text: str = ""
    done: int = 0  # of `total` steps that have changes for this host
    total: int = 0


class Failure(NamedTuple):
    host: str
    step: str
    summary: str  # of the change
    error: str  # in the service's own words


class Choice(Enum):
    RETRY = "retry"
    SKIP = "skip this host"  # what was done to it stays, and the next run goes on from there
    ROLL_BACK = "roll back"  # all that this run did, on every host


class Operator:
    """This one is nobody: it answers nothing and skips what fails. A terminal or a screen overrides it."""

    @property
    def can_ask(self) -> bool:
        return False

    async def ask(self, question: Question) -> str | None:
        """None gives up on that host. A password is tried on the other hosts before they ask."""
        return None

    async def decide(self, failure: Failure) -> Choice:
        """The other hosts go on meanwhile."""
        return Choice.SKIP

    def show(self, progress: Progress) -> None:
        """Must not block."""
