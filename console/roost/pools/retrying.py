"""Retrying a workflow of Roost's own runner, which may be ending just as it is asked."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import aclosing

from roost.pools.base import Pool
from roostd.ads import integer_of
from roostd.dagman.launch import RETRIES_ASKED, RETRIES_HEEDED
from roostd.errors import RoostError
from roostd.jobs import Action, JobId, JobStatus
from roostd.query import Query

PATIENCE = 30.0


async def retry(pool: Pool, job: JobId, on_note: Callable[[str], object]) -> int:
    one, run = Query((str(job),)), await pool.job(job)
    if run["JobStatus"] == JobStatus.HELD:
        raise RoostError(f"Workflow {job} is held. Release it first.")
    if run["JobStatus"] == JobStatus.SUSPENDED:
        raise RoostError(f"Workflow {job} is suspended. Run `roost continue {job}` first.")
    if "CompletionDate" not in run:
        request = integer_of(run, RETRIES_ASKED) + 1
        outcome = await pool.edit(one, {RETRIES_ASKED: str(request)})
        run = await pool.job(job)
        if not outcome.done and run["JobStatus"] not in (JobStatus.REMOVED, JobStatus.COMPLETED):
            raise RoostError(" ".join(outcome.problems))
        try:
            if await asyncio.wait_for(_is_heeded(pool, job, request), PATIENCE):
                return job.cluster
        except asyncio.TimeoutError:
            # The runner may have the request already, so it cannot be taken back.
            raise RoostError(
                f"Workflow {job} has not answered. It will still retry its failed nodes, unless it is "
                f"ending. `roost dag status {job}` shows which."
            ) from None
    outcome = await pool.act(Action.RESUBMIT, one)
    if not outcome.clusters:
        raise RoostError(" ".join(outcome.problems))
    for note in outcome.problems:  # of a copy that was made: what the submit filter said
        on_note(note)
    return outcome.clusters[0]


async def _is_heeded(pool: Pool, job: JobId, request: int) -> bool:
    """False if the runner ends instead."""
    async with aclosing(pool.watch()) as changes:
        async for _ in changes:
            run = await pool.job(job)
            if integer_of(run, RETRIES_HEEDED) >= request:
                return True
            if "CompletionDate" in run:
                break
    return False
