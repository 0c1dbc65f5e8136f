"""The line in which users wait for cores."""

from __future__ import annotations

import heapq
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence, Set
from typing import TypeVar

from roostd.matching import rank
from roostd.negotiator.ledger import Ledger
from roostd.negotiator.picture import Claim, Group, Machine, Picture, beyond
from roostd.negotiator.survey import WORTH_A_SURVEY, Survey, Work
from roostd.shares import BEST_PRIORITY, NICE_PREFIX, cap_for, place_in_line

Found = TypeVar("Found")


class Line:
    """For one pass over the pool, during which priorities stand still."""

    def __init__(self, picture: Picture, ledger: Ledger, now: float) -> None:
        self.picture, self.rules, self.now = picture, ledger.rules, now
        self.groups: defaultdict[str, list[Group]] = defaultdict(list)  # by account, in their order
        for group in sorted(picture.groups.values(), key=lambda group: group.order):
            self.groups[group.account].append(group)
        holders = [account for account, cores in picture.tally.cores.items() if cores]
        self._priorities = {account: ledger.priority(account, now) for account in (*self.groups, *holders)}
        self._last_used = {account: ledger.last_used(account) for account in self.groups}
        self._patience = {account: self._patience_of(account) for account in self.groups}
        self._caps: dict[str, float] = {}
        self._favourites: dict[str, list[tuple[float, Group]]] = {}
        self._likings: dict[tuple[str, Group], float] = {}  # by taste
        self._survey: Survey | None = None
        self._unusable: dict[str, set[str]] = {}  # by group

    def priority(self, account: str) -> float:
        return self._priorities.get(account, BEST_PRIORITY)

    def place(self, account: str, less_cores: int = 0) -> float:
        """Lower is nearer the front. A claim is fairly taken by whoever is ahead of its holder without it."""
        cores = self.picture.tally.cores[account] - less_cores
        place = place_in_line(cores, self._priorities.get(account, BEST_PRIORITY))
        return place if cores else place * self._patience.get(account, 1)

    def is_ahead_of_a_holder(self, account: str) -> bool:
        place, held = self.place(account), self.picture.tally.cores
        return any(cores and place < self.place(holder, 1) for holder, cores in held.items())

    def under_cap(self, owner: str) -> float:
        """How many more jobs the owner may run."""
        if owner not in self._caps:
            self._caps[owner] = cap_for(owner, self.rules.most_running)
        return self._caps[owner] - self.picture.tally.jobs[owner]

    def within_limits(self, group: Group, victims: Sequence[Claim] = ()) -> bool:
        return not group.limits or self.rules.limits.allow(
            beyond(group.limits, victims), self.picture.tally.limits
        )

    def wants(self, group: Group) -> bool:
        return self.picture.unmatched(group) > 0 and self.under_cap(group.owner) > 0

    def liking(self, machine: Machine, group: Group) -> float:
        """The machine's rank of its jobs."""
        if not machine.taste:
            plain = machine.room and machine.room.get("Rank")
            return plain if type(plain) is int else rank(machine.room or {}, group.ad)
        if (key := (machine.taste, group)) not in self._likings:
            self._likings[key] = rank(machine.room or {}, group.ad)
        return self._likings[key]

    def favourites(self, machine: Machine, over: float) -> Iterator[tuple[float, Group]]:
        """The waiting groups that the machine ranks above this, best first, each with its rank."""
        if not (machine.taste and machine.room):
            return
        if machine.taste not in self._favourites:
            narrow = (each for mine in self.groups.values() for each in mine if not each.is_wide)
            ranked = [(rank(machine.room, each.ad), each) for each in narrow]
            self._favourites[machine.taste] = sorted(ranked, key=lambda pair: -pair[0])
        for liking, group in self._favourites[machine.taste]:
            if liking <= over:
                return
            if self.wants(group):
                yield liking, group

    def unusable(self, group: Group) -> Work[Set[str]]:
        """Machines that it would not match whichever of their jobs left. In a small pool, none are sought."""
        if len(machines := self.picture.machines) <= WORTH_A_SURVEY:
            return frozenset()
        if group.id not in self._unusable:
            self._survey = self._survey or Survey({name: m.room for name, m in machines.items() if m.room})
            self._unusable[group.id] = yield from self._survey.misfits(group.ad, as_if_empty=True)
        return self._unusable[group.id]

    def serve(self, search: Callable[[Group], Iterator[Found | None]]) -> Generator[Found | None]:
        """Whoever is at the front gets one match, and takes their new place.

        A search gives a group's matches, best first, each judged against the picture as it then stands.
        None is a pause.
        """
        searches = {account: deque(map(search, groups)) for account, groups in self.groups.items()}
        turns = [self._turn(account) for account in searches]
        heapq.heapify(turns)
        while turns:
            account = turns[0][-1]
            for match in searches[account][0]:
                yield match
                if match:
                    heapq.heapreplace(turns, self._turn(account))
                    break
            else:
                searches[account].popleft()
                if not searches[account]:
                    heapq.heappop(turns)

    def _patience_of(self, account: str) -> float:
        """Priorities have a floor, so someone whose share rounds to no core would otherwise wait for ever."""
        if account.startswith(NICE_PREFIX):
            return 1
        since = max(self._last_used[account], min(group.waiting_since for group in self.groups[account]))
        return float(0.5 ** (max(self.now - since, 0) / self.rules.half_life))

    def _turn(self, account: str) -> tuple[float, float, str]:
        return self.place(account), self._last_used[account], account
