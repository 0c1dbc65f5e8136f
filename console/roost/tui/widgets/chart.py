"""A stacked-area graph of a pool's samples."""

from __future__ import annotations

import asyncio
import bisect
import itertools
import math
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.style import Style
from rich.text import Text
from textual.color import Color

from roost.display import safe
from roost.pools.base import Sample
from roost.tui.view import Part
from roost.usage.axes import amount, time_ticks, value_ticks
from roost.usage.graphs import MOST_LAYERS, Graph, Layer, columns, layers, peak, recorded_part

# One for each layer, so that none is known by its colour alone, with the share of a cell that it inks.
_TEXTURES = {"█": 1, "▓": 0.75, "▒": 0.5, "░": 0.25, "╬": 0.3, "≡": 0.2, "║": 0.2, "▪": 0.2}
_TINT = 0.55  # of a layer's colour behind its texture
_FADE = 0.4  # of a colour is gone at the foot of a tall chart, so that a wide area does not glare
_FADE_ROWS = 16  # over fewer, its steps would show
_EIGHTHS = " ▁▂▃▄▅▆▇"
_GAP = "·"
_LONGEST_NAME = 20
_LOW = 12  # lines, below which a chart has no room to spare
_LAYERS_WHEN_LOW = 4
_figure_lock = threading.Lock()  # plotext has one figure for the whole process


class _Picture(NamedTuple):
    """All that decides how a chart looks. An equal picture is not drawn again."""

    heights: list[list[float] | None]  # of each layer's top in each column, in rows; None in a gap
    rows: int
    margin: int  # columns taken by the value axis
    value_ticks: list[tuple[int, str]]  # by row
    time_ticks: list[tuple[int, str]]  # by column
    colours: list[Color]
    background: Color
    coloured: bool
    fading: bool
    legend: list[Text]


class _Edge(NamedTuple):
    """A cell in which one layer ends."""

    column: int
    row: int
    character: str
    below: int
    above: int | None


class Chart(Part):
    """Call `show` whenever there may be new samples."""

    DEFAULT_CSS = "Chart { height: 1fr; width: 1fr; text-wrap: nowrap; text-overflow: clip; }"

    def __init__(self, graph: Graph, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.graph = graph
        self._samples: Sequence[Sample] | None = None
        self._window = (0.0, 1.0)
        self._picture: _Picture | None = None
        self._drawing = Text()

    def show(self, samples: Sequence[Sample], start: float, end: float, *, fit: bool = False) -> None:
        """With `fit`, the time before the first sample is left out."""
        self._samples = samples
        self._window = recorded_part(samples, start, end) if fit else (start, end)
        self._update()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_after_refresh(self._update))

    def on_resize(self) -> None:
        self._update()

    def render(self) -> Text:
        return self._drawing

    def _update(self) -> None:
        width, height = self.content_size
        if self._samples is None or width < 12 or height < 4:
            return
        if not self._samples:
            self._picture = None
            self._drawing = Text("\n" * (height // 2) + "No samples from this time.".center(width), "dim")
            self.refresh()
        elif (picture := self._compose_picture(self._samples, width, height)) != self._picture:
            self._picture = picture
            self.call_after_refresh(self.run_worker, self._paint, exclusive=True)

    async def _paint(self) -> None:
        if picture := self._picture:
            drawing = await asyncio.to_thread(_draw, picture)
            if picture is self._picture:
                self._drawing = drawing
                self.refresh()

    def _compose_picture(self, samples: Sequence[Sample], width: int, height: int) -> _Picture:
        start, end = self._window
        crowded = height < _LOW and not self.graph.order  # states are never merged to save room
        stack = layers(self.graph, samples, _LAYERS_WHEN_LOW if crowded else MOST_LAYERS)
        colours = [
            Color.parse(self.app.palette.color(f"{self.graph.key}.{layer.name}", level))
            for level, layer in enumerate(stack)
        ]
        background = self.background_colors[1]
        legend = _legend(stack, [_fill(colour, background) for colour in colours], width)[: height - 3]
        rows = height - len(legend) - 2
        scale, ticks = _value_axis(peak(stack), rows)
        margin = max(len(amount(tick)) for tick in ticks) + 1
        count = width - margin
        return _Picture(
            heights=[
                column and [round(top * scale * 8) / 8 for top in itertools.accumulate(column)]
                for column in columns(stack, samples, start, end, count)
            ],
            rows=rows,
            margin=margin,
            value_ticks=[(math.ceil(round(tick * scale, 6)) - 1, amount(tick)) for tick in ticks],
            time_ticks=[
                (min(count - 1, int((time - start) / (end - start) * count)), label)
                for time, label in time_ticks(start, end, max(2, count // 11))
            ],
            colours=colours,
            background=background,
            coloured=not self.app.no_color,
            # A terminal of 256 colours would show a fade as bands, which look like further layers.
            fading=self.app.is_headless or self.app.console.color_system == "truecolor",
            legend=legend,
        )


def _value_axis(highest: float, rows: int) -> tuple[float, list[int]]:
    """Rows for each unit, and the values to label. A tall chart has room above and evenly spaced labels."""
    highest = max(1.0, round(highest, 6))
    step = value_ticks(highest, min(8, max(3, rows // 3)))[0]
    rows_a_step = (rows - rows // 6) * step / highest
    if rows_a_step >= 4:
        rows_a_step = round(rows_a_step) if rows >= _LOW else int(rows_a_step)
    return rows_a_step / step, [step * number for number in range(1, int(rows / rows_a_step + 1e-6) + 1)]


def _legend(stack: Sequence[Layer], fills: Sequence[Style], width: int) -> list[Text]:
    """Each layer's texture, name and latest value, in as few lines as hold them."""
    lines = [Text()]
    for layer, texture, fill in zip(stack, _TEXTURES, fills, strict=False):
        name = Text(safe(layer.name))
        name.truncate(_LONGEST_NAME, overflow="ellipsis")
        entry = Text.assemble((texture * 2, fill), " ", name, " ", (amount(layer.values[-1]), "bold"))
        if lines[-1] and lines[-1].cell_len + entry.cell_len > width:
            lines.append(Text())
        lines[-1].append_text(entry).append("  ")
    return lines if stack else [Text("None in this time.", "dim")]


def _draw(picture: _Picture) -> Text:
    edges = list(_edges(picture))
    lines = [Text(line) for line in _plot(picture, edges)]
    for row, line in enumerate(reversed(lines[: picture.rows])):
        _colour_row(line, picture, row, [edge for edge in edges if edge.row == row])
    for line in lines[picture.rows :]:
        line.stylize("dim")
    return Text("\n").join([*lines, *picture.legend])


def _colour_row(line: Text, picture: _Picture, row: int, edges: Sequence[_Edge]) -> None:
    background = picture.background
    strength = 1 - picture.fading * _FADE * (picture.rows - 1 - row) / max(picture.rows, _FADE_ROWS)
    colours = [background.blend(colour, strength) for colour in picture.colours]
    line.stylize("dim", 0, picture.margin)
    line.highlight_regex(f"{_GAP}+", "dim")
    for texture, colour in zip(_TEXTURES, colours, strict=False):
        line.highlight_regex(f"{texture}+", _fill(colour, background))
    # An edge is plain, so it takes the shade that the textured area has from afar.
    shades = [
        background.blend(colour, _TINT + (1 - _TINT) * ink).rich_color
        for colour, ink in zip(colours, _TEXTURES.values(), strict=False)
    ]
    for edge in edges:
        style = Style(color=shades[edge.below], bgcolor=None if edge.above is None else shades[edge.above])
        line.stylize(style, picture.margin + edge.column, picture.margin + edge.column + 1)


def _fill(colour: Color, background: Color) -> Style:
    return Style(color=colour.rich_color, bgcolor=background.blend(colour, _TINT).rich_color)


def _edges(picture: _Picture) -> Iterator[_Edge]:
    for column, tops in enumerate(picture.heights):
        if not tops:
            continue
        # Of several boundaries in one cell the highest is drawn, over the layer that fills most below it.
        for row, top in {int(top): top for top in tops if top % 1}.items():
            above = bisect.bisect_right(tops, top) if top < tops[-1] else None
            if above is None or picture.coloured:
                below = bisect.bisect_right(tops, (row + top) / 2)
                yield _Edge(column, row, _EIGHTHS[int(top % 1 * 8)], below, above)


def _plot(picture: _Picture, edges: Sequence[_Edge]) -> list[str]:
    """Axes and areas, without colour. Coordinates are cells."""
    import plotext  # slow to import, so only here, off the interface's thread

    count = len(picture.heights)
    with _figure_lock:
        plotext.terminal.limit(False, False)
        figure = plotext.figure
        figure.clear()
        figure.plot_size(picture.margin + count, picture.rows + 2)
        figure.axes(False, axis="x", side="upper").axes(False, axis="y", side="right")
        for axis, cells, ticks in ("x", count, picture.time_ticks), ("y", picture.rows, picture.value_ticks):
            ruler = figure.ruler(axis).lim(0, max(1, cells - 1))
            ruler.ticks([cell for cell, _ in ticks], [label for _, label in ticks])

        def draw(cells: list[tuple[int, int]], marker: str | list[str], *, filled: bool = False) -> None:
            if cells:
                across, up = map(list, zip(*cells, strict=True))
                figure.draw(figure.signal(across, up, marker=marker).fillx(filled))

        textures = list(_TEXTURES)[: len(picture.colours)]
        for layer, texture in reversed(list(enumerate(textures))):  # each covers the foot of the last
            filled_rows = (
                (column, min(int(tops[layer] + 0.5), int(tops[-1])))
                for column, tops in enumerate(picture.heights)
                if tops
            )
            draw([(column, rows - 1) for column, rows in filled_rows if rows], texture, filled=True)
        draw([(edge.column, edge.row) for edge in edges], [edge.character for edge in edges])
        draw([(column, 0) for column, tops in enumerate(picture.heights) if tops is None], _GAP)
        return str(figure.build().string(colorless=True)).splitlines()
