"""The first screen."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from roost import display
from roost.pools.base import Summary
from roost.tui.columns import Column, attribute_cell
from roost.tui.list_view import ListView
from roost.tui.rows import LocalSource, Row, Source
from roost.tui.screens.jobs.notes import Spokesjobs
from roost.tui.screens.overview import attention, panels
from roost.tui.widgets.canvas import Canvas, clickable
from roost.tui.widgets.chart import Chart
from roost.tui.widgets.row_list import Layout
from roost.tui.widgets.table_layout import TableLayout
from roost.usage.graphs import JOBS, MACHINES
from roostd.lang.classad import Ad
from roostd.query import Query, Table

_GRAPH_SECONDS, _GRAPH_POINTS = 3600, 240
_MOST_BATCHES = 16


def _what(row: Row) -> Text:
    sign = ("■ ", "jobs.held") if row.ad["Kind"] == "held" else ("✗ ", "bad")
    return Text.assemble(sign, display.text_of(row.ad, "What"))


class OverviewView(ListView):
    DEFAULT_CSS = """
    OverviewView #figures { height: 6; }
    OverviewView #graphs { height: 1fr; }
    OverviewView #lists { height: 5; }
    OverviewView Horizontal > * { width: 1fr; height: 1fr; }
    OverviewView #machine-graph { width: 2fr; }
    OverviewView #batches, OverviewView #job-graph { display: none; }
    .-tall OverviewView #figures { height: 9; }
    .-tall OverviewView #lists { height: 25%; }
    .-wide OverviewView #batches { display: block; }
    OverviewView.roomy #job-graph { display: block; width: 2fr; }
    """
    SCOPED_CSS = False

    label = "Needs attention"
    noun = "item"
    tables = frozenset({Table.JOBS, Table.HISTORY, Table.MACHINES, Table.DAEMONS})
    every = 5
    known_columns = (
        Column("What", "What", _what, widest=44, narrowest=20, need=9),
        Column("Detail", "Detail", attribute_cell("Detail", "muted"), widest=200, narrowest=10),
    )

    # A list this short has no use for these.
    do_sort = do_reverse = do_columns = do_mark = do_mark_all = None  # type: ignore[assignment]

    def __init__(self) -> None:
        super().__init__()
        self._panels = {
            panels.slots: Canvas("Slots"),
            panels.jobs: Canvas("Jobs"),
            panels.throughput: Canvas("Throughput"),
            panels.users: Canvas("Top users"),
        }
        self._batches = Canvas("Batches", id="batches")
        self._charts = [
            Chart(MACHINES, id="machine-graph", classes="panel"),
            Chart(JOBS, id="job-graph", classes="panel"),
        ]
        self._spokesjobs = Spokesjobs(self.pool)
        self._summary: Summary | None = None

    def make_source(self) -> Source:
        return LocalSource(self._troubles, ("What", "Detail"))

    def make_layout(self) -> Layout:
        return TableLayout(self.columns)

    def counted(self) -> str:
        return f"{self.list.total:,}" if self.list.total else ""

    def when_empty(self) -> Text:
        calm = Text("✓ Nothing needs attention.", "good")
        if self.app.readonly or (self._summary and any(self._summary.jobs.values())):
            return calm
        return Text("\n").join([calm, self.hint("Press", "view_submit", "to submit a job.")])

    def compose(self) -> ComposeResult:
        *figures, users = self._panels.values()
        for chart in self._charts:
            chart.border_title = chart.graph.title
        yield Horizontal(*figures, id="figures")
        yield Horizontal(*self._charts, users, id="graphs")
        yield Horizontal(self.list, self._batches, id="lists")

    def on_resize(self) -> None:
        self.set_class(self.size.width >= 170, "roomy")
        self.reload()

    async def load(self) -> None:
        summary = await self.pool.summary()
        if summary != self._summary:
            self._summary = summary
            for drawing, canvas in self._panels.items():
                canvas.show(partial(drawing, summary))
        await asyncio.gather(super().load(), self._load_batches(), self._load_graphs())

    async def _troubles(self) -> list[Ad]:
        summary, pool = self._summary, self.pool
        found = [attention.daemon_troubles(pool)]
        if summary and summary.machines.get("Silent"):
            found.append(attention.silent_machines(pool))
        found.append(
            attention.troubled_jobs(pool, self._spokesjobs, summary.jobs.get("Held", 0) if summary else 0)
        )
        return [line for lines in await asyncio.gather(*found) for line in lines]

    async def _load_batches(self) -> None:
        if not self._batches.display:
            return
        batches = (await self.pool.query(Table.BATCHES, Query(sort="-ClusterId", limit=_MOST_BATCHES))).rows

        def drawing(width: int, height: int) -> Sequence[Text]:
            return [
                clickable(
                    panels.batch_line(batch, width),
                    partial(self.app.go, "queue", display.job_id(batch)),
                    self._batches.targets,
                )
                for batch in batches[:height]
            ] or [Text("No batch is queued or lately finished.", "muted")]

        self._batches.show(drawing)

    async def _load_graphs(self) -> None:
        now = time.time()
        samples = await self.pool.samples(now - _GRAPH_SECONDS, now, _GRAPH_POINTS)
        for chart in self._charts:
            if chart.display:
                chart.show(samples, now - _GRAPH_SECONDS, now, fit=True)

    def do_open(self) -> None:
        if row := self.list.selected:
            self.app.go(str(row.ad["View"]), str(row.ad["Subject"]))
