"""The runner as a process. It may be killed at any moment, so it tidies nothing up."""

from __future__ import annotations

import asyncio
import gc
import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from roostd.ads import integer_of
from roostd.dagman import journal, macros, nodes, rescues
from roostd.dagman.core import Core, Defer, Finish, KillScript, RemoveJobs, RunScript, Submit
from roostd.dagman.launch import LIMITS, RETRIES_ASKED, RETRIES_HEEDED, Limits
from roostd.dagman.progress import Progress, State, Status
from roostd.dagman.recovery import JournalFile, take_over
from roostd.dagman.schedd import Schedd
from roostd.errors import PoolUnavailable, RoostError, SourceError
from roostd.jobs import JobStatus
from roostd.lang import dag
from roostd.lang.classad import Ad
from roostd.lang.dag import scripts
from roostd.layout import Layout
from roostd.shell.pacing import Pacer
from roostd.shell.room import RETRY_SECONDS, TRY_LATER, write_all

COUNTS_SPACING = 0.5  # seconds between updates of the runner's own ad, each of which is a commit
_ORDERS = ("JobStatus", RETRIES_ASKED, *LIMITS)


class Runner:
    def __init__(self, job: Ad, schedd: Schedd, core: Core, journal_file: JournalFile) -> None:
        self._id, self._launch = integer_of(job, "ClusterId"), nodes.launch_of(job)
        self._schedd, self._core, self._journal = schedd, core, journal_file
        self._orders: Ad = {name: job.get(name) for name in _ORDERS}
        self._orders[RETRIES_ASKED] = None  # so that one made while no runner ran is news
        self._retries_heeded = integer_of(job, RETRIES_HEEDED)
        self._loop = asyncio.get_running_loop()
        self._finished: asyncio.Future[Finish] = self._loop.create_future()
        self._recorded: asyncio.Future[None] | None = None
        self._stop_recorded = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._scripts: dict[int, int | None] = {}  # each one's pid, once it has started
        self._stepper, self._counter = Pacer(self._step_guarded), Pacer(self._publish_soon)

    async def run(self, record: journal.Record) -> int:
        core = self._core
        self._loop.add_signal_handler(signal.SIGUSR1, self._removed)
        core.start()
        cursor = await self._rejoin()
        if record.stopped:
            core.stop(Status(record.stopped[0]), record.stopped[1])
        if self._orders["JobStatus"] == JobStatus.REMOVED:
            core.remove()
        self._spawn(self._listen(cursor))
        self._stepper.soon()
        finish = await self._finished
        self._leave_rescue(finish)
        self._journal.write(journal.fact(ended=finish.code, whole=finish.is_whole), durable=True)
        await self._publish()
        return finish.code

    async def _rejoin(self) -> int:
        core = self._core
        queued = {node: each for node, each in enumerate(core.progress) if each.state is State.QUEUED}
        answer = await self._schedd.rejoin(str(self._id), [each.cluster for each in queued.values()])
        known = {(found["cluster"], found["node"]): found for found in answer["clusters"]}
        for node, progress in queued.items():
            found = known.get((progress.cluster, core.workflow.nodes[node].name), {})
            core.rejoined(node, found.get("queued"), (ending[1:] for ending in found.get("endings", ())))
        return int(answer["cursor"])

    # Events

    async def _listen(self, cursor: int) -> None:
        core = self._core
        while True:
            news = await self._schedd.news(str(self._id), cursor, core.running, self._orders)
            cursor, core.running, orders = news["cursor"], news["running"], news["orders"]
            # First, or jobs that were removed together with the workflow would be retried.
            if orders["JobStatus"] == JobStatus.REMOVED:
                core.remove()
            for ending in news["endings"]:
                core.job_ended(*ending)
            if integer_of(orders, RETRIES_ASKED) > self._retries_heeded and core.retry_failed():
                self._retries_heeded = integer_of(orders, RETRIES_ASKED)
                self._counter.soon()
            core.limits, self._orders = Limits.of(orders), orders
            self._stepper.soon()

    def _removed(self) -> None:
        self._core.remove()
        self._stepper.soon()

    def _resume(self, node: int) -> None:
        self._core.resume(node)
        self._stepper.soon()

    # Effects

    def _step_guarded(self) -> None:
        try:
            self._step()
        except Exception as error:
            self._fail(error)

    def _step(self) -> None:
        effects = self._core.effects()
        self._record(durable=self._recorded is not None or any(type(each) is RunScript for each in effects))
        doomed: defaultdict[str, list[int]] = defaultdict(list)
        for effect in effects:
            match effect:
                case Submit(node):
                    self._spawn(self._submit(node))
                case RunScript(node, script):
                    self._scripts[node] = None
                    self._spawn(self._run_script(node, script))
                case Defer(node, seconds):
                    self._loop.call_later(seconds, self._resume, node)
                case KillScript(node):
                    _kill(self._scripts.pop(node, None))
                case RemoveJobs(cluster, reason):
                    doomed[reason].append(cluster)
                case Finish():
                    self._finished.set_result(effect)
        for reason, clusters in doomed.items():
            self._spawn(self._schedd.remove(clusters, reason))

    def _record(self, durable: bool) -> None:
        """One write, and at most one sync, for all that has happened in this turn of the loop."""
        core = self._core
        changed = [(core.workflow.nodes[node].name, core.progress[node]) for node in core.changed]
        core.changed.clear()
        lines = [journal.entry(*each) for each in changed]
        if core.stopped and not self._stop_recorded:
            # Ahead of the node that aborted, or a crash between the two would let the workflow go on.
            lines.insert(0, journal.fact(stopped=core.stopped[0], code=core.stopped[1]))
            self._stop_recorded = True
            _say(f"The workflow was {core.status.name.lower()}.")
        if lines or durable:
            self._journal.write("".join(lines), durable=durable)
            _say(*filter(None, (_in_words(*each) for each in changed)))
            self._counter.spaced(COUNTS_SPACING)
        if self._recorded:
            self._recorded.set_result(None)
            self._recorded = None

    async def _submit(self, node: int) -> None:
        core, spec = self._core, self._core.workflow.nodes[node]

        async def record(cluster: int, jobs: int) -> None:
            core.committing(node, cluster, jobs)
            self._recorded = self._recorded or self._loop.create_future()
            self._stepper.soon()
            await self._recorded

        values = macros.description_macros(core, node, self._id)
        marks: Ad = {
            "DAGManJobId": self._id,
            "DAGNodeName": spec.name,
            "DAGManNodeRetry": core.progress[node].attempt,
            "DAGParentNodeNames": values["DAG_PARENT_NAMES"],
        }
        try:
            description = nodes.description_of(spec, self._launch, values)
            core.submitted(await self._schedd.submit(description, marks, record))
        except PoolUnavailable:
            raise
        except RoostError as error:
            if TRY_LATER in str(error):  # the queue's disk is full, which is no fault of the node
                await asyncio.sleep(RETRY_SECONDS)
                core.put_back(node)
            else:
                core.refused(node, str(error), is_queue_full="MAX_JOBS_PER_OWNER" in str(error))
        self._stepper.soon()

    async def _run_script(self, node: int, script: dag.Script) -> None:
        core, spec = self._core, self._core.workflow.nodes[node]
        words = macros.script_words(core, node, script, self._id)
        folder, obstacle = os.path.join(self._launch.folder, spec.folder), ""
        try:
            process = await nodes.start_script(words, script, folder)
        except OSError as error:
            code, obstacle = nodes.CANNOT_RUN, nodes.obstacle_to(words[0], folder, error)
            _say(f"{spec.name}: cannot run its script: {obstacle}")
        else:
            if node in self._scripts:
                self._scripts[node] = process.pid
            else:  # the workflow was stopped while it started
                _kill(process.pid)
            code = await process.wait()
            if code == nodes.CANNOT_RUN:  # `#!/usr/bin/env` starts, whatever the line's end
                obstacle = scripts.flaw(os.path.join(folder, words[0]), words[0])
        self._scripts.pop(node, None)
        core.script_ended(node, code, obstacle)
        self._stepper.soon()

    def _publish_soon(self) -> None:
        self._spawn(self._publish())

    async def _publish(self) -> None:
        counts = macros.counts(self._core) | {RETRIES_HEEDED: self._retries_heeded}
        await self._schedd.publish(str(self._id), counts)

    def _leave_rescue(self, finish: Finish) -> None:
        core, file = self._core, self._launch.file
        if finish.is_whole:
            rescues.retire_rescues(file)
            _say("The workflow is done.")
            return
        names: defaultdict[State, list[str]] = defaultdict(list)
        for node, spec in enumerate(core.workflow.nodes):
            if node != core.workflow.final or core.progress[node].state is State.FAILED:
                names[core.progress[node].state].append(spec.name)
        path = rescues.write_rescue(file, len(core.progress), names[State.DONE], names[State.FAILED])
        _say(f"Wrote {path}. Submitting {file} again runs what is left.")

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.remove(task)
            if not task.cancelled() and (error := task.exception()):
                self._fail(error)

        self._tasks.add(task := self._loop.create_task(work))
        task.add_done_callback(ended)

    def _fail(self, error: BaseException) -> None:
        if not self._finished.done():
            self._finished.set_exception(error)


def _kill(script: int | None) -> None:
    if script is not None:
        with suppress(ProcessLookupError):
            os.killpg(script, signal.SIGKILL)


def _in_words(name: str, progress: Progress) -> str:
    if progress.state is State.READY or (progress.state is State.QUEUED and not progress.is_stored):
        return ""
    what = {
        State.PRE: "PRE script",
        State.POST: "POST script",
        State.QUEUED: f"queued as cluster {progress.cluster}",
    }.get(progress.state, progress.state.value.lower())
    retry = f" (retry {progress.attempt})" * bool(progress.attempt)
    return f"{name}: {what}{retry}" + f": {progress.detail}" * bool(progress.detail)


def _say(*lines: str) -> None:
    now = time.strftime("%F %T")
    with suppress(OSError):  # a full disk must not end the workflow
        write_all(1, "".join(f"{now} {line}\n" for line in lines).encode(errors="backslashreplace"))


async def _run() -> int:
    schedd = await Schedd.dial(Layout(Path(), Path(os.environ["ROOST_STATE"])))
    job = await schedd.job(os.environ["ROOST_JOB_ID"])
    launch = nodes.launch_of(job)
    workflow = dag.read(launch.file, dag.files_in(launch.folder))
    for notice, is_essential in workflow.foreign:
        if is_essential:
            raise SourceError(*notice)
    journal_file, record = await take_over(launch.file, workflow, job, schedd)
    if record.ended is not None:
        return record.ended
    progress = {workflow.places[name]: each for name, each in record.nodes.items() if name in workflow.places}
    _say(f"Workflow {job['ClusterId']} runs {launch.file}, of {len(workflow.nodes):,} nodes.")
    return await Runner(job, schedd, Core(workflow, launch.limits, progress), journal_file).run(record)


def main(_: str) -> None:
    gc.set_threshold(50_000, 20, 100)  # or reading a big workflow would walk over it again and again
    try:
        sys.exit(asyncio.run(_run()))
    except PoolUnavailable:  # to exit would be to say that the workflow has ended
        os.kill(os.getpid(), signal.SIGKILL)
    except RoostError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename or 'The journal'}: {error.strerror}.")
