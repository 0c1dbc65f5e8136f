"""A cycle in which wide jobs wait: each gets all its nodes or none, and the first holds a reservation."""

from __future__ import annotations

import heapq
import math
from collections.abc import Generator, Iterator
from typing import NamedTuple

from roostd.matching import Request, matches, whole_machine
from roostd.negotiator.booking import Booking
from roostd.negotiator.line import Line
from roostd.negotiator.picture import Group, Machine, Match
from roostd.negotiator.placing import Placing, preference
from roostd.parallel import Reservation
from roostd.seating import less, node_request, seats_on
from roostd.shares import place_in_line


class Gang(NamedTuple):
    matches: list[Match]


class Gangs(Placing):
    def __init__(self, line: Line) -> None:
        super().__init__(line)
        self._booking: Booking | None = None
        self._usable: dict[str, list[str]] = {}  # by group

    def place(self, held: Reservation | None) -> Generator[Match | None, None, Reservation | None]:
        """A reservation stays with its job until that starts, whatever becomes of its user's priority."""
        line = self._line
        holder = self._picture.groups.get(held["group"]) if held else None
        if held and holder and holder.order == held["order"] and self._may_run(holder):
            if gang := self._gang_for(holder):
                yield from gang.matches
            else:
                self._book(holder)
        if not self._booking:
            yield from self._serve(until_booked=True)
        if not self._booking:
            return None
        if line.rules.backfill == "shortest":
            for groups in line.groups.values():
                groups.sort(key=lambda group: group.time_limit)
        yield from self._serve(until_booked=False)
        return _as_announced(self._booking)

    def lacks_machines(self) -> bool:
        wide = (group for group in self._picture.groups.values() if group.is_wide)
        return any(self._may_run(group) and not self._machines_for(group) for group in wide)

    def _serve(self, until_booked: bool) -> Iterator[Match | None]:
        for found in self._line.serve(self._search_any):
            yield from found.matches if isinstance(found, Gang) else [found]
            if until_booked and self._booking:
                return

    def _search_any(self, group: Group) -> Iterator[Match | Gang | None]:
        if not group.is_wide:
            yield from self.search(group)
            return
        while self._may_run(group) and (gang := self._gang_for(group)):
            yield gang
        if not self._booking and self._may_run(group) and self._is_first(group):
            self._book(group)
        yield None

    def _may_run(self, group: Group) -> bool:
        return self._line.wants(group) and self._line.within_limits(group)

    def _takes(self, group: Group, machine: str, request: Request) -> bool:
        return not self._booking or self._booking.takes(group, machine, request)

    # Starting now

    def _gang_for(self, group: Group) -> Gang | None:
        """It never pauses, so no news comes between the first of its matches and the last."""
        picture, job = self._picture, group.ad
        rooms = {name: room for name, room in picture.free.items() if name not in group.misfits}
        booking = self._booking and self._booking.trial()
        seats: list[tuple[Machine, Request]] = []
        best_first = sorted(preference(job, room, name) for name, room in rooms.items())
        while best_first and len(seats) < group.most:
            name = heapq.heappop(best_first)[-1]
            request = node_request(rooms[name], job)
            if request is None or (booking and not booking.takes(group, name, request)):
                continue
            seats.append((picture.machines[name], request))
            rooms[name] = less(rooms[name], request)
            heapq.heappush(best_first, preference(job, rooms[name], name))
        if len(seats) < group.least:
            return None
        self._booking = booking
        self._carved += (machine.name for machine, _ in seats)
        return Gang(picture.match_gang(group, seats, self._line.now))

    # Starting later

    def _book(self, group: Group) -> None:
        if machines := self._machines_for(group):
            self._booking = Booking(group, machines, self._line.rules.backfill != "none", self._line.now)

    def _machines_for(self, group: Group) -> list[Machine]:
        """Those that it could use, or none if even all of them empty would be too few."""
        machines = self._picture.machines
        if group.id not in self._usable:
            seats = {n: seats_on(whole_machine(m.room), group.ad) for n, m in machines.items() if m.room}
            is_enough = sum(seats.values()) >= group.least
            self._usable[group.id] = [name for name in seats if is_enough and seats[name]]
        return [
            machine for name in self._usable[group.id] if (machine := machines.get(name)) and machine.room
        ]

    def _is_first(self, group: Group) -> bool:
        """Of its user's jobs that want the same machines, and ahead of every other user's first."""
        rooms = [whole_machine(machine.room or {}) for machine in self._machines_for(group)]

        def competes(rival: Group) -> bool:
            can_run = self._may_run(rival) and (not rival.is_wide or self._machines_for(rival))
            return bool(can_run) and any(matches(rival.ad, room) for room in rooms)

        firsts = (next(filter(competes, groups), None) for groups in self._line.groups.values())
        return min(filter(None, firsts), key=self._place, default=None) is group

    def _place(self, group: Group) -> tuple[float, list[int]]:
        """A wide job counts with half of its cores, as a single core does in `place_in_line`."""
        line = self._line
        held = self._picture.tally.cores[group.account] + (group.least * group.cpus - 1) / 2
        place = (
            place_in_line(held, line.priority(group.account)) if group.is_wide else line.place(group.account)
        )
        return place, group.order


def _as_announced(booking: Booking) -> Reservation:
    return Reservation(
        group=booking.group.id,
        order=booking.group.order,
        start=booking.start if booking.start < math.inf else None,
        machines=booking.machines,
        open_until=booking.open_until,
    )
