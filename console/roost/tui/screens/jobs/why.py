"""The whole story of one job, on a page of its own."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult

from roost import display
from roost.tui.drawing import heading
from roost.tui.screens.jobs.acting import fix
from roost.tui.screens.jobs.pane import remedy_key
from roost.tui.screens.jobs.report import JobReport
from roost.tui.view import View
from roost.tui.widgets.canvas import Sheet
from roostd.lang.classad import Ad
from roostd.query import Table

_WIDEST_TEXT = 120
_MOST_EVENTS = 200


class _Story(Sheet):
    def __init__(self, report: JobReport) -> None:
        super().__init__(f"Why · job {report.id} · {display.batch_name(report.job)}")
        self._report = report

    def page(self, width: int) -> Sequence[Text]:
        report, width = self._report, min(width, _WIDEST_TEXT)
        return [
            report.headline(width),
            *self.wrapped(Text(f"$ {display.command_line(report.job)}", "muted"), width)[:3],
            Text(),
            *report.why(width, self.wrapped, remedy_key(self)),
            Text(),
            heading("Use", width),
            *report.use(width),
            Text(),
            heading("Events", width),
            *report.events(width, _MOST_EVENTS),
        ]


class WhyView(View):
    tables = frozenset({Table.JOBS})
    every = 5

    def __init__(self, job: Ad) -> None:
        super().__init__()
        self._report = JobReport(job)
        self._story = _Story(self._report)

    def compose(self) -> ComposeResult:
        yield self._story

    async def load(self) -> None:
        self._report.job = await self.pool.job(self._report.id)
        await self._report.read_story(self.pool)
        self._story.redraw()
        self.app.refresh_keys()

    def suits(self, action: str) -> bool:
        found = self._report.explanation
        return action != "remedy" or bool(found and found.remedy)

    async def do_remedy(self) -> None:
        await fix(self.app, self._report.id)
