"""Starters' requests for their jobs' files. Each is carried out with the owner's rights."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from roostd.ads import value_of
from roostd.errors import RoostError
from roostd.schedd.agents import Agents
from roostd.schedd.job_files import ATTRIBUTES
from roostd.schedd.jobs import Job, run_and_node
from roostd.wire.framing import Message
from roostd.wire.link import Link

_STEPS = ("list_inputs", "read_input", "stream_output", "stage_output", "commit_outputs")


class Transfers:
    def __init__(self, agents: Agents, job_running: Callable[[Link, str], Job | None]) -> None:
        self._agents, self._job_running = agents, job_running

    async def transfer(self, link: Link, run: str, step: str, **arguments: Any) -> Message:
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
