"""The selected job, beside the list: its live output, why it waits, its events, its use and its ad."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial

from rich.text import Text
from textual.timer import Timer

from roost import display
from roost.identity import id_of
from roost.pools.base import Capability
from roost.tui.drawing import fitted, heading, spread
from roost.tui.list_view import RESTING_SECONDS
from roost.tui.reloader import Reloader
from roost.tui.rows import Row
from roost.tui.screens.jobs import cells
from roost.tui.screens.jobs.notes import Spokesjobs
from roost.tui.screens.jobs.report import ON_A_MACHINE, JobReport
from roost.tui.screens.jobs.tree import is_batch
from roost.tui.view import Part
from roost.tui.widgets.canvas import WHEEL_LINES, Canvas, clickable
from roostd.errors import PoolUnavailable, RoostError

TABS = ("Output", "Why", "Events", "Use", "Ad")
_ROOMY = 26  # lines; with as many, the reason, use and events show above the tabs too
_OUTPUT_SECONDS, _SILENCE_SECONDS = 0.5, 1.5  # between looks at a job that writes, and at one that does not


def remedy_key(part: Part) -> str:
    app = part.app
    return "" if app.readonly or Capability.ACT in app.pool.missing else app.keymap.label("remedy")


class JobPane(Canvas):
    def __init__(self, spokesjobs: Spokesjobs) -> None:
        super().__init__("Job")
        self.report: JobReport | None = None
        self._spokesjobs = spokesjobs
        self._row: Row | None = None
        self._tab: str | None = None  # until one is chosen, whichever has most to say
        self._skipped = 0  # lines, by the mouse wheel
        self._reloader = Reloader(self, self._load, self._load_failed)
        self._storyteller = Reloader(self, self._load_story, self._load_failed)
        self._moved_at = self._story_cost = 0.0
        self._resting: Timer | None = None
        self._polling: Timer | None = None

    def follow(self, row: Row | None) -> None:
        same = row and self._row and row.key == self._row.key
        self._row = row
        if same:
            self._reloader.request(urgent=False)
            return
        self.report, self._skipped = None, 0
        if row and not is_batch(row.ad):
            self.report = JobReport(row.ad)
            self.report.note = row.note
        self._moved_at = time.monotonic()
        if self._resting:
            self._resting.stop()
        self._resting = self.set_timer(RESTING_SECONDS, self._rested)

    def choose_tab(self, tab: str | None) -> None:
        self._tab, self._skipped = tab, 0
        self.redraw()

    def turn_tab(self, step: int) -> None:
        self.choose_tab(TABS[(TABS.index(self._shown_tab) + step) % len(TABS)])

    def _rested(self) -> None:
        self.redraw()
        self._reloader.request()

    async def _load(self) -> None:
        row = self._row
        if row is None or not self.is_on_screen:
            return
        job = await self._spokesjobs.of(row)
        if job is None or self._row is None or self._row.key != row.key:
            return
        if self.report is None or self.report.id != id_of(job):
            self.report = JobReport(job)
        report, report.job, self.report.note = self.report, job, row.note
        if report.story_is_stale:
            self._storyteller.request()
        pause = _OUTPUT_SECONDS if await report.read_output(self.pool) else _SILENCE_SECONDS
        self.redraw()
        if self._polling:
            self._polling.stop()
        if cells.state_of(job) in ON_A_MACHINE:
            self._polling = self.set_timer(pause, self._reloader.request)

    async def _load_story(self) -> None:
        """In a large pool this is costly, so there it waits longer for the cursor to come to rest."""
        report = self.report
        await asyncio.sleep(self._moved_at + min(5 * self._story_cost, 1) - time.monotonic())
        if report and report is self.report:
            began = time.monotonic()
            await report.read_story(self.pool)
            self._story_cost = time.monotonic() - began
            self.redraw()
            self.app.refresh_keys()

    def _load_failed(self, error: RoostError) -> None:
        if isinstance(error, PoolUnavailable):  # anything else is a job that left while it was being read
            self.app.link.report(error)

    def on_show(self) -> None:
        self._reloader.request()

    def on_mouse_scroll_down(self) -> None:
        self._skipped += WHEEL_LINES
        self.redraw()

    def on_mouse_scroll_up(self) -> None:
        self._skipped = max(0, self._skipped - WHEEL_LINES)
        self.redraw()

    @property
    def _shown_tab(self) -> str:
        if self._tab or self.report is None:
            return self._tab or TABS[0]
        stuck = cells.state_of(self.report.job) in ("Idle", "Held")
        return "Why" if stuck or not self.report.has_started else "Output"

    def draw(self, width: int, height: int) -> Sequence[Text]:
        row, report = self._row, self.report
        if row is None:
            self.title("Job")
            return [Text("The selected job shows here.", "muted")]
        batch = is_batch(row.ad)
        self.title(f"{'Batch' if batch else 'Job'} {row.key} · {display.batch_name(row.ad)}")
        roomy = height >= _ROOMY
        lines = self._batch(row, width, roomy) if batch else []
        if report is None:
            return lines
        if roomy:
            lines += self._overview(report, width, batch)
        elif not batch:
            lines.append(report.headline(width))
        lines.append(self._tabs(width, f"job {report.id}" if batch and not roomy else ""))
        return lines + self._body(report, width, max(1, height - len(lines)))

    def _batch(self, row: Row, width: int, roomy: bool) -> list[Text]:
        counts = spread(cells.tally(row.ad), Text(f" {cells.time_left(row.ad)}"), width)
        return [cells.progress_bar(row.ad, width), counts, Text()] if roomy else [counts]

    def _overview(self, report: JobReport, width: int, batch: bool) -> list[Text]:
        lines = [heading(f"Job {report.id}", width)] if batch else []
        lines += [
            report.headline(width),
            fitted(Text(f"$ {display.command_line(report.job)}", "muted"), width),
        ]
        if self._shown_tab != "Why" and cells.state_of(report.job) not in ("Running", "Completed"):
            lines += report.why(width, self.wrapped, remedy_key(self), brief=True)[:4]
        return [*lines, Text(), *report.use(width), Text(), *report.events(width, 4), Text()]

    def _tabs(self, width: int, note: str) -> Text:
        line = Text()
        for tab in TABS:
            label = Text(f" {tab} ", "lit" if tab == self._shown_tab else "muted")
            line.append(clickable(label, partial(self.choose_tab, tab), self.targets))
        note = f" {note}" if note else ""
        return Text.assemble(
            line, " ", ("─" * (width - line.cell_len - len(note) - 1), "border"), (note, "muted")
        )

    def _body(self, report: JobReport, width: int, height: int) -> list[Text]:
        bodies: dict[str, Callable[[], list[Text]]] = {
            "Output": lambda: report.output(width, height, self.wrapped),
            "Why": lambda: report.why(width, self.wrapped, remedy_key(self)),
            "Events": lambda: report.events(width, height),
            "Use": lambda: report.use(width),
            "Ad": lambda: report.attributes(width),
        }
        lines = bodies[self._shown_tab]()
        self._skipped = max(0, min(self._skipped, len(lines) - height))
        in_full = self.app.keymap.label("describe" if self._shown_tab == "Ad" else "why")
        self.subtitle(f"{in_full} shows all" if len(lines) > height else "")
        return lines[self._skipped :][:height]
