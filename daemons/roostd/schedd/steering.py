"""Clients' requests about checkpoints."""

from __future__ import annotations

from typing import Any

from roostd.ads import text_of
from roostd.ckpt.images import IN_PLACE, checkpoint_kind, images_of, takes_orders
from roostd.errors import RoostError
from roostd.jobs import ON_A_MACHINE
from roostd.query import Query
from roostd.schedd.core import vacate
from roostd.schedd.desk import Desk
from roostd.schedd.jobs import IDLE, REMOVED, RUNNING, SUSPENDED, Job
from roostd.schedd.writers import Writers
from roostd.wire.framing import Message
from roostd.wire.link import Link

PROBLEMS_NAMED = 20


class Steering:
    def __init__(self, desk: Desk, writers: Writers) -> None:
        self._desk, self._writers = desk, writers
        self._checkpoints = desk.scheduler.checkpoints

    async def checkpoint(self, link: Link, query: dict[str, Any]) -> Message:
        """Answers when each image is safely stored, or has failed."""
        desk = self._desk
        before: dict[Job, tuple[object, ...]] = {}
        unfit: list[Job] = []  # the first, whose reason stands for all

        def order(job: Job, now: float) -> bool:
            run = job.run
            is_staying = job.status in (RUNNING, SUSPENDED) and not (run and run.stop)
            if not (run and is_staying and run.machine in desk.startds and takes_orders(job.ad())):
                unfit[:] = unfit or [job]
                return False
            desk.queue.order(run.machine, "checkpoint_run", claim=run.claim)
            before[job] = _progress(job)
            return True

        outcome, jobs = await self._writers.apply(link, Query(**query), order, self._why_no_checkpoint)
        if query.get("names") and not (jobs or outcome["problems"]):
            outcome["problems"] += map(self._why_no_checkpoint, unfit)
        for job in jobs:
            while _progress(job) == before[job]:
                await desk.changes.next(None)
        failed = [job for job in jobs if job.count("NumCkpts") == before[job][0]]
        outcome["done"] -= len(failed)
        outcome["problems"] += [
            f"Job {job} was not checkpointed: {_failure(job)}." for job in failed[:PROBLEMS_NAMED]
        ]
        if len(failed) > PROBLEMS_NAMED:
            outcome["problems"].append(f"Nor were {len(failed) - PROBLEMS_NAMED:,} more.")
        return outcome

    async def migrate(self, link: Link, query: dict[str, Any], machine: str) -> Message:
        queue = self._desk.queue

        def send(job: Job, now: float) -> bool:
            if job.status not in (IDLE, RUNNING, SUSPENDED) or (job.run and job.run.machine == machine):
                return False
            self._checkpoints.send_to(job, machine, now)
            if job.run and not job.run.stop:
                vacate(queue, job, f"moved to {machine} (by user {link.peer})")
            return True

        def why_not(job: Job) -> str:
            if job.run and job.run.machine == machine:
                return f"Job {job} is on {machine} already."
            return f"Job {job} is neither running nor idle."

        return (await self._writers.apply(link, Query(**query), send, why_not))[0]

    async def rollback(self, link: Link, query: dict[str, Any], number: int | None) -> Message:
        def choices(job: Job) -> list[int]:
            images = images_of(job.own)
            return [image["Number"] for image in images if image["Server"] != IN_PLACE or number is None]

        def roll_back(job: Job, now: float) -> bool:
            numbers = choices(job)
            if job.status == REMOVED or not numbers or number not in (None, 0, *numbers):
                return False
            self._checkpoints.roll_back(job, numbers[-1] if number is None else number, now)
            return True

        def why_not(job: Job) -> str:
            if job.status == REMOVED:
                return f"Job {job} is being removed."
            if numbers := choices(job):
                return f"Job {job} has no checkpoint {number}. It has {', '.join(map(str, numbers))}."
            if images_of(job.own):
                return f"Job {job} keeps its checkpoint in its own folder, so the pool has no older one."
            return f"Job {job} has no checkpoint yet."

        return (await self._writers.apply(link, Query(**query), roll_back, why_not))[0]

    async def prune(self, link: Link, query: dict[str, Any], keep: int) -> Message:
        if keep < 1:
            raise RoostError("A job's newest image stays until it ends. To start afresh, roll it back to 0.")
        outcome, _ = await self._writers.apply(
            link,
            Query(**query),
            lambda job, _: self._checkpoints.prune(job, keep),
            lambda job: f"Job {job} has no older images.",
        )
        return outcome

    def _why_no_checkpoint(self, job: Job) -> str:
        ad = job.ad()
        if checkpoint_kind(ad) is None:
            return f"Job {job} cannot be checkpointed. Submit it with universe = standard."
        if not takes_orders(ad):
            return f"Job {job} makes its own checkpoints, and has no checkpoint_sig to be asked with."
        if job.status not in ON_A_MACHINE or job.run is None:
            return f"Job {job} is not running."
        if job.run.machine not in self._desk.startds:
            return f"The machine that runs job {job} is not answering."
        return f"Job {job} is leaving its machine already."


def _progress(job: Job) -> tuple[object, ...]:
    return job.count("NumCkpts"), job.count("NumCkptFailures"), job.run and job.run.id


def _failure(job: Job) -> str:
    return text_of(job.own, "LastCheckpointError").rstrip(".") or "its run ended first"
