"""Reading finished jobs back from the store. A finished job is known by its `seq`, which counts up."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field

from roostd.lang.classad import Value
from roostd.query import Query
from roostd.schedd.jobs import Cluster, Fate, Job
from roostd.schedd.selection import Selection, sort_values
from roostd.schedd.store import Store
from roostd.tables import ordered

SEARCHES_KEPT = 4
_ROWS_AT_ONCE = 500
_COLUMNS = "cluster, proc, status, own, NULL, seq"


@dataclass
class _Search:
    """History only grows, so a search that is asked again needs to read only what is new."""

    read_to: int = 0
    found: list[int] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    in_order: list[int] | None = None


class History:
    def __init__(self, store: Store) -> None:
        self._store, self._database = store, store.database
        self._searches: OrderedDict[tuple[object, ...], _Search] = OrderedDict()

    def forget_searches(self) -> None:
        self._searches.clear()

    def find(self, cluster: int, proc: int | None) -> Job | None:
        """With no `proc`, the cluster's last to finish."""
        which, parameters = (
            ("ORDER BY seq DESC", (cluster,)) if proc is None else ("AND proc = ?", (cluster, proc))
        )
        query = f"SELECT cluster, proc, status, own, events FROM history WHERE cluster = ? {which} LIMIT 1"
        return next(self._store.jobs_from(self._database.execute(query, parameters).fetchall(), {}), None)

    def fate(self, cluster: int, proc: int) -> Fate | None:
        query = "SELECT fate FROM history WHERE cluster = ? AND proc = ?"
        row = self._database.execute(query, (cluster, proc)).fetchone()
        return Fate(row[0]) if row else None

    def jobs(self, seqs: Sequence[int]) -> list[Job]:
        found: dict[int, Job] = {}
        clusters: dict[int, Cluster] = {}
        for start in range(0, len(seqs), _ROWS_AT_ONCE):
            listed = ",".join(map(str, seqs[start : start + _ROWS_AT_ONCE]))
            rows = self._database.execute(
                f"SELECT {_COLUMNS} FROM history WHERE seq IN ({listed})"
            ).fetchall()
            found.update(zip((row[5] for row in rows), self._store.jobs_from(rows, clusters), strict=True))
        return [found[seq] for seq in seqs if seq in found]

    def select(self, query: Query, selection: Selection) -> Generator[None, None, Sequence[int]]:
        """Newest first, unless the query sorts."""
        if selection.by_id_alone and not query.sort:
            return self._named(selection, after=0)[::-1]
        key = (tuple(query.names), query.constraint, query.text, query.sort)
        search = self._searches.pop(key, None) or _Search()  # taken out, so that no other request shares it
        unread = self._named(selection, after=search.read_to)
        for start in range(0, len(unread), _ROWS_AT_ONCE):
            yield from self._read(unread[start : start + _ROWS_AT_ONCE], search, selection, query.sort)
        if search.in_order is None:
            newest_first, values = search.found[::-1], search.values[::-1]
            search.in_order = (
                ordered(newest_first, values, query.sort[0] == "-") if query.sort else newest_first
            )
        self._searches[key] = search
        if len(self._searches) > SEARCHES_KEPT:
            self._searches.popitem(last=False)
        return search.in_order

    def _read(self, seqs: Sequence[int], search: _Search, selection: Selection, sort: str) -> Generator[None]:
        jobs = self.jobs(seqs)
        seq_of = dict(
            zip(reversed(jobs), reversed(seqs), strict=False)
        )  # the oldest may have just been trimmed
        by_cluster: dict[Cluster, list[Job]] = {}
        for job in jobs:
            by_cluster.setdefault(job.cluster, []).append(job)
        passed: dict[int, Value] = {}
        for cluster, members in by_cluster.items():
            members = yield from selection.among(cluster, members)
            values = (
                (yield from sort_values(sort.lstrip("-"), cluster, members))
                if sort
                else [None] * len(members)
            )
            passed.update(zip(map(seq_of.__getitem__, members), values, strict=True))
        for seq in sorted(passed):
            search.found.append(seq)
            search.values.append(passed[seq])
            search.in_order = None
        search.read_to = seqs[-1]
        yield

    def _named(self, selection: Selection, after: int) -> Sequence[int]:
        """Those that the selection's IDs leave possible, oldest first."""
        execute = self._database.execute
        if selection.named_clusters is None:
            first, last = execute(
                "SELECT (SELECT min(seq) FROM history), (SELECT max(seq) FROM history)"
            ).fetchone()
            return range(max(first, after + 1), last + 1) if first else ()
        seqs: set[tuple[int]] = set()
        for cluster in selection.clusters:
            seqs.update(execute("SELECT seq FROM history WHERE cluster = ?", (cluster,)))
        for cluster, procs in selection.procs.items():
            for proc in procs:
                seqs.update(
                    execute("SELECT seq FROM history WHERE cluster = ? AND proc = ?", (cluster, proc))
                )
        return sorted(seq for (seq,) in seqs if seq > after)
