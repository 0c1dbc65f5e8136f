"""What a workflow's runner, and those who watch it, ask of the queue."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Iterable
from typing import Any

from roostd.ads import integer_of, text_of
from roostd.errors import RoostError
from roostd.jobs import ON_A_MACHINE, SCHEDULER, Account
from roostd.lang.classad import Ad
from roostd.schedd.desk import Desk
from roostd.schedd.jobs import Fate, Job
from roostd.schedd.readers import FILE_PATIENCE
from roostd.wire.codec import loads
from roostd.wire.framing import Message
from roostd.wire.link import Handler, Link, by_name

ENDINGS_AT_ONCE = 5000
COUNTING_SECONDS = 0.2  # between counts of a workflow's running jobs, which take a walk over the clusters
_COUNT = re.compile(r"DAG_(Nodes[A-Za-z]{1,10}|Status|RetriesHeeded)")
_ENDINGS = f"SELECT seq, cluster, fate, CASE fate WHEN {Fate.FAILED:d} THEN own END, proc FROM history"


class Workflows:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def requests(self) -> dict[str, Handler]:
        return by_name(self.rejoin_workflow, self.workflow_news, self.workflow_counts, self.workflow_file)

    async def rejoin_workflow(self, _: Link, job: str, clusters: list[int]) -> Message:
        """How some clusters stand at one moment, and the cursor from which `workflow_news` goes on."""
        desk = self._desk
        await desk.stored()
        runner, execute = desk.job(job).cluster, desk.store.database.execute
        found = []
        for number in clusters:
            cluster = desk.queue.clusters.get(number) or desk.store.cluster(number)
            # The number of a submit that was cut off is given out again.
            if (
                cluster
                and cluster.account == runner.account
                and cluster.shared.get("DAGManJobId") == runner.id
            ):
                found.append(
                    {
                        "cluster": number,
                        "node": text_of(cluster.shared, "DAGNodeName"),
                        "jobs": integer_of(cluster.shared, "TotalSubmitProcs"),
                        "queued": len(cluster.jobs),
                        "endings": _endings(execute(f"{_ENDINGS} WHERE cluster = ? ORDER BY seq", (number,))),
                    }
                )
        (cursor,) = execute("SELECT coalesce(max(seq), 0) FROM history").fetchone()
        return {"clusters": found, "cursor": cursor}

    async def workflow_news(self, link: Link, job: str, cursor: int, running: int, orders: Ad) -> Message:
        """Answers once a job has ended since the cursor, or the runner is wrong about the other two.

        `running` counts its nodes' jobs on machines, and `orders` are attributes of its own job.
        """
        desk, clock = self._desk, asyncio.get_running_loop().time
        runner = desk.job(job)
        count_at, counted = clock() + COUNTING_SECONDS, running
        while True:
            desk.commit()
            rows = desk.store.database.execute(
                f"{_ENDINGS} WHERE seq > ? ORDER BY seq LIMIT {ENDINGS_AT_ONCE}", (cursor,)
            ).fetchall()
            ad = runner.ad()
            standing = {name: ad.get(name) for name in orders}
            if is_counted := clock() >= count_at:
                count_at, counted = clock() + COUNTING_SECONDS, self._running(runner.cluster.id)
            if rows or standing != orders or counted != running:
                break
            await desk.changes.next(None if is_counted else count_at - clock())
        # A POST script may read the job's event log.
        await desk.scribe.caught_up(Account(link.caller.user, link.caller.uid))
        return {
            "endings": _endings(rows),
            "cursor": rows[-1][0] if rows else cursor,
            "running": counted,
            "orders": standing,
        }

    def workflow_counts(self, link: Link, job: str, counts: dict[str, int]) -> None:
        """Not an `edit`, since those go through the submit filter, and a removed job takes none."""
        runner = self._runner(job, link)
        if not link.caller.is_local or not all(_COUNT.fullmatch(name) for name in counts):
            raise RoostError("Only a workflow's runner sets its counts.")
        if self._desk.queue.holds(runner):
            runner.set({name: int(count) for name, count in counts.items()})
            self._desk.queue.journal.changed[runner] = None
            self._desk.commit()

    async def workflow_file(self, link: Link, job: str, path: str, offset: int, limit: int) -> Message:
        """The path may be any, so one who may act on another's workflow reads with their own rights."""
        runner, caller = self._runner(job, link), link.caller
        reader = Account(caller.user, caller.uid) if caller.uid else runner.cluster.account
        path = os.path.join(text_of(runner.ad(), "Iwd", "/"), path)
        reading = self._desk.agents.do(reader, "read", path=path, offset=offset, limit=limit)
        try:
            return await asyncio.wait_for(reading, FILE_PATIENCE)
        except asyncio.TimeoutError:
            raise RoostError(f"Cannot read {path}: its file system does not answer.") from None

    def _runner(self, job: str, link: Link) -> Job:
        found = self._desk.governed_job(job, link.caller)
        if found.ad().get("JobUniverse") != SCHEDULER:
            raise RoostError(f"Job {found} is not a workflow.")
        return found

    def _running(self, workflow: int) -> int:
        return sum(
            cluster.counts[status]
            for cluster in self._desk.queue.clusters.values()
            if cluster.shared.get("DAGManJobId") == workflow
            for status in ON_A_MACHINE
        )


def _endings(rows: Iterable[Any]) -> list[tuple[int, int, int | None]]:
    """Cluster, number and exit code of each job: minus the signal that it died of, None if removed."""
    return [(cluster, proc, _code(fate, own)) for _, cluster, fate, own, proc in rows]


def _code(fate: int, own: str) -> int | None:
    if fate != Fate.FAILED:
        return 0 if fate == Fate.SUCCEEDED else None
    ad = loads(own)
    return -integer_of(ad, "ExitSignal", 1) if ad.get("ExitBySignal") else integer_of(ad, "ExitCode", 1)
