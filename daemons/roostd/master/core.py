"""Which daemons should be running, and what to do about those that are not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from roostd.lang.classad import Ad


class Rules(NamedTuple):
    first_pause: float
    pause_factor: float
    longest_pause: float
    forgiven_after: float
    graceful_timeout: float
    fast_timeout: float


class Force(IntEnum):
    NONE = 0
    GRACEFUL = 1
    FAST = 2
    KILL = 3


class Start(NamedTuple):
    daemon: str


class Stop(NamedTuple):
    daemon: str
    force: Force


class Died(NamedTuple):
    daemon: str
    how: str
    pause: float


class Finish(NamedTuple):
    pass


Effect = Start | Stop | Died | Finish


@dataclass
class Child:
    name: str
    listed: bool = True
    off: bool = False  # an admin has stopped it
    running: bool = False
    started_at: float = 0
    start_at: float = 0
    deaths_in_a_row: int = 0
    restarts: int = 0
    last_exit: str = ""
    last_exit_at: float = 0
    force: Force = Force.NONE
    escalate_at: float = 0

    def ad(self) -> Ad:
        ad: Ad = {"Name": self.name, "Restarts": self.restarts}
        if self.running:
            ad.update(State="Stopping" if self.force else "Running", DaemonStartTime=int(self.started_at))
        elif self.off:
            ad.update(State="Off")
        else:
            ad.update(State="Waiting", NextStart=int(self.start_at))
        if self.last_exit:
            ad.update(LastExit=self.last_exit, LastExitTime=int(self.last_exit_at))
        return ad


class Supervisor:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.children: dict[str, Child] = {}
        self.stopping = Force.NONE

    def configure(self, daemons: Sequence[str], rules: Rules, now: float) -> list[Effect]:
        self.rules = rules
        listed = {name: self.children.get(name) or Child(name) for name in daemons}
        self.children = listed | self.children
        for child in self.children.values():
            child.listed = child.name in listed
            child.start_at = now  # the new settings may be the cure
        return self.tick(now)

    def exited(self, name: str, how: str, now: float) -> list[Effect]:
        child = self.children[name]
        planned = child.force or self.stopping
        child.running, child.force, child.start_at = False, Force.NONE, now
        if planned:
            return self.tick(now)
        if now - child.started_at >= self.rules.forgiven_after:
            child.deaths_in_a_row = 0
        growth = self.rules.pause_factor ** min(child.deaths_in_a_row, 64)
        pause = min(self.rules.first_pause * growth, self.rules.longest_pause)
        child.deaths_in_a_row += 1
        child.restarts += 1
        child.start_at, child.last_exit, child.last_exit_at = now + pause, how, now
        return [Died(name, how, pause), *self.tick(now)]

    def restart(self, name: str, now: float) -> list[Effect]:
        child = self.children[name]
        child.off = False
        return list(self._press(child, Force.GRACEFUL, now)) if child.running else self.hurry(name, now)

    def switch(self, name: str, on: bool, now: float) -> list[Effect]:
        self.children[name].off = not on
        return self.hurry(name, now)

    def hurry(self, name: str, now: float) -> list[Effect]:
        """Someone needs this daemon, so do not sit out its pause."""
        self.children[name].start_at = now
        return self.tick(now)

    def stop(self, fast: bool, now: float) -> list[Effect]:
        self.stopping = max(self.stopping, Force.FAST if fast else Force.GRACEFUL)
        return self.tick(now)

    def clock_was_set(self, step: float) -> None:
        for child in self.children.values():
            child.started_at += step
            child.start_at += step
            child.escalate_at += step

    def tick(self, now: float) -> list[Effect]:
        self.children = {name: c for name, c in self.children.items() if c.listed or c.running}
        running = [child for child in self.children.values() if child.running]
        if self.stopping and not running:
            return [Finish()]
        # Startds go first, so that the schedd hears how their jobs ended.
        leaving = [child for child in running if child.name.startswith("startd")] or running
        effects: list[Effect] = []
        for child in self.children.values():
            if child.running:
                wanted = self.stopping if child in leaving else Force.NONE
                if child.off or not child.listed:
                    wanted = max(wanted, Force.GRACEFUL)
                effects += self._press(child, wanted, now)
            elif not (self.stopping or child.off) and now >= child.start_at:
                child.running, child.started_at = True, now
                effects.append(Start(child.name))
        return effects

    def next_deadline(self) -> float | None:
        children = self.children.values()
        starts = [c.start_at for c in children if not (c.running or c.off or self.stopping)]
        return min(
            starts + [c.escalate_at for c in children if Force.NONE < c.force < Force.KILL], default=None
        )

    def _press(self, child: Child, wanted: Force, now: float) -> Iterator[Effect]:
        if Force.NONE < child.force < Force.KILL and now >= child.escalate_at:
            wanted = Force(child.force + 1)
        if wanted > child.force:
            patience = self.rules.graceful_timeout if wanted is Force.GRACEFUL else self.rules.fast_timeout
            child.force, child.escalate_at = wanted, now + patience
            yield Stop(child.name, wanted)
