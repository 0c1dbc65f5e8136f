"""`dag submit`, `dag status` and `dag retry`."""

from __future__ import annotations

import asyncio
import os
import shlex
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import Coroutine
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

from roost.cli.actions import priority
from roost.cli.output import Column, TablePrinter, print_json, tell
from roost.cli.parser import FAILED, Parser, UsageError, at_least, connect, refuse_if_readonly
from roost.cli.waiting import draw_bar, erase_bar
from roost.display import counted, job_id, safe, text_of, timestamp
from roost.identity import batch_of
from roost.operations.waiting import settle, try_fetch
from roost.workflows import runs, starting
from roost.workflows.tracking import TROUBLES, Tracker
from roostd.ads import integer_of
from roostd.dagman.launch import Launch, Limits
from roostd.dagman.progress import State, Status
from roostd.errors import PoolUnavailable, RoostError
from roostd.jobs import JobId, JobStatus
from roostd.lang.classad import Ad, to_json
from roostd.lang.submit import working_folder
from roostd.query import Query, Table

if TYPE_CHECKING:
    from roost.pools.base import Pool
    from roostd.lang.dag import Workflow

_NAMED = 5  # failed or held nodes
_PARENTS_SHOWN = 20
_BAR_SECONDS, _QUIET_SECONDS = 0.5, 5.0  # between looks at a workflow that is waited for
_LIMITS = {
    "maxjobs": "nodes with jobs in the queue at once",
    "maxidle": "jobs that wait in the queue",
    "maxpre": "PRE scripts at once",
    "maxpost": "POST scripts at once",
}
_RUN_COLUMNS = [
    Column("ID", lambda run: str(batch_of(run))),
    Column("OWNER", lambda run: text_of(run, "Owner")),
    Column("STATE", runs.state_of),
    Column("SUBMITTED", lambda run: timestamp(integer_of(run, "QDate"))),
    Column("NODES", lambda run: f"{runs.nodes(run, 'Total'):,}", right=True),
    Column("PROGRESS", runs.progress_in_words, share=1),
    Column("FILE", lambda run: safe(_from_here(runs.path_of(run))), share=2),
]
_NODE_COLUMNS = [
    Column("NODE", lambda row: text_of(row, "DAGNodeName")),
    Column("STATE", lambda row: text_of(row, "State")),
    Column("JOB", lambda row: text_of(row, "Job")),
    Column("RETRIES", lambda row: str(row["Retries"] or ""), right=True),
    Column("DETAIL", lambda row: text_of(row, "Detail"), share=1),
]
_PLAN_COLUMNS = [
    Column("NODE", lambda row: text_of(row, "DAGNodeName")),
    Column("KIND", lambda row: row["Kind"] + " (done)" * row["Done"]),
    Column("AFTER", lambda row: safe(" ".join(row["Parents"])), share=1),
]


def declare_submit(parser: Parser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a DAGMan file")
    add("-w", "--wait", action="store_true", help="wait for its end; exit 1 if it fails")
    add("-f", "--force", action="store_true", help="run every node, whatever earlier runs have done")
    add("--dry-run", action="store_true", help="check and list the nodes; needs no pool")
    for (name, meaning), usual in zip(_LIMITS.items(), Limits(), strict=True):
        add(f"--{name}", metavar="N", type=at_least(0), default=usual, help=f"{meaning} ({usual or 'any'})")
    add("--priority", metavar="N", type=priority, default=0, help="added to each node's")
    add("--name", metavar="NAME", type=_one_line, default="", help="of the batch (default: the file's)")
    add("--usedagdir", action="store_true", help="run in the file's folder, and not in this one")
    add("--allow-missing", action="store_true", help="accept files that earlier nodes have yet to make")
    add("--upload", action="store_true", help="copy this folder to a remote pool that does not share it")
    add("--json", action="store_true", help='print {"cluster": 12, "nodes": 4, "done": 0} alone')
    parser.runs(
        _submit,
        {
            "roost dag submit study.dag --wait": "run it, with a progress bar",
            "roost dag submit study.dag --maxjobs 50": "keep at most 50 nodes in the queue",
            "roost dag submit study.dag --dry-run": "check it and its files, and run nothing",
        },
        "After a failure, the same command runs only what is left. `roost rm ID` removes a workflow and its "
        "jobs. A limit of 0 is none.",
    )


def declare_status(parser: Parser) -> None:
    parser.add_argument("workflow", nargs="?", metavar="WORKFLOW", help="its ID or its file")
    parser.add_argument("--failed", action="store_true", help="only the nodes that failed or are held")
    parser.add_argument("--json", action="store_true", help="print a JSON array")
    parser.runs(
        _status,
        {
            "roost dag status": "the last run of each DAG file",
            "roost dag status study.dag": "each node's state and job",
            "roost dag status 12 --failed": "what went wrong",
        },
    )


def declare_retry(parser: Parser) -> None:
    parser.add_argument("workflow", metavar="WORKFLOW", help="its ID or its file")
    parser.add_argument("-w", "--wait", action="store_true", help="wait for its end; exit 1 if it fails")
    parser.add_argument("--json", action="store_true", help='print {"cluster": 13} alone')
    parser.runs(
        _retry,
        {"roost dag retry 12 --wait": "run what workflow 12 has left"},
        "It keeps its folder and its options. On Roost's own pools, it need not have ended.",
    )


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ArgumentTypeError(f"{text!r} is not one line of text.")
    return text


def _submit(args: Namespace) -> Coroutine[Any, Any, int] | None:
    """Reading comes before the event loop, in which Ctrl-C would wait for a long file to end."""
    if args.dry_run and args.wait:
        raise UsageError("a dry run queues nothing to --wait for.")
    if not args.dry_run:
        refuse_if_readonly(args, "dag submit")
    folder, file = working_folder(None), args.file
    if args.usedagdir:
        folder, file = os.path.split(os.path.abspath(file))
    elif args.upload and (file := os.path.relpath(file)).startswith(os.pardir + os.sep):
        raise UsageError("--upload copies this folder, and FILE is not in it. Add --usedagdir.")
    limits = Limits(*(getattr(args, name) for name in _LIMITS))
    launch = Launch(file, folder, os.environ, limits, args.priority, args.name, args.force, args.upload, tell)
    pool = connect(args)
    try:
        checked = starting.check(launch, for_dagman=pool.runs_dagman, allow_missing=args.allow_missing)
    except RoostError as error:
        is_elsewhere = os.path.dirname(os.path.abspath(file)) != folder and not args.usedagdir
        if is_elsewhere and "there is no f" in str(error):
            hint = "Names start from this folder. --usedagdir starts them from the DAG file's."
            raise RoostError(f"{error}\n{hint}") from None
        raise
    for notice in checked.warnings:
        tell(str(notice))
    if args.dry_run:
        _show_plan(checked, args.json)
        return None
    return _queue(pool, checked, args)


def _show_plan(checked: starting.Checked, as_json: bool) -> None:
    workflow = checked.workflow
    order = sorted(workflow.in_order(), key=lambda node: node == workflow.final)
    rows = [
        {
            "DAGNodeName": (spec := workflow.nodes[node]).name,
            "Kind": "NOOP" if spec.noop else spec.kind.value,
            "Done": spec.done,
            "Parents": _parents(workflow, node, None if as_json else _PARENTS_SHOWN),
        }
        for node in order
    ]
    if as_json:
        print_json(rows)
    else:
        TablePrinter(_PLAN_COLUMNS).print(rows)
        left = "at most " * bool(checked.undecided) + counted(len(rows) - checked.done, "node")
        print("\n" + f"{checked.left_out}\nWould run {left}. Nothing was queued.".lstrip())


def _parents(workflow: Workflow, node: int, most: int | None) -> list[str]:
    some = dict.fromkeys(islice(parents := workflow.parents(node), most))
    return [workflow.nodes[parent].name for parent in some] + ["…" for _ in islice(parents, 1)]


async def _queue(pool: Pool, checked: starting.Checked, args: Namespace) -> int:
    nodes = len(checked.workflow.nodes)
    async with pool:
        job = await starting.submit(pool, checked.launch)
        if args.json:
            print_json({"cluster": job.cluster, "nodes": nodes, "done": checked.done})
        else:
            submitted = f"Submitted {counted(nodes, 'node')} as workflow {job}. {checked.left_out}"
            print(submitted.rstrip(), flush=True)
        return await _wait(pool, job, args) if args.wait else 0


async def _retry(args: Namespace) -> int:
    async with connect(args) as pool:
        job = await starting.retry(pool, await runs.find(pool, args.workflow), tell)
        if args.json:
            print_json({"cluster": job.cluster})
        else:
            print(f"Workflow {job} runs what is left.", flush=True)
        return await _wait(pool, job, args) if args.wait else 0


async def _status(args: Namespace) -> None:
    if args.failed and not args.workflow:
        raise UsageError("--failed lists one workflow's nodes. Name the workflow.")
    async with connect(args) as pool:
        if args.workflow:
            _show_nodes(tracker := await Tracker.open(pool, await runs.find(pool, args.workflow)), args)
            if complaint := await tracker.complaint():
                tell(complaint)
        else:
            _show_runs(await runs.latest(pool), args.json)


def _show_runs(listed: list[Ad], as_json: bool) -> None:
    if as_json:
        print_json(
            [to_json({**run, "State": runs.state_of(run), "Path": runs.path_of(run)}) for run in listed]
        )
    elif listed:
        TablePrinter(_RUN_COLUMNS).print(listed)
    else:
        print("There are no workflows. `roost dag submit FILE` runs one.")


def _show_nodes(tracker: Tracker, args: Namespace) -> None:
    order = sorted(tracker.workflow.in_order(), key=lambda node: node == tracker.workflow.final)
    rows = [tracker.row(node) for node in order if not args.failed or tracker.states[node] in TROUBLES]
    if args.json:
        print_json(rows)
        return
    TablePrinter(_NODE_COLUMNS).print(rows)
    counts = ", ".join(f"{count:,} {state.lower()}" for state, count in tracker.counts.most_common())
    print("\n" * bool(rows) + f"Workflow {tracker.job}, {runs.state_of(tracker.run).lower()}: {counts}.")


def _from_here(path: str) -> str:
    return path.removeprefix(os.path.join(working_folder(None), ""))


# Waiting


async def _wait(pool: Pool, job: JobId, args: Namespace) -> int:
    has_bar, told = sys.stderr.isatty(), set[str]()
    ending = asyncio.ensure_future(settle(pool, [job]))
    try:
        while not (await asyncio.wait([ending], timeout=_BAR_SECONDS if has_bar else _QUIET_SECONDS))[0]:
            with suppress(PoolUnavailable):  # `settle` decides whether the pool is gone for good
                await _look(pool, job, told, has_bar)
    except asyncio.CancelledError:
        tell(f"\nStopped waiting, but the workflow goes on. `roost rm {job}` removes it.")
        raise
    finally:
        ending.cancel()
        if has_bar:
            erase_bar()
    tally = ending.result()
    await try_fetch(pool, [job], tell)
    run = await pool.job(job)
    if tally.succeeded and not run.get("DAG_Status"):
        if not args.json:
            print(f"{counted(runs.nodes(run, 'Total'), 'node')} succeeded.")
        return 0
    await _explain(pool, job, run)
    return 0 if tally.succeeded else FAILED


async def _look(pool: Pool, job: JobId, told: set[str], has_bar: bool) -> None:
    """A held job keeps a workflow waiting until someone acts. Its sub-workflows' jobs have its name too."""
    held = Query(constraint=f"DAGManJobId >= {job.cluster} && JobStatus == {JobStatus.HELD:d}", limit=_NAMED)
    run = await pool.job(job)
    for each in (await pool.query(Table.JOBS, held)).rows if len(told) < _NAMED else ():
        is_ours = all(each.get(name) == run.get(name) for name in ("Owner", "JobBatchName"))
        if (is_ours or each["DAGManJobId"] == job.cluster) and (name := job_id(each)) not in told:
            told.add(name)
            if has_bar:
                erase_bar()
            tell(f"Node {text_of(each, 'DAGNodeName')} is held: {text_of(each, 'HoldReason')}")
            tell(f"The workflow waits for `roost release {name}`, or for `roost rm {name}` to fail the node.")
    if has_bar:
        draw_bar(
            runs.nodes(run, "Done", "Failed", "Futile"), runs.nodes(run, "Total"), runs.progress_in_words(run)
        )


async def _explain(pool: Pool, job: JobId, run: Ad) -> None:
    state = runs.state_of(run)
    if state == "Held":
        tell(f"Workflow {job} is held: {text_of(run, 'HoldReason')}\n`roost release {job}` lets it go on.")
        return
    try:
        tracker = await Tracker.open(pool, job)
    except RoostError as error:
        tell(f"Workflow {job}, {state.lower()}: {await runs.complaint(pool, job) or error}")
        return
    if complaint := await tracker.complaint():
        tell(f"Workflow {job} gave up. {complaint}")
        return
    failed = [node for node, each in enumerate(tracker.states) if each == State.FAILED]
    for node in failed[:_NAMED]:
        retries = tracker.progress(node).attempt
        times = f" {retries + 1} times" * bool(retries)
        tell(f"Node {tracker.workflow.nodes[node].name} failed{times}: {tracker.detail(node).rstrip('.')}.")
    ended = "was aborted" if run.get("DAG_Status") == Status.ABORTED else "failed"
    ended = "was removed" if state == "Removed" else ended
    counts = ", ".join(f"{count:,} {each.lower()}" for each, count in tracker.counts.most_common())
    if state == "Done":
        cause = "ABORT-DAG-ON" if tracker.workflow.final is None else "its FINAL node"
        tell(f"Workflow {job} counts as a success because of {cause}: {counts}.")
        return
    tell(f"Workflow {job} {ended}: {counts}.")
    # A node whose script failed may have a job that did not.
    if output := next(filter(None, (tracker.job_of(n) for n in failed if tracker.progress(n).result)), None):
        where = f"`roost logs {output}` shows a failed job's output"
    elif pool.runs_dagman:
        where = f"{shlex.quote(runs.log_of(run))} has more"
    else:
        where = f"`roost logs {job}` shows the workflow's log"
    tell(f"{where}, and `roost dag retry {job}` runs what is left.")
