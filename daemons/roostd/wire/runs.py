"""What the schedd, the startd and the starter say to each other about one run of a job."""

from __future__ import annotations

from enum import IntEnum
from typing import Literal, TypedDict

from roostd.jobs import OVER_DISK, HoldCode
from roostd.lang.classad import Ad

LEASE_ENDED = "the machine lost touch with the queue, and its lease ran out"
OUTPUT_LOST = "What had been received of it was lost."  # the refusal on which a starter sends it all again

# A sandbox's own names for the job's streams, as in HTCondor.
STREAM_FILES = {"Out": "_condor_stdout", "Err": "_condor_stderr"}

# All that a machine may set in a job's ad.
MEASURED = frozenset(
    """
    RemoteUserCpu RemoteSysCpu NumPids ResidentSetSize MemoryUsage DiskUsage BytesSent BytesRecvd
    ExitBySignal ExitCode ExitSignal MissingOutput LastCheckpointError NumCkptFailures CkptStreamSizes
    ExceptionOccurred ExceptionName ExceptionMessage RequestDisk
    """.split()  # noqa: SIM905
)

STARTER_DIED = 1  # the `code` of such an eviction

# What a queue makes of a machine on which a user's jobs fail. "retried": it may have one more.
Standing = Literal["doubted", "retried", "blamed", "cleared"]


class Usage(TypedDict):
    started: float  # when the program began; 0 until it has
    attributes: Ad  # for the job's ad: `MemoryUsage`, `RemoteUserCpu`, `ExitCode` and the like


class Result(Usage):
    # "refused": the fault is this machine's. "unresumed": it could not go on from its image.
    outcome: Literal["exited", "evicted", "held", "refused", "unresumed"]
    reason: str
    code: int  # a `HoldCode`, a `Refusal` or an `ImageFault`
    subcode: int


class Tool(TypedDict):
    """The JVM or container runtime that a startd has chosen for a job."""

    family: str  # "java", "podman" and the like
    command: list[str]  # empty if the machine has none any longer
    variables: dict[str, str]  # its own environment


class Refusal(IntEnum):
    """Which jobs a machine has turned out to be unable to run."""

    OWNER = 0  # all of this owner's
    JAVA = 1  # everyone's java jobs
    CONTAINERS = 2  # this owner's, in containers


class ImageFault(IntEnum):
    DAMAGED = 1  # or gone
    UNRESTORABLE = 2
    UNREACHABLE = 3


def evicted(reason: str, usage: Usage | None = None) -> Result:
    return {**(usage or unused()), "outcome": "evicted", "reason": reason, "code": 0, "subcode": 0}


def refused(reason: str, which: Refusal = Refusal.OWNER, usage: Usage | None = None) -> Result:
    return {**evicted(reason, usage), "outcome": "refused", "code": which}


def unresumed(reason: str, damaged: bool) -> Result:
    fault = ImageFault.DAMAGED if damaged else ImageFault.UNRESTORABLE
    return {**evicted(reason), "outcome": "unresumed", "code": fault}


def held(reason: str, code: int, subcode: int = 0, usage: Usage | None = None) -> Result:
    return {**(usage or unused()), "outcome": "held", "reason": reason, "code": code, "subcode": subcode}


def exited(usage: Usage) -> Result:
    return {**usage, "outcome": "exited", "reason": "", "code": 0, "subcode": 0}


def ran_out_of_disk(result: Result) -> bool:
    """With any other hold code, the same subcode is an errno."""
    is_meant = result["outcome"] == "evicted" or result["code"] == HoldCode.OUT_OF_MEMORY
    return is_meant and result["subcode"] == OVER_DISK


def unused() -> Usage:
    return {"started": 0, "attributes": {}}
