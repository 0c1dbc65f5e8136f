"""Listing jobs' images, and finding where jobs may move."""

from __future__ import annotations

from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from roost.pools.base import Capability, Pool
from roostd.ads import text_of
from roostd.lang.classad import Ad
from roostd.query import Query, Table

if TYPE_CHECKING:
    from roost.why.machines import Machine

CHECKPOINTING = (
    "JobUniverse =?= 1 || SuccessCheckpointExitCode isnt undefined"
    ' || WhenToTransferOutput =?= "ON_EXIT_OR_EVICT"'
)
_JOBS_EXAMINED = 50  # of those that are to move together


class Destination(NamedTuple):
    machine: str
    fits: bool
    obstacle: str  # empty if the jobs could start there now


def checkpointing(pool: Pool, jobs: Query) -> Query:
    """Those of the jobs that make checkpoints."""
    if Capability.CHECKPOINT in pool.missing:
        raise pool.unable(Capability.CHECKPOINT)
    both = f"({jobs.constraint}) && ({CHECKPOINTING})" if jobs.constraint else CHECKPOINTING
    return replace(jobs, constraint=both)


async def destinations(pool: Pool, jobs: Query) -> list[Destination]:
    from roost.why.machines import machines_of

    async with aclosing(pool.scan(Table.SLOTS, Query())) as batches:
        slots = [slot async for batch in batches for slot in batch]
    rows = (await pool.query(Table.JOBS, replace(jobs, limit=_JOBS_EXAMINED))).rows
    platforms = {text_of(slot, "Name"): text_of(slot, "CheckpointPlatform") for slot in slots}
    leaving = [_on_leaving(job, platforms.get(text_of(job, "RemoteHost"), "")) for job in rows]
    return [_destination(machine, leaving) for machine in machines_of(slots)]


def _on_leaving(job: Ad, platform: str) -> Ad:
    """A running job is frozen as it goes, and from then on needs a machine like the one that it left."""
    job = {name: value for name, value in job.items() if name != "MigrateTo"}
    return job | {"LastCheckpointPlatform": platform} if platform and job.get("JobUniverse") == 1 else job


def _destination(machine: Machine, jobs: list[Ad]) -> Destination:
    from roost.why.machines import Standing
    from roost.why.needs import clause_table

    standings = {machine.standing(job): job for job in jobs}
    if misfit := standings.get(Standing.MISFIT) or standings.get(Standing.UNWILLING):
        unmet = next((clause.text for clause in clause_table(misfit, [machine]) if not clause.passing), "")
        return Destination(machine.name, False, f"the job needs one that {unmet or 'suits it'}")
    obstacles = {
        Standing.DRAINING: "it is draining",
        Standing.OWNER: "its owner has it",
        Standing.BUSY: "it is busy",
    }
    return Destination(
        machine.name, True, next((obstacles[each] for each in obstacles if each in standings), "")
    )
