"""How one kind of job fares on each machine, and whether a machine's failures are its own.

A run of failures proves little: a sweep may have a stretch of bad arguments, and the machine that meets it
first takes it all. So a doubted machine is made to wait while later jobs go elsewhere, and is then given one
more. It is blamed only when it has failed such a turn several times over. Events are numbered, not timed.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from roostd.wire.runs import Standing

STREAK = 3  # failures in a row that may mean something
TURNS = 2
DOUBTING_CHANCE = 0.02  # that a sound machine would fail so many in a row
BLAMING_CHANCE = 1e-5  # that one would do so anywhere among the jobs that it is compared with
EXCUSES = 3  # other machines that have just begun to fail too; fewer may have broken together
COMPARED = 32  # the machines that last began such a job, so that a failure costs the same in any pool


@dataclass(slots=True)
class Streak:
    began: int
    length: int = 0
    latest_starts: deque[int] = field(default_factory=lambda: deque(maxlen=STREAK))
    turn_began: int = 0
    stopped_at: int = 0  # when the machine was last made to wait
    succeeded_since: int = 0  # jobs that began elsewhere in this turn
    turns: int = 0
    standing: Standing = "cleared"


@dataclass(slots=True)
class Showing:
    """Of one machine."""

    successes: int = 0
    failures: int = 0  # before its present streak
    streak: Streak | None = None
    running: dict[int, None] = field(default_factory=dict)  # by when each began, oldest first
    last_began: int = 0
    last_ended: int = 0

    @property
    def in_a_row(self) -> int:
        return self.streak.length if self.streak else 0

    def outlives(self, streak: Streak) -> bool:
        """A job here was running before the streak's last few began, and still is."""
        return bool(self.running) and next(iter(self.running)) < streak.latest_starts[0]


class Evidence:
    def __init__(self) -> None:
        self.machines: dict[str, Showing] = {}  # the last to begin a job is last
        self._doubted: dict[str, Streak] = {}
        self._events = 0

    def began(self, machine: str) -> int:
        """Returns the number by which the job's end is to be told."""
        self._events = number = self._events + 1
        showing = self.machines.pop(machine, None) or Showing()
        self.machines[machine] = showing
        showing.running[number], showing.last_began = None, number
        return number

    def ended(self, machine: str, began: int, succeeded: bool | None) -> list[tuple[str, Standing]]:
        """`succeeded` is None for a run that shows nothing. Returns what machines are to be told."""
        self._events += 1
        showing, news = self.machines[machine], list[tuple[str, Standing]]()
        del showing.running[began]
        if succeeded:
            showing.successes, showing.last_ended = showing.successes + 1, self._events
            if streak := showing.streak:
                showing.failures, showing.streak = showing.failures + streak.length, None
                news += self._clear(machine, streak)
        elif succeeded is False:
            news += self._failed(machine, showing, began)
        if self._doubted:
            news += self._review(machine, began if succeeded else 0)
        return news

    def starts_elsewhere(self, tried: list[str]) -> bool:
        return any(
            not showing.streak and (showing.running or showing.successes)
            for name, showing in islice(reversed(self.machines.items()), COMPARED)
            if name not in tried
        )

    def successes_beside(self, machine: str) -> int:
        return sum(showing.successes for name, showing in self.machines.items() if name != machine)

    def _failed(self, machine: str, showing: Showing, began: int) -> list[tuple[str, Standing]]:
        streak = showing.streak = showing.streak or Streak(began)
        streak.length += 1
        streak.latest_starts.append(began)
        if streak.length < STREAK or began < streak.stopped_at:  # it was under way when the machine was told
            return []
        if not self._is_suspect(machine, streak):
            return [] if streak.standing == "blamed" else self._clear(machine, streak)
        streak.stopped_at = self._events
        if streak.standing == "blamed" or self._is_proven(machine, streak):
            streak.standing = "blamed"
            self._doubted.pop(machine, None)
        elif machine not in self._doubted:
            streak.standing, streak.turn_began, streak.succeeded_since = "doubted", self._events, 0
            self._doubted[machine] = streak
        return [(machine, streak.standing)]

    def _review(self, witness: str, success_began: int) -> Iterator[tuple[str, Standing]]:
        for machine, streak in list(self._doubted.items()):
            if machine == witness:
                continue
            if not (success_began or self._is_suspect(machine, streak)):
                yield from self._clear(machine, streak)
            elif success_began > streak.turn_began:
                streak.succeeded_since += 1
                # Each wait is longer, so that turns cannot keep in step with a pattern in the sweep.
                if streak.succeeded_since > streak.turns:
                    streak.turns += 1
                    del self._doubted[machine]
                    yield machine, "retried"

    def _clear(self, machine: str, streak: Streak) -> list[tuple[str, Standing]]:
        self._doubted.pop(machine, None)
        was, streak.standing, streak.turns = streak.standing, "cleared", 0
        return [] if was == "cleared" else [(machine, "cleared")]

    def _others(self, machine: str) -> list[Showing]:
        latest = islice(reversed(self.machines.items()), COMPARED)
        return [showing for name, showing in latest if name != machine]

    def _is_suspect(self, machine: str, streak: Streak) -> bool:
        failures = jobs = 0
        sound, downturns = [], []  # when each other machine last began a job, or began to fail
        for other in self._others(machine):
            if other.in_a_row < STREAK or other.outlives(streak):
                failures += other.failures + other.in_a_row
                jobs += other.failures + other.in_a_row + other.successes + len(other.running)
                # One that has done nothing since the last wait began is no reason for another.
                if other.running or other.last_ended > streak.stopped_at:
                    sound.append(other.last_began)
            elif other.streak and other.successes:  # it has run them, so the jobs may have turned bad
                failures += other.failures
                jobs += other.failures + other.successes
                downturns.append(other.streak.began)
        last_sound_start = max(sound, default=0)
        excuses = sum(began > last_sound_start for began in downturns)
        return excuses < min(len(sound), EXCUSES) and _chance(failures, jobs, streak) < DOUBTING_CHANCE

    def _is_proven(self, machine: str, streak: Streak) -> bool:
        """By jobs that have ended. A fellow suspect's failures say nothing of the jobs."""
        failures = jobs = 0
        for other in self._others(machine):
            is_suspect = other.streak and other.streak.standing != "cleared"
            own = other.failures + (0 if is_suspect else other.in_a_row)
            failures, jobs = failures + own, jobs + own + other.successes
        return streak.turns >= TURNS and _chance(failures, jobs, streak) * jobs < BLAMING_CHANCE


def _chance(failures: int, jobs: int, streak: Streak) -> float:
    """Of the streak, if these jobs fail as often there as elsewhere."""
    return ((failures + 1) / (jobs + 2)) ** streak.length
