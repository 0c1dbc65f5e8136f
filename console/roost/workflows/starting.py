"""Checking a workflow, submitting it, and trying it again."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, NamedTuple

from roost.identity import batch_of, queue_of
from roost.workflows import runs
from roost.workflows.tracking import read_workflow
from roostd.ads import integer_of
from roostd.dagman import rescues
from roostd.dagman.launch import JOURNAL, Launch, file_of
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


class Checked(NamedTuple):
    launch: Launch  # to submit
    workflow: dag.Workflow  # with the nodes that its rescue file lists marked as done
    warnings: list[Notice]
    rescue: str  # that file, if there is one


def check(launch: Launch, *, for_dagman: bool, allow_missing: bool = False) -> Checked:
    workflow = dag.read(launch.file, dag.files_in(launch.folder))
    path = os.path.join(launch.folder, launch.file)
    if not os.access(os.path.dirname(path), os.W_OK):
        raise RoostError(
            f"A workflow's log is kept beside its file, but {os.path.dirname(path)} is read-only."
        )
    if for_dagman and os.path.exists(path + SUFFIX):
        path += SUFFIX
    rescue = "" if launch.force else next(reversed(rescues.rescue_files(path)), "")
    if rescue and _is_spent(rescue, path, for_dagman):
        launch, rescue = launch._replace(force=True), ""
    notices = rescues.mark_done(workflow, path) if rescue else []
    checker = Checker(launch.environ, allow_missing=allow_missing, for_dagman=for_dagman)
    checker.check(workflow, launch.folder)
    return Checked(launch, workflow, [*notices, *checker.warnings], os.path.basename(rescue))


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


async def retry(pool: Pool, job: JobId) -> JobId:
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
    return job._replace(cluster=await pool.retry_workflow(job))
