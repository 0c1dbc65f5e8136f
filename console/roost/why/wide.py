"""Why a wide job waits, and why others wait for it."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence

from roost.display import counted, duration, timestamp
from roost.why.findings import Finding
from roost.why.machines import Machine, Standing
from roost.why.snapshot import Snapshot
from roost.why.words import listed
from roostd.ads import number_of, text_of
from roostd.lang.classad import Ad
from roostd.parallel import width
from roostd.seating import seats_on

_UNLIMITED = "A running job has no allowed_execute_duration, so nobody can tell when that will be."


def why_wide(job: Ad, pool: Snapshot, fit: dict[Standing, list[Machine]]) -> Finding:
    slots = [slot for machine in pool.machines for slot in machine.slots]
    if slots and all("CondorVersion" in slot and "DedicatedScheduler" not in slot for slot in slots):
        advice = "HTCondor runs parallel jobs only on machines whose admin has set DedicatedScheduler."
        return Finding("no machine has a dedicated scheduler", [advice])
    least = width(job)[0]
    lent = [*fit[Standing.FREE], *fit[Standing.BUSY]]
    ever = _seats(job, (offer for each in pool.machines for offer in each.at_best[: len(each.offers)]))
    today = _seats(job, (offer for machine in lent for offer in machine.offers))
    free = _seats(
        job, (slot for each in fit[Standing.FREE] for slot in each.slots if "RemoteOwner" not in slot)
    )
    needs = f"needs {counted(least, 'node')}"
    if today < least and ever < least:
        advice = f"Ask for fewer with `roost edit ID MinHosts {max(ever, 1)}`, or for less on each."
        return Finding(f"{needs}, and the whole pool has room for {max(ever, today):,}", [advice])
    if today < least:
        advice = "It reserves nothing until enough machines are lent, so that other jobs can run meanwhile."
        return Finding(f"{needs}, and the machines that take jobs now have room for {today:,}", [advice])
    room = f"It {needs} at once, and there is room for {free:,} now."
    if "ExpectedStart" in job:
        return _reserved(number_of(job, "ExpectedStart"), room)
    if any("ReservedFrom" in machine.slots[0] for machine in lent):
        passing = _passing(lent) if free >= least else []
        return Finding(f"{needs}; another wide job holds the reservation", [room, *passing])
    if free >= least:
        return Finding(f"about to start on {counted(min(free, width(job)[1]), 'node')}")
    return Finding(f"{needs}, and {free:,} are free", [room, "Jobs that are ahead of it in line go first."])


def kept_for_a_wide_job(free: Sequence[Machine]) -> Finding | None:
    if not all("ReservedFrom" in machine.slots[0] for machine in free):
        return None
    return Finding("the free cores are reserved for a wide job", _passing(free))


def about_nodes(job: Ad) -> list[str]:
    if not job.get("CurrentHosts") or "AllRemoteHosts" not in job:  # HTCondor gives every job the first
        return []
    slots = text_of(job, "AllRemoteHosts").split(",")
    machines = dict.fromkeys(slot.partition("@")[2] for slot in slots)
    return [f"It has {counted(len(slots), 'node')}, on {listed(machines)}."]


def _reserved(start: float, room: str) -> Finding:
    holds = "It holds the reservation: no job may start that could delay it."
    if not start:
        return Finding("first in line, for when enough running jobs end", [room, holds, _UNLIMITED])
    if start <= time.time():
        return Finding("first in line, behind jobs that are out of time", [room, holds])
    sooner = f"That is in {duration(start - time.time())}, or sooner if running jobs end before their limits."
    return Finding(f"expected to start by {timestamp(start)}", [sooner, room, holds])


def _passing(machines: Sequence[Machine]) -> list[str]:
    until = max(number_of(machine.slots[0], "BackfillUntil") for machine in machines)
    if (window := until - time.time()) < 1:
        return ["It can start here once that job has."]
    limit = f"allowed_execute_duration of at most {int(window)} ({duration(window)})"
    return [f"That job starts by {timestamp(until)}. A job with an {limit} may run before it."]


def _seats(job: Ad, rooms: Iterable[Ad]) -> int:
    return sum(seats_on(room | {"Requirements": True}, job) for room in rooms)
