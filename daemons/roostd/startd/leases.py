"""The leases under which this machine's jobs run. Each must end here before it ends at its schedd."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping

from roostd.errors import RoostError
from roostd.shell.clock import Deadline, this_moment
from roostd.shell.pacing import Pacer
from roostd.startd.queues import Queues
from roostd.startd.slot import Slot
from roostd.startd.starters import Starters

RENEWALS_A_LEASE = 4
STARTERS_GRACE = 1.0  # half of what the schedd allows


class Leases:
    """An answer may be held up on its way, so a lease is counted from the request that earned it."""

    def __init__(
        self,
        slots: Mapping[str, Slot],
        queues: Queues,
        starters: Starters,
        usual_seconds: float,
        background: Callable[[Awaitable[None]], None],
        on_overdue: Callable[[str], None],
    ) -> None:
        """`on_overdue` is given a claim whose starter has not ended its run with its lease."""
        self._slots, self._queues, self._starters, self._background = slots, queues, starters, background
        self._shortest, self._on_overdue = usual_seconds, on_overdue
        self._invited_at: dict[str, Deadline] = {}
        self._ends: dict[str, Deadline] = {}
        self._renewer, self._overseer = Pacer(self._renew_all), Pacer(self._end_overdue)

    def invite(self, claim: str) -> None:
        """Its schedd is being told that it is free for a job."""
        if slot := self._slots.get(claim):
            self._invited_at[claim] = self._moment(slot.schedd)

    def grant(self, schedd: str, claim: str, seconds: float) -> Deadline:
        ends = (self._invited_at.get(claim) or self._moment(schedd)).later(seconds)
        self._plan(seconds, ends)
        return ends

    def oversee(self, claim: str, ends: Deadline) -> None:
        self._ends[claim] = ends

    def forget(self, claim: str) -> None:
        self._invited_at.pop(claim, None)
        self._ends.pop(claim, None)

    def renew_soon(self) -> None:
        self._renewer.soon()

    def _moment(self, schedd: str) -> Deadline:
        """A schedd on this host sleeps when its jobs do. Any other counts on."""
        return this_moment(counting_sleep=not self._queues.is_here(schedd))

    def _plan(self, seconds: float, ends: Deadline) -> None:
        self._shortest, left = min(self._shortest, seconds), ends.left()
        self._renewer.within(left / RENEWALS_A_LEASE)
        self._overseer.within(left + STARTERS_GRACE)

    def _renew_all(self) -> None:
        for schedd in {slot.schedd for slot in self._slots.values() if slot.run}:
            self._renewer.within(self._shortest / RENEWALS_A_LEASE)
            if self._queues.uplinks[schedd].connected:
                self._background(self._renew(schedd))

    async def _renew(self, schedd: str) -> None:
        asked = self._moment(schedd)
        try:
            seconds = (await (await self._queues.uplinks[schedd].link()).call("renew"))["lease"]
        except RoostError:
            return
        ends = asked.later(seconds)
        for claim, starter in self._starters.by_claim.items():
            if self._slots[claim].schedd == schedd:
                self._ends[claim] = ends
                starter.notify("renew", lease=list(ends))
        self._plan(seconds, ends)

    def _end_overdue(self) -> None:
        for claim, slot in list(self._slots.items()):
            if slot.run and (ends := self._ends.get(claim)):
                if (rest := ends.left() + STARTERS_GRACE) > 0:
                    self._overseer.within(rest)
                else:
                    del self._ends[claim]
                    self._on_overdue(claim)
