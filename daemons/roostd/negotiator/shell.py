"""The negotiator as a process. It runs a cycle whenever the collector brings news."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Generator
from typing import Any

from roostd.layout import Layout
from roostd.negotiator.core import UNANSWERED_SECONDS, Matchmaker
from roostd.negotiator.limits import Limits
from roostd.shell.daemon import Daemon, run_supervised
from roostd.shell.pacing import Pacer, in_slices
from roostd.wire.link import Link, by_name


class Negotiator(Daemon):
    def __init__(self, name: str, layout: Layout) -> None:
        super().__init__(name, layout)
        self._core = self._fresh_core()
        self._news = asyncio.Event()
        self._retry = Pacer(self._try_everything_again)
        self._collector = self.collector_uplink(by_name(self.machine, self.groups), self._subscribe)

    async def start(self) -> None:
        self.background(self._collector.maintain())
        self.background(self._negotiate())
        self.every(UNANSWERED_SECONDS / 2, self._expire)
        self._retry.soon()

    def apply_settings(self) -> None:
        self._core.limits = self._limits()
        self._retry.soon()

    def machine(self, _: Link, **report: Any) -> None:
        self._core.machine_reported(**report)
        self._news.set()

    def groups(self, _: Link, groups: dict[str, Any]) -> None:
        self._core.groups_reported(groups)
        self._news.set()

    def _limits(self) -> Limits:
        return Limits(self.settings.concurrency_limits(), self.settings.number("CONCURRENCY_LIMIT_DEFAULT"))

    def _fresh_core(self) -> Matchmaker:
        return Matchmaker(os.urandom(8).hex(), self._limits())

    def _subscribe(self) -> None:
        self._core = self._fresh_core()
        self._collector.notify("negotiate")

    def _expire(self) -> None:
        if self._core.expire(time.time()):
            self._news.set()

    def _try_everything_again(self) -> None:
        self._core.forget_misfits()
        self._news.set()
        self._retry.within(self.settings.number("NEGOTIATOR_INTERVAL"))

    async def _negotiate(self) -> None:
        while True:
            await self._news.wait()
            self._news.clear()
            await in_slices(self._cycle())

    def _cycle(self) -> Generator[None]:
        for match in self._core.cycle(time.time()):
            if match is not None:
                offer = {"claim": match.id, "group": match.group, "job": match.job}
                self._collector.notify("relay", machine=match.machine, op="match", arguments=offer)
            yield


def main(name: str, settings: str, state: str) -> None:
    run_supervised(Negotiator, name, settings, state)
