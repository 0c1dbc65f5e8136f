"""What the present policy and the new one would have yielded, side by side."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from rich.text import Text

from roost import display
from roost.policy.clauses import about
from roost.policy.replay import BINS, History, Outcome, Yield, figure, total
from roost.tui.drawing import bar_chart, fitted, heading, meter, spread
from roost.tui.widgets.canvas import Canvas

_PRESENT, _NEW = "accent", "good"
_NAME, _FIGURES = 8, 11  # columns
_COUNTS = ("Suspensions", "Evictions", "In the way")
_METHOD = (
    "A queue that never empties is played against the owners' recorded keys and load. "
    '"In the way" is the time in which jobs ran while an owner was at the keys.'
)


class Yields(Canvas):
    def __init__(self) -> None:
        super().__init__("Replay")
        self._history: History | None = None
        self._outcomes: Sequence[Outcome] = ()
        self._is_new = False
        self._remark = "Replaying…"

    def show_outcomes(self, history: History, outcomes: Sequence[Outcome], is_new: bool) -> None:
        self._history, self._outcomes, self._is_new = history, outcomes, is_new
        self._remark = "Nothing is recorded yet. The record begins with a machine's second report."
        self.title(f"Replayed over {history.extent}" if outcomes else "Replay")
        self.redraw()

    def show_remark(self, remark: str) -> None:
        self._outcomes, self._remark = (), remark
        self.title("Replay")
        self.redraw()

    def draw(self, width: int, height: int) -> Sequence[Text]:
        if not self._outcomes:
            return self.wrapped(Text(display.safe(self._remark), "muted"), width)
        present, new = total(self._outcomes)
        lines = self._table(present, new, width)
        method = [Text(), *self.wrapped(Text(_METHOD, "muted"), width)]
        if height >= len(lines) + 7:
            charts = [("Present", present, _PRESENT), *[("New", new, _NEW)] * self._is_new]
            each = max(1, min(5, (height - len(lines) - len(method) - 6) // 4))
            lines += [Text(), heading("Share of the cores on offer", width)]
            lines += (line for chart in charts for line in self._chart(*chart, width, each))
            lines.append(self._axis(width))
        if len(self._outcomes) > 1 and (room := height - len(lines) - len(method) - 2) >= 2:
            lines += [Text(), heading("Core-hours by machine", width), *self._machines(width)[:room]]
        return [*lines, *method] if height >= len(lines) + len(method) else lines

    def _table(self, present: Yield, new: Yield, width: int) -> list[Text]:
        room = width - _NAME - sum(len(title) + 2 for title in _COUNTS)
        whole = sum(each.record.core_hours for each in self._outcomes)

        def row(name: Text, offered: Text, counts: Sequence[str]) -> Text:
            cells = (
                fitted(Text(it), len(title) + 2, right=True)
                for it, title in zip(counts, _COUNTS, strict=True)
            )
            return Text.assemble(fitted(name, _NAME), fitted(offered, room), *cells)

        def of(name: str, result: Yield, style: str) -> Text:
            share = Text.assemble(
                (figure(result.core_hours), "bold"), f" {result.core_hours / (whole or 1):4.0%}"
            )
            bar = (
                meter(result.core_hours, whole or 1, room - _FIGURES - 1, style)
                if room > _FIGURES + 4
                else ""
            )
            in_the_way = about(result.hours_in_the_way * 3600) if result.hours_in_the_way else "never"
            counts = (f"{result.suspensions:,}", f"{result.evictions:,}", in_the_way)
            return row(
                Text(name, style),
                Text.assemble(bar, " " * bool(bar), fitted(share, _FIGURES, right=True)),
                counts,
            )

        header = row(Text(), Text("Core-hours offered" if room >= 18 else "Core-hours"), _COUNTS)
        header.stylize("heading")
        invitation = Text("New".ljust(_NAME) + "Change the policy to compare.", "muted")
        return [
            header,
            of("Present", present, _PRESENT),
            of("New", new, _NEW) if self._is_new else invitation,
        ]

    def _chart(self, name: str, result: Yield, style: str, width: int, height: int) -> list[Text]:
        assert self._history is not None
        columns = max(min(width - _NAME, BINS), 1)
        edges = [BINS * column // columns for column in range(columns + 1)]
        shares = [sum(result.by_time[a:b]) / (b - a) for a, b in pairwise(edges)]
        bars = bar_chart(shares, width - _NAME, height, style, peak=self._history.core_hours_a_bin)
        return [
            Text.assemble((name.ljust(_NAME) if not y else " " * _NAME, style), bar)
            for y, bar in enumerate(bars)
        ]

    def _axis(self, width: int) -> Text:
        assert self._history is not None
        start, end = (display.timestamp(when) for when in (self._history.start, self._history.end))
        return spread(Text(" " * _NAME + start, "muted"), Text(end, "muted"), width)

    def _machines(self, width: int) -> list[Text]:
        """Those that it changes most come first."""
        outcomes = sorted(self._outcomes, key=lambda it: -abs(it.new.core_hours - it.present.core_hours))
        names = min(max(len(each.record.scope.machine) for each in outcomes), 20) + 2
        half = (width - names) // (1 + self._is_new)

        def cell(result: Yield, whole: float, style: str) -> Text:
            bar = meter(result.core_hours, whole or 1, max(half - 9, 1), style)
            return Text.assemble(bar, fitted(Text(figure(result.core_hours)), 7, right=True), "  ")

        return [
            Text.assemble(
                fitted(Text(display.safe(record.scope.machine)), names),
                cell(present, record.core_hours, _PRESENT),
                cell(new, record.core_hours, _NEW) if self._is_new else "",
            )
            for record, present, new in outcomes
        ]
