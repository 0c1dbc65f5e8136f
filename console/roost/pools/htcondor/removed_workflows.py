"""Closing the run of a DAGMan that was removed while it had no process, as when it was held.

It leaves its lock and no rescue file. The next DAGMan would take that run up again, even with `-force`, and
count each node whose job was removed as failed.
"""

from __future__ import annotations

from collections import defaultdict
from contextlib import aclosing
from posixpath import join, normpath

from roost.identity import batch_of
from roost.pools.base import Pool
from roost.pools.htcondor.job_files import read_file, write_file
from roost.pools.htcondor.tools import Call, Tools, command
from roost.workflows import runs
from roost.workflows.tracking import Tracker
from roostd.ads import integer_of, text_of
from roostd.dagman.launch import file_of
from roostd.dagman.progress import State
from roostd.dagman.rescues import next_rescue
from roostd.jobs import JobStatus
from roostd.lang.classad import Ad
from roostd.lang.dag.rescue import rescue_text
from roostd.query import Query, Table


async def close_removed_run(pool: Pool, tools: Tools, path: str, *, keep_work: bool) -> None:
    """`path` is of the file that DAGMan is about to be given."""
    lock = f"{path}.lock"
    if not (await read_file(tools, lock, 0, 1)).size:
        return
    run = next((run for run in await runs.latest(pool) if _path_given(run) == normpath(path)), None)
    if run is None or run.get("JobStatus") != JobStatus.REMOVED:
        return
    if keep_work:
        await _write_rescue(pool, tools, path, await Tracker.open(pool, batch_of(run)))
    await tools.run(Call("sh", command(["rm", "-f", lock])))


def _path_given(run: Ad) -> str:
    return normpath(join(text_of(run, "Iwd"), file_of(run)))


async def _write_rescue(pool: Pool, tools: Tools, path: str, tracker: Tracker) -> None:
    workflow, late = tracker.workflow, await _succeeded_unseen(pool, tracker)
    names: defaultdict[State, list[str]] = defaultdict(list)
    for node, spec in enumerate(workflow.nodes):
        if node != workflow.final:
            names[State.DONE if node in late else tracker.progress(node).state].append(spec.name)
    listing = Call("sh", f"ls -d {command([path])}.rescue[0-9][0-9][0-9]")
    earlier = (await tools.text(listing, check=False)).splitlines()
    text = rescue_text(file_of(tracker.run), len(workflow.nodes), names[State.DONE], names[State.FAILED])
    await write_file(tools, next_rescue(path, earlier), text)


async def _succeeded_unseen(pool: Pool, tracker: Tracker) -> set[int]:
    """The nodes with no POST script whose jobs all succeeded after DAGMan's last look."""
    nodes = {
        progress.cluster: node
        for node, spec in enumerate(tracker.workflow.nodes)
        if (progress := tracker.progress(node)).state is State.QUEUED and not spec.post
    }
    if not nodes:
        return set()
    query = Query(tuple(map(str, nodes)), attrs=("ClusterId", "JobStatus", "ExitCode", "TotalSubmitProcs"))
    good: defaultdict[int, list[Ad]] = defaultdict(list)
    async with aclosing(pool.scan(Table.HISTORY, query)) as batches:
        async for jobs in batches:
            for job in jobs:
                if job.get("JobStatus") == JobStatus.COMPLETED and job.get("ExitCode") == 0:
                    good[integer_of(job, "ClusterId")].append(job)
    return {nodes[cluster] for cluster, jobs in good.items() if len(jobs) == jobs[0].get("TotalSubmitProcs")}
