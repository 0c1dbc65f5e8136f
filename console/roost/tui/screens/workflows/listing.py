"""The last run of each DAG file, with the selected one's graph under them."""

from __future__ import annotations

import asyncio
import os

from rich.text import Text
from textual.app import ComposeResult

from roost import display
from roost.identity import ForeignAd, batch_of, queue_of
from roost.tui.columns import Column, attribute_cell
from roost.tui.dialogs import Ask
from roost.tui.drawing import ago, badge, stacked_bar
from roost.tui.list_view import RESTING_SECONDS, ListView
from roost.tui.reloader import Reloader
from roost.tui.rows import LocalSource, Row, Source
from roost.tui.screens.describe import DescribeView
from roost.tui.screens.workflows.acting import WorkflowKeys, name_of
from roost.tui.screens.workflows.diagram import Diagram
from roost.tui.screens.workflows.graph import GraphView
from roost.tui.screens.workflows.picture import Subject, marked
from roost.workflows import runs, starting
from roostd.ads import integer_of
from roostd.dagman.launch import Launch
from roostd.errors import RoostError
from roostd.jobs import JobId
from roostd.lang.classad import Ad
from roostd.query import Table

_BAR_CELLS = 12


def _state(row: Row) -> Text:
    state = str(row.ad["State"])
    return badge("jobs", state) if state == "Removed" else marked(state, state)


def _progress(row: Row) -> Text:
    run = row.ad
    done, total = runs.nodes(run, "Done"), runs.nodes(run, "Total")
    busy = 0 if runs.has_ended(run) else runs.nodes(run, "Queued", "Prerun", "Postrun")
    parts = (
        (done, "━", "jobs.completed"),
        (runs.nodes(run, "Failed"), "✗", "jobs.failed"),
        (busy, "─", "jobs.running"),
    )
    return stacked_bar(parts, total or 1, _BAR_CELLS).append(f" {done:,}/{total:,}" * bool(total))


def _failed(row: Row) -> Text:
    failed = runs.nodes(row.ad, "Failed")
    return Text(f"{failed:,}" * bool(failed), "jobs.failed")


class WorkflowsView(WorkflowKeys, ListView):
    DEFAULT_CSS = """
    WorkflowsView > RowList { height: 35%; }
    WorkflowsView.-alone > RowList { height: 1fr; }
    WorkflowsView.-alone > Diagram { display: none; }
    """
    label = "Workflows"
    noun = "workflow"
    tables = frozenset({Table.JOBS, Table.HISTORY})
    every = 2
    newest_first = True
    reverse_order = "QDate"
    example_filter = "DAG_NodesFailed > 0"
    known_columns = (
        Column("Name", "ID", attribute_cell("Name", "bold"), sort="ClusterId", need=10),
        Column("File", "File", attribute_cell("File"), narrowest=12, need=10),
        Column("Owner", "Owner", attribute_cell("Owner"), need=4),
        Column("State", "State", _state, need=9),
        Column("DAG_NodesDone", "Nodes", _progress, widest=28, need=8),
        Column("DAG_NodesFailed", "Failed", _failed, right=True, need=7),
        Column("QDate", "Submitted", lambda row: ago(integer_of(row.ad, "QDate")), ticks=True),
        Column("Iwd", "Folder", attribute_cell("Iwd", "muted"), widest=40, need=2),
    )

    def __init__(self) -> None:
        super().__init__()
        self._preview = Diagram()
        self._preview.can_focus = False
        self._previewer = Reloader(self, self._load_preview, self.load_failed)
        self._subject: Subject | None = None
        self._previewed: Ad | None = None

    @property
    def run(self) -> Ad | None:
        return self.list.selected.ad if self.list.selected else None

    def compose(self) -> ComposeResult:
        yield from (self.list, self._preview)

    def make_source(self) -> Source:
        return LocalSource(self._runs, ("Name", "File", "Owner", "State", "Iwd", "JobBatchName"))

    async def _runs(self) -> list[Ad]:
        rows: list[Ad] = []
        for run in await runs.latest(self.pool):
            if "DAGManJobId" not in run:  # a sub-workflow is reached through its node
                row = {**run, "Name": str(batch_of(run)), "File": name_of(run), "State": runs.state_of(run)}
                rows.append(ForeignAd(row, host) if (host := queue_of(run)) else row)
        return rows

    def when_empty(self) -> Text:
        if self.app.readonly:
            return Text("No workflow has run yet.", "muted")
        return self.hint("No workflow has run yet.\nPress", "submit_workflow", "to submit a DAGMan file.")

    def suits(self, action: str) -> bool:
        if action in ("mark", "sort", "columns"):
            return False
        return action == "submit_workflow" or super().suits(action)

    def retried(self, job: JobId) -> None:
        self.reveal(str(job))

    async def load(self) -> None:
        await super().load()
        self._previewer.request()

    def selection_changed(self, row: Row | None) -> None:
        self.set_class(row is None, "-alone")
        self._previewer.request()

    async def _load_preview(self) -> None:
        await self.list.at_rest(RESTING_SECONDS)
        if self.run is None:
            return
        preview, subject = self._preview, self._subject_of(self.run)
        try:
            picture = await subject.picture()
        except RoostError as error:
            preview.hold(None, str(error))
        else:
            if subject is self._subject and picture is not preview.picture:
                preview.hold(picture)
            elif subject is self._subject and picture:
                preview.select(picture.most_telling())

    def _subject_of(self, run: Ad) -> Subject:
        """One that could not be read is tried again when its run has changed."""
        subject, before, self._previewed = self._subject, self._previewed, run
        if subject is None or subject.job != batch_of(run) or (subject.has_failed and run != before):
            subject = self._subject = Subject(self, batch_of(run))
            self._preview.title(f"Graph of {name_of(run)}")
            self._preview.hold(None, "Reading…")
        return subject

    def do_open(self) -> None:
        if self.run:
            self.app.open_page(GraphView(self._subject_of(self.run)))

    def do_logs(self) -> None:
        self.do_workflow_log()

    async def do_describe(self) -> None:
        if self.run:
            job, tables = batch_of(self.run), (Table.JOBS, Table.HISTORY)
            self.app.open_page(DescribeView(f"Workflow {job}", await self.pool.job(job), str(job), tables))

    async def do_submit_workflow(self) -> None:
        async def submit(typed: str) -> None:
            if not typed.strip():
                raise RoostError("Write the path of a DAG file.")
            folder, file = os.path.split(os.path.abspath(self.app.folder / os.path.expanduser(typed.strip())))
            notes: list[str] = []
            launch = Launch(file, folder, os.environ, on_note=notes.append)
            checked = await asyncio.to_thread(starting.check, launch, for_dagman=self.pool.runs_dagman)
            job = await starting.submit(self.pool, checked.launch)
            nodes = display.counted(len(checked.workflow.nodes), "node")
            submitted = f"Submitted {nodes} as workflow {job}. {checked.left_out}"
            self.app.report(submitted.rstrip(), [*notes, *map(str, checked.warnings[:5])])
            self.reveal(str(job))

        note = f"A DAGMan file, from {self.app.folder}. The workflow runs in that file's folder."
        if await self.app.ask(Ask("Submit a workflow", note, accept=submit)):
            self.reload_first()
