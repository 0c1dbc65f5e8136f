"""Finding the manager that leads, and noticing when it falls silent."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from roostd.errors import PoolUnavailable, RoostError
from roostd.wire.link import Link, Streams

HEAD_START = 0.1  # of each candidate over the next, so that the first manager is chosen if both lead
ASKING_PAUSE = 0.5
ANSWER_SECONDS = 10.0
LAST_CHANCE = 0.2

Found = TypeVar("Found")

_asking: set[asyncio.Task[None]] = set()


async def first_to_answer(candidates: Sequence[Callable[[], Awaitable[Found]]], until: float = 0) -> Found:
    """Asks them side by side, since a dead one takes long to fail.

    Gives up once each has failed, and the monotonic clock has passed `until`.
    """
    outcome: asyncio.Future[Found] = asyncio.get_running_loop().create_future()
    failures: dict[int, PoolUnavailable] = {}

    async def keep_asking(place: int) -> None:
        await asyncio.sleep(place * HEAD_START)
        while not outcome.done():
            try:
                found = await candidates[place]()
            except PoolUnavailable as error:
                failures[place] = error
                if len(failures) == len(candidates) and time.monotonic() >= until:
                    raise failures[0] from None
                await asyncio.sleep(ASKING_PAUSE)
            else:
                if not outcome.done():
                    outcome.set_result(found)

    def end(task: asyncio.Task[None]) -> None:
        _asking.discard(task)
        if not task.cancelled() and (error := task.exception()) and not outcome.done():
            outcome.set_exception(error)

    # Those that lose finish their question: a handshake that is cut off is logged at the other end.
    for place in range(len(candidates)):
        _asking.add(task := asyncio.create_task(keep_asking(place)))
        task.add_done_callback(end)
    return await outcome


async def ask_if_it_leads(streams: Streams, host: str, request: str) -> float:
    """Returns the longest silence that is no sign of its death, or 0 if it makes no such promise."""
    link = Link(*streams, f"the collector of {host}").greet()
    try:
        answer = await asyncio.wait_for(link.call(request), ANSWER_SECONDS)
    except asyncio.TimeoutError:
        raise PoolUnavailable(f"The collector of {host} does not answer.") from None
    except PoolUnavailable:
        raise
    except RoostError:  # it is an older release, or it turns us away, as it will say again
        return 0
    finally:
        link.close()
    if not answer["leads"]:
        raise PoolUnavailable(f"{host} is standing by, and no other manager answers.")
    return float(answer["patience"])


class Watched:
    """A reader that gives up on silence. TCP would take longer, and never notices a frozen process."""

    def __init__(self, streams: Streams, host: str, patience: float) -> None:
        self._reader, self._writer = streams
        self._host, self._patience = host, patience
        self._timer: asyncio.TimerHandle | None = None
        self._gave_up = False

    async def read(self, n: int) -> bytes:
        self._timer = asyncio.get_running_loop().call_later(self._patience, self._listen_once_more)
        try:
            received = await self._reader.read(n)
        finally:
            self._timer.cancel()
        if self._gave_up:
            raise PoolUnavailable(f"The collector of {self._host} has been silent for {self._patience:g} s.")
        return received

    def _listen_once_more(self) -> None:
        """It may be this process that stood still."""
        self._timer = asyncio.get_running_loop().call_later(LAST_CHANCE, self._give_up)

    def _give_up(self) -> None:
        self._gave_up = True
        self._writer.transport.abort()
