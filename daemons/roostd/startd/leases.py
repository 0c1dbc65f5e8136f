"""Renewing the leases under which this machine's jobs run."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from roostd.errors import RoostError
from roostd.shell.pacing import Pacer
from roostd.startd.queues import Queues
from roostd.startd.slot import Slot
from roostd.startd.starters import Starters

RENEWALS_A_LEASE = 4


class Leases:
    def __init__(
        self,
        slots: Mapping[str, Slot],
        queues: Queues,
        starters: Starters,
        usual_seconds: float,
        background: Callable[[Awaitable[None]], None],
    ) -> None:
        self._slots, self._queues, self._starters, self._background = slots, queues, starters, background
        self._shortest = usual_seconds
        self._renewer = Pacer(self._renew_all)

    def granted(self, seconds: float) -> None:
        self._shortest = min(self._shortest, seconds)
        self._renewer.within(seconds / RENEWALS_A_LEASE)

    def renew_soon(self) -> None:
        self._renewer.soon()

    def _renew_all(self) -> None:
        for schedd in {slot.schedd for slot in self._slots.values() if slot.run}:
            self._renewer.within(self._shortest / RENEWALS_A_LEASE)
            if self._queues.uplinks[schedd].connected:
                self._background(self._renew(schedd))

    async def _renew(self, schedd: str) -> None:
        clock = asyncio.get_running_loop().time
        asked = clock()
        try:
            seconds = (await (await self._queues.uplinks[schedd].link()).call("renew"))["lease"]
        except RoostError:
            return
        for claim, starter in self._starters.by_claim.items():
            if self._slots[claim].schedd == schedd:
                # Counted from the asking, so that it ends here before it ends at the schedd.
                starter.notify("renew", seconds=seconds - (clock() - asked))
        self.granted(seconds)
