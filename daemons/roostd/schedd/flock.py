"""Offering the jobs that find no slot at home to friendly pools."""

from __future__ import annotations

import asyncio
import heapq
import time
from functools import partial
from typing import Any

from roostd.flocking import MOST_GROUPS, why_it_stays
from roostd.lang.classad import Ad
from roostd.parallel import Reservation
from roostd.schedd.debts import Debts
from roostd.schedd.desk import Desk
from roostd.schedd.groups import Group
from roostd.shares import Debt
from roostd.shell.pacing import Pacer
from roostd.shell.uplink import Uplink
from roostd.wire.framing import Message
from roostd.wire.link import Link, by_name

REPORT_SPACING = 0.1
REVIEW_SECONDS = 1.0


class Petition:
    """Our standing with one pool's collector."""

    def __init__(self, pool: str, desk: Desk, on_open: Pacer) -> None:
        self._pool, self._desk, self._on_open = pool, desk, on_open
        self.offered: dict[str, dict[str, Any]] | None = None
        self._is_answered = False  # in TLS 1.3, a link that is about to be refused looks open
        handlers = by_name(self.job_attributes, self.call_in, self.reserved)
        dial = partial(desk.network.dial_friend, pool)
        self.uplink = Uplink(f"the pool {pool}", dial, handlers, self._opened)
        self.task = asyncio.create_task(self.uplink.maintain())

    @property
    def is_heard(self) -> bool:
        return self.uplink.connected and self._is_answered

    def offer(self, groups: dict[str, dict[str, Any]]) -> None:
        if self.uplink.connected and groups != self.offered:
            self.offered = groups
            port = self._desk.network.settings.integer("SCHEDD_PORT")
            self.uplink.notify("report_guests", groups=groups, port=port)

    def job_attributes(self, _: Link, names: list[str]) -> None:
        self._is_answered = True
        self._desk.queue.groups.machines_read(names)
        self._desk.commit_soon()

    def call_in(self, _: Link, debts: dict[str, Debt]) -> None:
        self._desk.scheduler.debts_abroad[self._pool] = Debts(debts)

    def reserved(self, _: Link, reservation: Reservation | None) -> None:
        self._desk.scheduler.reservations.announced(self._pool, reservation)

    def _opened(self) -> None:
        self.offered, self._is_answered = None, False
        self._on_open.soon()


class Flock:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._petitions: dict[str, Petition] = {}  # in the order of FLOCK_TO
        self._waiting_since: dict[str, float | None] = {}  # by group; None for one that stays at home
        self._reporter = Pacer(self._report)

    def configure(self) -> None:
        network, old = self._desk.network, self._petitions
        pools = network.settings.flock_to if network.shared else []
        self._petitions = {
            pool: old.pop(pool) if pool in old else Petition(pool, self._desk, self._reporter)
            for pool in pools
        }
        for petition in old.values():
            petition.task.cancel()
        self.queue_changed()

    def queue_changed(self) -> None:
        if self._petitions:
            self._reporter.spaced(REPORT_SPACING)

    def flocks(self, _: Link) -> Message:
        return {"pools": [_row(pool, petition) for pool, petition in self._petitions.items()]}

    def _report(self) -> None:
        """Each pool in turn hears of a group that has waited for another FLOCK_AFTER."""
        now, groups, before = time.monotonic(), self._desk.queue.groups.by_id, self._waiting_since
        self._waiting_since = {
            name: before[name] if name in before else None if why_it_stays(group.ad) else now
            for name, group in groups.items()
        }
        patience = self._desk.network.settings.number("FLOCK_AFTER")
        for place, petition in enumerate(self._petitions.values(), 1):
            waits = self._waiting_since.items()
            due = (
                groups[name] for name, since in waits if since is not None and now - since >= patience * place
            )
            petition.offer(
                {group.id: self._terms(group) for group in heapq.nsmallest(MOST_GROUPS, due, Group.order)}
            )
        if self._petitions and groups:
            self._reporter.within(REVIEW_SECONDS)

    def _terms(self, group: Group) -> dict[str, Any]:
        return {
            "ad": group.ad,
            "idle": min(len(group.members), self._desk.scheduler.room),
            "order": group.order(),
        }


def _row(pool: str, petition: Petition) -> Ad:
    if not petition.is_heard:
        return {"Name": pool, "Connected": False, "Problem": petition.uplink.problem}
    offered = sum(group["idle"] for group in (petition.offered or {}).values())
    return {"Name": pool, "Connected": True, "JobsOffered": offered}
