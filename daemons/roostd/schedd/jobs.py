"""Jobs and clusters as the schedd holds them. What a cluster's jobs share is kept once."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Literal, TypedDict

from roostd.ads import integer_of
from roostd.editable import MATCH_PREFIX
from roostd.jobs import Account, HoldCode, JobStatus
from roostd.lang.classad import Ad
from roostd.parallel import as_node, is_wide
from roostd.wire.runs import Result

if TYPE_CHECKING:
    from roostd.schedd.groups import Group

UNEXPANDED, IDLE, RUNNING, REMOVED, COMPLETED, HELD, TRANSFERRING, SUSPENDED = map(int, JobStatus)

_DATES_OF_A_RUN = (
    *("JobCurrentStartDate", "JobCurrentStartExecutingDate", "EnteredCurrentStatus"),
    *("LastSuspensionTime", "UnsavedSince"),
)
_SUBMITTED_ON_HOLD: Ad = {
    "HoldReason": "submitted on hold at user's request",
    "HoldReasonCode": int(HoldCode.SUBMITTED_ON_HOLD),
    "HoldReasonSubCode": 0,
}


class Fate(IntEnum):
    """How a job left the queue. Stored, so the numbers stay."""

    SUCCEEDED = 0
    FAILED = 1
    REMOVED = 2


class Part(TypedDict):
    """What one slot does of a run: all of it, unless the job is wide."""

    id: str
    machine: str
    claim: str
    sandbox: bool


class Node(Part):
    state: Literal["working", "waiting", "gone"]  # it waits for the others once its program has ended
    suspended: bool
    usage: Ad


def node_id(run: str, number: int) -> str:
    return f"{run}+{number}" if number else run


def run_and_node(part: str) -> tuple[str, int]:
    run, _, number = part.partition("+")
    return run, int(number) if number.isdecimal() else 0


@dataclass
class Run:
    """One attempt at a job. News of any other attempt is refused, so a job completes once."""

    id: str
    machine: str
    claim: str
    cpus: int
    sandbox: bool
    started: float = 0
    stop: tuple[str, str] | None = None  # the reason and signal, once it has been told to
    eviction_logged: bool = False
    heard_at: float = 0  # when it was last known to be running
    may_checkpoint: bool = True  # not once it is removed or rolled back
    nodes: list[Node] = field(default_factory=list)  # of a wide job, whose first has the fields above
    result: Result | None = None  # of a wide job, until its last node has gone

    def parts(self) -> list[Part]:
        """Those that may still be running."""
        if self.nodes:
            return [node for node in self.nodes if node["state"] != "gone"]
        return [Part(id=self.id, machine=self.machine, claim=self.claim, sandbox=self.sandbox)]


class Cluster:
    __slots__ = (
        "account",
        "counts",
        "fates",
        "finished_at",
        "id",
        "jobs",
        "own_names",
        "owner",
        "pending",
        "seconds",
        "shared",
    )

    def __init__(self, number: int, shared: Ad) -> None:
        self.id = number
        self.shared = shared
        self.owner = str(shared["Owner"])
        self.account = Account(self.owner, integer_of(shared, "OwnerUid"))
        self.jobs: dict[int, Job] = {}  # those in the queue, in order
        self.own_names: set[str] = set()  # attributes that some job has for itself
        self.counts = [0] * len(JobStatus)
        self.fates = [0] * len(Fate)
        self.seconds = 0.0  # run by the jobs that succeeded or failed
        self.finished_at = 0.0
        self.pending: deque[Job] | None = None  # the unexpanded


class Job:
    __slots__ = ("cluster", "events", "group", "own", "proc", "run", "status")

    def __init__(self, cluster: Cluster, proc: int, status: int, own: Ad) -> None:
        self.cluster = cluster
        self.proc = proc
        self.status = status
        self.own = own
        self.events: list[tuple[float, int, str]] | None = None  # those after submit
        self.group: Group | None = None  # while it waits for a match
        self.run: Run | None = None
        cluster.own_names.update(own)

    def __str__(self) -> str:
        return f"{self.cluster.id}.{self.proc}"

    def ad(self) -> Ad:
        cluster = self.cluster
        shared = cluster.shared
        ad = shared | self.own
        ad["ProcId"] = self.proc
        ad["JobStatus"] = self.status
        ad["GlobalJobId"] = f"{shared['ScheddName']}#{cluster.id}.{self.proc}#{shared['QDate']}"
        if self.status == HELD and "HoldReason" not in ad:
            ad |= _SUBMITTED_ON_HOLD
        return ad

    def matched_ad(self, node: int = 0) -> Ad:
        """The ad as its latest run saw it."""
        ad = self.ad()
        ad.update(
            (n.removeprefix(MATCH_PREFIX), v) for n, v in self.own.items() if n.startswith(MATCH_PREFIX)
        )
        return as_node(ad, node) if is_wide(ad) else ad

    def set(self, attributes: Ad) -> None:
        self.own |= attributes
        self.cluster.own_names.update(attributes)

    def unset(self, *names: str) -> None:
        for name in names:
            self.own.pop(name, None)

    def count(self, name: str) -> float:
        """A number that only the schedd sets."""
        value = self.own.get(name, 0)
        return value if isinstance(value, (int, float)) else 0

    def move_dates_of_run(self, step: float) -> None:
        """The host's clock was set, and the run has grown no older or younger by that."""
        assert self.run is not None
        if self.run.started:
            self.run.started += step
            self.run.heard_at += step
        for name in _DATES_OF_A_RUN:
            if isinstance(date := self.own.get(name), (int, float)):
                self.set({name: round(date + step, None if isinstance(date, int) else 3)})

    def fate(self) -> Fate:
        if self.status == REMOVED:
            return Fate.REMOVED
        return Fate.SUCCEEDED if self.own.get("ExitCode") == 0 else Fate.FAILED
