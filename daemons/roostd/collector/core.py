"""The pool as its daemons last reported it. All of it is soft state: they say it again after a restart."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from roostd.ads import integer_of
from roostd.collector import skew
from roostd.collector.recorder import Recorder
from roostd.lang.classad import Ad
from roostd.parallel import Reservation
from roostd.tables import natural

SILENT, UNAPPROVED = "Silent", "Unapproved"
MISSED_REPORTS = 3  # before a machine counts as silent

_BUSIEST_FIRST = (
    ("Claimed", "Busy"),
    ("Claimed", "Retiring"),
    ("Claimed", "Suspended"),
    ("Preempting", "Vacating"),
    ("Preempting", "Killing"),
    ("Claimed", "Idle"),
    ("Matched", "Idle"),
)
_BUSYNESS = {pair: index for index, pair in enumerate(_BUSIEST_FIRST)}


class Transition(NamedTuple):
    machine: str
    time: float
    state: str
    activity: str


@dataclass
class Machine:
    ad: Ad  # the partitionable slot
    claims: list[Ad]  # what each dynamic slot has that differs from it
    heard_at: float
    interval: float
    state: str = ""
    activity: str = ""
    entered_state: float = 0
    entered_activity: float = 0
    clock_lead: int = 0  # seconds by which its clock is ahead of ours

    @property
    def takes_part(self) -> bool:
        return self.state not in (SILENT, UNAPPROVED)

    def gist(self) -> object:
        claims = [{**claim, "ImageSize": 0, "RetirementTimeRemaining": 0} for claim in self.claims]
        return self.state, self.activity, self.ad.get("Cpus"), self.ad.get("Problems"), claims

    def slots(self) -> list[Ad]:
        shared = {name: value for name, value in self.ad.items() if name != "PartitionableSlot"}
        return [self.ad, *({**shared, **claim} for claim in self.claims)]

    def row(self) -> Ad:
        jobs = [claim["JobId"] for claim in self.claims if "JobId" in claim]
        return {
            **self.ad,
            "Name": self.ad["Machine"],
            "State": self.state,
            "Activity": self.activity,
            "EnteredCurrentState": int(self.entered_state),
            "EnteredCurrentActivity": int(self.entered_activity),
            "RunningJobs": len(jobs),
            "JobIds": jobs,
            "Users": list(dict.fromkeys(claim["RemoteOwner"] for claim in self.claims)),
        }


@dataclass
class Queue:
    groups: dict[str, dict[str, Any]] = field(default_factory=dict)  # of idle jobs; see `schedd.groups`
    users: dict[str, dict[str, int]] = field(default_factory=dict)


class Directory:
    def __init__(self) -> None:
        self.machines: dict[str, Machine] = {}
        self.queues: defaultdict[str, Queue] = defaultdict(Queue)  # by host
        self.jobs_finished = 0
        self.transitions: list[Transition] = []  # for the shell to store and clear
        self.recorder = Recorder()
        self.reservation: Reservation | None = None
        self._reserved: frozenset[str] = frozenset()
        self._job_attributes: dict[str, tuple[str, ...]] = {}  # by machine
        self._policies: Counter[tuple[str, ...]] = Counter()  # how many machines read just these

    def machine_reported(self, report: dict[str, Any], now: float, approved: bool = True) -> bool:
        """True if more has changed than the machine's readings."""
        ad, claims = report["ad"], report["claims"]
        ad["LastHeardFrom"] = int(now)
        name = ad["Machine"]
        machine = self.machines.setdefault(name, Machine({}, [], now, 0))
        before = machine.gist()
        machine.clock_lead = skew.translate(ad, claims, machine.clock_lead, now)
        machine.ad, machine.claims, machine.heard_at, machine.interval = ad, claims, now, report["interval"]
        self._note_reads(name, tuple(report["job_attributes"]))
        self._mark(name, ad)
        self.approve(name, approved, now)
        if approved:
            self.recorder.observe(name, ad, now)
        return before != machine.gist()

    def reserve(self, reservation: Reservation | None) -> None:
        self.reservation, self._reserved = (
            reservation,
            frozenset(reservation["machines"] if reservation else ()),
        )
        for name, machine in self.machines.items():
            self._mark(name, machine.ad)

    def _mark(self, name: str, ad: Ad) -> None:
        if self.reservation and name in self._reserved:
            ad["ReservedFrom"] = int(self.reservation["start"] or 0)
            ad["BackfillUntil"] = int(self.reservation["open_until"])
        elif "ReservedFrom" in ad:
            del ad["ReservedFrom"], ad["BackfillUntil"]

    def approve(self, name: str, approved: bool, now: float) -> None:
        machine = self.machines[name]
        busiest = min(machine.claims, key=_busyness, default=machine.ad)
        shown = machine.ad if machine.ad["State"] == "Drained" else busiest
        self._move(name, str(shown["State"]) if approved else UNAPPROVED, str(shown["Activity"]), now)

    def machine_lost(self, name: str, now: float) -> None:
        if name in self.machines:
            self._move(name, SILENT, "Idle", now)

    def machine_withdrew(self, name: str, now: float) -> None:
        self.machine_lost(name, now)
        self.machines.pop(name, None)
        self._note_reads(name, ())

    def queue_reported(
        self, host: str, groups: dict[str, Any], users: dict[str, dict[str, int]], finished: int
    ) -> None:
        queue = self.queues[host]
        for name, change in groups.items():
            if change is None:
                queue.groups.pop(name, None)
            else:
                queue.groups.setdefault(name, {}).update(change)
        queue.users = users
        self.jobs_finished += finished

    def queue_lost(self, host: str) -> list[str]:
        """Returns its groups."""
        return list(self.queues.pop(host, Queue()).groups)

    def expire(self, lifetime: float, now: float) -> list[str]:
        """The machines that have just fallen silent or been forgotten."""
        changed = []
        for name, machine in list(self.machines.items()):
            silence = now - machine.heard_at
            if silence > lifetime:
                self.machine_withdrew(name, now)
            elif machine.state != SILENT and silence > MISSED_REPORTS * max(machine.interval, 1):
                self.machine_lost(name, now)
            else:
                continue
            changed.append(name)
        return changed

    def clock_was_set(self, step: float) -> None:
        for name, machine in self.machines.items():
            machine.heard_at += step
            machine.entered_state += step
            machine.entered_activity += step
            skew.move_dates([machine.ad, *machine.claims], round(step))
            self.recorder.interrupt(name)

    def job_attributes(self) -> list[str]:
        """What machines' policies read from jobs. Jobs that differ in these are not alike."""
        return sorted({name for names in self._policies for name in names})

    def in_order(self, names: Collection[str] = ()) -> list[Machine]:
        """With `names` of slots or machines, only the machines that they may belong to."""
        hosts = set(map(_short_host, names))
        listed = [name for name in self.machines if not hosts or _short_host(name) in hosts]
        return [self.machines[name] for name in sorted(listed, key=natural)]

    def slots(self, names: Collection[str] = ()) -> list[Ad]:
        return [slot for machine in self.in_order(names) if machine.takes_part for slot in machine.slots()]

    def totals(self) -> dict[str, Counter[str]]:
        totals: dict[str, Counter[str]] = {
            name: Counter() for name in ("machines", "activity", "slots", "cores")
        }
        for machine in self.machines.values():
            totals["machines"][machine.state] += 1
            if not machine.takes_part:
                continue
            totals["activity"][machine.activity] += 1
            for slot in (machine.ad, *machine.claims):
                # A partitionable slot with none left is not a free slot.
                if cores := integer_of(slot, "Cpus"):
                    totals["slots"][str(slot["State"])] += 1
                    totals["cores"][str(slot["State"])] += cores
        return totals

    def series(self) -> dict[str, float]:
        """This moment's values for the graphs."""
        totals = self.totals()
        series: Counter[str] = Counter()
        for kind in ("machines", "activity", "cores"):
            series.update({f"{kind}.{name}": count for name, count in totals[kind].items()})
        for user, counts in (each for queue in self.queues.values() for each in queue.users.items()):
            series.update({f"user.{user}" if k == "Cpus" else f"jobs.{k}": n for k, n in counts.items() if n})
        return dict(series)

    def _note_reads(self, machine: str, names: tuple[str, ...]) -> None:
        if (before := self._job_attributes.pop(machine, ())) != names:
            self._policies += Counter([names])
            self._policies -= Counter([before])
        if names:
            self._job_attributes[machine] = names

    def _move(self, name: str, state: str, activity: str, now: float) -> None:
        machine = self.machines[name]
        if (state, activity) == (machine.state, machine.activity):
            return
        if state != machine.state:
            machine.entered_state = now
        machine.state, machine.activity, machine.entered_activity = state, activity, now
        if not machine.takes_part:
            self.recorder.interrupt(name)
        self.transitions.append(Transition(name, now, state, activity))


def _busyness(claim: Ad) -> int:
    return _BUSYNESS.get((str(claim["State"]), str(claim["Activity"])), len(_BUSYNESS))


def _short_host(name: str) -> str:
    return name.lower().rpartition("@")[2].partition(".")[0]
