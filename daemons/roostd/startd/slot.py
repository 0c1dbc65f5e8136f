"""A share of a machine, carved out for one claim."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from roostd.lang.classad import Ad
from roostd.matching import Request
from roostd.wire.runs import Result, Usage, unused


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
    by_policy: bool = False  # so the owner's KILL applies

    def ad(self) -> Ad:
        return self.job | self.usage["attributes"]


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
    run: Run | None = None

    @property
    def phase(self) -> Phase:
        return self.status.phase

    def ad(self) -> Ad:
        """What differs from the partitionable slot."""
        ad: Ad = {"Name": self.name, "SlotType": "Dynamic", "DynamicSlot": True, **self.status.ad()}
        ad.update(Cpus=self.request.cpus, Memory=self.request.memory, Disk=self.request.disk)
        ad.update(TotalSlotCpus=self.request.cpus, TotalSlotMemory=self.request.memory)
        ad.update(GPUs=self.request.gpus, RemoteOwner=self.owner, RemoteScheddName=self.schedd)
        if self.phase is Phase.MATCHED:
            ad["MatchedGroup"] = self.group
        if self.limits:
            ad["ConcurrencyLimits"] = self.limits
        if self.gpus:
            ad["AssignedGPUs"] = ",".join(self.gpus)
        if self.run:
            job = self.run.job
            ad.update(JobId=f"{job['ClusterId']}.{job['ProcId']}", GlobalJobId=job["GlobalJobId"])
            ad["JobStart"] = int(self.run.began)
        return ad
