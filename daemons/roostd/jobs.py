"""The words that every part uses for jobs. Numbers are HTCondor's."""

from __future__ import annotations

import re
from enum import Enum, IntEnum
from typing import NamedTuple

# Values of `JobUniverse`
STANDARD, VANILLA, SCHEDULER, MPI, JAVA, PARALLEL, LOCAL = 1, 5, 7, 8, 10, 11, 12
ON_THE_SUBMIT_HOST = (SCHEDULER, LOCAL)
WIDE = (MPI, PARALLEL)


class JobStatus(IntEnum):
    UNEXPANDED = 0  # stored, but kept out of the queue by `max_idle` or `max_materialize`
    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    TRANSFERRING = 6
    SUSPENDED = 7

    @property
    def label(self) -> str:
        return self.name.capitalize()


ON_A_MACHINE = (JobStatus.RUNNING, JobStatus.TRANSFERRING, JobStatus.SUSPENDED)


class HoldCode(IntEnum):
    """Values of `HoldReasonCode`."""

    USER_REQUEST = 1
    JOB_POLICY = 3
    CANNOT_START = 6
    CANNOT_OPEN_OUTPUT = 7
    CANNOT_OPEN_INPUT = 8
    OUTPUT_TRANSFER = 12
    INPUT_TRANSFER = 13
    NO_WORKING_FOLDER = 14
    SUBMITTED_ON_HOLD = 15
    OUT_OF_MEMORY = 34
    CHECKPOINT = 36
    JOB_DURATION = 46
    EXECUTE_DURATION = 47


OVER_DISK = 104  # the subcode that makes OUT_OF_MEMORY mean disk, as in HTCondor; also of an eviction


class Action(str, Enum):
    HOLD = "hold"
    RELEASE = "release"
    REMOVE = "remove"
    SUSPEND = "suspend"
    CONTINUE = "continue"
    VACATE = "vacate"
    RESUBMIT = "resubmit"  # queued or finished jobs, copied into one new cluster for each old one


class Account(NamedTuple):
    """A job's owner, as its submit host knows them."""

    name: str
    uid: int


_JOB_ID = re.compile(r"([0-9]{1,18})(?:\.([0-9]{1,18}))?(?:@(\S+))?")


class JobId(NamedTuple):
    """`12` (a whole cluster), `12.3` or `12.3@host`."""

    cluster: int
    proc: int | None = None
    host: str | None = None

    @classmethod
    def parse(cls, text: str) -> JobId | None:
        found = _JOB_ID.fullmatch(text)
        if found is None:
            return None
        cluster, proc, host = found.groups()
        return cls(int(cluster), None if proc is None else int(proc), host)

    def __str__(self) -> str:
        proc = "" if self.proc is None else f".{self.proc}"
        return f"{self.cluster}{proc}" + (f"@{self.host}" if self.host else "")


def annex_of(host: str) -> str:
    """The machine that a submit host's local and scheduler jobs run on."""
    return f"local@{host}"
