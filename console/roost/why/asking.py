"""Reading from a pool what the analysis needs, and no more."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence

from roost.pools.base import Outcome, Pool
from roost.troubles import TROUBLED, Trouble, troubles_of
from roost.why.broken import failed_on
from roost.why.diagnosis import after_earlier_runs, explanation_of, shows_stderr, status_of, why_not_idle
from roost.why.ended import STDERR_BYTES, stderr_tail
from roost.why.findings import Clause, Explanation, Finding, MachineCount, Remedy
from roost.why.held import is_over_memory
from roost.why.machines import Machine, Standing, by_standing, fitting, machines_of
from roost.why.snapshot import Snapshot, user_of
from roost.why.storage import with_troubles
from roost.why.waiting import why_idle
from roostd.ads import integer_of, text_of
from roostd.errors import PoolUnavailable, RoostError
from roostd.jobs import Action, JobId, JobStatus
from roostd.lang.classad import Ad, references, unparse
from roostd.matching import RESOURCES
from roostd.query import Query, Table
from roostd.shares import NICE_PREFIX

_IDLE = f"JobStatus == {JobStatus.IDLE:d}"
_MOST_TROUBLED_FIRST = (
    (Table.JOBS, f"JobStatus == {JobStatus.HELD:d}"),
    (Table.JOBS, _IDLE),
    (Table.HISTORY, "ExitBySignal =?= true || ExitCode != (JobSuccessExitCode ?: 0)"),
)
_CLAIM_ATTRIBUTES = (
    *("Machine", "SlotType", "RemoteOwner", "AccountingName", "ConcurrencyLimits", "CurrentRank"),
    *("State", "Activity", "EnteredCurrentState", "EnteredCurrentActivity", "JobStart", "ImageSize"),
    *("Name", "ClaimId", "Displaces", "PreemptingOwner", "RetirementTimeRemaining"),
    *(resource.free for resource in RESOURCES),
)
_MANAGERS_SECONDS = 3.0  # a listing of the queue must not hang on a daemon that is stuck
_TROUBLES_SECONDS = 10.0
_USERS_SAMPLED = 10
_JOBS_SAMPLED = 5

_FRESH_SECONDS = 2.0
_ALWAYS_READ = frozenset(
    (
        *("owner", "niceuser", "requirements", "concurrencylimits", "containerimage", "dockerimage"),
        *("minhosts", "maxhosts", "expectedstart"),
        *("jobuniverse", "lastcheckpointplatform", "migrateto", "couldnotstarton"),
        *(r.request.lower() for r in RESOURCES),
    )
)
# How many pairs of a job and a machine the short form weighs for one snapshot, at least a few for each job.
_PAIRS = 50_000
_PAIRS_PER_JOB = 10
_NOT_WEIGHED = Finding("`roost why` says why")


async def explain(pool: Pool, job: JobId) -> Explanation:
    """Of a cluster, a held job is explained, or else a waiting one, or else a failed one."""
    ad = await _most_troubled(pool, job)
    one = job._replace(proc=integer_of(ad, "ProcId"))
    if status_of(ad) == JobStatus.IDLE:
        snapshot = await _snapshot(pool)
    elif status_of(ad) == JobStatus.RUNNING and "RemotePool" not in ad:
        snapshot = Snapshot(await _machines(pool, text_of(ad, "RemoteHost").rpartition("@")[2]), [], {})
    else:
        snapshot = Snapshot(
            await _machines(pool) if is_over_memory(ad) else await _scene_of(pool, ad), [], {}
        )
    stderr = await _stderr(pool, one) if shows_stderr(ad) else []
    explanation = await asyncio.to_thread(explanation_of, ad, snapshot, stderr)
    return with_troubles(explanation, ad, await _troubles(pool))._replace(job=one)


async def apply_remedy(pool: Pool, job: JobId, remedy: Remedy) -> Outcome:
    """Of a cluster, it goes to every job that is held for the same cause."""
    jobs = Query(names=(str(job),), constraint=remedy.constraint)
    edited = await pool.edit(jobs, remedy.changes)
    if not edited.done:
        return edited._replace(problems=edited.problems or [f"Job {job} is no longer held for that."])
    return await pool.act(Action.RELEASE, jobs)


async def count_machines(pool: Pool, job: Ad) -> MachineCount:
    return _count(job, await _machines(pool))


async def weigh_machines(pool: Pool, job: Ad) -> tuple[MachineCount, list[Clause]]:
    """The count, and the conditions behind it. Worked out off the event loop, for a job being typed."""
    from roost.why.needs import clause_table

    machines = await _machines(pool)
    return await asyncio.to_thread(
        lambda: (_count(job, machines), clause_table(job, machines) if machines else [])
    )


def _count(job: Ad, machines: Sequence[Machine]) -> MachineCount:
    from roost.why.needs import nearest_miss

    groups = by_standing(machines, job)
    ever = fitting(groups)
    miss = "" if ever else nearest_miss(job, machines) if machines else "no machine is in the pool"
    return MachineCount(len(groups[Standing.FREE]), ever, len(machines), miss)


class Reasons:
    """The short form, for rows of the queue and the history."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._snapshot = Snapshot([], [], {})
        self._stale_at = 0.0
        self._known: dict[str, Finding] = {}

    async def of(self, jobs: Sequence[Ad]) -> list[str]:
        """A phrase for each whole ad; empty if there is nothing to say."""
        if time.monotonic() >= self._stale_at and any(status_of(job) == JobStatus.IDLE for job in jobs):
            self._snapshot, self._known = await _snapshot(self._pool), {}
            self._stale_at = time.monotonic() + _FRESH_SECONDS
        reasons = []
        for job in jobs:
            idle = status_of(job) == JobStatus.IDLE
            finding = after_earlier_runs(job, await self._why_idle(job)) if idle else why_not_idle(job)
            reasons.append(finding.reason)
        return reasons

    async def _why_idle(self, job: Ad) -> Finding:
        key = _likeness(job, self._snapshot.policy_names | _ALWAYS_READ)
        if finding := self._known.get(key):
            return finding
        if len(self._known) * (len(self._snapshot.machines) + _PAIRS_PER_JOB) > _PAIRS:
            return _NOT_WEIGHED
        finding = self._known[key] = why_idle(job, self._snapshot, brief=True)
        await asyncio.sleep(0)  # a screen stays alive through a window of unlike jobs
        return finding


def _likeness(job: Ad, names: frozenset[str]) -> str:
    """Equal for jobs that every machine treats alike."""
    names |= references([value for key, value in job.items() if key.lower() in names], job)
    return repr([item for item in job.items() if "*" in names or item[0].lower() in names])


async def _most_troubled(pool: Pool, job: JobId) -> Ad:
    if job.proc is None:
        for table, constraint in _MOST_TROUBLED_FIRST:
            if rows := (await pool.query(table, Query((str(job),), constraint, limit=1))).rows:
                return rows[0]
    return await pool.job(job)


async def _machines(pool: Pool, only: str = "") -> list[Machine]:
    there = f" && Machine == {unparse(only)}" if only else ""
    queries = (
        Query(constraint=f'SlotType =!= "Dynamic"{there}'),
        Query(constraint=f'SlotType =?= "Dynamic"{there}', attrs=_CLAIM_ATTRIBUTES),
    )
    return machines_of(
        [slot for query in queries async for rows in pool.scan(Table.SLOTS, query) for slot in rows]
    )


async def _scene_of(pool: Pool, job: Ad) -> list[Machine]:
    """The machine where it failed. The failure can be explained without, while the manager is down."""
    if not (name := failed_on(job)):
        return []
    try:
        return await asyncio.wait_for(_machines(pool, name), _MANAGERS_SECONDS)
    except (RoostError, asyncio.TimeoutError):
        return []


async def _snapshot(pool: Pool) -> Snapshot:
    machines, settings, priorities, summary = await asyncio.gather(
        _machines(pool), _settings(pool), _priorities(pool), pool.summary()
    )
    snapshot = Snapshot(machines, [], settings, priorities)
    idle = [user for user, counts in summary.users.items() if counts.get(JobStatus.IDLE.label)]
    accounts = {*idle, *(user_of(row, "Name") for row in priorities if row.get("CoresWaiting"))}
    if len(accounts) > 1:
        foremost = sorted(sorted(accounts), key=snapshot.place)[:_USERS_SAMPLED]
        snapshot.waiting = [job for account in foremost for job in await _first_idle(pool, account)]
    return snapshot


async def _first_idle(pool: Pool, account: str) -> list[Ad]:
    owner = account.removeprefix(NICE_PREFIX)
    constraint = f"{_IDLE} && NiceUser {'=!=' if owner == account else '=?='} true"
    return (await pool.query(Table.JOBS, Query((owner,), constraint, limit=_JOBS_SAMPLED))).rows


async def _priorities(pool: Pool) -> list[Ad]:
    try:
        return await asyncio.wait_for(pool.priorities(), _MANAGERS_SECONDS)
    except PoolUnavailable:
        raise
    except (RoostError, asyncio.TimeoutError):  # then users are taken to be equals
        return []


async def _settings(pool: Pool) -> dict[str, str]:
    try:
        return {setting.name: setting.value for setting in await pool.settings()}
    except PoolUnavailable:
        raise
    except RoostError:  # not every pool shows its settings; the rest can still be explained
        return {}


async def _troubles(pool: Pool) -> list[Trouble]:
    """Not every pool shows its daemons, and they are listed by a manager, which may be down or stuck."""
    try:
        return troubles_of(
            (await asyncio.wait_for(pool.query(Table.DAEMONS, TROUBLED), _TROUBLES_SECONDS)).rows
        )
    except (RoostError, asyncio.TimeoutError):
        return []


async def _stderr(pool: Pool, job: JobId) -> list[str]:
    try:
        chunk = await pool.output(job, "stderr", -STDERR_BYTES, STDERR_BYTES)
    except PoolUnavailable:
        raise
    except RoostError as error:  # another user's file, say
        return stderr_tail(f"(not shown: {error})".encode(), whole=True)
    return stderr_tail(chunk.data, whole=chunk.offset == 0)
