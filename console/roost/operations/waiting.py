"""Waiting for jobs to end."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING

from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.pools.base import Pool, Tally
    from roostd.jobs import JobId

# A shorter timeout still gets the pool's first answer, so that a timeout of 0 asks how things stand.
_FIRST_ANSWER_SECONDS = 10.0


async def settle(
    pool: Pool,
    jobs: Sequence[JobId],
    timeout: float | None = None,
    report: Callable[[Tally], None] = lambda _: None,
) -> Tally:
    """Wait until each job has ended or is held. If time runs out first, the result is not `settled`."""
    loop = asyncio.get_running_loop()
    started = loop.time()
    async with aclosing(pool.progress(tuple(map(str, jobs)))) as tallies:
        tally = await _first(tallies, timeout)
        report(tally)
        while not tally.settled:
            left = None if timeout is None else started + timeout - loop.time()
            try:
                tally = await asyncio.wait_for(anext(tallies), left)
            except asyncio.TimeoutError:
                break
            report(tally)
    return tally


async def try_fetch(pool: Pool, jobs: Sequence[JobId], warn: Callable[[str], None]) -> None:
    """Whoever only waits may not be at the computer that submitted, so this cannot fail the wait."""
    for job in jobs:
        try:
            await pool.fetch(job)
        except RoostError as error:
            warn(f"The results of {job} were not fetched. {error}")


async def _first(tallies: AsyncIterator[Tally], timeout: float | None) -> Tally:
    patience = None if timeout is None else max(timeout, _FIRST_ANSWER_SECONDS)
    try:
        return await asyncio.wait_for(anext(tallies), patience)
    except asyncio.TimeoutError:
        raise TimeoutError(f"The pool did not answer within {patience:g} s.") from None
