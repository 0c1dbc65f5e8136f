"""The keys that act on a whole workflow, in the list and in its graph alike."""

from __future__ import annotations

import os

from roost.display import safe
from roost.identity import batch_of
from roost.pools.base import Chunk
from roost.tui.screens.log import LogView
from roost.tui.view import View
from roost.workflows import runs, starting
from roostd.jobs import Action, JobId
from roostd.lang.classad import Ad
from roostd.query import Query

_UNFINISHED = ("Failed", "Removed")


def name_of(run: Ad) -> str:
    return safe(os.path.basename(runs.path_of(run)))


class WorkflowKeys(View):
    @property
    def run(self) -> Ad | None:
        raise NotImplementedError

    def retried(self, job: JobId) -> None:
        """This run now does what was left."""

    def suits(self, action: str) -> bool:
        if action == "retry_workflow":
            return bool(
                self.run and (runs.nodes(self.run, "Failed") or runs.state_of(self.run) in _UNFINISHED)
            )
        if action in ("remove_workflow", "workflow_jobs"):
            return bool(self.run and not runs.has_ended(self.run))
        return super().suits(action)

    async def do_retry_workflow(self) -> None:
        if self.run:
            notes: list[str] = []
            job = await starting.retry(self.pool, batch_of(self.run), notes.append)
            self.app.report(f"Workflow {job} runs what is left.", notes)
            self.retried(job)
            self.reload_first()

    async def do_remove_workflow(self) -> None:
        if (run := self.run) is None:
            return
        job, detail = (
            batch_of(run),
            "Its nodes' jobs are stopped. A later run leaves out the nodes that are done.",
        )
        if runs.has_ended(run):
            self.app.notify(f"Workflow {job} has ended.", severity="warning")
        elif await self.app.confirm(f"Remove workflow {job}?", f"{name_of(run)}. {detail}", "Remove"):
            outcome = await self.pool.act(Action.REMOVE, Query((str(job),)))
            self.app.report(
                f"Removed workflow {job}." if outcome.done else "Nothing was removed.", outcome.problems
            )

    def do_workflow_jobs(self) -> None:
        if self.run:
            self.app.go("queue", f"/DAGManJobId == {batch_of(self.run).cluster}")

    def do_workflow_log(self) -> None:
        if self.run:
            self.app.open_page(_WorkflowLog(batch_of(self.run), runs.log_of(self.run)))


class _WorkflowLog(LogView):
    def __init__(self, job: JobId, path: str) -> None:
        super().__init__(f"Workflow {job} · {safe(path)}")
        self._job, self._path = job, path

    async def read(self, offset: int, limit: int) -> Chunk:
        return await self.pool.workflow_file(self._job, self._path, offset, limit)
