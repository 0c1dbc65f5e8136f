"""The few words in each row that say why a job waits, is held or failed."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence

from roost.display import job_id
from roost.pools.base import Pool
from roost.tui.rows import Row
from roost.tui.screens.jobs.cells import state_of
from roost.tui.screens.jobs.tree import is_batch
from roost.why import Reasons
from roostd.ads import integer_of
from roostd.jobs import JobStatus
from roostd.lang.classad import Ad
from roostd.query import Query, Table

_HELD = f"JobStatus == {JobStatus.HELD.value}"
_FAILED = "ExitBySignal =?= true || ExitCode != 0"
MILESTONES = (
    "JobStatus",
    "EnteredCurrentStatus",
    "NumJobStarts",
    "Requirements",
    "RequestMemory",
    "ExpectedStart",
)
# Finding reasons reads every machine, so the larger the pool, the less often it is done.
_LEAST_REST, _LONGEST_REST, _REST_FACTOR = 2.5, 60.0, 200


class Spokesjobs:
    """For each batch, the job that best shows how it is doing: a held or failed one, else the first."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._chosen: dict[str, str] = {}

    async def of(self, row: Row) -> Ad | None:
        if not is_batch(row.ad):
            return row.ad
        table, constraint = _where_to_look(row.ad)
        # Asking after the job chosen last time spares the pool a search of the whole batch.
        for name in filter(None, (self._chosen.pop(row.key, None), row.key)):
            page = await self._pool.query(table, Query(names=(name,), constraint=constraint, limit=1))
            if page.rows:
                if constraint:
                    self._chosen[row.key] = job_id(page.rows[0])
                return page.rows[0]
        return None


def _where_to_look(batch: Ad) -> tuple[Table, str]:
    queued = {name: integer_of(batch, f"Jobs{name}") for name in ("Idle", "Running", "Suspended", "Held")}
    if not any(queued.values()):
        return Table.HISTORY, _FAILED if integer_of(batch, "JobsFailed") else ""
    mixed = 0 < queued["Held"] < sum(queued.values())
    return Table.JOBS, _HELD if mixed else ""


class Notes:
    """Reasons take longer to find than rows, so a row shows its last one until the new one is known."""

    def __init__(self, pool: Pool) -> None:
        self.spokesjobs = Spokesjobs(pool)
        self._reasons = Reasons(pool)
        self._known: dict[str, str] = {}
        self._good_until = 0.0

    @property
    def are_stale(self) -> bool:
        """Why a job waits changes with the machines, though the job does not."""
        return time.monotonic() > self._good_until

    def recall(self, rows: Sequence[Row]) -> bool:
        """True if every row that can have a reason has one that is known."""
        notes = [(row, self._known.get(_situation(row))) for row in rows if _has_reason(row.ad)]
        for row, note in notes:
            row.note = note or ""
        return all(note is not None for _, note in notes)

    async def learn(self, rows: Sequence[Row]) -> bool:
        """True if there is something new to show."""
        began, stale = time.monotonic(), self.are_stale
        wanted = {_situation(row): row for row in rows if _has_reason(row.ad)}
        asked = {key: row for key, row in wanted.items() if stale or key not in self._known}
        jobs = await asyncio.gather(*map(self.spokesjobs.of, asked.values()))
        speaking = {key: job for key, job in zip(asked, jobs, strict=True) if job}
        reasons = dict(zip(speaking, await self._reasons.of(list(speaking.values())), strict=True))
        self._known = {key: note for key, note in (self._known | reasons).items() if key in wanted}
        if stale:
            rest = (time.monotonic() - began) * _REST_FACTOR
            self._good_until = time.monotonic() + min(max(rest, _LEAST_REST), _LONGEST_REST)
        return any(row.note != self._known.get(key, "") for key, row in wanted.items())


def _has_reason(ad: Ad) -> bool:
    return not is_batch(ad) or state_of(ad) in ("Idle", "Failed") or integer_of(ad, "JobsHeld") > 0


def _situation(row: Row) -> str:
    """Changes when a known reason may no longer hold."""
    return repr((row.key, state_of(row.ad), bool(row.ad.get("JobsHeld")), *map(row.ad.get, MILESTONES)))
