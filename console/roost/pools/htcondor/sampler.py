"""The machines' past. HTCondor keeps none, so whoever is watching records it on this computer."""

from __future__ import annotations

import asyncio
import re
import sqlite3
import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, closing, contextmanager, suppress

from roost.folders import state_folder
from roost.pools.base import Sample, StateChange
from roost.pools.htcondor.collector import Collector, machines_of, totals_of
from roostd.ads import number_of, text_of
from roostd.collector.core import SILENT, Transition
from roostd.collector.samples import Stretch
from roostd.collector.store import UsageStore
from roostd.errors import PoolUnavailable, RoostError
from roostd.lang.classad import Ad

KINDS = ("machines", "activity", "cores")
CONSOLE_INTERVAL = 10.0
_GRACE = 3  # intervals; a longer pause, as when a laptop sleeps, is a gap


class Sampler:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._path = (
            state_folder() / "samples" / (re.sub(r"[^\w.@-]+", "_", collector.tools.host.address) + ".db")
        )
        self._states: dict[str, tuple[str, str]] = {}

    async def keep_up(self) -> None:
        """For a console, whose graphs say so if the file cannot be used."""
        with suppress(RoostError):
            async with aclosing(self.record(CONSOLE_INTERVAL)) as samples:
                async for _ in samples:
                    pass

    async def record(self, interval: float) -> AsyncGenerator[Sample]:
        """Once it has reached the pool, it outlasts an outage."""
        slots, since = await self._collector.standing(), time.time()
        pause = min(interval, 1.0)  # so that a graph has something to show at once
        while True:
            await asyncio.sleep(pause)
            pause, now = interval, time.time()
            if now - since <= interval * _GRACE:
                yield self._store(slots, since, now)
            while True:
                with suppress(PoolUnavailable):
                    slots = await self._collector.standing()
                    break
                await asyncio.sleep(interval)
                now = time.time()
            since = now

    def stretches(self, start: float, end: float) -> list[Stretch]:
        with self._opened() as store:
            return store.stretches(start, end, time.time())

    def timeline(self, machine: str, start: float) -> list[StateChange]:
        with self._opened() as store:
            return [StateChange(*change) for change in store.timeline(machine, start)]

    def _store(self, slots: Sequence[Ad], start: float, end: float) -> Sample:
        totals = totals_of(slots)
        series = {f"{kind}.{name}": float(count) for kind in KINDS for name, count in totals[kind].items()}
        with self._opened() as store:
            store.add(
                Stretch(start, end, end - start, {name: n * (end - start) for name, n in series.items()})
            )
            store.add_transitions(list(self._transitions(store, slots, start)))
        return Sample(start, end - start, series)

    def _transitions(self, store: UsageStore, slots: Sequence[Ad], now: float) -> Iterator[Transition]:
        machines = {text_of(row, "Name"): row for row in machines_of(slots)}
        for name in self._states.keys() - machines.keys():
            del self._states[name]
            yield Transition(name, now, SILENT, "Idle")
        for name, row in machines.items():
            state = text_of(row, "State"), text_of(row, "Activity")
            if self._states.get(name) != state:
                self._states[name] = state
                last = next(reversed(store.timeline(name, now)), (0.0, "", ""))  # another sampler's, perhaps
                entered = number_of(row, "EnteredCurrentActivity")
                if last[1:] != state:
                    yield Transition(name, entered if last[0] < entered < now else now, *state)

    @contextmanager
    def _opened(self) -> Iterator[UsageStore]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with closing(UsageStore(self._path)) as store:
                yield store
        except (OSError, sqlite3.Error) as error:
            raise RoostError(f"Cannot keep samples in {self._path}: {error}.") from None
