"""The queue and its history on disk."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from roostd.errors import NoRoom
from roostd.jobs import Account, JobId
from roostd.lang.dependencies import Progress
from roostd.schedd.admission import Batch
from roostd.schedd.backlog import Backlog, Posting
from roostd.schedd.jobs import Cluster, Fate, Job, Run
from roostd.schedd.queue import LINGERING_KEPT, Journal, Queue
from roostd.schedd.userlog import Append, size_of
from roostd.shell.database import open_database, transaction
from roostd.wire.codec import dumps, loads

SCHEMA = """
-- A submit's jobs are written as they arrive. Its row here is what commits them.
CREATE TABLE clusters (id INTEGER PRIMARY KEY AUTOINCREMENT, shared TEXT NOT NULL);
CREATE TABLE jobs (
    cluster INTEGER, proc INTEGER, status INTEGER NOT NULL, own TEXT NOT NULL, events TEXT, run TEXT,
    PRIMARY KEY (cluster, proc)
) WITHOUT ROWID;
CREATE TABLE history (
    seq INTEGER PRIMARY KEY, cluster INTEGER, proc INTEGER, status INTEGER, own TEXT, events TEXT,
    fate INTEGER, seconds REAL, ended REAL
);
CREATE UNIQUE INDEX history_by_job ON history (cluster, proc);
-- Event log records not known to be written. Those of a submit carry its cluster, and are dropped with it.
CREATE TABLE outbox (path BLOB, size_before INTEGER, text BLOB, owner TEXT, uid INTEGER, cluster INTEGER)
"""
ROWS_AT_ONCE = 2000


class Store:
    def __init__(self, path: Path, size_of_log: Callable[[str], int] = size_of) -> None:
        self.database = open_database(path, SCHEMA, durable=True)
        self._size_of_log = size_of_log
        self._unwritten: list[Posting] = []
        self._written: list[tuple[int]] = []
        self._latest: dict[int, Append] = {}  # by row, so that the last commit's need not be read back
        self.backlog = Backlog()

    @property
    def outbox_is_stale(self) -> bool:
        """It holds records that have been written. The next commit drops them."""
        return bool(self._written)

    def close(self) -> None:
        self.database.close()

    def last_cluster(self) -> int:
        return int(self._one("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'clusters'"))

    def recover(self) -> None:
        """Drop submits that were never committed, and find the records that event logs may lack."""
        database = self.database
        with transaction(database):
            for (cluster,) in database.execute(
                "SELECT DISTINCT cluster FROM jobs EXCEPT SELECT id FROM clusters"
            ).fetchall():
                self._discard(cluster)
        rows = database.execute("SELECT rowid, owner, uid FROM outbox ORDER BY rowid")
        self._unwritten, self._written = [Posting(row, Account(*owner), True) for row, *owner in rows], []

    def load(self, queue: Queue, linger_seconds: float, now: float) -> None:
        clusters: dict[int, Cluster] = {}
        cursor = self.database.execute("SELECT cluster, proc, status, own, events, run FROM jobs")
        while rows := cursor.fetchmany(ROWS_AT_ONCE):
            for job, row in zip(self.jobs_from(rows, clusters), rows, strict=True):
                job.run = Run(**loads(row[5])) if row[5] else None
                job.cluster.jobs[job.proc] = job
        for cluster in clusters.values():
            queue.add(self.with_totals(cluster), now)
        since = "seq > (SELECT coalesce(max(seq), 0) FROM history WHERE ended < ?)"
        lately = self.database.execute(
            f"SELECT cluster, max(ended) FROM history WHERE {since} GROUP BY +cluster ORDER BY 2",
            (now - linger_seconds,),
        )
        for number, ended in [row for row in lately if row[0] not in clusters][-LINGERING_KEPT:]:
            if cluster_found := self.cluster(number):
                queue.linger(self.with_totals(cluster_found), ended)
        minutes = (
            f"SELECT CAST(ended / 60 AS INT), count(*) FROM history WHERE {since} AND fate != ? GROUP BY 1"
        )
        queue.finished_by_minute.update(dict(self.database.execute(minutes, (now - 3600, Fate.REMOVED))))

    def cluster(self, number: int) -> Cluster | None:
        shared = self._one("SELECT shared FROM clusters WHERE id = ?", number)
        return Cluster(number, loads(shared)) if shared else None

    def with_totals(self, cluster: Cluster) -> Cluster:
        totals = "SELECT fate, count(*), sum(seconds) FROM history WHERE cluster = ? GROUP BY fate"
        for fate, count, seconds in self.database.execute(totals, (cluster.id,)):
            cluster.fates[fate] = count
            cluster.seconds += 0 if fate == Fate.REMOVED else seconds
        return cluster

    def endings(self, name: JobId) -> Progress:
        """Of those jobs that are in the history."""
        which, parameters = ("", name[:1]) if name.proc is None else ("AND proc = ?", name[:2])
        rows = self.database.execute(
            f"""SELECT fate, count(*), max(instr(own, '"NumJobStarts":')) FROM history
                WHERE cluster = ? {which} GROUP BY fate""",
            parameters,
        ).fetchall()
        counts = {fate: count for fate, count, _ in rows}
        succeeded, failed, removed = (counts.get(fate, 0) for fate in Fate)
        return Progress(0, succeeded, failed, removed, any(row[2] or row[0] != Fate.REMOVED for row in rows))

    def jobs_from(self, rows: list[Any], clusters: dict[int, Cluster]) -> Iterator[Job]:
        """From rows that begin with cluster, proc, status, own and events. `clusters` is filled as needed."""
        owns = loads(f"[{','.join(row[3] for row in rows)}]")  # decoded together, they share their keys
        for row, own in zip(rows, owns, strict=True):
            if (cluster := clusters.get(row[0])) is None:
                cluster = self.cluster(row[0])
                assert cluster is not None
                clusters[row[0]] = cluster
            job = Job(cluster, row[1], row[2], own)
            job.events = loads(row[4]) if row[4] else None
            yield job

    def stage(self, cluster: Cluster, batch: Batch, commit: bool) -> None:
        """With `commit` the cluster is whole, and its submit events are due."""
        database, due = self.database, []
        with transaction(database):
            rows = (
                (cluster.id, job.proc, job.status, dumps(job.own) if job.own else "{}") for job in batch.jobs
            )
            database.executemany("INSERT INTO jobs VALUES (?, ?, ?, ?, NULL, NULL)", rows)
            self._post({(cluster.account, path): texts for path, texts in batch.records.items()}, cluster.id)
            if commit:
                database.execute("INSERT INTO clusters VALUES (?, ?)", (cluster.id, dumps(cluster.shared)))
                posted = database.execute(
                    "SELECT rowid FROM outbox WHERE cluster = ? ORDER BY 1", (cluster.id,)
                )
                due = [Posting(row, cluster.account, False) for (row,) in posted]
        self._unwritten += due
        self._written = []

    def discard(self, cluster: int) -> None:
        with transaction(self.database):
            self._discard(cluster)

    def commit(self, journal: Journal, now: float) -> None:
        database = self.database
        with transaction(database):
            database.executemany(
                "UPDATE jobs SET status = ?, own = ?, events = ?, run = ? WHERE cluster = ? AND proc = ?",
                [(*_contents(job), _run(job), job.cluster.id, job.proc) for job in journal.changed],
            )
            if journal.finished:
                ids = [(job.cluster.id, job.proc) for job in journal.finished]
                database.executemany("DELETE FROM jobs WHERE cluster = ? AND proc = ?", ids)
                database.executemany(
                    "INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                    [
                        (*key, *_contents(job), job.fate(), job.count("RemoteWallClockTime"), now)
                        for key, job in zip(ids, journal.finished, strict=True)
                    ],
                )
            due = self._post(journal.records, None)
        self._unwritten += due
        self._written = []

    def take_unwritten(self) -> list[Posting]:
        postings, self._unwritten = self._unwritten, []
        return postings

    def record(self, posting: Posting) -> Append:
        if record := self._latest.get(posting.row):
            return record
        query = "SELECT path, size_before, text FROM outbox WHERE rowid = ?"
        return Append(*self.database.execute(query, (posting.row,)).fetchone())

    def written(self, posting: Posting) -> None:
        self._written.append((posting.row,))

    def write_logs(self) -> None:
        """With this process's own rights."""
        for posting in self.take_unwritten():
            record = self.record(posting)
            with suppress(NoRoom):
                if not self.backlog.has(posting, record.path):
                    record.write(unless_there=posting.doubtful)
                    self.written(posting)
                    continue
            self.backlog.add(posting, record.path)

    def trim_history(self, kept: int, queue: Queue) -> bool:
        """Drops a bounded number of the oldest, so that `seq` has no gaps."""
        database = self.database
        old = database.execute(
            """SELECT seq, cluster FROM history WHERE seq <= (SELECT max(seq) FROM history) - ?
               ORDER BY seq LIMIT 50000""",
            (kept,),
        ).fetchall()
        if not old:
            return False
        with transaction(database):
            database.execute("DELETE FROM history WHERE seq <= ?", old[-1][:1])
            database.executemany(
                "DELETE FROM clusters WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM history WHERE cluster=?1)",
                {(cluster,) for _, cluster in old if cluster not in queue.clusters},
            )
        return True

    def _post(self, records: Mapping[tuple[Account, str], list[str]], cluster: int | None) -> list[Posting]:
        self.database.executemany("DELETE FROM outbox WHERE rowid = ?", self._written)
        postings, self._latest = [], {}
        for (owner, path), texts in records.items():
            text = "".join(texts).encode(errors="backslashreplace")
            record = Append(path.encode(errors="surrogateescape"), self._size_of_log(path), text)
            added = self.database.execute(
                "INSERT INTO outbox VALUES (?, ?, ?, ?, ?, ?)", (*record, *owner, cluster)
            )
            postings.append(Posting(added.lastrowid or 0, owner, False))
            self._latest[postings[-1].row] = record
        return postings

    def _discard(self, cluster: int) -> None:
        self.database.execute("DELETE FROM jobs WHERE cluster = ?", (cluster,))
        self.database.execute("DELETE FROM outbox WHERE cluster = ?", (cluster,))

    def _one(self, query: str, *parameters: object) -> Any:
        row = self.database.execute(query, parameters).fetchone()
        return row[0] if row else None


def _contents(job: Job) -> tuple[int, str, str | None]:
    return job.status, dumps(job.own), dumps(job.events) if job.events else None


def _run(job: Job) -> str | None:
    return dumps(vars(job.run)) if job.run else None
