"""Acting on jobs. A tool's exit status proves little, so each job's result is read."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from roost.pools.base import Outcome
from roost.pools.htcondor import constraints
from roost.pools.htcondor.constraints import Key
from roost.pools.htcondor.dialect import plain
from roost.pools.htcondor.history import History
from roost.pools.htcondor.progress import no_such_job
from roost.pools.htcondor.schedd import KEY, Schedd, key_of, rows_from
from roost.pools.htcondor.tools import Call
from roostd.ads import integer_of, text_of
from roostd.errors import RoostError
from roostd.jobs import SCHEDULER, Action, JobId, JobStatus
from roostd.lang.classad import Ad
from roostd.lang.dependencies import ASKED
from roostd.query import Query

_PATIENCE = 600.0
_ECHO_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.5)  # a machine reports a suspension a moment after the order
_RESULT = re.compile(r"^job_(\d+)_(\d+) = (\d)$", re.M)
_SUCCESS, _NOT_FOUND, _BAD_STATUS, _ALREADY_DONE = "1", "2", "3", "4"
_EDITED = re.compile(r"for (\d+) matching job")


class _Verb(NamedTuple):
    tool: str
    statuses: frozenset[int]  # that it applies to
    otherwise: str  # of a job in another
    takes_reason: bool = False


_ALIVE = frozenset(JobStatus) - {JobStatus.REMOVED}
_RUNNING, _HELD = frozenset({JobStatus.RUNNING}), frozenset({JobStatus.HELD})
_VERBS = {
    Action.HOLD: _Verb("condor_hold", _ALIVE - _HELD - {JobStatus.COMPLETED}, "is held already", True),
    Action.RELEASE: _Verb("condor_release", _HELD, "is not held", True),
    Action.REMOVE: _Verb("condor_rm", _ALIVE, "", True),
    Action.SUSPEND: _Verb("condor_suspend", _RUNNING, "is not running"),
    Action.CONTINUE: _Verb("condor_continue", frozenset({JobStatus.SUSPENDED}), "is not suspended"),
    Action.VACATE: _Verb("condor_vacate_job", _RUNNING, "is not running"),
}


async def act(schedd: Schedd, history: History, action: Action, query: Query, reason: str) -> Outcome:
    if action is Action.RESUBMIT:
        return await _resubmit(schedd, history, query)
    verb, constraint = _VERBS[action], constraints.of_jobs(query) or "true"
    jobs = await _selected(schedd, constraint)
    results: dict[Key, str] = {}
    # With no job in the queue, a cluster may still have some to make.
    if any(job.get("JobStatus") in verb.statuses for job in jobs) or action is Action.REMOVE:
        why = ("-reason", " ".join(reason.split())) if reason.strip() and verb.takes_reason else ()
        call = schedd.call(verb.tool, "-long", *why, "-constraint", constraint, weight=0)
        answer = await _change(schedd, call)
        if "ActionResult" not in answer and schedd.tools.is_barred(call):
            raise schedd.tools.failure(call)
        results = {(int(cluster), int(proc)): code for cluster, proc, code in _RESULT.findall(answer)}
    done = [key for key, code in results.items() if code == _SUCCESS]
    left = [job for job in jobs if results.get(key_of(job)) != _SUCCESS]
    if done and action in (Action.SUSPEND, Action.CONTINUE):
        await _await_machines(schedd, done, verb.statuses)
    problems = await _unmatched(history, query, jobs) + _why_left(verb, query, left, results)
    skipped = sum(not _was_refused(verb, job, results) for job in left)
    return Outcome(len(done), skipped, problems, [])


async def edit(schedd: Schedd, history: History, query: Query, changes: Mapping[str, str]) -> Outcome:
    from roostd.schedd.admission import checked_edit

    checked = {checked_edit(name, text)[0]: text for name, text in changes.items()}
    if checked.get(ASKED, "undefined").strip().lower() != "undefined":  # a gate reads them only once
        raise RoostError(f"On HTCondor, {ASKED} can only be set to undefined. For others, submit again.")
    edits = [f"{name}={plain(text)}" for name, text in checked.items()]
    constraint = constraints.of_jobs(query) or "true"
    jobs = await _selected(schedd, constraint)
    problems = await _unmatched(history, query, jobs)
    if not (jobs and edits):
        return Outcome(0, len(jobs), problems, [])
    call = schedd.call("condor_qedit", "-constraint", constraint, *edits, weight=0)
    counts = _EDITED.findall(await _change(schedd, call))
    if schedd.tools.is_barred(call):
        raise schedd.tools.failure(call)
    done = 0 if call.status else min(len(jobs), *map(int, counts or ["0"]))
    if done < len(jobs):
        owners = ", ".join(sorted({text_of(job, "Owner") for job in jobs}))
        cause = call.words or f"Only a job's owner ({owners}) or a queue superuser may edit it."
        problems.append(f"HTCondor left {len(jobs) - done:,} of these jobs as they were. {cause}")
    return Outcome(done, len(jobs) - done, problems, [])


async def _selected(schedd: Schedd, constraint: str) -> list[Ad]:
    listing = schedd.listing(constraint, (*KEY, "JobStatus", "JobUniverse", "Owner"))
    return sorted(await schedd.tools.ads(listing), key=key_of)


async def _change(schedd: Schedd, call: Call) -> str:
    call.patience = _PATIENCE
    try:
        return await schedd.tools.text(call, check=False)
    finally:
        schedd.changed()


async def _await_machines(schedd: Schedd, keys: Sequence[Key], statuses: frozenset[int]) -> None:
    unmoved = constraints.all_of(constraints.among(keys), constraints.one_of("JobStatus", map(int, statuses)))
    for pause in _ECHO_PAUSES:
        await asyncio.sleep(pause)
        if not await schedd.tools.ads(schedd.listing(unmoved, KEY, "-limit", "1")):
            break
    schedd.changed()


async def _unmatched(history: History, query: Query, jobs: Sequence[Ad]) -> list[str]:
    """A sentence for each name that has no job. One whose jobs a filter left out is no problem."""
    if query.constraint or query.text:
        return []
    found = {*map(key_of, jobs), *((key_of(job)[0], None) for job in jobs)}
    owners = {text_of(job, "Owner") for job in jobs}
    named = {name: JobId.parse(name) for name in query.names}
    problems = [
        f"{name} has no jobs in the queue." for name, job in named.items() if not (job or name in owners)
    ]
    if missing := {name: job[:2] for name, job in named.items() if job and job[:2] not in found}:
        ended = set(map(key_of, await history.read(Query(tuple(missing)), KEY, None)))
        finished = {*ended, *((cluster, None) for cluster, _ in ended)}
        problems += [
            f"Job {name} has finished. `roost history {name}` shows how."
            if key in finished
            else str(no_such_job(name))
            for name, key in missing.items()
        ]
    return problems


def _was_refused(verb: _Verb, job: Ad, results: Mapping[Key, str]) -> bool:
    """Though it was in the right state."""
    excuses = (_NOT_FOUND, _BAD_STATUS, _ALREADY_DONE)
    return integer_of(job, "JobStatus") in verb.statuses and results.get(key_of(job)) not in excuses


def _why_left(verb: _Verb, query: Query, left: Sequence[Ad], results: Mapping[Key, str]) -> list[str]:
    """A job in the wrong state is a problem only if it was named, and another's only if any was."""
    named = {job[:2] for job in constraints.ids_in(query.names)}
    problems = []
    refused: dict[str, list[str]] = {}
    for job in left:
        key, status = key_of(job), integer_of(job, "JobStatus")
        name = "{}.{}".format(*key)
        is_refused = _was_refused(verb, job, results)
        if is_refused and verb is _VERBS[Action.SUSPEND] and job.get("JobUniverse") == SCHEDULER:
            problems.append(f"HTCondor did not suspend job {name}, which runs on the submit host. Hold it.")
        elif is_refused:
            refused.setdefault(text_of(job, "Owner"), []).append(name)
        elif key in named:
            ended = {JobStatus.REMOVED.value: "is being removed", JobStatus.COMPLETED.value: "has finished"}
            problems.append(f"Job {name} {ended.get(status, verb.otherwise or 'has left the queue')}.")
    for owner, (first, *more) in refused.items() if query.names else ():
        what = f"job {first} and {len(more):,} more" if more else f"job {first}"
        problems.append(
            f"HTCondor did not act on {what}. Only {owner} or a queue superuser may, "
            "and only while its state allows it."
        )
    return problems


async def _resubmit(schedd: Schedd, history: History, query: Query) -> Outcome:
    from roost.pools.htcondor.submitting import resubmit

    queued = await schedd.tools.ads(schedd.listing(constraints.of_jobs(query), ()))
    found = {key_of(job): job for job in rows_from(queued + await history.read(query, (), None), ())}
    me = await schedd.tools.setting("USERNAME")
    own = [job for job in found.values() if job.get("Owner") == me]  # a copy would run as us
    problems = await _unmatched(history, query, list(found.values()))
    if len(own) < len(found) and query.names:
        problems.append(f"Of these jobs, {len(found) - len(own):,} are not {me}'s, and were not copied.")
    return Outcome(len(own), 0, problems, await resubmit(schedd, history, own))
