"""Matches for room that others hold: by evicting their jobs or, for several cores, by outwaiting them."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

from roostd.ads import integer_of
from roostd.lang.classad import Ad
from roostd.matching import Request, matches, rank, requested
from roostd.negotiator.holdings import Holdings
from roostd.negotiator.line import Line
from roostd.negotiator.picture import Claim, Group, Machine, Match, Unmatch
from roostd.negotiator.preemption import Preemption

OWN_PATIENCE = 1200  # seconds for which a job of many cores lets its user's later jobs go ahead


class Bid(NamedTuple):
    cost: tuple[float, ...]
    machine: str
    victims: list[Claim]
    request: Request


Bidder = Callable[[Group, Machine], Bid | None]


class Displacing:
    def __init__(self, line: Line, reserved: Collection[str]) -> None:
        """The `reserved` machines are a wide job's, unless their own RANK has something to say."""
        self._reserved = frozenset(reserved)
        self._line, self._picture = line, line.picture
        self._preemption = Preemption(line)
        self._holdings = Holdings(line, self._preemption)
        self._settling = self._picture.settling(line.now)
        self._outwaiting: Counter[str] = Counter()  # by group: its matches that evict nobody

    def decide(self) -> Generator[Match | Unmatch | None]:
        yield from self._review()
        yield from self._line.serve(self._evictions)
        yield from self._line.serve(self._reservations)

    def _machines(self, names: Iterable[str]) -> Iterator[Machine]:
        """Each as it is when its turn comes, since news arrives during the pauses."""
        for name in sorted(names):
            machine = self._picture.machines.get(name)
            if machine and machine.room and machine.claims and (machine.taste or name not in self._reserved):
                yield machine

    # Matches that are waiting already

    def _review(self) -> Generator[Match | Unmatch]:
        picture = self._picture
        machines = picture.machines.values() if picture.tally.displacing else ()
        waiting = [
            (claim, machine) for machine in machines for claim in machine.claims.values() if claim.displaces
        ]
        waiting.sort(key=lambda pair: (picture.evicts(pair[0]), -len(pair[0].displaces)))  # least lost first
        orders: list[Match | Unmatch] = []
        for match, machine in waiting:
            group = picture.groups.get(match.group)
            if (
                not group
                or picture.tally.displacing[group.id] > group.idle
                or self._is_outranked(match, machine)
            ):
                orders.append(picture.unmatch(match, machine))
            elif not picture.evicts(match):
                orders += self._hurry(match, group, machine)
        yield from orders

    def _is_outranked(self, match: Claim, machine: Machine) -> bool:
        """A job that the machine prefers could have its room, were it not promised."""
        if not (match.ad and machine.room):
            return False
        for liking, rival in self._line.favourites(machine, over=match.rank):
            room = machine.with_only(claim for claim in machine.claims.values() if claim.rank >= liking)
            if self._unplaced(rival) > 0 and self._line.within_limits(rival) and matches(rival.ad, room):
                return True
        return False

    def _hurry(self, match: Claim, group: Group, machine: Machine) -> list[Match | Unmatch]:
        """Evicts the jobs that a match still waits for, once the rules allow it for all of them."""
        victims = machine.victims(match)
        if not (
            machine.room and victims and all(self._preemption.allows(group, v, machine) for v in victims)
        ):
            self._outwaiting[group.id] += 1
            return []
        reason = self._preemption.reason(group, victims, machine)
        return [
            self._picture.unmatch(match, machine),
            self._picture.match(group, machine, match.request, self._line.now, victims, reason),
        ]

    # New matches

    def _unplaced(self, group: Group, to_improve_on: int = 0) -> float:
        """Its jobs for which nothing has been arranged, and which its owner's cap lets run."""
        if group.is_wide:
            return 0
        arranged = self._picture.tally.displacing[group.id] + self._settling[group.id] - to_improve_on
        return min(self._picture.unmatched(group) - arranged, self._line.under_cap(group.owner))

    def _evictions(self, group: Group) -> Iterator[Match | None]:
        def wanted() -> bool:
            return self._unplaced(group, self._outwaiting[group.id]) > 0

        if not wanted() or not (self._picture.ranked_by or self._line.is_ahead_of_a_holder(group.account)):
            return
        bids = []
        for machine in self._machines((yield from self._holdings.open_to_eviction(group))):
            if bid := self._bid_to_evict(group, machine):
                bids.append(bid)
            yield None
        for bid, machine in self._best_first(bids, group, self._bid_to_evict, wanted):
            reason = self._preemption.reason(group, bid.victims, machine)
            yield self._picture.match(group, machine, bid.request, self._line.now, bid.victims, reason)

    def _bid_to_evict(self, group: Group, machine: Machine) -> Bid | None:
        preemption = self._preemption
        costs = {
            claim.id: preemption.cost(group, claim, machine)
            for claim in machine.undisputed()
            if preemption.prefers(group, claim, machine)
            or (
                not preemption.is_protected(claim)  # the cheapest tests first
                and preemption.may_preempt(group.account, claim.account)
                and self._is_fair(group, claim, claim.request.cpus)
                and preemption.allows(group, claim, machine)
            )
        }
        if not costs:
            return None
        candidates = [machine.claims[claim] for claim in sorted(costs, key=costs.__getitem__)]
        fair = self._fair_part(group, candidates, lambda claim: preemption.prefers(group, claim, machine))
        return self._bid(group, machine, fair, lambda victims: max(costs[each.id] for each in victims))

    def _reservations(self, group: Group) -> Iterator[Match | None]:
        """For a job that needs several claims to go. Where one would do, turnover finds it sooner."""
        if self._unplaced(group) <= 0 or not (
            self._line.is_ahead_of_a_holder(group.account) or self._overtakes(group)
        ):
            return
        bids, left_to_turnover = [], 0
        for machine in self._machines(
            (yield from self._holdings.open_to_waiting(group, self._overtakes(group)))
        ):
            if bid := self._bid_to_outwait(group, machine):
                if len(bid.victims) > 1:
                    bids.append(bid)
                elif group.cpus == 1:
                    return
                else:
                    left_to_turnover += 1
            yield None

        def wanted() -> bool:
            return self._unplaced(group) > left_to_turnover

        def bid_for_several(group: Group, machine: Machine) -> Bid | None:
            bid = self._bid_to_outwait(group, machine)
            return bid if bid and len(bid.victims) > 1 else None

        for bid, machine in self._best_first(bids, group, bid_for_several, wanted):
            yield self._picture.match(group, machine, bid.request, self._line.now, bid.victims)

    def _bid_to_outwait(self, group: Group, machine: Machine) -> Bid | None:
        line, liking = self._line, self._line.liking(machine, group)
        may_take_own = self._overtakes(group) or line.groups[group.account][-1] is group
        candidates = [
            claim
            for claim in machine.undisputed()
            if claim.rank <= liking and (may_take_own or claim.account != group.account)
        ]
        places = {holder: line.place(holder) for holder in {claim.account for claim in candidates}}
        candidates.sort(key=lambda claim: (-places[claim.account], -claim.request.cpus))
        fair = self._fair_part(group, candidates, lambda claim: claim.account == group.account)
        bid = self._bid(group, machine, fair, lambda victims: (-min(map(_started, victims)),))
        ends_anyway = (
            bid and not self._overtakes(group) and all(v.account == group.account for v in bid.victims)
        )
        return None if ends_anyway else bid

    def _overtakes(self, group: Group) -> bool:
        """Its user's later jobs would take each core that comes free, and it has a right to go first."""
        first, *later = self._line.groups[group.account]
        if group is not first or not later:
            return False
        outranks = integer_of(group.ad, "JobPrio") > integer_of(later[-1].ad, "JobPrio")
        return outranks or self._line.now - group.waiting_since > OWN_PATIENCE

    # Bids

    def _is_fair(self, group: Group, claim: Claim, lost_cores: int) -> bool:
        return self._line.place(group.account) < self._line.place(claim.account, lost_cores)

    def _fair_part(
        self, group: Group, candidates: list[Claim], is_exempt: Callable[[Claim], bool]
    ) -> Iterator[Claim]:
        """As many of them as leave each holder behind the group's user in line."""
        lost: dict[str, int] = {}
        for claim in candidates:
            cores = lost.get(claim.account, 0) + claim.request.cpus
            if is_exempt(claim) or (claim.account != group.account and self._is_fair(group, claim, cores)):
                lost[claim.account] = cores
                yield claim

    def _bid(
        self,
        group: Group,
        machine: Machine,
        candidates: Iterator[Claim],
        cost: Callable[[list[Claim]], tuple[float, ...]],
    ) -> Bid | None:
        """For the first candidates that make room, less any that turn out not to be needed."""
        free_cores = integer_of(machine.room or {}, "Cpus")
        least_cores = group.cpus if type(group.ad.get("RequestCpus")) is int else 1

        def room_without(victims: Sequence[Claim]) -> Ad | None:
            if free_cores + sum(victim.request.cpus for victim in victims) < least_cores:
                return None
            room = machine.without(victims)
            return room if matches(group.ad, room) and self._line.within_limits(group, victims) else None

        victims: list[Claim] = []
        for claim in candidates:
            victims.append(claim)
            if room := room_without(victims):
                break
        else:
            return None
        for spared in victims[::-1]:
            if less := room_without(rest := [claim for claim in victims if claim is not spared]):
                victims, room = rest, less
        if not victims or (request := requested(group.ad, room)) is None:
            return None
        return Bid((-rank(group.ad, room), len(victims), *cost(victims)), machine.name, victims, request)

    def _fits_free_cores(self, group: Group) -> bool:
        """News may have come since the last cycle, and then the next will place it."""
        free = self._picture.free
        return self._line.within_limits(group) and any(
            matches(group.ad, free[name]) for name in free.keys() - group.misfits
        )

    def _best_first(
        self, bids: list[Bid], group: Group, bidder: Bidder, wanted: Callable[[], bool]
    ) -> Iterator[tuple[Bid, Machine]]:
        """Each is made again before it is used, since every match changes who is owed what."""
        if bids and self._fits_free_cores(group):
            return
        heap = [(bid.cost, bid.machine) for bid in bids]
        heapq.heapify(heap)
        while heap and wanted():
            cost, name = heapq.heappop(heap)
            machine = self._picture.machines.get(name)
            if machine and machine.room and (bid := bidder(group, machine)):
                if bid.cost <= cost:
                    yield bid, machine
                heapq.heappush(heap, (bid.cost, name))


def _started(claim: Claim) -> int:
    return integer_of(claim.ad, "JobStart")
