"""Matching groups of alike jobs to machines.

The startd has the last word on a match, and the schedd on a claim, so a stale view here can cost a
moment but never double-books. A match counts against its machine and its group from when it is made
until the machine's report shows what came of it.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from roostd.ads import integer_of, text_of
from roostd.lang.classad import Ad
from roostd.matching import RESOURCES, Request, matches, rank, requested, shares
from roostd.negotiator.limits import Limits

UNANSWERED_SECONDS = 10.0


class Match(NamedTuple):
    id: str
    machine: str
    group: str
    job: Ad
    request: Request
    made_at: float


@dataclass
class Group:
    id: str
    ad: Ad = field(default_factory=dict)
    idle: int = 0
    order: list[int] = field(default_factory=list)  # among its owner's groups, lowest first
    misfits: set[str] = field(default_factory=set)  # machines that it does not match, as they last reported


class Tally:
    """What claims, and matches that are on their way to being claims, hold."""

    def __init__(self) -> None:
        self.cores: Counter[str] = Counter()  # by owner
        self.unclaimed: Counter[str] = Counter()  # by group
        self.limits: defaultdict[str, float] = defaultdict(float)

    def add(self, owner: str, cores: int, limits: str, group: str) -> None:
        self.cores[owner] += cores
        self.unclaimed[group] += 1
        for name, amount in shares(limits).items():
            self.limits[name] += amount

    def add_match(self, match: Match) -> None:
        job = match.job
        self.add(text_of(job, "Owner"), match.request.cpus, text_of(job, "ConcurrencyLimits"), match.group)

    def add_claim(self, claim: Ad) -> None:
        owner, limits = text_of(claim, "RemoteOwner"), text_of(claim, "ConcurrencyLimits")
        self.add(owner, integer_of(claim, "Cpus"), limits, text_of(claim, "MatchedGroup"))


class Matchmaker:
    def __init__(self, life: str, limits: Limits) -> None:
        self.limits = limits
        self.groups: dict[str, Group] = {}
        self._free: dict[str, Ad] = {}  # the machines that would take a job
        self._claims: dict[str, list[Ad]] = {}
        self._unanswered: dict[str, Match] = {}
        self._reported: set[str] = set()  # machines heard from since the last cycle
        self._ids = (f"{life}.{number}" for number in count(1))

    def machine_reported(self, name: str, ad: Ad | None, claims: list[Ad], answered: list[str]) -> None:
        for match in answered:
            self._unanswered.pop(match, None)
        self._free.pop(name, None)
        self._claims.pop(name, None)
        if ad is not None and _has_room(ad):
            self._free[name] = ad
            self._reported.add(name)
        if claims:
            self._claims[name] = claims

    def groups_reported(self, changes: dict[str, dict[str, Any] | None]) -> None:
        for name, change in changes.items():
            if change is None:
                self.groups.pop(name, None)
                continue
            group = self.groups.setdefault(name, Group(name))
            group.ad, group.idle, group.order = change.get("ad", group.ad), change["idle"], change["order"]

    def forget_misfits(self) -> None:
        """Time alone can make a match, if a job or a policy reads the clock."""
        self._reported.update(self._free)

    def expire(self, now: float) -> bool:
        late = [m.id for m in self._unanswered.values() if now - m.made_at > UNANSWERED_SECONDS]
        for match in late:
            del self._unanswered[match]
        return bool(late)

    def cycle(self, now: float) -> Generator[Match | None]:
        """Each free core goes to the owner who holds fewest. Yields None wherever it may be paused."""
        if not self.groups or not self._free:
            return
        reported, self._reported = self._reported, set()
        free, tally = dict(self._free), Tally()
        for claims in self._claims.values():
            for claim in claims:
                tally.add_claim(claim)
        for match in self._unanswered.values():
            tally.add_match(match)
            _take(free, match)

        queues: defaultdict[str, deque[Iterator[Match | None]]] = defaultdict(deque)
        for group in sorted(self.groups.values(), key=lambda group: group.order):
            group.misfits -= reported
            queues[text_of(group.ad, "Owner")].append(self._matches_for(group, free, tally, now))
        turns = [(tally.cores[owner], owner) for owner in queues]
        heapq.heapify(turns)
        while turns and free:
            owner = heapq.heappop(turns)[1]
            while queues[owner]:
                if found := (yield from _first(queues[owner][0])):
                    self._unanswered[found.id] = found
                    tally.add_match(found)
                    _take(free, found)
                    heapq.heappush(turns, (tally.cores[owner], owner))
                    yield found
                    break
                queues[owner].popleft()

    def _matches_for(
        self, group: Group, free: dict[str, Ad], tally: Tally, now: float
    ) -> Iterator[Match | None]:
        """The group's matches, best first, each judged against `free` as it then stands."""
        job = group.ad
        needs = shares(text_of(job, "ConcurrencyLimits"))

        def wanted() -> bool:
            return tally.unclaimed[group.id] < group.idle and self.limits.allow(needs, tally.limits)

        best: list[tuple[float, float, int, str, Ad]] = []

        def consider(name: str) -> None:
            if (slot := free.get(name)) is None:
                return
            if matches(job, slot):
                # With equal ranks the emptiest machine wins, which spreads the load.
                heapq.heappush(
                    best, (-rank(job, slot), -rank(slot, job), -integer_of(slot, "Cpus"), name, slot)
                )
            elif slot is self._free.get(name):
                group.misfits.add(name)

        if not wanted():
            return
        for name in free.keys() - group.misfits:
            consider(name)
            yield None
        while best and wanted():
            *_, name, slot = heapq.heappop(best)
            if free.get(name) is slot:
                if (request := requested(job, slot)) is None:
                    continue
                yield Match(
                    next(self._ids), name, group.id, job, request._replace(cpus=max(request.cpus, 1)), now
                )
            consider(name)


def _first(search: Iterator[Match | None]) -> Generator[None, None, Match | None]:
    for match in search:
        if match is not None:
            return match
        yield None
    return None


def _has_room(slot: Ad) -> bool:
    return slot["State"] == "Unclaimed" and slot["Activity"] == "Idle" and integer_of(slot, "Cpus") > 0


def _take(free: dict[str, Ad], match: Match) -> None:
    if slot := free.pop(match.machine, None):
        taken = zip(RESOURCES, match.request, strict=True)
        rest = slot | {resource.free: integer_of(slot, resource.free) - n for resource, n in taken}
        if _has_room(rest):
            free[match.machine] = rest
