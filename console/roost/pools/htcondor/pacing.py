"""Asking a daemon no more than it can spare."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

REST_FACTOR = 30  # a second of the daemon's work earns it this many of rest
LONGEST_REST = 300.0
_LEAST_WORK = 0.01  # it forks and authenticates for any query
_ROUND_TRIPS = 4  # the least rest, in times that the quickest answer took
_ANSWERS_KEPT = 200


class Pace:
    """Says when a daemon may be polled again.

    The time of its quickest answer is put down to starting a tool and to the network, and the rest to it.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._quickest = float("inf")
        self._rested_at = 0.0

    def charge(self, seconds: float, weight: float = 1.0) -> None:
        now = self._clock()
        self._quickest = min(self._quickest, seconds)
        work = (seconds - self._quickest + _LEAST_WORK) * weight
        earned = max(self._rested_at, now) + work * REST_FACTOR
        self._rested_at = min(max(earned, now + self._quickest * _ROUND_TRIPS), now + LONGEST_REST)

    @property
    def rest_left(self) -> float:
        return max(0.0, self._rested_at - self._clock())

    async def rest(self, at_least: float) -> None:
        await asyncio.sleep(at_least)
        while left := self.rest_left:  # others may ask meanwhile
            await asyncio.sleep(left)


class Answers:
    """While someone watches, a question is asked once between two changes, however many screens want it."""

    def __init__(self) -> None:
        self.watchers = 0
        self.round = 0
        self._kept: dict[Hashable, asyncio.Future[Any]] = {}
        self._coming: set[asyncio.Future[Any]] = set()

    async def to(self, question: Hashable, ask: Callable[[], Awaitable[T]]) -> T:
        """The answer is shared, so it must not be changed."""
        if not self.watchers:
            return await ask()
        answer = self._kept.pop(question, None)
        if answer is None or (answer.done() and (answer.cancelled() or answer.exception())):
            self._coming.add(answer := asyncio.ensure_future(ask()))
            answer.add_done_callback(self._came)
        self._kept[question] = answer
        if len(self._kept) > _ANSWERS_KEPT:
            del self._kept[next(iter(self._kept))]
        shared: T = await asyncio.shield(answer)
        return shared

    def forget(self) -> None:
        self._kept.clear()
        self.round += 1

    async def all_in(self) -> None:
        while self._coming:
            await asyncio.wait(self._coming)

    async def close(self) -> None:
        for answer in self._coming:
            answer.cancel()
        await self.all_in()

    def _came(self, answer: asyncio.Future[Any]) -> None:
        self._coming.discard(answer)
        if not answer.cancelled():
            answer.exception()  # whoever asked may have left


class Recent:
    """For what a screen follows several times a second: an answer stands until it has paid for itself."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[float, Any]] = {}

    async def answer(self, question: Hashable, ask: Callable[[], Awaitable[T]]) -> T:
        began = time.monotonic()
        self._kept = {each: kept for each, kept in self._kept.items() if kept[0] > began}
        if question not in self._kept:
            kept, answer = self._kept, await ask()
            now = time.monotonic()
            kept[question] = now + min(max((now - began) * REST_FACTOR, 1.0), LONGEST_REST), answer
            return answer
        recalled: T = self._kept[question][1]
        return recalled

    def forget(self) -> None:
        self._kept = {}


class Source:
    """What is known of one daemon for now, and when it may be asked again."""

    def __init__(self) -> None:
        self.pace = Pace()
        self.answers = Answers()
        self.recent = Recent()
        self.stirred = asyncio.Event()  # we have changed it
        self.wants_more = False  # a stage of reading was left for the next round

    def forget(self) -> None:
        self.answers.forget()
        self.recent.forget()

    def changed(self) -> None:
        self.forget()
        self.stirred.set()
