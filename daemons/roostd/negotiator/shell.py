"""The negotiator as a process. It runs a cycle whenever the collector brings news."""

from __future__ import annotations

import asyncio
import gc
import logging
import os
from collections.abc import Generator
from time import process_time
from typing import Any, TypeVar

from roostd.errors import DamagedFile, RoostError
from roostd.layout import Layout
from roostd.negotiator.core import Matchmaker
from roostd.negotiator.ledger import Ledger, Record
from roostd.negotiator.picture import Match, Unmatch
from roostd.negotiator.rules import read_rules
from roostd.negotiator.store import LedgerStore
from roostd.shell import clock
from roostd.shell.daemon import Daemon, run_supervised
from roostd.shell.database import MEMORY
from roostd.shell.pacing import Pacer, in_slices
from roostd.shell.uplink import Uplink
from roostd.wire.framing import Message
from roostd.wire.link import Link, by_name

TICK_SECONDS = 2.0
SAVING_SECONDS = 10.0
REBALANCING_PAUSE = 0.5  # also the least turn that a user gets on a core that others want
REBALANCING_SHARE = 0.2  # of our time, at most
GC_THRESHOLDS = 50_000, 20, 100  # or a cycle would walk over every machine's ad again and again
FRUITLESS_SHARE = 0.2  # of our time, at most, goes to long cycles that match nothing
LONG_CYCLE = 0.002

Result = TypeVar("Result")

log = logging.getLogger(__name__)


class Negotiator(Daemon):
    def __init__(self, name: str, layout: Layout) -> None:
        super().__init__(name, layout)
        gc.set_threshold(*GC_THRESHOLDS)
        self._damage: RoostError | None = None
        try:
            self._store = LedgerStore(layout.priorities)
            records = self._store.load()
        except DamagedFile as error:  # better that users are equals than that no job starts
            self._store, records, self._damage = LedgerStore(MEMORY), [], self.advised(error, "priorities")
            self.complain(
                "priorities", f"Jobs run on, but past usage and factors do not count. {self._damage}"
            )
        self._ledger = Ledger(read_rules(self.settings), records)
        self._core = Matchmaker(os.urandom(8).hex(), self._ledger)
        self._news, self._unbalanced = asyncio.Event(), asyncio.Event()
        self._passes = 0  # under way, each with the date at which it began
        self._awake_at = clock.uptime()
        self._retry = Pacer(self._try_everything_again)
        handlers = by_name(self.machine, self.groups, self.priorities, self.set_factor, self.reset_usage)
        handlers |= by_name(self.pulse, self.copy_ledger, self.merge_ledger)
        is_paired = self.network.runs_here("collector")  # it stays with that one, whichever manager leads
        dial = self.network.dial_own_collector if is_paired else self.network.dial_collector
        self._collector = Uplink("the collector", dial, handlers, self._subscribe)

    async def start(self) -> None:
        self.background(self._collector.maintain())
        self.background(self._negotiate())
        self.background(self._rebalance())
        self.every(TICK_SECONDS, self._tick)
        self.every(SAVING_SECONDS, self._try_to_save)
        self._retry.soon()

    def apply_settings(self) -> None:
        self._ledger.configure(read_rules(self.settings), self._now())
        self._say_what_matters()
        self._retry.soon()

    def stop(self, fast: bool) -> None:
        self._try_to_save()
        self.finish()

    # From the collector

    def machine(self, _: Link, **report: Any) -> None:
        self._core.machine_reported(**report, now=self._now())
        self._news.set()

    def groups(self, _: Link, groups: dict[str, Any]) -> None:
        self._core.groups_reported(groups, self._now())
        self._news.set()

    def priorities(self, _: Link) -> Message:
        return {"users": self._core.priorities(self._now())}

    def set_factor(self, _: Link, user: str, factor: float, by: str) -> None:
        self._ledger.set_factor(user, factor, self._now())
        self._amended(f"{by} set the priority factor of {user} to {factor:g}")

    def reset_usage(self, _: Link, user: str, by: str) -> None:
        self._ledger.reset(user, self._now())
        self._amended(f"{by} reset the usage of {user}")

    def pulse(self, _: Link) -> None:
        """The answer shows that this manager is fit to lead."""

    def copy_ledger(self, _: Link) -> Message:
        return {"users": [vars(record) for record in self._ledger.copy(self._now())]}

    def merge_ledger(self, _: Link, users: list[dict[str, Any]]) -> None:
        self._ledger.merge((Record(**user) for user in users), self._now())
        self._try_to_save()

    def _subscribe(self) -> None:
        self._core.start_over(self._now())
        self._collector.notify("negotiate")
        self._say_what_matters()
        self._announce_reservation()

    def _announce_reservation(self) -> None:
        self._collector.notify("reserve", reservation=self._core.reservation)

    def _say_what_matters(self) -> None:
        self._collector.notify("preemption_reads", names=self._ledger.rules.job_attributes())

    # The ledger

    def _now(self) -> float:
        """Every tick asks, so a long gap means that this process or its host stood still."""
        now, before, self._awake_at = clock.now(), self._awake_at, clock.uptime()
        gap = self._awake_at - before
        if self.settings.other_manager and gap > TICK_SECONDS + self.settings.number("MANAGER_TIMEOUT"):
            self._ledger.stood_still(now - gap, now)
        return now

    def _amended(self, news: str) -> None:
        log.info("%s", news)
        self._news.set()
        try:
            self._save()
        except RoostError as error:
            raise RoostError(f"{error} The change holds only until the negotiator restarts.") from None

    def _save(self) -> None:
        if self._damage:
            raise RoostError(str(self._damage))
        if records := self._ledger.unsaved(self._now()):
            self._store.save(records)
            self._ledger.saved()

    def _try_to_save(self) -> None:
        try:
            self._save()
        except RoostError as error:  # a full disk must not stop jobs from starting
            if not self._damage:
                self.complain("priorities", str(self.advised(error, "priorities")))
        else:
            self.complain("priorities", "")

    # Matching

    def _tick(self) -> None:
        if not self._passes and (step := clock.follow()):
            self._ledger.clock_was_set(step)
            self._subscribe()  # the rest of what we know is soft, and comes again with new dates
        if self._core.picture.expire(self._now()) or self._core.is_holding_back:
            self._news.set()
        self._unbalanced.set()  # priorities drift, and claims age

    def _try_everything_again(self) -> None:
        self._core.picture.forget_misfits()
        self._news.set()
        self._retry.within(self.settings.number("NEGOTIATOR_INTERVAL"))

    async def _negotiate(self) -> None:
        while True:
            await self._news.wait()
            self._news.clear()
            before, made, began = self._core.reservation, self._core.picture.made, process_time()
            await self._run(self._core.cycle(self._now()))
            if self._core.reservation != before:
                self._announce_reservation()
            self._unbalanced.set()
            if self._core.picture.made == made and (spent := process_time() - began) > LONG_CYCLE:
                await asyncio.sleep(min(spent / FRUITLESS_SHARE, REBALANCING_PAUSE))

    async def _rebalance(self) -> None:
        owing = True  # a predecessor may have left debts with the schedds
        while True:
            await self._unbalanced.wait()
            self._unbalanced.clear()
            began = self.loop.time()
            debts = await self._run(self._core.rebalance(self._now()))
            if debts or owing:
                self._collector.notify("call_in", debts=debts)
            owing = bool(debts)
            await asyncio.sleep(max((self.loop.time() - began) / REBALANCING_SHARE, REBALANCING_PAUSE))

    async def _run(self, work: Generator[Match | Unmatch | None, None, Result]) -> Result:
        self._passes += 1
        try:
            return await in_slices(self._relayed(work))
        finally:
            self._passes -= 1

    def _relayed(
        self, work: Generator[Match | Unmatch | None, None, Result]
    ) -> Generator[None, None, Result]:
        while True:
            try:
                order = next(work)
            except StopIteration as end:
                result: Result = end.value
                return result
            if order:
                self._send(order)
            yield

    def _send(self, order: Match | Unmatch) -> None:
        arguments: dict[str, Any] = {"claim": order.id}
        if isinstance(order, Match):
            arguments.update(group=order.group, job=order.job)
            if order.displaces:
                arguments.update(displaces=order.displaces, evict=bool(order.reason), reason=order.reason)
            if order.seat:
                arguments["seat"] = list(order.seat)
            if order.reason:
                log.info("evicting from %s: %s", order.machine, order.reason)
        op = "match" if isinstance(order, Match) else "unmatch"
        self._collector.notify("relay", machine=order.machine, op=op, arguments=arguments)


def main(name: str, settings: str, state: str) -> None:
    run_supervised(Negotiator, name, settings, state)
