"""Checking a workflow, submitting it, and trying it again."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from roost.display import counted, safe
from roost.identity import batch_of, queue_of
from roost.workflows import runs
from roost.workflows.tracking import read_workflow
from roostd.ads import integer_of
from roostd.dagman import journal, rescues
from roostd.dagman.launch import JOURNAL, Launch, file_of
from roostd.dagman.progress import State
from roostd.errors import RoostError
from roostd.jobs import JobId
from roostd.lang import dag
from roostd.lang.dag.checks import Checker
from roostd.lang.dag.translation import SUFFIX
from roostd.lang.macros.table import Notice
from roostd.shell.files import read_chunk

if TYPE_CHECKING:
    from roost.pools.base import Pool

_END_BYTES = 8000
_NAMED = 5


class Checked(NamedTuple):
    launch: Launch  # to submit
    workflow: dag.Workflow  # with the nodes that earlier runs have done marked so
    warnings: list[Notice]
    record: str  # the rescue file or the journal that lists them, if there is one
    undecided: list[str]  # nodes whose jobs outlived the last run. Only the pool knows how they ended

    @property
    def done(self) -> int:
        return sum(node.done for node in self.workflow.nodes)

    @property
    def left_out(self) -> str:
        """In words, if this run goes on from another."""
        if not self.record:
            return ""
        words = f"By {self.record}, {counted(self.done, 'node')} {'is' if self.done == 1 else 'are'} done."
        names = ", ".join(self.undecided[:_NAMED])
        if len(self.undecided) == 1:
            words += f" {names} was in the queue, and is left out too if it succeeded."
        elif self.undecided:
            names += f" and {len(self.undecided) - _NAMED:,} more" * (len(self.undecided) > _NAMED)
            words += f" {names} were in the queue, and those that succeeded are left out too."
        return safe(words)


def check(launch: Launch, *, for_dagman: bool, allow_missing: bool = False) -> Checked:
    workflow = dag.read(launch.file, dag.files_in(launch.folder))
    path = os.path.join(launch.folder, launch.file)
    if not os.access(os.path.dirname(path), os.W_OK):
        raise RoostError(
            f"A workflow's log is kept beside its file, but {os.path.dirname(path)} is read-only."
        )
    if for_dagman and os.path.exists(path + SUFFIX):
        path += SUFFIX
    record = "" if launch.force else next(reversed(rescues.rescue_files(path)), "")
    notices, undecided = list[Notice](), list[str]()
    if not (launch.force or for_dagman) and (unended := _unended_run(path)):
        record, undecided = unended.source, _go_on_from(unended, workflow)
    elif record and _is_spent(record, path, for_dagman):
        launch, record = launch._replace(force=True), ""
    elif record:
        notices = rescues.mark_done(workflow, path)
    checker = Checker(launch.environ, allow_missing=allow_missing, for_dagman=for_dagman)
    checker.check(workflow, launch.folder)
    return Checked(launch, workflow, [*notices, *checker.warnings], os.path.basename(record), undecided)


def _unended_run(file: str) -> journal.Record | None:
    """One that has written no rescue file. The next runner makes that from this record, before it begins."""
    end = read_chunk(file + JOURNAL, -_END_BYTES)["data"]
    if not end or end.endswith((b'"whole":true}\n', b'"whole":false}\n')):
        return None
    record = journal.Record(file + JOURNAL)
    record.take(Path(record.source).read_bytes())
    return record if record.job and record.ended is None else None


def _go_on_from(record: journal.Record, workflow: dag.Workflow) -> list[str]:
    """Marks the nodes that it has done, and gives those that may be done as well."""

    def nodes(state: State) -> list[dag.Node]:
        places = map(workflow.places.get, record.names(state))
        return [workflow.nodes[place] for place in places if place is not None and place != workflow.final]

    for node in nodes(State.DONE):
        node.done = True
    return [node.name for node in nodes(State.QUEUED) if not (node.post or node.done)]


def _is_spent(rescue: str, file: str, for_dagman: bool) -> bool:
    """Whether a later run has done all the rest. DAGMan leaves such a file be, and so does a fetch."""
    record = file + (runs.DAGMANS_LOG if for_dagman else JOURNAL)
    end = read_chunk(record, -_END_BYTES)["data"]
    if not end or os.path.getmtime(record) < os.path.getmtime(rescue):
        return False
    if for_dagman:
        return bool(re.search(rb"DAG status: 0 (?!.*DAG status: ).* STATUS 0\n\Z", end, re.S))
    return bool(end.endswith(b'"whole":true}\n'))


async def submit(pool: Pool, launch: Launch) -> JobId:
    await runs.refuse_if_running(pool, os.path.normpath(os.path.join(launch.folder, launch.file)))
    return JobId(await pool.submit_workflow(launch))


async def retry(pool: Pool, job: JobId, on_note: Callable[[str], object]) -> JobId:
    """The run that does what is left, which may be this one. A sub-workflow is retried as a node."""
    run = await pool.job(job)
    if runs.state_of(run) == "Done" and not runs.nodes(run, "Failed"):
        raise RoostError(f"Workflow {job} has nothing left to run. To run it all again, submit its file.")
    while runs.has_ended(run) and 0 < (parent := integer_of(run, "DAGManJobId")) < job.cluster:
        run = await pool.job(job := job._replace(cluster=parent))
    path = runs.path_of(run)
    await runs.refuse_if_running(pool, path, but=None if runs.has_ended(run) else job)
    for other in await runs.latest(pool) if runs.has_ended(run) else ():
        if runs.path_of(other) == path and queue_of(other) == job.host and batch_of(other) != job:
            raise RoostError(f"Workflow {batch_of(other)} has run that file since. Retry that one.")
    if runs.has_ended(run) and pool.runs_dagman:  # it may accept what Roost would not
        await runs.require_file(pool, job, run, file_of(run).removesuffix(SUFFIX))
    elif runs.has_ended(run):  # a new runner reads the files again
        await read_workflow(pool, job, run)
    return job._replace(cluster=await pool.retry_workflow(job, on_note))
