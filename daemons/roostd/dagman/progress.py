"""How far each node of a workflow has come."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, IntEnum

# What stands for a job's exit code where it has none. The numbers are DAGMan's.
NOT_SUBMITTED, REMOVED = -1001, -1002


class State(str, Enum):
    WAITING = "Waiting"  # for its parents
    PRE = "Pre"
    READY = "Ready"  # a limit holds its job back
    QUEUED = "Queued"
    POST = "Post"
    DONE = "Done"
    FAILED = "Failed"
    FUTILE = "Futile"  # a node that it follows has failed
    STOPPED = "Stopped"  # it was under way when the workflow was removed or aborted


class Status(IntEnum):
    """Values of `DAG_Status`."""

    OK = 0
    NODE_FAILED = 2
    ABORTED = 3
    REMOVED = 4


@dataclass(slots=True)
class Progress:
    """Of a node's latest attempt."""

    state: State = State.WAITING
    attempt: int = 0  # the number of retries so far
    detail: str = ""  # why it failed, or was skipped
    cluster: int = 0
    proc: int = 0  # the first of its jobs to fail
    jobs: int = 0
    is_stored: bool = False  # the schedd has said that it has them
    result: int = 0
    codes: dict[str, int] | None = None  # how many jobs ended with each code other than 0


def ending(code: int) -> str:
    if code == REMOVED:
        return "was removed"
    return f"died of signal {-code}" if code < 0 else f"exited with code {code}"
