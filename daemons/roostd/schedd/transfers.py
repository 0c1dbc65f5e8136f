"""Starters' requests for their jobs' files. Each is carried out with the owner's rights."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from roostd.ads import text_of, value_of
from roostd.errors import NoRoom, RoostError
from roostd.schedd.desk import Desk
from roostd.schedd.job_files import ATTRIBUTES
from roostd.schedd.jobs import Job, run_and_node
from roostd.shell.room import RETRY_SECONDS
from roostd.wire.framing import Message
from roostd.wire.link import Link

LONGEST_PAUSE = 60.0
_STEPS = ("list_inputs", "read_input", "stream_output", "stage_output", "commit_outputs")


class Transfers:
    def __init__(self, desk: Desk, job_running: Callable[[Link, str], Job | None]) -> None:
        self._desk, self._agents, self._job_running = desk, desk.agents, job_running
        self._waiting: dict[str, str] = {}  # by run, what waits for room

    async def transfer(self, link: Link, run: str, step: str, **arguments: Any) -> Message:
        """Results are worth more than their slot, so they wait there a while for a disk that is full."""
        clock = asyncio.get_running_loop().time
        began = clock()
        try:
            while True:
                try:
                    return await self._try(link, run, step, arguments)
                except NoRoom as error:
                    waited = clock() - began
                    if waited >= self._desk.network.settings.number("MAX_OUTPUT_WAIT"):
                        raise
                    if (job := self._job_running(link, run)) and run not in self._waiting:
                        where = f"{job.cluster.owner}'s job {job}, in {text_of(job.ad(), 'Iwd')}"
                        self._waiting[run] = f"There is no room for the output of {where}: {error}"
                        self._complain()
                await asyncio.sleep(min(RETRY_SECONDS + waited / 10, LONGEST_PAUSE))
        finally:
            if self._waiting.pop(run, None):
                self._complain()

    def _complain(self) -> None:
        first, more = next(iter(self._waiting.values()), ""), len(self._waiting) - 1
        those = f"It and {more:,} more wait on their machines" if more else "It waits on its machine"
        self._desk.complain("output", first and f"{first} {those} until there is, or MAX_OUTPUT_WAIT ends.")

    async def _try(self, link: Link, run: str, step: str, arguments: dict[str, Any]) -> Message:
        def job() -> Job:
            if (found := self._job_running(link, run)) is None:
                raise RoostError("This run has been given up.")
            return found

        if step not in _STEPS:
            raise RoostError(f"A transfer has no step {step!r}.")
        if step != "commit_outputs":
            return await self._do(job(), run, step, **arguments)
        prepared = await self._do(job(), run, "prepare", **arguments)
        # Asked for again, since a run that was superseded meanwhile must not overwrite anything.
        return await self._do(job(), run, "place", **prepared)

    async def close(self, job: Job, run: str) -> None:
        with suppress(RoostError):
            await self._do(job, run, "clean_up")

    async def _do(self, of: Job, run: str, step: str, /, **arguments: Any) -> Message:
        ad = of.matched_ad(run_and_node(run)[1])
        job = {name: value_of(ad, name) for name in ATTRIBUTES if name in ad}
        return await self._agents.do(of.cluster.account, "transfer", run=run, job=job, step=step, **arguments)
