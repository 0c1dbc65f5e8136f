"""What the queue and the history have in common: a list of jobs, with the selected one beside it."""

from __future__ import annotations

from dataclasses import replace
from os.path import commonpath
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult

from roost import display
from roost.identity import id_of
from roost.tui.columns import Column
from roost.tui.list_view import RESTING_SECONDS, ListView
from roost.tui.reloader import Reloader
from roost.tui.rows import Row, Window
from roost.tui.screens.describe import DescribeView
from roost.tui.screens.jobs.acting import Selection, act
from roost.tui.screens.jobs.labels import label_siblings
from roost.tui.screens.jobs.notes import Notes
from roost.tui.screens.jobs.pane import JobPane
from roost.tui.screens.jobs.tree import is_batch
from roost.tui.screens.jobs.why import WhyView
from roost.tui.screens.log import JobLogView
from roostd.ads import integer_of
from roostd.errors import RoostError
from roostd.jobs import Action
from roostd.lang.classad import Ad
from roostd.query import Query, Table


class JobListView(ListView):
    job_tables: ClassVar[tuple[Table, ...]]
    noun = "job"
    _shared = False  # whether jobs of several users have been seen

    def __init__(self) -> None:
        super().__init__()
        self.add_class("split")
        self._left_out: list[str] = []
        self._notes = Notes(self.pool)
        self._explainer = Reloader(self, self._explain, self.load_failed)
        self.pane = JobPane(self._notes.spokesjobs)
        self.pane.add_class("beside")
        self.pane.display = self.app.preferences.get(self.remembered("details"), True)

    @property
    def columns(self) -> list[Column]:
        """The owner is worth room only where there are several."""
        columns = super().columns
        return [c._replace(need=max(c.need, 5)) if self._shared and c.name == "Owner" else c for c in columns]

    def compose(self) -> ComposeResult:
        yield from (self.list, self.pane)

    def show_window(self, window: Window, cursor: int) -> None:
        if not self._shared and len({str(row.ad.get("Owner")) for row in window.rows}) > 1:
            self._shared = True
            self.lay_out()
        self._name_queues_down()
        label_siblings(window.rows)
        all_known = self._notes.recall(window.rows)
        super().show_window(window, cursor)
        if not all_known or self._notes.are_stale:
            self._explainer.request(urgent=False)

    def _name_queues_down(self) -> None:
        if (down := list(self.pool.queues_down)) != self._left_out:
            self._left_out = down
            notice = f"✗ Left out, as {'its queue is' if len(down) == 1 else 'their queues are'} down: "
            self.list.subtitle(Text(display.safe(notice + ", ".join(down)), "bad") if down else "")

    def selection_changed(self, row: Row | None) -> None:
        self.pane.follow(row)

    async def _explain(self) -> None:
        await self.list.at_rest(2 * RESTING_SECONDS)  # or it would slow the keys of someone who is paging
        window = self.list.window
        if window and await self._notes.learn(window.rows) and self.list.window:
            self._notes.recall(self.list.window.rows)
            self.list.rows_changed()

    def suits(self, action: str) -> bool:
        if action == "fetch":
            return any("RoostUpload" in row.ad for row in self.chosen_rows)
        return super().suits(action)

    def selection(self) -> Selection:
        """Of a batch, an action takes only the jobs that pass the filter."""
        rows = self.chosen_rows
        if not rows:
            raise RoostError("There is no job here to act on.")
        batches = [row.ad for row in rows if is_batch(row.ad)]
        unfiltered = self.filter == Query()
        unexpanded = sum(integer_of(batch, "JobsUnexpanded") for batch in batches) if unfiltered else 0
        if self.list.all_marked:
            return Selection(self.filter, self.job_tables[:1], rows[0].ad, unexpanded)
        names = tuple(row.key for row in rows)
        query = replace(self.filter, names=names) if batches else Query(names=names)
        return Selection(query, self.job_tables, rows[0].ad, unexpanded)

    async def selected_job(self) -> Ad:
        """For a batch, the job that the pane shows."""
        job = await self._notes.spokesjobs.of(self.list.selected) if self.list.selected else None
        if job is None:
            raise RoostError("There is no job here to show.")
        return job

    async def do_logs(self) -> None:
        self.app.open_page(JobLogView(id_of(await self.selected_job())))

    async def do_why(self) -> None:
        self.app.open_page(WhyView(await self.selected_job()))

    def do_describe(self) -> None:
        if row := self.list.selected:
            job = id_of(row.ad)
            kind, tables = ("Batch", (Table.BATCHES,)) if is_batch(row.ad) else ("Job", self.job_tables)
            title = f"{kind} {job} · {display.batch_name(row.ad)}"
            self.app.open_page(DescribeView(title, row.ad, str(job), tables))

    async def do_resubmit(self) -> None:
        outcome = await act(self.app, Action.RESUBMIT, self.selection())
        if outcome and outcome.clusters:
            self.list.clear_marks()
            self.app.go("queue", f"{outcome.clusters[0]}.0")

    async def do_fetch(self) -> None:
        files = [file for row in self.chosen_rows for file in await self.pool.fetch(id_of(row.ad))]
        if files:
            self.app.notify(f"Fetched {display.counted(len(files), 'file')} to {commonpath(files)}.")
        else:
            self.app.notify("Nothing to fetch: the jobs write their files in place, or have no new results.")

    def do_next_tab(self) -> None:
        self.pane.turn_tab(1)

    def do_previous_tab(self) -> None:
        self.pane.turn_tab(-1)

    def do_details(self) -> None:
        self.pane.display = not self.pane.display
        self.app.preferences.set(self.remembered("details"), self.pane.display)
