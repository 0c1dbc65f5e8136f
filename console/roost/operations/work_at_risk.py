"""What an eviction would cost, to be said before it is ordered."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable
from contextlib import aclosing
from typing import NamedTuple

from roost.display import counted, duration
from roost.pools.base import Pool
from roostd.ads import number_of
from roostd.ckpt.images import takes_orders, unsaved_work
from roostd.lang.classad import Ad, quote
from roostd.query import Query, Table

ATTRS = (
    *("JobStatus", "JobUniverse", "SuccessCheckpointExitCode", "WhenToTransferOutput", "CheckpointSig"),
    *("JobCurrentStartDate", "JobCurrentStartExecutingDate", "UnsavedSince", "LastSuspensionTime"),
    "LastCheckpointError",
)
_RUNNING = "(JobStatus == 2 || JobStatus == 7)"


class Risk(NamedTuple):
    losing: int = 0  # jobs that go back to their last checkpoint, or to their start
    lost: float = 0  # seconds
    saving: int = 0  # jobs that are checkpointed as they leave
    saved: float = 0

    def __str__(self) -> str:
        """Empty if no job is running."""
        parts = []
        if self.losing:
            parts.append(f"{counted(self.losing, 'job')} would lose {duration(self.lost)} of work.")
        if self.saving:
            loss = "so none of its" if self.saving == 1 else "so none of their"
            parts.append(
                f"{counted(self.saving, 'job')} will be checkpointed first, "
                f"{loss} {duration(self.saved)} of unsaved work is lost."
            )
        return " ".join(parts)


def unsaved(job: Ad, now: float) -> float:
    """Seconds that a job has run since its last checkpoint, or its start."""
    if job.get("JobStatus") not in (2, 7):
        return 0
    started = number_of(job, "JobCurrentStartExecutingDate", now)
    return unsaved_work(job, now, max(started, number_of(job, "JobCurrentStartDate")))


def risk_of(jobs: Iterable[Ad], now: float, checkpointing: bool = True) -> Risk:
    """A job whose last checkpoint failed is not counted on to make the next."""
    losing: list[float] = []
    saving: list[float] = []
    for job in jobs:
        saves = checkpointing and takes_orders(job) and not job.get("LastCheckpointError")
        (saving if saves else losing).append(unsaved(job, now))
    return Risk(len(losing), sum(losing), len(saving), sum(saving))


async def of_jobs(pool: Pool, jobs: Query, checkpointing: bool = True) -> Risk:
    constraint = f"({jobs.constraint}) && {_RUNNING}" if jobs.constraint else _RUNNING
    running = Query(jobs.names, constraint, jobs.text, attrs=ATTRS)
    async with aclosing(pool.scan(Table.JOBS, running)) as batches:
        return risk_of([job async for batch in batches for job in batch], time.time(), checkpointing)


async def of_machines(pool: Pool, machines: Iterable[str]) -> Risk:
    names = list(machines)
    listed, pattern = ", ".join(map(quote, names)), quote(f"@({'|'.join(map(re.escape, names))})(,|$)")
    # A slot's name is "slot1_2@" and then its machine's.
    on_them = f"member(splitSlotName(RemoteHost)[1], {{{listed}}}) || regexp({pattern}, AllRemoteHosts)"
    return await of_jobs(pool, Query(constraint=on_them))
