"""A share of a machine, carved out for one claim."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from roostd.ads import number_of
from roostd.ckpt.images import checkpoint_kind
from roostd.jobs import STANDARD
from roostd.lang.classad import Ad
from roostd.matching import Request
from roostd.parallel import Seat
from roostd.wire.runs import Result, Usage, unused

_SILENT_SHARE, _LONGEST_SILENCE = 0.2, 30  # of a run's age, and seconds


class Phase(Enum):
    """The pairs of state and activity."""

    OWNER = ("Owner", "Idle")
    UNCLAIMED = ("Unclaimed", "Idle")
    BENCHMARKING = ("Unclaimed", "Benchmarking")
    DRAINING = ("Drained", "Retiring")
    DRAINED = ("Drained", "Idle")
    MATCHED = ("Matched", "Idle")
    CLAIMED = ("Claimed", "Idle")
    BUSY = ("Claimed", "Busy")
    SUSPENDED = ("Claimed", "Suspended")
    RETIRING = ("Claimed", "Retiring")
    VACATING = ("Preempting", "Vacating")
    KILLING = ("Preempting", "Killing")


class Status(NamedTuple):
    phase: Phase
    entered_state: float
    entered_activity: float

    def then(self, phase: Phase, now: float) -> Status:
        if phase is self.phase:
            return self
        return Status(phase, self.entered_state if phase.value[0] == self.phase.value[0] else now, now)

    def moved(self, step: float) -> Status:
        return Status(self.phase, self.entered_state + step, self.entered_activity + step)

    def ad(self) -> Ad:
        state, activity = self.phase.value
        return {
            "State": state,
            "Activity": activity,
            "EnteredCurrentState": int(self.entered_state),
            "EnteredCurrentActivity": int(self.entered_activity),
        }


@dataclass
class Run:
    id: str
    job: Ad
    began: float
    usage: Usage = field(default_factory=unused)
    suspended_by: set[str] = field(default_factory=set)  # "policy", "user", "pause"
    retiring: bool = False
    verdict: Result | None = None  # why it is being stopped
    deadline: float | None = None  # of vacating or killing
    is_reclaimed: bool = False  # so the policy has no say in how it leaves
    overran: int = 0  # the MB at which its cgroup killed one of its processes
    told: tuple[float, Ad] | None = None  # when its schedd last heard its usage, and what but CPU time
    checkpointed_at: float = 0  # when one was last ordered or stored

    @property
    def is_transparent(self) -> bool:
        return self.job.get("JobUniverse") == STANDARD

    @property
    def saves_on_leaving(self) -> bool:
        return checkpoint_kind(self.job) is not None

    @property
    def takes_orders(self) -> bool:
        """It can be told to checkpoint."""
        return self.is_transparent or "CheckpointSig" in self.job

    def is_due(self, now: float) -> bool:
        """By its own `checkpoint_interval`."""
        return 0 < number_of(self.job, "CheckpointInterval") <= now - max(self.checkpointed_at, self.began)

    def move_dates(self, step: float) -> None:
        self.began += step
        if self.checkpointed_at:
            self.checkpointed_at += step
        if self.deadline is not None:
            self.deadline += step

    def has_news(self, now: float) -> bool:
        """CPU time alone is told ever more rarely, since a schedd may hear from ten thousand jobs."""
        gist = self.usage["attributes"] | {
            "RemoteUserCpu": 0,
            "RemoteSysCpu": 0,
            "Began": self.usage["started"],
        }
        if self.told and self.told[1] == gist:
            silence = min((now - self.began) * _SILENT_SHARE, _LONGEST_SILENCE)
            if 0 <= now - self.told[0] < silence:
                return False
        self.told = now, gist
        return True

    def measured(self, usage: Usage) -> None:
        """Its starter cannot have seen how far a job got before the kernel killed it."""
        attributes = usage["attributes"]
        if self.overran > number_of(attributes, "MemoryUsage"):
            attributes = attributes | {"MemoryUsage": self.overran}
        self.usage = {"started": usage["started"], "attributes": attributes}

    def ad(self) -> Ad:
        return self.job | self.usage["attributes"]


class Successor(NamedTuple):
    """The match that waits for a claim to go."""

    claim: str
    owner: str
    evicts: bool  # else it waits for the end of the present job
    reason: str


@dataclass
class Slot:
    name: str
    claim: str
    schedd: str
    group: str
    owner: str
    limits: str
    request: Request
    gpus: list[str]
    status: Status
    account: str = ""
    rank: float = 0  # the machine's, of the job
    run: Run | None = None
    is_fresh: bool = True  # no job has come to it yet
    displaces: list[str] = field(default_factory=list)  # claims that must go before this one is offered
    successor: Successor | None = None
    seat: Seat | None = None  # if it is for a node of a wide job
    time_limit: float = math.inf  # of its latest job

    @property
    def phase(self) -> Phase:
        return self.status.phase

    @property
    def is_evicted(self) -> bool:
        return self.successor is not None and self.successor.evicts

    def held(self, slots: Mapping[str, Slot]) -> Request:
        """A match that waits holds only what the claims that it displaces will not give it."""
        if not self.displaces:
            return self.request
        amounts = zip(self.request, *(slots[claim].request for claim in self.displaces), strict=True)
        return Request(*(max(wanted - sum(coming), 0) for wanted, *coming in amounts))

    def ad(self) -> Ad:
        """What differs from the partitionable slot."""
        ad: Ad = {"Name": self.name, "SlotType": "Dynamic", "DynamicSlot": True, **self.status.ad()}
        ad.update(Cpus=self.request.cpus, Memory=self.request.memory, Disk=self.request.disk)
        ad.update(TotalSlotCpus=self.request.cpus, TotalSlotMemory=self.request.memory)
        ad.update(GPUs=self.request.gpus, RemoteOwner=self.owner, RemoteScheddName=self.schedd)
        ad.update(ClaimId=self.claim, AccountingName=self.account, CurrentRank=self.rank)
        if self.displaces:
            ad["Displaces"] = list(self.displaces)
        if self.successor:
            ad["PreemptingOwner"] = self.successor.owner
        if self.is_fresh:
            ad["MatchedGroup"] = self.group
        if self.seat:
            ad.update(Gang=self.seat.gang, GangNode=self.seat.node, GangSize=self.seat.nodes)
        if self.time_limit < math.inf:
            ad["RunTimeLimit"] = self.time_limit
        if self.limits:
            ad["ConcurrencyLimits"] = self.limits
        if self.gpus:
            ad["AssignedGPUs"] = ",".join(self.gpus)
        if self.run:
            job = self.run.job
            ad.update(JobId=f"{job['ClusterId']}.{job['ProcId']}", GlobalJobId=job["GlobalJobId"])
            ad["JobStart"] = int(self.run.began)
            ad["LastPeriodicCheckpoint"] = int(max(self.run.checkpointed_at, self.run.began))
        return ad
