"""The queue: batches that open into jobs, and everything that can be done to them."""

from __future__ import annotations

from collections.abc import Awaitable

from rich.text import Text

from roost.identity import batch_of, id_of
from roost.pools.base import Outcome
from roost.tui.columns import Column
from roost.tui.rows import PoolSource, Row, Source
from roost.tui.screens.jobs import acting, cells, steering
from roost.tui.screens.jobs.listing import JobListView
from roost.tui.screens.jobs.report import ON_A_MACHINE
from roost.tui.screens.jobs.tree import CLOSED, OPEN, BatchTree, is_batch
from roostd.ads import integer_of
from roostd.ckpt.images import takes_orders
from roostd.jobs import Action, JobId
from roostd.query import Table

# What all the jobs of a batch have alike. Any other order lists the jobs themselves.
_BATCH_ORDERS = {"", "ClusterId", "JobBatchName", "Owner", "QDate", "TotalSubmitProcs", "SecondsLeft"} | {
    name for name, *_ in cells.TALLIES
}
_IN_THE_QUEUE = {"Idle", "Held", *ON_A_MACHINE}
_SUITED_STATES = {
    "hold": _IN_THE_QUEUE - {"Held"},
    "release": {"Held"},
    "remove": _IN_THE_QUEUE,
    "priority": {"Idle"},
    "edit_job": {"Idle", "Held"},
    "suspend": {"Running"},
    "continue": {"Suspended"},
    "vacate": {"Running", "Suspended"},
    "resubmit": {"Completed", "Failed", "Removed"},
    "why": {"Idle", "Held", "Failed"},
}


class QueueView(JobListView):
    label = "Queue"
    tables = frozenset({Table.JOBS, Table.BATCHES})
    job_tables = (Table.JOBS, Table.HISTORY)
    known_columns = (
        *(cells.ID, cells.NAME, cells.OWNER, cells.STATUS, cells.TIME),
        *(cells.MEMORY, cells.PRIORITY, cells.SUBMITTED, cells.PROGRESS),
    )
    hidden_columns = (cells.MEMORY.name, cells.PRIORITY.name)
    reverse_order = "-ClusterId"
    example_filter = "RequestMemory > 2048"

    def make_source(self) -> Source:
        self._tree, self._jobs = BatchTree(self.pool), PoolSource(self.pool, Table.JOBS)
        return self._tree if self.sort.lstrip("-") in _BATCH_ORDERS else self._jobs

    def set_sort(self, sort: str) -> None:
        if sort.lstrip("-") not in _BATCH_ORDERS:
            self._use(self._jobs)
        elif self.sort.lstrip("-") not in _BATCH_ORDERS:
            self._use(self._tree)
        super().set_sort(sort)

    def _use(self, source: Source) -> None:
        if source is self._tree and self.sort.lstrip("-") not in _BATCH_ORDERS:
            super().set_sort("")
        if source is not self.source:
            self.source = source
            self.lay_out()
            self.list.clear_marks()
            self.start_over()

    @property
    def columns(self) -> list[Column]:
        """Where there are no batches, there is no progress to show."""
        title = "Machine or reason" if self.source is self._jobs else cells.PROGRESS.title
        return [c._replace(title=title) if c.name == cells.PROGRESS.name else c for c in super().columns]

    def counted(self) -> str:
        if self.source is self._jobs:
            return super().counted()
        return f"{self._tree.batches:,} {'batch' if self._tree.batches == 1 else 'batches'}"

    def when_empty(self) -> Text:
        if self.app.readonly:
            return self.hint("The queue is empty. Press", "view_history", "for finished jobs.")
        return self.hint(
            "The queue is empty.\nPress", "view_submit", "to submit a job, or run: roost submit FILE"
        )

    def reveal(self, subject: str) -> None:
        if job := JobId.parse(subject):
            self._use(self._tree)
            self.pane.choose_tab(None)
            if job.proc is not None:
                self._tree.open(job._replace(proc=None))
        super().reveal(subject)

    def not_found(self, subject: str) -> None:
        if JobId.parse(subject):
            self.app.go("history", subject)
        else:
            super().not_found(subject)

    def tick(self) -> None:
        rows = self.list.rows_on_screen
        if any("RemoteHost" in row.ad for row in rows):
            self.list.rows_changed()
        if self._notes.are_stale and any(cells.state_of(row.ad) == "Idle" for row in rows):
            self._explainer.request(urgent=False)
            self.pane.follow(self.list.selected)

    def suits(self, action: str) -> bool:
        row, report = self.list.selected, self.pane.report
        if action == "remedy":
            return bool(report and report.explanation and report.explanation.remedy)
        if action in ("checkpoint", "migrate"):
            return any(takes_orders(each.ad) and "Running" in _states_in(each) for each in self.chosen_rows)
        if action == "open":
            return row is not None and is_batch(row.ad)
        if row is None or action not in _SUITED_STATES:
            return super().suits(action)
        states = set().union(*(_states_in(each) for each in self.chosen_rows))
        return bool(states & _SUITED_STATES[action])

    def do_open(self) -> None:
        branch = self.list.selected.branch if self.list.selected else None
        self.app.keyboard.invoke("right" if branch == CLOSED else "left" if branch == OPEN else "logs")

    def do_right(self) -> None:
        row = self.list.selected
        if row and row.branch == CLOSED:
            self._tree.open(batch_of(row.ad), row.place)
            self.list.steered = self.list.opening = True
            self.reload_first()

    def do_left(self) -> None:
        if (row := self.list.selected) and row.branch.strip() and row.branch != CLOSED:
            cluster = batch_of(row.ad)
            self.sought = Row(str(cluster), row.ad, self._tree.close(cluster))
            self.reload_first()

    def do_batches(self) -> None:
        self._use(self._jobs if self.source is self._tree else self._tree)
        self.reload_first()

    async def _finish(self, doing: Awaitable[Outcome | None]) -> None:
        if await doing:
            self.clear_marks()

    def _act(self, action: Action) -> Awaitable[None]:
        return self._finish(acting.act(self.app, action, self.selection()))

    def do_hold(self) -> Awaitable[None]:
        return self._act(Action.HOLD)

    def do_release(self) -> Awaitable[None]:
        return self._act(Action.RELEASE)

    def do_remove(self) -> Awaitable[None]:
        return self._act(Action.REMOVE)

    def do_suspend(self) -> Awaitable[None]:
        return self._act(Action.SUSPEND)

    def do_continue(self) -> Awaitable[None]:
        return self._act(Action.CONTINUE)

    def do_vacate(self) -> Awaitable[None]:
        return self._act(Action.VACATE)

    def do_checkpoint(self) -> None:
        steering.checkpoint(self.app, self.selection())

    def do_migrate(self) -> Awaitable[None]:
        return self._finish(steering.migrate(self.app, self.selection()))

    def do_priority(self) -> Awaitable[None]:
        return self._finish(acting.set_priority(self.app, self.selection()))

    def do_edit_job(self) -> Awaitable[None]:
        return self._finish(acting.edit_attribute(self.app, self.selection()))

    async def do_remedy(self) -> None:
        if row := self.list.selected:
            await acting.fix(self.app, id_of(row.ad))


def _states_in(row: Row) -> set[str]:
    counted = {state for state in _IN_THE_QUEUE if is_batch(row.ad) and integer_of(row.ad, f"Jobs{state}")}
    return {cells.state_of(row.ad), *counted}
