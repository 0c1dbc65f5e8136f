"""The pool's use over time."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial, partialmethod

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Grid
from textual.events import Click

from roost.display import duration, timestamp
from roost.tui.drawing import spread
from roost.tui.view import View
from roost.tui.widgets.canvas import Canvas, clickable
from roost.tui.widgets.chart import Chart
from roost.usage.graphs import GRAPHS, PERIODS
from roost.usage.period import Period, read_period

_SHORTEST, _LONGEST = 30, 4 * PERIODS["year"]
_PAN = 0.25  # of the time shown


class GraphsView(View, can_focus=True):
    SCOPED_CSS = False
    DEFAULT_CSS = """
    GraphsView {
        #periods { height: 1; }
        #totals { display: none; height: 1; }
        Grid { grid-size: 2 2; }
        Grid.one { grid-size: 1 1; }
        Grid.one Chart { display: none; }
        Grid.one Chart.chosen { display: block; }
    }
    .-tall GraphsView #totals { display: block; }
    """

    def __init__(self) -> None:
        super().__init__()
        self._period = "hour"  # empty once it is zoomed or panned
        self._span = float(PERIODS[self._period])
        self._end: float | None = None  # None follows the clock
        self._shown: Period | None = None
        self._read_at = 0.0
        self._chosen = 0
        self._charts = [Chart(graph, classes="panel") for graph in GRAPHS]
        self._grid = Grid(*self._charts)
        self._periods, self._totals = Canvas(id="periods"), Canvas(id="totals")

    def compose(self) -> ComposeResult:
        yield from (self._periods, self._grid, self._totals)

    def enter(self) -> None:
        self.screen.set_focus(self)
        self._choose(self._chosen)

    def reveal(self, subject: str) -> None:
        if subject.lower() in PERIODS:
            self._show_period(subject.lower())
        else:
            self.app.notify(f"There is no period {subject}. Try {', '.join(PERIODS)}.", severity="warning")

    def back(self) -> bool:
        enlarged = self._grid.has_class("one")
        self._grid.remove_class("one")
        return enlarged

    def tick(self) -> None:
        """A long period hardly moves, and drawing it is the dearest thing that the idle console does."""
        span = self._shown.end - self._shown.start if self._shown and self._shown.samples else 0
        if self._end is None and time.monotonic() - self._read_at > min(max(span / 200, 5), 60):
            self._read_at = time.monotonic()
            self.reload(urgent=False)

    async def load(self) -> None:
        self._read_at = time.monotonic()
        asked = (self._period, self._span, self._end)
        end = self._end or time.time()
        points = max(self.size.width, 80)
        if self._period:
            period = await read_period(self.pool, end - self._span, end, points)
        else:
            period = Period(end - self._span, end, await self.pool.samples(end - self._span, end, points))
        if asked == (self._period, self._span, self._end):
            self._shown = period
            for chart in self._charts:
                chart.show(period.samples, period.start, period.end)
            self._periods.show(partial(self._draw_periods, period))
            self._totals.show(partial(_draw_totals, period))

    def _show_period(self, name: str) -> None:
        self._period, self._span, self._end, self._shown = name, PERIODS[name], None, None
        self.reload_first()

    do_last_hour = partialmethod(_show_period, "hour")
    do_last_day = partialmethod(_show_period, "day")
    do_last_week = partialmethod(_show_period, "week")
    do_last_month = partialmethod(_show_period, "month")
    do_last_year = partialmethod(_show_period, "year")

    def do_next_period(self) -> None:
        self._show_period(next((name for name, span in PERIODS.items() if span > self._span), "hour"))

    def do_zoom_in(self) -> None:
        self._move(zoom=0.5)

    def do_zoom_out(self) -> None:
        self._move(zoom=2)

    def do_earlier(self) -> None:
        self._move(pan=-_PAN)

    def do_later(self) -> None:
        self._move(pan=_PAN)

    def do_now(self) -> None:
        self._end = None
        self.reload()

    def do_enlarge(self) -> None:
        self._grid.toggle_class("one")

    def do_up(self) -> None:
        self._choose(self._chosen - 1)

    def do_down(self) -> None:
        self._choose(self._chosen + 1)

    def on_click(self, event: Click) -> None:
        if isinstance(event.widget, Chart):
            self._choose(self._charts.index(event.widget))
            if event.chain == 2:
                self.do_enlarge()

    def _choose(self, index: int) -> None:
        self._chosen = index % len(self._charts)
        for chart in self._charts:
            chosen = chart is self._charts[self._chosen]
            chart.set_class(chosen, "chosen")
            chart.border_title = Text("▸ " * chosen + chart.graph.title)

    def _move(self, *, zoom: float = 1, pan: float = 0) -> None:
        """Zooms about the middle, or about the present while that is in view."""
        if self._period and self._shown:
            self._span = self._shown.end - self._shown.start  # a young pool shows less than its period
        now, span = time.time(), min(max(self._span * zoom, _SHORTEST), _LONGEST)
        end = now if self._end is None else self._end + (span - self._span) / 2
        end = max(end + pan * span, now - _LONGEST)
        self._period, self._span, self._end = "", span, None if end > now - span * _PAN / 2 else end
        self.reload()

    def _draw_periods(self, period: Period, width: int, height: int) -> Sequence[Text]:
        tabs = Text(" ")
        for name in PERIODS:
            tab = Text(f" {name.capitalize()} ", "lit" if name == self._period else "muted")
            tabs.append(clickable(tab, partial(self._show_period, name), self._periods.targets))
        span = period.end - period.start
        if self._end is not None:
            when = f"{duration(span)} up to {timestamp(period.end)}"
        elif self._period and span < self._span * 0.9:
            when = f"samples begin {timestamp(period.start)}"
        else:
            when = f"the last {self._period or duration(span)}"
        return [spread(tabs, Text(f"{when} "), width)]


def _draw_totals(period: Period, width: int, height: int) -> Sequence[Text]:
    totals = (
        Text.assemble("  ", (figure, "bold"), (f" {what} ", "muted"))
        for what, figure in period.totals().items()
    )
    return [Text().join(totals)]
