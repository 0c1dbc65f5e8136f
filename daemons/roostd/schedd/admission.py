"""What a submit or an edit may put in the queue."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Generator, Sequence
from typing import NamedTuple

from roostd.ads import text_of
from roostd.editable import is_editable, is_users
from roostd.errors import RoostError
from roostd.jobs import JAVA, ON_THE_SUBMIT_HOST, STANDARD, VANILLA, WIDE, Account
from roostd.lang.classad import Ad, Expr, Value, is_name, parse, spelling, unparse
from roostd.lang.eventlog import submit_record
from roostd.schedd.jobs import HELD, IDLE, UNEXPANDED, Cluster, Job
from roostd.shares import cap_for

_RUN_HERE = (VANILLA, STANDARD, JAVA, *WIDE, *ON_THE_SUBMIT_HOST)
_OTHER_UNIVERSES = {9: "grid", 13: "vm"}

_TEXTS = ("Cmd", "Arguments", "Environment", "Iwd", "In", "Out", "Err", "UserLog", "JobBatchName")
_AMOUNTS = ("RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs")
_THROTTLES = ("JobMaterializeMaxIdle", "JobMaterializeLimit")


class Site(NamedTuple):
    """What this queue adds to every job."""

    name: str
    filesystem_domain: str
    default_memory: int
    default_disk: int
    shared_folders: Sequence[str] = ()  # if there are any, the domain is that of these alone
    most_jobs: Value = None  # of one owner

    def domain_of(self, job: Ad) -> str:
        folder = os.path.normpath(text_of(job, "Iwd", "/")) + "/"
        is_shared = any(folder.startswith(each.rstrip("/") + "/") for each in self.shared_folders)
        return self.filesystem_domain if is_shared or not self.shared_folders else self.name


class Batch(NamedTuple):
    jobs: list[Job]
    records: dict[str, list[str]]  # their submit events, by event log


class Submission:
    """A cluster that is still arriving. Nobody sees it until it is committed."""

    def __init__(self, number: int, shared: Ad, owner: Account, site: Site, now: float) -> None:
        self._status = _status(shared, IDLE)
        shared = _users_part(shared)
        self._memory_is_default = "RequestMemory" not in shared
        self.cluster = Cluster(
            number,
            {
                "RequestCpus": 1,
                "RequestMemory": site.default_memory,
                "RequestDisk": site.default_disk,
                "JobPrio": 0,
                **({"RequestMemoryIsDefault": True} if self._memory_is_default else {}),
                **shared,
                "ClusterId": number,
                "Owner": owner.name,
                "OwnerUid": owner.uid,
                "ScheddName": site.name,
                "FileSystemDomain": site.domain_of(shared),
                "QDate": int(now),
                "EnteredCurrentStatus": int(now),
                "NumJobStarts": 0,
                "NumJobCompletions": 0,
                "NumHolds": 0,
                "DiskUsage": 0,  # requests and requirements read it before the first run
                "RemoteWallClockTime": 0.0,
            },
        )
        self._site, self._now = site, now
        self._shared_log = _log_path(shared)
        self._throttled = any(name in shared for name in _THROTTLES)
        self._plain: set[str] = set()  # names that have been seen, and need no attention

    def take(self, ads: list[Ad]) -> Batch:
        cluster, batch = self.cluster, Batch([], defaultdict(list))
        for own in ads:
            status, log = self._status, self._shared_log
            if not self._plain.issuperset(own):
                status, own = self._look_closer(own)
                log = _log_path(cluster.shared | own)
            job = Job(
                cluster, len(cluster.jobs), UNEXPANDED if self._throttled and status == IDLE else status, own
            )
            cluster.jobs[job.proc] = job
            batch.jobs.append(job)
            if log:
                batch.records[log].append(submit_record(cluster.id, job.proc, self._site.name, self._now))
        cluster.shared["TotalSubmitProcs"] = len(cluster.jobs)
        return batch

    def check_cap(self, queued: int, arriving: int = 0) -> None:
        """`queued` is how many other jobs its owner has in the queue. `arriving` are not taken yet."""
        owner, site = self.cluster.owner, self._site
        if queued + arriving + len(self.cluster.jobs) <= (cap := cap_for(owner, site.most_jobs)):
            return
        advice = f"Submit at most {cap - queued:,}" if cap > queued else "Wait for some to end" * bool(cap)
        raise RoostError(
            f"The queue of {site.name} takes at most {cap:,} of {owner}'s jobs (MAX_JOBS_PER_OWNER), and has "
            f"{queued:,}. Nothing was submitted. {f'{advice}, or ask' if advice else 'Ask'} an administrator "
            "to raise the cap."
        )

    def _look_closer(self, own: Ad) -> tuple[int, Ad]:
        status, own = _status(own, self._status), _users_part(own)
        if self._memory_is_default and "RequestMemory" in own:
            own.setdefault("RequestMemoryIsDefault", False)
        if "Iwd" in own and (domain := self._site.domain_of(own)) != self.cluster.shared["FileSystemDomain"]:
            own["FileSystemDomain"] = domain
        self._throttled = self._throttled or any(name in own for name in _THROTTLES)
        self._plain.update(
            own.keys() - {"UserLog", "Iwd", "JobUniverse", "RequestMemory", "FileSystemDomain"}
        )
        return status, own


def checked_edit(name: str, text: str) -> tuple[str, Value]:
    name = checked_name(name)
    value = parse(text)
    if name in _TEXTS and not isinstance(value, str):
        raise RoostError(f"{name} is a text, so it needs double quotes: {unparse(text)}.")
    return name, checked_value(name, value)


def checked_name(name: str) -> str:
    if not is_name(name):
        raise RoostError(f"{name!r} is not an attribute's name. Use letters, digits and _.")
    name = spelling(name)
    if not is_editable(name):
        raise RoostError(f"{name} is set by the pool, and cannot be edited.")
    return name


def checked_value(name: str, value: Value) -> Value:
    if name in _TEXTS and not isinstance(value, str):
        raise RoostError(f"{name} is a text, and {unparse(value)} is not.")
    if (
        name in _AMOUNTS
        and not isinstance(value, Expr)
        and not (type(value) in (int, float) and _at_least_0(value))
    ):
        raise RoostError(f"{name} must be a number, 0 or more, and {unparse(value)} is not.")
    if name == "JobPrio" and type(value) is not int:
        raise RoostError(f"A priority is a whole number, and {unparse(value)} is not.")
    return value


def as_queued(ads: Sequence[Ad]) -> Generator[None, None, list[Ad]]:
    """For the submit filter: with nothing that the queue would drop, and one spelling for each name."""
    plain: set[str] = set()
    shown = []
    for ad in ads:
        if not plain.issuperset(ad):
            ad = {spelling(name): ad[name] for name in ad if is_users(name) or name == "JobStatus"}
            plain.update(ad)
        shown.append(ad)
        yield
    return shown


def _at_least_0(value: Value) -> bool:
    return isinstance(value, (int, float)) and value >= 0


def _users_part(ad: Ad) -> Ad:
    universe = ad.get("JobUniverse", VANILLA)
    if universe not in _RUN_HERE:
        name = _OTHER_UNIVERSES.get(universe, universe) if isinstance(universe, int) else universe
        raise RoostError(f"This pool cannot run universe = {name}. An HTCondor pool can.")
    return {name: value for name, value in ad.items() if is_users(name)}


def _status(ad: Ad, otherwise: int) -> int:
    return HELD if ad.get("JobStatus", otherwise) == HELD else IDLE


def _log_path(ad: Ad) -> str:
    return os.path.join(text_of(ad, "Iwd"), path) if (path := text_of(ad, "UserLog")) else ""
