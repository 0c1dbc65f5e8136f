"""Whether a job and a slot suit each other, and how well."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

from roostd.ads import text_of
from roostd.containers import image_of
from roostd.jobs import JAVA, STANDARD
from roostd.lang.classad import Ad, Value, evaluate, is_true
from roostd.shares import NICE_PREFIX

NOT_ON = "CouldNotStartOn"  # a job's attribute: the machines that it has tried in vain


class Request(NamedTuple):
    cpus: int
    memory: int  # MB
    disk: int  # KB
    gpus: int


class Resource(NamedTuple):
    """The attributes that speak of one field of a `Request`."""

    request: str
    default: int
    free: str
    total: str


RESOURCES = (
    Resource("RequestCpus", 1, "Cpus", "TotalCpus"),
    Resource("RequestMemory", 0, "Memory", "TotalMemory"),
    Resource("RequestDisk", 0, "Disk", "TotalDisk"),
    Resource("RequestGPUs", 0, "GPUs", "TotalGPUs"),
)
_FITTING = tuple((each.request, each.default, each.free) for each in RESOURCES)  # plain tuples unpack faster


def amount(value: Value, my: Ad, target: Ad) -> int | None:
    """A quantity, rounded up; None unless it is a number of zero or more."""
    value = evaluate(value, my, target)
    if isinstance(value, (int, float)) and 0 <= value < math.inf:
        return math.ceil(value)
    return None


def requested(job: Ad, slot: Ad) -> Request | None:
    """What the job would take of this slot; None if a request is not a number of zero or more."""
    amounts = []
    for request, default, _ in _FITTING:
        wanted = job.get(request, default)
        if type(wanted) is not int or wanted < 0:
            wanted = amount(wanted, job, slot)
            if wanted is None:
                return None
        amounts.append(wanted)
    return Request(*amounts)


def matches(job: Ad, slot: Ad) -> bool:
    """The request fits what the slot has, and each one's `Requirements` holds against the other."""
    return (
        has_room(slot, job)
        and accepts(job, slot)
        and accepts(slot, job)
        and reaches_files(slot, job)
        and can_resume(slot, job)
        and has_tools(slot, job)
    )


def has_tools(slot: Ad, job: Ad) -> bool:
    """A java job needs a JVM, and an image a runtime for its kind."""
    if job.get("JobUniverse") == JAVA:
        return slot.get("HasJava") is True
    if "ContainerImage" not in job and "DockerImage" not in job:
        return True
    return (image := image_of(job)) is None or image.runs_on(slot)


def can_resume(slot: Ad, job: Ad) -> bool:
    """A job goes where it was sent, and one that is frozen by CRIU only where it can be thawed."""
    if "MigrateTo" in job and job["MigrateTo"] != slot.get("Machine"):
        return False
    if NOT_ON in job and has_tried(job, slot):
        return False
    if job.get("JobUniverse") != STANDARD:
        return True
    platform = slot.get("CheckpointPlatform")
    return platform is not None and job.get("LastCheckpointPlatform", platform) == platform


def has_tried(job: Ad, slot: Ad) -> bool:
    return isinstance(tried := job.get(NOT_ON), list) and slot.get("Machine") in tried


def accounting_name(job: Ad) -> str:
    """Whose usage the job counts as. A user's nice jobs have an account of their own."""
    owner = text_of(job, "Owner")
    return NICE_PREFIX + owner if job.get("NiceUser") is True else owner


def reaches_files(slot: Ad, job: Ad) -> bool:
    """A job that refuses file transfer must run where its files are."""
    return job.get("ShouldTransferFiles") != "NO" or shares_files(slot, job)


def shares_files(slot: Ad, job: Ad) -> bool:
    """The domain of a job whose folder is not shared is its submit host's name."""
    return job.get("FileSystemDomain") in (slot.get("FileSystemDomain"), slot.get("Machine"))


def has_room(slot: Ad, job: Ad) -> bool:
    for request, default, free in _FITTING:
        wanted = job.get(request, default)
        if type(wanted) is not int or wanted < 0:
            wanted = amount(wanted, job, slot)
            if wanted is None:
                return False
        if wanted:
            offered = slot.get(free)
            if type(offered) is not int:
                offered = amount(offered, slot, job) or 0
            if wanted > offered:
                return False
    return True


def accepts(ad: Ad, other: Ad) -> bool:
    """One half of a match: the ad's `Requirements`, which is true if it is missing."""
    verdict = evaluate(ad.get("Requirements", True), ad, other)
    return verdict is True or is_true(verdict)


def rank(ad: Ad, other: Ad) -> float:
    """How much the ad prefers the other; 0.0 unless its `Rank` is a number."""
    value = evaluate(ad.get("Rank"), ad, other)
    return float(value) if isinstance(value, (int, float)) and not math.isnan(value) else 0.0


def whole_machine(slot: Ad) -> Ad:
    """The slot as it would be with no job on its machine."""
    return slot | {each.free: slot[each.total] for each in RESOURCES if each.total in slot}


@lru_cache(maxsize=1024)
def shares(text: str) -> dict[str, float]:
    """What a job takes of each concurrency limit: `"db:2, matlab"` uses two of `db` and one of `matlab`."""
    used: dict[str, float] = {}
    for item in text.lower().replace(",", " ").split():
        name, _, written = item.partition(":")
        try:
            amount = float(written)
        except ValueError:
            amount = 1
        used[name] = used.get(name, 0) + (amount if math.isfinite(amount) and amount > 0 else 1)
    return used
