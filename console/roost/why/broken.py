"""Machines on which jobs fail that do well elsewhere."""

from __future__ import annotations

from roost.why.ended import has_failed
from roost.why.machines import Machine
from roost.why.snapshot import Snapshot
from roost.why.words import clipped, listed
from roostd.ads import integer_of, text_of
from roostd.jobs import HoldCode, JobStatus
from roostd.lang.classad import Ad
from roostd.matching import NOT_ON

_MOST_QUOTED = 3


def failed_on(job: Ad) -> str:
    """The machine of its last run, if that went badly."""
    is_held = integer_of(job, "JobStatus") == JobStatus.HELD
    went_badly = has_failed(job) or (is_held and job.get("HoldReasonCode") != HoldCode.USER_REQUEST)
    return text_of(job, "LastRemoteHost").rpartition("@")[2] if went_badly else ""


def about_broken_machines(job: Ad, pool: Snapshot) -> list[str]:
    suspects = [machine for machine in pool.machines if _record_of(machine)]
    details = [
        f"It failed on {clipped(machine.name)}, which may be at fault, so it is worth running again. "
        f"That machine says: {_record_of(machine)}"
        for machine in suspects
        if machine.name == failed_on(job)
    ]
    if integer_of(job, "JobStatus") != JobStatus.IDLE:
        return details
    if isinstance(tried := job.get(NOT_ON), list):
        details.append(
            f"It could not start on {listed(map(str, tried))}, so for an hour it waits for another machine."
        )
    details += [
        f"{clipped(machine.name)} says: {_record_of(machine)} It tries again by itself, and at once after "
        f"`roost node resume {clipped(machine.name)}`."
        for machine in [each for each in suspects if not each.is_willing(job)][:_MOST_QUOTED]
    ]
    return details


def _record_of(machine: Machine) -> str:
    said = (text_of(machine.slots[0], name) for name in ("SetAside", "Doubts"))
    return clipped(" ".join(filter(None, said)), 600)
