"""A graph as inline SVG. Its colours and hatchings come from the page's style sheet."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from html import escape

from roost.display import safe
from roost.usage.axes import amount, time_ticks, value_ticks
from roost.usage.graphs import Graph, Layer, peak
from roost.usage.period import Period, dated

_WIDTH, _HEIGHT = 560, 220
_LEFT, _RIGHT, _TOP, _BOTTOM = 38, 548, 10, 196
# Drawn over the colours, so that layers differ in print and to any eye.
_HATCHINGS = (
    "",
    "M0 8L8 0",
    "M3 4h2",
    "M0 0L8 8",
    "M0 4h8",
    "M4 0v8",
    "M0 0L8 8M0 8L8 0",
    "M0 4h8M4 0v8",
)


def hatchings() -> str:
    """Definitions that the page needs once."""
    patterns = "".join(
        f'<pattern id="hatch{level}" width="8" height="8" patternUnits="userSpaceOnUse"><path d="{path}"/>'
        "</pattern>"
        for level, path in enumerate(_HATCHINGS)
    )
    return f'<svg class="definitions" aria-hidden="true"><defs>{patterns}</defs></svg>'


def swatch(layer: Layer, level: int) -> str:
    return f'<svg class="swatch" aria-hidden="true">{_area("M0 0h24v14h-24z", layer, level)}</svg>'


def draw(graph: Graph, stack: Sequence[Layer], period: Period) -> str:
    ticks = value_ticks(peak(stack), 5)

    def x(time: float) -> float:
        share = (time - period.start) / (period.end - period.start)
        return round(_LEFT + (_RIGHT - _LEFT) * min(1, max(0, share)), 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * value / ticks[-1], 1)

    parts = [
        f'<path class="grid" d="M{_LEFT} {y(tick)}H{_RIGHT}"/>'
        f'<text class="value" x="{_LEFT - 6}" y="{y(tick)}">{amount(tick)}</text>'
        for tick in (0, *ticks)
    ]
    parts += [
        f'<path class="grid" d="M{x(time)} {_BOTTOM}v5"/>'
        f'<text class="time" x="{x(time)}" y="{_HEIGHT - 6}">{escape(label)}</text>'
        for time, label in time_ticks(period.start, period.end, 8)
    ]
    spans = [(x(sample.time), x(sample.time + sample.seconds)) for sample in period.samples]
    floor = [0.0] * len(spans)
    for level, layer in enumerate(stack):
        roof = [below + value for below, value in zip(floor, layer.values, strict=True)]
        outline = "".join(
            f"M{spans[run[0]][0]} {y(floor[run[0]])}"
            + "".join(f"V{y(roof[index])}H{spans[index][1]}" for index in run)
            + "".join(f"V{y(floor[index])}H{spans[index][0]}" for index in reversed(run))
            + "z"
            for run in _unbroken_runs(spans)
        )
        parts.append(_area(outline, layer, level))
        floor = roof
    for index, (left, right) in enumerate(spans):
        figures = [f"{safe(layer.name)}: {amount(layer.values[index])}" for layer in reversed(stack)]
        tip = escape("\n".join([dated(period.samples[index].time), *figures]))
        parts.append(
            f'<path class="tip" d="M{left} {_TOP}H{right}V{_BOTTOM}H{left}z"><title>{tip}</title></path>'
        )
    label = escape(graph.title)
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{label}">{"".join(parts)}</svg>'


def _area(outline: str, layer: Layer, level: int) -> str:
    return (
        f'<path class="area level{level}" data-name="{escape(safe(layer.name))}" d="{outline}"/>'
        f'<path fill="url(#hatch{level})" d="{outline}"/>'
    )


def _unbroken_runs(spans: Sequence[tuple[float, float]]) -> Iterator[range]:
    """The samples between one gap and the next."""
    breaks = [index for index in range(1, len(spans)) if spans[index][0] > spans[index - 1][1] + 0.15]
    return itertools.starmap(range, itertools.pairwise([0, *breaks, len(spans)]))
