"""Which jobs a query means, worked out a cluster at a time, since most of an ad is the cluster's."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from functools import cache, cached_property

from roostd.errors import RoostError
from roostd.jobs import JobId, JobStatus
from roostd.lang.classad import (
    Expr,
    Value,
    depends_on_time,
    evaluate,
    is_name,
    is_true,
    parse,
    references,
    spelling,
)
from roostd.lang.classad.clauses import comparison, conjuncts
from roostd.lang.classad.operators import BINARY
from roostd.query import Query
from roostd.schedd.jobs import COMPLETED, Cluster, Job

SEARCHED = ("Owner", "JobBatchName", "Cmd", "Arguments", "RemoteHost", "LastRemoteHost", "HoldReason")
_LABELS = [status.label.lower() for status in JobStatus]
_MADE_ON_READING = frozenset(("*", "globaljobid", "holdreason", "holdreasoncode", "holdreasonsubcode"))
_FEW = 8  # for this many jobs, preparing a short cut costs more than it saves
_JOBS_AT_ONCE = 10_000
_PLAIN = {int, float, str, bool, type(None)}

Reader = Callable[[Job], Value]


class Selection:
    def __init__(self, query: Query, host: str) -> None:
        self.everything = not query.names
        self.owners: set[str] = set()
        self.clusters: set[int] = set()
        self.procs: dict[int, set[int]] = {}
        for name in query.names:
            job = local_id(name, host)
            if job is None:
                self.owners.add(name)
            elif job.proc is None:
                self.clusters.add(job.cluster)
            else:
                self.procs.setdefault(job.cluster, set()).add(job.proc)
        self._words = query.text.lower().split()
        self._constraint = parse(query.constraint) if query.constraint.strip() else True

    @property
    def by_id_alone(self) -> bool:
        return not self.owners and self._constraint is True and not self._words

    @property
    def named_clusters(self) -> list[int] | None:
        """None if jobs of any cluster may be meant."""
        return None if self.everything or self.owners else sorted(self.clusters | self.procs.keys())

    def names_whole(self, cluster: Cluster) -> bool:
        return self.everything or cluster.id in self.clusters or cluster.owner in self.owners

    def in_queue(self, cluster: Cluster) -> Generator[None, None, list[Job]]:
        if self.names_whole(cluster):
            jobs = list(cluster.jobs.values())
        else:
            jobs = [
                cluster.jobs[proc] for proc in sorted(self.procs.get(cluster.id, ())) if proc in cluster.jobs
            ]
        return self._filter(cluster, jobs)

    def among(self, cluster: Cluster, jobs: Iterable[Job]) -> Generator[None, None, list[Job]]:
        whole, procs = self.names_whole(cluster), self.procs.get(cluster.id, ())
        return self._filter(cluster, [job for job in jobs if whole or job.proc in procs])

    def admits_finished(self, cluster: Cluster) -> Generator[None, None, bool]:
        """A batch with no jobs left is judged by what its jobs shared."""
        named = self.names_whole(cluster) or cluster.id in self.procs
        return named and bool((yield from self._filter(cluster, [Job(cluster, 0, COMPLETED, {})])))

    def _filter(self, cluster: Cluster, jobs: list[Job]) -> Generator[None, None, list[Job]]:
        if self._constraint is True and not self._words:
            return jobs
        passed = []
        for start in range(0, len(jobs), _JOBS_AT_ONCE):
            some = jobs[start : start + _JOBS_AT_ONCE]
            for word in self._words:
                some = _having(word, cluster, some)
                yield
            for clause in self._clauses:
                some = yield from _passing(clause, cluster, some)
            passed += some
        return passed

    @cached_property
    def _clauses(self) -> Sequence[Value]:
        """Each is tested in the quickest way that it allows."""
        return [] if self._constraint is True else conjuncts(self._constraint, {})


def local_id(name: str, host: str) -> JobId | None:
    job = JobId.parse(name)
    if job and job.host and job.host.lower() not in (host.lower(), host.lower().partition(".")[0]):
        raise RoostError(f"This pool has no queue on {job.host}. Its queue is on {host}.")
    return job


def _having(word: str, cluster: Cluster, jobs: list[Job]) -> list[Job]:
    shared = cluster.shared
    own = [(name, shared.get(name, "")) for name in SEARCHED if name in cluster.own_names]
    if any(word in str(shared.get(name, "")).lower() for name in SEARCHED if name not in cluster.own_names):
        return jobs
    statuses = {status for status, label in enumerate(_LABELS) if word in label}
    found = {job for job in jobs if job.status in statuses} if statuses else set()
    if word.replace(".", "", 1).isdecimal():
        prefix = f"{cluster.id}."
        found.update(job for job in jobs if f"{prefix}{job.proc}".startswith(word))
    for name, otherwise in own:
        found.update(job for job in jobs if word in str(job.own.get(name, otherwise)).lower())
    return [job for job in jobs if job in found]


def _passing(clause: Value, cluster: Cluster, jobs: list[Job]) -> Generator[None, None, list[Job]]:
    if len(jobs) > _FEW:
        if _alike_but_for_status(clause, cluster):
            examples = {job.status: job for job in jobs}
            statuses = {status for status, job in examples.items() if is_true(evaluate(clause, job.ad()))}
            yield
            return [job for job in jobs if job.status in statuses]
        if (compared := _compared(clause, cluster, jobs)) is not None:
            yield
            return compared
    read, passed = reader(clause, cluster, len(jobs)), []
    for job in jobs:
        if (verdict := read(job)) is True or (verdict and is_true(verdict)):
            passed.append(job)
        yield
    return passed


def _alike_but_for_status(value: Value, cluster: Cluster) -> bool:
    own = {"procid", *_MADE_ON_READING, *map(str.lower, cluster.own_names)}
    return not depends_on_time(value, cluster.shared) and own.isdisjoint(references(value, cluster.shared))


def _compared(clause: Value, cluster: Cluster, jobs: list[Job]) -> list[Job] | None:
    """The commonest clause, `Name < literal`, needs no ad at all. None for any other."""
    parts = comparison(clause) if isinstance(clause, Expr) else None
    if (
        parts is None
        or not is_name(parts.left.text)
        or type(literal := parse(parts.right.text)) not in _PLAIN
    ):
        return None
    if (values := _plain_values(spelling(parts.left.text), cluster, jobs)) is None:
        return None
    test = BINARY[parts.operator]
    return [job for job, value in zip(jobs, values, strict=True) if test(value, literal) is True]


def _plain_values(name: str, cluster: Cluster, jobs: Sequence[Job]) -> list[Value] | None:
    """An attribute that varies from job to job, unless it takes more than a look-up to read it."""
    if name == "ProcId":
        return [job.proc for job in jobs]
    spellings = {each for each in (*cluster.own_names, *cluster.shared) if each.lower() == name.lower()}
    if len(spellings) != 1 or name.lower() in _MADE_ON_READING or not spellings <= cluster.own_names:
        return None
    (name,) = spellings
    otherwise = cluster.shared.get(name)
    values = [job.own.get(name, otherwise) for job in jobs]
    return values if _PLAIN.issuperset(map(type, values)) else None


def reader(value: Value, cluster: Cluster, jobs: int) -> Reader:
    """Evaluates an expression in any job of the cluster, building as little of the job's ad as it can."""

    def in_full(job: Job) -> Value:
        return evaluate(value, job.ad())

    if jobs <= _FEW or not (read := references(value, cluster.shared)).isdisjoint(_MADE_ON_READING):
        return in_full
    shared, ad = cluster.shared, dict(cluster.shared)
    varying = [name for name in cluster.own_names if name.lower() in read]

    if not varying and "procid" not in read:
        by_status = cache(lambda status: evaluate(value, {**ad, "JobStatus": status}))
        return lambda job: by_status(job.status)

    def in_part(job: Job) -> Value:
        for name in varying:
            if name in job.own:
                ad[name] = own = job.own[name]
                if type(own) is Expr:  # it may read attributes that we have not copied
                    return in_full(job)
            elif name in shared:
                ad[name] = shared[name]
            else:
                ad.pop(name, None)  # the job may have it in another letter case
        ad["ProcId"], ad["JobStatus"] = job.proc, job.status
        return evaluate(value, ad)

    return in_part


def sort_values(name: str, cluster: Cluster, jobs: Sequence[Job]) -> Generator[None, None, list[Value]]:
    name = spelling(name)
    if (values := _plain_values(name, cluster, jobs)) is not None:
        return values
    read, values = reader(Expr("'" + name.replace("'", "") + "'"), cluster, len(jobs)), []
    for job in jobs:
        values.append(read(job))
        yield
    return values
