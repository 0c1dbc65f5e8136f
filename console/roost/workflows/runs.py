"""The runs of workflows: the jobs, queued or finished, that are a runner or a DAGMan."""

from __future__ import annotations

import os
from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING

from roost.display import counted, job_id
from roost.identity import batch_of, queue_of
from roostd.ads import integer_of, text_of
from roostd.dagman.launch import FILE, LOG, file_of
from roostd.errors import RoostError
from roostd.jobs import SCHEDULER, JobId, JobStatus
from roostd.lang.classad import Ad
from roostd.lang.dag.translation import SUFFIX
from roostd.query import Query, Table

if TYPE_CHECKING:
    from roost.pools.base import Pool

DAGMANS_LOG = ".dagman.out"
FINISHED_LISTED = 200
_UPLOAD = "RoostUpload"
_COUNTS = ("Total", "Done", "Queued", "Prerun", "Postrun", "Failed", "Futile")
_ATTRIBUTES = (
    *("ClusterId", "ProcId", "GlobalJobId", "Owner", "JobUniverse", "JobStatus", "JobBatchName", "Iwd"),
    *("Arguments", "QDate", "CompletionDate", "ExitCode", "DAGManJobId", FILE, "DAG_Status", _UPLOAD),
    *(f"DAG_Nodes{each}" for each in _COUNTS),
)
_RUNNERS = f"{FILE} =!= undefined"  # the schedd keeps an index for just this
_DAGMEN = f"JobUniverse == {SCHEDULER} && OtherJobRemoveRequirements =!= undefined"


def query_for(pool: Pool) -> Query:
    return Query(constraint=_DAGMEN if pool.runs_dagman else _RUNNERS, attrs=_ATTRIBUTES)


def path_of(run: Ad) -> str:
    """Of the file that its user wrote."""
    return os.path.normpath(os.path.join(text_of(run, "Iwd"), file_of(run).removesuffix(SUFFIX)))


def log_of(run: Ad) -> str:
    """The file in which its runner says what it does."""
    return file_of(run) + (LOG if FILE in run else DAGMANS_LOG)


def has_ended(run: Ad) -> bool:
    """A removed one may still be running its FINAL node."""
    return run.get("JobStatus") == JobStatus.COMPLETED or (
        run.get("JobStatus") == JobStatus.REMOVED and ("CompletionDate" in run or FILE not in run)
    )


def state_of(run: Ad) -> str:
    status = integer_of(run, "JobStatus")
    if status == JobStatus.COMPLETED:
        return "Done" if run.get("ExitCode") == 0 else "Failed"
    words = {JobStatus.REMOVED: "Removed", JobStatus.HELD: "Held", JobStatus.SUSPENDED: "Suspended"}
    return words.get(JobStatus(status), "Running")


def nodes(run: Ad, *kinds: str) -> int:
    return sum(integer_of(run, f"DAG_Nodes{kind}") for kind in kinds)


def progress_in_words(run: Ad) -> str:
    counts = {
        "done": nodes(run, "Done"),
        "under way": 0 if has_ended(run) else nodes(run, "Queued", "Prerun", "Postrun"),
        "failed": nodes(run, "Failed"),
        "futile": nodes(run, "Futile"),
    }
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)


async def complaint(pool: Pool, job: JobId) -> str:
    """The end of what its runner wrote to stderr."""
    return (await pool.output(job._replace(proc=0), "stderr", -2000)).data.decode(errors="replace").strip()


async def unended(pool: Pool) -> list[Ad]:
    async with aclosing(pool.scan(Table.JOBS, query_for(pool))) as batches:
        return [run async for runs in batches for run in runs if file_of(run)]


async def latest(pool: Pool) -> list[Ad]:
    """The last run of each file, newest first. The queue is read first, so that none that ends is missed."""
    queued = await unended(pool)
    finished = (await pool.query(Table.HISTORY, replace(query_for(pool), limit=FINISHED_LISTED))).rows
    last: dict[object, Ad] = {}
    for run in {job_id(run): run for run in (*queued, *finished) if file_of(run)}.values():
        # The last to end, and not to begin: a second run at once is refused, and ends first.
        last.setdefault((queue_of(run), path_of(run)), run)
    return sorted(last.values(), key=lambda run: (-integer_of(run, "QDate"), -integer_of(run, "ClusterId")))


async def find(pool: Pool, name: str) -> JobId:
    """By its ID, or by its file."""
    if job := JobId.parse(name):
        if not file_of(ad := await pool.job(job)):
            owner = integer_of(ad, "DAGManJobId")
            hint = f"It is a node of workflow {owner}." if owner else "`roost dag status` lists them."
            raise RoostError(f"Job {job} is not a workflow. {hint}")
        return job._replace(proc=None)
    runs, here = await latest(pool), os.path.abspath(name)
    found = [run for run in runs if path_of(run) == here] or [run for run in runs if _is_of(run, here)]
    if all(_UPLOAD in run and run.get("Owner") == found[0].get("Owner") for run in found):
        del found[1:]  # each submit of the file has uploaded it to a new folder
    namesakes = [run for run in runs if path_of(run).endswith(f"/{os.path.normpath(name)}")]
    if not (found or name.startswith("./") or os.path.lexists(name)):
        found = namesakes
    if not found:
        hint = "".join(f" Workflow {batch_of(run)} ran {path_of(run)}." for run in namesakes[:1])
        raise RoostError(f"No workflow has run {name} lately. `roost dag submit {name}` runs it.{hint}")
    if len(found) > 1:
        ids = ", ".join(str(batch_of(run)) for run in found[:5])
        raise RoostError(f"{counted(len(found), 'workflow')} have a file of that name. Give an ID: {ids}.")
    return batch_of(found[0])


def _is_of(run: Ad, path: str) -> bool:
    """Whether it ran this file by another path: through a link, or as an upload, which keeps whole paths."""
    its = path_of(run)
    if _UPLOAD in run:
        return its.endswith(path)
    (folder, name), (its_folder, its_name) = os.path.split(path), os.path.split(its)
    return name == its_name and os.path.realpath(folder) == os.path.realpath(its_folder)


async def require_file(pool: Pool, job: JobId, run: Ad, file: str) -> None:
    if not (await pool.workflow_file(job, file, 0, 1)).size:
        raise RoostError(f"The file of workflow {job}, {path_of(run)}, is gone or empty.")


async def refuse_if_running(pool: Pool, path: str, but: JobId | None = None) -> None:
    for run in await unended(pool):
        if path_of(run) == path and batch_of(run) != but and run.get("JobStatus") != JobStatus.COMPLETED:
            job = batch_of(run)
            if run.get("JobStatus") == JobStatus.REMOVED:
                raise RoostError(
                    f"Workflow {job} was removed, but is still ending its jobs or running its FINAL node. "
                    f"Try again when `roost q {job}` no longer lists it."
                )
            raise RoostError(
                f"{os.path.basename(path)} is running already, as workflow {job}. "
                f"`roost wait {job}` waits for it, and `roost rm {job}` removes it."
            )
