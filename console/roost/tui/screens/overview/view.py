"""The first screen."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.geometry import Size

from roost import display
from roost.operations.selection import parse_id
from roost.pools.base import Pool, Summary
from roost.tui.columns import Column, attribute_cell
from roost.tui.list_view import ListView
from roost.tui.rows import LocalSource, Row, Source
from roost.tui.screens.describe import DescribeView
from roost.tui.screens.jobs.notes import Spokesjobs
from roost.tui.screens.log import DaemonLogView, JobLogView
from roost.tui.screens.machines.keys import machine_log
from roost.tui.screens.overview import attention, lists, panels
from roost.tui.widgets.canvas import Canvas, clickable
from roost.tui.widgets.chart import Chart
from roost.tui.widgets.row_list import Layout
from roost.tui.widgets.table_layout import TableLayout
from roost.usage.graphs import JOBS, MACHINES
from roost.why import explain
from roostd.lang.classad import Ad
from roostd.query import Table

_GRAPH_SECONDS, _GRAPH_POINTS = 3600, 240
_SOONEST_GRAPH, _LATEST_GRAPH = 2.0, 30.0  # seconds between redrawings
_THINGS = {
    "queue": ("Batch", Table.BATCHES),
    "machines": ("Machine", Table.MACHINES),
    "daemons": ("Daemon", Table.DAEMONS),
}


class _Listing(NamedTuple):
    canvas: Canvas
    read: Callable[[Pool, Size], Awaitable[list[Ad]]]
    draw: Callable[[Sequence[Ad], lists.Link, int, int], Sequence[Text]]


def _what(row: Row) -> Text:
    sign = ("■ ", "jobs.held") if row.ad["Kind"] == "held" else ("✗ ", "bad")
    return Text.assemble(sign, display.text_of(row.ad, "What"))


class OverviewView(ListView):
    DEFAULT_CSS = """
    OverviewView #figures { height: 6; }
    OverviewView #graphs { height: 3fr; }
    OverviewView #lists { height: 5; }
    OverviewView Horizontal > * { width: 1fr; height: 1fr; }
    OverviewView #machine-graph { width: 2fr; }
    OverviewView #batches, OverviewView #job-graph, OverviewView #finished { display: none; }
    OverviewView #activity { display: none; height: 2fr; }
    .-tall OverviewView #figures { height: 7; }
    .-tall OverviewView #lists { height: 2fr; }
    .-tall OverviewView #activity { display: block; }
    .-wide OverviewView #batches, .-wide OverviewView #finished { display: block; }
    .-wide OverviewView #job-graph { display: block; width: 2fr; }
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
        self._listings = [
            _Listing(Canvas("Machines"), lists.read_machines, lists.machines),
            _Listing(Canvas("Batches", id="batches"), lists.read_batches, lists.batches),
            _Listing(Canvas("Just finished", id="finished"), lists.read_finished, lists.finished),
        ]
        self._listed: dict[Canvas, list[Ad]] = {}
        self._graphed_at = self._graphs_due = 0.0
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
        machines, batches, finished = (listing.canvas for listing in self._listings)
        for chart in self._charts:
            chart.border_title = chart.graph.title
        yield Horizontal(*figures, id="figures")
        yield Horizontal(*self._charts, users, id="graphs")
        yield Horizontal(machines, finished, id="activity")
        yield Horizontal(self.list, batches, id="lists")

    def on_resize(self) -> None:
        self._graphs_due = 0
        self.call_after_refresh(self.reload)  # once the panels know their sizes

    async def load(self) -> None:
        summary = await self.pool.summary()
        if summary != self._summary:
            self._summary = summary
            self._graphs_due = min(self._graphs_due, self._graphed_at + _SOONEST_GRAPH)
            for drawing, canvas in self._panels.items():
                canvas.show(partial(drawing, summary))
        await asyncio.gather(super().load(), *map(self._load_list, self._listings))
        await self._load_graphs()

    async def _troubles(self) -> list[Ad]:
        summary, pool = self._summary, self.pool
        found = [
            attention.manager_troubles(pool),
            attention.daemon_troubles(pool),
            attention.machine_troubles(pool),
        ]
        if summary and summary.machines.get("Silent"):
            found.append(attention.silent_machines(pool))
        found.append(
            attention.troubled_jobs(pool, self._spokesjobs, summary.jobs.get("Held", 0) if summary else 0)
        )
        return attention.queues_down(pool) + [
            line for lines in await asyncio.gather(*found) for line in lines
        ]

    async def _load_list(self, listing: _Listing) -> None:
        canvas = listing.canvas
        if canvas.size and (rows := await listing.read(self.pool, canvas.size)) != self._listed.get(canvas):
            self._listed[canvas] = rows
            canvas.show(partial(listing.draw, rows, partial(self._link, canvas)))

    def _link(self, canvas: Canvas, text: Text, view: str, subject: str) -> Text:
        return clickable(text, partial(self.app.go, view, subject), canvas.targets)

    async def _load_graphs(self) -> None:
        now = time.time()
        if now < self._graphs_due:
            return
        samples = await self.pool.samples(now - _GRAPH_SECONDS, now, _GRAPH_POINTS)
        if samples and now - samples[0].time < _GRAPH_SECONDS / 2:  # a young pool: read it more finely
            samples = await self.pool.samples(samples[0].time, now, _GRAPH_POINTS)
        for chart in self._charts:
            if chart.display:
                chart.show(samples, now - _GRAPH_SECONDS, now, fit=True)
        # The longer the time that a graph spans, the longer it takes to look any different.
        spanned = now - samples[0].time if samples else 0
        self._graphed_at, self._graphs_due = now, now + min(max(spanned / 4, _SOONEST_GRAPH), _LATEST_GRAPH)

    def do_open(self) -> None:
        if row := self.list.selected:
            self.app.go(str(row.ad["View"]), str(row.ad["Subject"]))

    def do_describe(self) -> None:
        if thing := self._selected_thing():
            noun, table, name = thing
            known: Ad = {} if table is Table.BATCHES else {"Name": name}
            self.app.open_page(DescribeView(f"{noun} {display.safe(name)}", known, name, [table]))

    async def do_logs(self) -> None:
        match self._selected_thing():
            case _, Table.DAEMONS, name:
                self.app.open_page(DaemonLogView(name))
            case _, Table.MACHINES, name:
                self.app.open_page(await machine_log(self.pool, name))
            case _, Table.BATCHES, name:
                self.app.open_page(JobLogView((await explain(self.pool, parse_id(name))).job))

    def _selected_thing(self) -> tuple[str, Table, str] | None:
        """None for a line that stands for many."""
        if (row := self.list.selected) is None or str(row.ad["Subject"]).startswith("/"):
            return None
        return *_THINGS[str(row.ad["View"])], str(row.ad["Subject"])
