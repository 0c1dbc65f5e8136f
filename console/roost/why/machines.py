"""Where each machine stands with a job."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property

from roostd.ads import integer_of, text_of
from roostd.lang.classad import Ad, evaluate, is_true, references
from roostd.matching import accepts, can_resume, has_room, has_tools, matches, reaches_files, whole_machine

_A_YEAR = 365 * 86400
_OWNER_AWAY: Ad = {
    **dict.fromkeys(("KeyboardIdle", "ConsoleIdle"), _A_YEAR),
    **dict.fromkeys(("LoadAvg", "CondorLoadAvg", "TotalLoadAvg", "TotalCondorLoadAvg"), 0.0),
    "State": "Unclaimed",
    "Activity": "Idle",
}
_QUIET_HOURS: tuple[Ad, ...] = ({"ClockDay": 0, "ClockMin": 180}, {"ClockDay": 3, "ClockMin": 180})


class Standing(Enum):
    MISFIT = auto()  # it lacks something that the job needs
    UNWILLING = auto()  # its policy is against this job, whatever its owner does
    DRAINING = auto()
    OWNER = auto()  # its owner is using it, or its policy keeps it for them at present
    BUSY = auto()
    FREE = auto()


class Machine:
    def __init__(self, name: str, slots: list[Ad]) -> None:
        self.name = name
        self.claims = [slot for slot in slots if slot.get("RemoteOwner") and not slot.get("Displaces")]
        self.promises = [
            slot for slot in slots if slot.get("Displaces")
        ]  # matches that wait for claims to go
        self.slots = [slot for slot in slots if slot.get("SlotType") != "Dynamic"]
        self._states = {text_of(slot, "State") for slot in self.slots}
        self._open = [s for s in self.slots if s.get("State") == "Unclaimed" and integer_of(s, "Cpus") > 0]
        # What it would offer with no job on it. A static slot is never more than it is.
        self.offers = [whole_machine(s) if s.get("SlotType") == "Partitionable" else s for s in self.slots]

    @cached_property
    def policy_names(self) -> frozenset[str]:
        """The lower-case names that its policy reads, from its own ad or the job's."""
        return frozenset().union(
            *(references([slot.get("Requirements"), slot.get("Rank")], slot) for slot in self.slots)
        )

    @cached_property
    def at_best(self) -> list[Ad]:
        """Its offers with its owner away, and at the hours when a policy is most generous."""
        hours = _QUIET_HOURS if self.policy_names & {"clockday", "clockmin"} else ()
        return [offer | _OWNER_AWAY | hour for hour in ({}, *hours) for offer in self.offers]

    @cached_property
    def _treats_jobs_alike(self) -> bool:
        slot = self.slots[0]
        own = {"currenttime", *map(str.lower, slot)}
        return references(slot.get("Start"), slot) <= own and slot.keys().isdisjoint(("Problems", "Doubts"))

    @property
    def draining(self) -> bool:
        return self._states == {"Drained"}

    def is_willing(self, job: Ad) -> bool:
        """A policy that refuses every job, as START = false does, has nothing against this one."""
        return self._treats_jobs_alike or any(accepts(offer, job) for offer in self.at_best)

    def is_lent(self, job: Ad) -> bool:
        """Its owner's policy lets the job start at present."""
        return any(offer.get("State") != "Owner" and _starts(offer, job) for offer in self.offers)

    def has_room(self, job: Ad) -> bool:
        return any(has_room(slot, job) for slot in self.slots if not slot.get("RemoteOwner"))

    def standing(self, job: Ad) -> Standing:
        for slot in self._open:
            if matches(job, slot):
                return Standing.FREE
        if not any(
            has_room(o, job)
            and accepts(job, o)
            and reaches_files(o, job)
            and can_resume(o, job)
            and has_tools(o, job)
            for o in self.offers
        ):
            return Standing.MISFIT
        if not self.is_willing(job):
            return Standing.UNWILLING
        if self.draining:
            return Standing.DRAINING
        return Standing.BUSY if self.is_lent(job) else Standing.OWNER


def _starts(offer: Ad, job: Ad) -> bool:
    """HTCondor's slots add resource tests to their `Requirements`; `Start` is the owner's word alone."""
    return is_true(evaluate(offer.get("Start", True), offer, job))


def machines_of(slots: Iterable[Ad]) -> list[Machine]:
    by_name: defaultdict[str, list[Ad]] = defaultdict(list)
    for slot in slots:
        by_name[text_of(slot, "Machine")].append(slot)
    machines = (Machine(name, its_slots) for name, its_slots in by_name.items())
    return [machine for machine in machines if machine.slots]


def by_standing(machines: Iterable[Machine], job: Ad) -> defaultdict[Standing, list[Machine]]:
    groups: defaultdict[Standing, list[Machine]] = defaultdict(list)
    for machine in machines:
        groups[machine.standing(job)].append(machine)
    return groups


def fitting(groups: defaultdict[Standing, list[Machine]]) -> int:
    return sum(len(groups[each]) for each in Standing if each not in (Standing.MISFIT, Standing.UNWILLING))
