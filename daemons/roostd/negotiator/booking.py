"""When a wide job will have its nodes, and what may start meanwhile without delaying it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from copy import copy

from roostd.ads import number_of
from roostd.lang.classad import Ad
from roostd.matching import Request
from roostd.negotiator.picture import Claim, Group, Machine
from roostd.seating import less, seats_on


class Booking:
    """The pool as it will be at the first moment when the job fits, going by run-time limits."""

    def __init__(self, group: Group, machines: list[Machine], backfills: bool, now: float) -> None:
        """`machines` are all that the job could use, and would be enough if they were empty."""
        self.group, self._now, self._backfills = group, now, backfills
        self._rooms = {machine.name: machine.with_only(machine.claims.values()) for machine in machines}
        self._seats = {name: seats_on(room, group.ad) for name, room in self._rooms.items()}
        self._spare = sum(self._seats.values()) - group.least
        self.start = self._let_time_pass(machines)
        # Behind a job that has no limit, even short ones could follow each other for ever.
        self.open_until = self.start if backfills and self.start < math.inf else 0.0

    @property
    def machines(self) -> list[str]:
        return sorted(self._rooms)

    def takes(self, group: Group, machine: str, request: Request) -> bool:
        """Enters a job that will have ended in time, or that needs only what the wide job leaves over."""
        if self._now + group.time_limit <= self.open_until:
            return True
        if group.limits.keys() & self.group.limits.keys():
            return False
        if machine not in self._rooms:
            return True
        room = less(self._rooms[machine], request._replace(cpus=max(request.cpus, 1)))
        if not self._backfills or self._seats[machine] - seats_on(room, self.group.ad) > self._spare:
            return False
        self._change(machine, room)
        return True

    def trial(self) -> Booking:
        """A copy to take from."""
        trial = copy(self)
        trial._rooms, trial._seats = dict(self._rooms), dict(self._seats)
        return trial

    def _let_time_pass(self, machines: list[Machine]) -> float:
        start = -math.inf
        staying = {machine.name: dict(machine.claims) for machine in machines}
        for (end, _), machine, claim in sorted(_departures(machines, self._now), key=lambda each: each[0]):
            if self._spare >= 0 and (end > start or end == math.inf):
                break
            start = end
            del staying[machine.name][claim.id]
            self._change(machine.name, machine.with_only(staying[machine.name].values()))
        return self._now if start == -math.inf else start

    def _change(self, machine: str, room: Ad) -> None:
        seats = seats_on(room, self.group.ad)
        self._spare += seats - self._seats[machine]
        self._rooms[machine], self._seats[machine] = room, seats


def _departures(
    machines: Iterable[Machine], now: float
) -> Iterator[tuple[tuple[float, float], Machine, Claim]]:
    """Of jobs that have no limit, the oldest is expected to end first."""
    for machine in machines:
        for claim in machine.claims.values():
            began = number_of(claim.ad, "JobStart", now)
            yield (math.inf if claim.displaces else began + claim.time_limit, began), machine, claim
