"""Following one run of a workflow. Its files are read once, and after that only what its record gains."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from roost.identity import id_of, queue_of
from roost.pools.host_files import whole_text, with_files
from roost.workflows import dagman_log, runs
from roostd.ads import integer_of, text_of
from roostd.dagman.journal import Record
from roostd.dagman.launch import FILE, JOURNAL, file_of
from roostd.dagman.progress import Progress, State
from roostd.errors import RoostError
from roostd.jobs import SCHEDULER, JobId, JobStatus
from roostd.lang import dag
from roostd.lang.classad import Ad
from roostd.lang.dag.rescue import read_rescue
from roostd.query import Query, Table

if TYPE_CHECKING:
    from roost.pools.base import Chunk, Pool

RUNNING, HELD, SUSPENDED = "Running", "Held", "Suspended"  # what a queued node is shown as, by its jobs
_SHOWN_AS: dict[int, str] = {JobStatus.HELD: HELD, JobStatus.SUSPENDED: SUSPENDED}
TROUBLES = (State.FAILED.value, HELD)
_JOBS_READ = 5000
_TRANSFERS_READ, _TAIL_BYTES = 50, 2000  # failed ones, at each refresh
_UNSTARTED, _DONE_BEFORE = Progress(), Progress(State.DONE, detail="it was done before")


async def read_workflow(pool: Pool, job: JobId, run: Ad) -> dag.Workflow:
    """From the files on its submit host, as they are now."""
    await runs.require_file(pool, job, run, file_of(run))
    return await with_files(
        lambda path, offset: pool.workflow_file(job, path, offset), lambda load: dag.read(file_of(run), load)
    )


class Tracker:
    def __init__(self, pool: Pool, job: JobId, run: Ad, workflow: dag.Workflow) -> None:
        self.job, self.run, self.workflow = job, run, workflow
        self.states: list[str] = []  # of each node: a `State`'s value, `RUNNING`, `HELD` or `SUSPENDED`
        self.counts: Counter[str] = Counter()
        self._pool, self._file = pool, file_of(run)
        self._record = self._new_record()
        self._offset = 0
        self._rescue = ""
        self._jobs: dict[int, Ad] = {}  # by node: one of its jobs that runs or is held
        self._held_within: dict[int, Ad] = {}  # by node: a held job of its sub-workflow, however deep
        self._last_words: dict[JobId | None, str] = {}  # of each DATA node's job that failed
        self._is_final = False
        self._refreshing = asyncio.Lock()

    @classmethod
    async def open(cls, pool: Pool, job: JobId) -> Tracker:
        run = await pool.job(job)
        tracker = cls(pool, job, run, await read_workflow(pool, job, run))
        await tracker.refresh()
        return tracker

    def progress(self, node: int) -> Progress:
        spec = self.workflow.nodes[node]
        return self._record.nodes.get(spec.name) or (_DONE_BEFORE if spec.done else _UNSTARTED)

    def job_of(self, node: int) -> JobId | None:
        """The one that says most about it."""
        if job := self._jobs.get(node):
            return id_of(job)
        progress = self.progress(node)
        return JobId(progress.cluster, progress.proc, self.job.host) if progress.cluster else None

    def detail(self, node: int) -> str:
        if job := self._held_within.get(node):
            name, reason = text_of(job, "DAGNodeName"), text_of(job, "HoldReason")
            return f"its node {name}, job {id_of(job)}, is held: {reason}"
        if job := self._jobs.get(node):
            host = text_of(job, "RemoteHost")
            return text_of(job, "HoldReason") if self.states[node] == HELD else f"on {host}" * bool(host)
        detail = self.progress(node).detail
        said = self._last_words.get(self.job_of(node)) if detail else ""
        return f"{detail}: {said}" if said else detail

    def row(self, node: int) -> Ad:
        job = self.job_of(node)
        return {
            "DAGNodeName": self.workflow.nodes[node].name,
            "State": self.states[node],
            "Retries": self.progress(node).attempt,
            **({"Job": str(job)} if job else {}),
            **({"Detail": detail} if (detail := self.detail(node)) else {}),
        }

    async def complaint(self) -> str:
        """Why the run gave up, if no node is to blame."""
        if isinstance(self._record, Record):
            return await runs.complaint(self._pool, self.job)
        is_unexplained = self.run.get("ExitCode") and not self.counts[State.FAILED]
        return f"DAGMan says: {self._record.error}" if is_unexplained and self._record.error else ""

    async def refresh(self) -> None:
        async with self._refreshing:
            if self._is_final:
                return
            self.run = await self._pool.job(self.job)  # first, so that an ended run's record is whole
            has_ended = runs.has_ended(self.run)
            if isinstance(self._record, Record):
                await self._read_journal(self._record, has_ended)
            else:
                await self._read_dagman_log(self._record)
            await self._read_failed_transfers()
            jobs = {} if has_ended else await self._lively_jobs()
            self._jobs, self._held_within = jobs, await self._held_in_subworkflows(jobs)
            self._take_stock(has_ended)
            self._is_final = has_ended and self.run.get("JobStatus") == JobStatus.COMPLETED

    def _new_record(self) -> Record | dagman_log.DagmanLog:
        if FILE in self.run:
            return Record(self._file + JOURNAL)
        return dagman_log.DagmanLog(self.workflow, self.job.cluster)

    async def _read_journal(self, record: Record, has_ended: bool) -> None:
        ours = self.run["GlobalJobId"]
        if record.ended is None:
            await self._read_on(record.source, record.take, lambda: record.job in ("", ours))
        if record.job != ours:  # its runner has not begun, or never did, or a later one has
            self._record, self._offset = self._new_record(), 0
            if has_ended and record.cluster > self.job.cluster:
                raise RoostError(
                    f"Workflow {record.cluster} has run the same file since, and has its record."
                )

    async def _read_dagman_log(self, log: dagman_log.DagmanLog) -> None:
        await self._read_on(runs.log_of(self.run), log.take, lambda: True)
        if log.rescue != self._rescue:
            self._rescue = log.rescue
            text = await whole_text(self._fetch, log.rescue) or await whole_text(
                self._fetch, f"{log.rescue}.old"
            )
            for node in read_rescue(text, log.rescue, self.workflow)[0]:
                self.workflow.nodes[node].done = True

    async def _read_on(
        self, path: str, take: Callable[[bytes], object], is_wanted: Callable[[], bool]
    ) -> None:
        while is_wanted() and (chunk := await self._fetch(path, self._offset)).data:
            self._offset += len(chunk.data)
            take(chunk.data)
            if self._offset >= chunk.size:
                break

    async def _read_failed_transfers(self) -> None:
        """Their exit code is always 1, and the reason is their last line."""
        failed = (
            self.job_of(node)
            for node, spec in enumerate(self.workflow.nodes)
            if spec.kind is dag.Kind.DATA
            and (progress := self.progress(node)).state is State.FAILED
            and progress.result > 0
        )
        for job in [job for job in failed if job and job not in self._last_words][:_TRANSFERS_READ]:
            said = b""
            with suppress(RoostError):  # another's job, say
                said = (await self._pool.output(job, "stderr", -_TAIL_BYTES)).data
            self._last_words[job] = said.decode(errors="replace").strip().rpartition("\n")[2]

    async def _fetch(self, path: str, offset: int) -> Chunk:
        return await self._pool.workflow_file(self.job, path, offset)

    async def _lively_jobs(self) -> dict[int, Ad]:
        query = Query(
            constraint=f"DAGManJobId == {self.job.cluster} && JobStatus != {JobStatus.IDLE:d}",
            attrs=("ClusterId", "ProcId", "JobStatus", "DAGNodeName", "RemoteHost", "HoldReason"),
            limit=_JOBS_READ,
        )
        jobs: dict[int, Ad] = {}
        for job in (await self._pool.query(Table.JOBS, query)).rows:
            node = self.workflow.places.get(text_of(job, "DAGNodeName"))
            if node is None or queue_of(job) != self.job.host:
                continue
            progress = self.progress(node)
            is_its = progress.state is State.QUEUED and progress.cluster == integer_of(job, "ClusterId")
            if is_its and (node not in jobs or job["JobStatus"] == JobStatus.HELD):
                jobs[node] = job
        return jobs

    async def _held_in_subworkflows(self, jobs: dict[int, Ad]) -> dict[int, Ad]:
        nodes = {  # by the cluster of each sub-workflow that runs under them
            integer_of(job, "ClusterId"): node
            for node, job in jobs.items()
            if self.workflow.nodes[node].kind is dag.Kind.SUBDAG and job["JobStatus"] != JobStatus.HELD
        }
        if not nodes:
            return {}
        query = Query(
            constraint=f"DAGManJobId >= {min(nodes)} && "
            f"(JobStatus == {JobStatus.HELD:d} || JobUniverse == {SCHEDULER})",
            attrs=("ClusterId", "ProcId", "JobStatus", "DAGManJobId", "DAGNodeName", "HoldReason"),
            limit=_JOBS_READ,
        )
        held: dict[int, Ad] = {}
        rows = (await self._pool.query(Table.JOBS, query)).rows
        for job in sorted(rows, key=lambda job: integer_of(job, "ClusterId")):  # each after its workflow
            node = nodes.get(integer_of(job, "DAGManJobId"))
            if node is not None and queue_of(job) == self.job.host:
                nodes[integer_of(job, "ClusterId")] = node
                if job["JobStatus"] == JobStatus.HELD:
                    held.setdefault(node, job)
        return held

    def _take_stock(self, has_ended: bool) -> None:
        states = [self.progress(node).state for node in range(len(self.workflow.nodes))]
        self._mark_futile(states)
        settled = (State.DONE, State.FAILED, State.FUTILE)
        words = {
            state: (state if state in settled or not has_ended else State.STOPPED).value for state in State
        }
        self.states = [words[state] for state in states]
        for node, job in self._jobs.items():
            self.states[node] = _SHOWN_AS.get(integer_of(job, "JobStatus"), RUNNING)
        for node in self._held_within:
            self.states[node] = HELD
        self.counts = Counter(self.states)

    def _mark_futile(self, states: list[State]) -> None:
        nodes, links, seen = self.workflow.nodes, self.workflow.links, set()
        pending = [node for node, state in enumerate(states) if state is State.FAILED]
        while pending:
            for link in nodes[pending.pop()].outputs:
                for child in () if link in seen else links[link].children:
                    if states[child] is State.WAITING:
                        states[child] = State.FUTILE
                        pending.append(child)
                seen.add(link)
