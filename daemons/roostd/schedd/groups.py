"""Idle jobs, gathered by everything that matching can see, so that a sweep is matched as one."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from roostd.ads import integer_of
from roostd.jobs import ON_THE_SUBMIT_HOST
from roostd.lang.classad import Ad, references
from roostd.matching import RESOURCES, accounting_name
from roostd.schedd.jobs import Cluster, Job
from roostd.wire.codec import dumps

_ALWAYS_READ = frozenset(
    (
        *("owner", "scheddname", "jobprio", "requirements", "rank", "concurrencylimits"),
        *("jobuniverse", "lastcheckpointplatform", "migrateto", "couldnotstarton", "niceuser"),
        *("containerimage", "dockerimage", "wantcontainer", "wantdocker"),
        *("minhosts", "maxhosts", "allowedexecuteduration", "allowedjobduration"),
        *("wantflocking", "successcheckpointexitcode", "whentotransferoutput"),
        *("shouldtransferfiles", "filesystemdomain", *(resource.request.lower() for resource in RESOURCES)),
    )
)
_DIFFER_FOR_EVERY_JOB = frozenset(("procid", "globaljobid", "*"))
_PROC_BITS = 32


class Group:
    def __init__(self, name: str, key: str, ad: Ad) -> None:
        self.id, self.key, self.ad = name, key, ad
        self.account = accounting_name(ad)
        self.priority = integer_of(ad, "JobPrio")
        self.is_local = ad.get("JobUniverse") in ON_THE_SUBMIT_HOST
        self.members: dict[int, Job] = {}
        self._places: list[int] = []  # a heap, in which those that have left stay until they reach the top

    def add(self, job: Job) -> None:
        place = _place(job)
        self.members[place] = job
        heapq.heappush(self._places, place)

    def first(self) -> Job:
        return self.members[self.order()[1]]

    def order(self) -> tuple[int, int]:
        """Among one owner's groups: higher priority first, then the oldest job."""
        while self._places[0] not in self.members:
            heapq.heappop(self._places)
        return -self.priority, self._places[0]


class _Sorter:
    """Remembers which group one cluster's jobs fall in, by those of their own attributes that matter."""

    def __init__(self, read: frozenset[str]) -> None:
        self.read = read
        self.keys: dict[str, str] = {}


class Groups:
    def __init__(self, life: str) -> None:
        self.by_id: dict[str, Group] = {}
        self.local: dict[str, Group] = {}  # those that need no match, and so are not in `by_id`
        self.urgent = False  # the negotiator's picture is wrong in a way that matters
        self._by_key: dict[str, Group] = {}
        self._by_account: defaultdict[str, dict[str, Group]] = defaultdict(dict)
        self._ids = (f"{life}.{number}" for number in count(1))
        self._read = _ALWAYS_READ
        self._sorters: dict[int, _Sorter] = {}
        self._changed: set[str] = set()
        self._announced: set[str] = set()

    def add(self, job: Job) -> None:
        sorter = self._sorters.get(job.cluster.id) or self._sorters.setdefault(
            job.cluster.id, _Sorter(self._read)
        )
        group = self._by_key.get(sorter.keys.get(_difference(job, sorter.read), "")) or self._sort(
            job, sorter
        )
        group.add(job)
        job.group = group
        self._changed.add(group.id)
        self.urgent = True

    def discard(self, job: Job) -> None:
        if (group := job.group) is None:
            return
        job.group = None
        del group.members[_place(job)]
        self._changed.add(group.id)
        if not group.members:
            del self._by_key[group.key]
            for index in self._indexes_of(group):
                del index[group.id]
            self.urgent = True

    def forget(self, cluster: Cluster) -> None:
        self._sorters.pop(cluster.id, None)

    def of_account(self, account: str) -> Iterator[Group]:
        """In the order in which they should run."""
        waiting = [(group.order(), group) for group in self._by_account[account].values()]
        heapq.heapify(waiting)
        while waiting:
            yield heapq.heappop(waiting)[1]

    def machines_read(self, names: Iterable[str]) -> None:
        """Machines' policies look at these attributes of a job, too."""
        if (read := self._read.union(names)) == self._read:
            return
        self._read = read
        self._sorters.clear()
        for job in [job for group in self.by_id.values() for job in group.members.values()]:
            self.discard(job)
            self.add(job)

    def say_again(self, from_scratch: bool = False) -> None:
        if from_scratch:
            self._announced.clear()
        self._changed.update(self.by_id)
        self.urgent = True

    def take_changes(self, room: int, most: int) -> dict[str, dict[str, Any] | None]:
        """For the negotiator, which is told of no more idle jobs than there is `room` to run."""
        changes: dict[str, dict[str, Any] | None] = {}
        while self._changed and len(changes) < most:
            name = self._changed.pop()
            if group := self.by_id.get(name):
                news = {} if name in self._announced else {"ad": group.ad}
                changes[name] = {**news, "idle": min(len(group.members), room), "order": group.order()}
                self._announced.add(name)
            elif name in self._announced:
                self._announced.remove(name)
                changes[name] = None
        self.urgent = bool(self._changed)
        return changes

    def _sort(self, job: Job, sorter: _Sorter) -> Group:
        ad = job.ad()
        read = sorter.read.union(
            *(references(value, ad) for name, value in ad.items() if name.lower() in sorter.read)
        )
        if read != sorter.read:
            sorter.read = read
            sorter.keys.clear()
        visible = {name: ad[name] for name in sorted(ad) if name.lower() in read or "*" in read}
        key = dumps(visible)
        if read.isdisjoint(_DIFFER_FOR_EVERY_JOB):
            sorter.keys[_difference(job, read)] = key
        if key not in self._by_key:
            group = self._by_key[key] = Group(next(self._ids), key, visible)
            for index in self._indexes_of(group):
                index[group.id] = group
        return self._by_key[key]

    def _indexes_of(self, group: Group) -> list[dict[str, Group]]:
        return [self.local] if group.is_local else [self.by_id, self._by_account[group.account]]


def _difference(job: Job, read: frozenset[str]) -> str:
    if read.isdisjoint(map(str.lower, job.own)):
        return ""
    return dumps({name: value for name, value in job.own.items() if name.lower() in read})


def _place(job: Job) -> int:
    return job.cluster.id << _PROC_BITS | job.proc
