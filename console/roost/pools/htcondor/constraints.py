"""A query's filters, as one expression for the schedd."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

from roost.pools.htcondor.dialect import one_line, plain
from roostd.jobs import JobId, JobStatus
from roostd.query import Query

Key = tuple[int, int]  # a job's cluster and number

_SEARCHED = (
    "Owner",
    "JobBatchName",
    "Cmd",
    "Arguments",
    "Args",
    "RemoteHost",
    "LastRemoteHost",
    "HoldReason",
)
_LARGEST_ID = 2**31 - 1


def of_jobs(query: Query) -> str:
    """Empty if every job passes. A name's `@host` is not looked at."""
    own = plain(query.constraint) if query.constraint.strip() else ""
    # Roost's rows have this attribute, and HTCondor's jobs only in their key.
    own = re.sub(
        r'"(?:[^"\\]|\\.)*"|(?<![.\w])(?i:(ScheddName))\b',
        lambda found: 'split(GlobalJobId, "#")[0]' if found[1] else found[0],
        own,
    )
    return all_of(_named(query.names), *map(_having, query.text.lower().split()), own)


def ids_in(names: Iterable[str]) -> list[JobId]:
    return [job._replace(host=None) for job in map(JobId.parse, names) if job]


def as_operands(names: Sequence[str]) -> list[str]:
    """The names as a tool takes them, if all are IDs that it can read; else nothing."""
    ids = ids_in(names)
    fit = len(ids) == len(names) and all(0 < job.cluster <= _LARGEST_ID >= (job.proc or 0) for job in ids)
    return list(map(str, dict.fromkeys(ids))) if fit else []


def all_of(*clauses: str) -> str:
    given = list(filter(None, clauses))
    return given[0] if len(given) == 1 else " && ".join(f"({clause})" for clause in given)


def any_of(clauses: Sequence[str]) -> str:
    """Balanced, since HTCondor evaluates an expression only to some depth."""
    if len(clauses) < 2:
        return clauses[0] if clauses else "false"
    return f"({any_of(clauses[: len(clauses) // 2])} || {any_of(clauses[len(clauses) // 2 :])})"


def one_of(name: str, numbers: Iterable[int]) -> str:
    ranges, lone = [], []
    for _, pairs in groupby(enumerate(sorted(set(numbers))), key=lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        if len(run) > 2:
            ranges.append(f"{name} >= {run[0]} && {name} <= {run[-1]}")
        else:
            lone += run
    if lone:
        listed = ",".join(map(str, lone))
        ranges.append(f"member({name}, {{{listed}}})" if len(lone) > 1 else f"{name} == {listed}")
    return any_of(ranges)


def among(keys: Iterable[Key]) -> str:
    procs: defaultdict[int, set[int]] = defaultdict(set)
    for cluster, proc in keys:
        procs[cluster].add(proc)
    alike: defaultdict[frozenset[int], list[int]] = defaultdict(list)
    for cluster, numbers in procs.items():
        alike[frozenset(numbers)].append(cluster)
    return any_of([f"{one_of('ClusterId', ids)} && {one_of('ProcId', each)}" for each, ids in alike.items()])


def between(first: Key, last: Key) -> str:
    return all_of(
        f"ClusterId > {first[0]} || ClusterId == {first[0]} && ProcId >= {first[1]}",
        f"ClusterId < {last[0]} || ClusterId == {last[0]} && ProcId <= {last[1]}",
    )


def _named(names: Sequence[str]) -> str:
    ids = ids_in(names)
    clauses = [f"Owner =?= {one_line(name)}" for name in names if JobId.parse(name) is None]
    if clusters := [job.cluster for job in ids if job.proc is None]:
        clauses.append(one_of("ClusterId", clusters))
    if jobs := [(job.cluster, job.proc) for job in ids if job.proc is not None]:
        clauses.append(among(jobs))
    return any_of(clauses) if names else ""


def _having(word: str) -> str:
    pattern = re.sub(r"[^\w\x80-\U0010ffff]", lambda found: f"\\x{ord(found[0]):02x}", word)
    texts = ', " ", '.join(f'{name} ?: ""' for name in _SEARCHED)
    clauses = [f'regexp("{pattern}", strcat({texts}), "i")']
    if statuses := [status.value for status in JobStatus if word in status.label.lower()]:
        clauses.insert(0, one_of("JobStatus", statuses))
    if word.replace(".", "", 1).isdecimal():
        clauses.append(f'regexp("^{pattern}", strcat(ClusterId, ".", ProcId))')
    return any_of(clauses)
