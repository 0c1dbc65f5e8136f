"""Small pictures made of text. Every state has a sign of its own, so none rests on colour."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from itertools import accumulate

from rich.text import Text

from roost.display import duration, safe

SIGNS = {
    "jobs.unexpanded": "·",
    "jobs.idle": "○",
    "jobs.running": "●",
    "jobs.transferring": "↑",
    "jobs.suspended": "‖",
    "jobs.held": "■",
    "jobs.completed": "✓",
    "jobs.failed": "✗",
    "jobs.removed": "−",  # noqa: RUF001
    "machines.owner": "◆",
    "machines.unclaimed": "○",
    "machines.matched": "◐",
    "machines.claimed": "●",
    "machines.preempting": "▲",
    "machines.drained": "▽",
    "machines.silent": "✗",
    "machines.unapproved": "?",
    "activity.benchmarking": "◎",
    "activity.suspended": "‖",
    "activity.retiring": "▼",
    "activity.killing": "■",
}
_HEIGHTS = " ▁▂▃▄▅▆▇█"


def meaning_of(kind: str, state: str) -> str:
    """The style of a state, such as `jobs.held`. One from a newer pool is drawn plainly."""
    meaning = f"{kind}.{state.lower()}"
    return meaning if meaning in SIGNS else "muted"


def badge(kind: str, state: str) -> Text:
    meaning = meaning_of(kind, state)
    return Text(f"{SIGNS.get(meaning, '?')} {safe(state)}", meaning)


def stacked_bar(parts: Iterable[tuple[float, str, str]], whole: float, width: int) -> Text:
    """`parts` are (amount, character, style). What is there at all gets a cell; the rest is empty."""
    present = [part for part in parts if part[0] > 0]
    whole = max(whole, sum(amount for amount, _, _ in present))
    bar = Text()
    totals = accumulate(amount for amount, _, _ in present)
    for index, ((_, character, style), total) in enumerate(zip(present, totals, strict=True)):
        still_to_come = len(present) - index - 1
        end = min(max(round(width * total / whole), len(bar) + 1), width - still_to_come)
        bar.append(character * (end - len(bar)), style)
    bar.append("·" * (width - len(bar)), "border")
    return bar


def meter(amount: float, whole: float, width: int, style: str = "accent") -> Text:
    return stacked_bar([(amount, "━", style)], whole, width)


def bar_chart(values: Sequence[float], width: int, height: int, style: str, peak: float = 0) -> list[Text]:
    """The latest values that fit, each as wide as the room allows. The top is `peak`, or the highest."""
    if width < 1 or not values:
        return []
    values = values[-width:]
    peak = peak or max(values) or 1
    stretched = (values[column * len(values) // width] for column in range(width))
    eighths = [max(round(value / peak * height * 8), value > 0) for value in stretched]
    lines = [
        Text("".join(_HEIGHTS[min(max(each - 8 * row, 0), 8)] for each in eighths), style)
        for row in range(height - 1, 0, -1)
    ]
    floor = [(_HEIGHTS[min(each, 8)], style) if each else ("▁", "border") for each in eighths]
    return [*lines, Text.assemble(*floor)]


def look_alike(one: Text, other: Text) -> bool:
    return one is other or (one == other and one.style == other.style)


def fitted(text: Text, width: int, *, right: bool = False) -> Text:
    """Exactly `width` cells of `text`."""
    if text.cell_len > width:
        text = text.copy()
        text.truncate(max(width, 1), overflow="ellipsis")
    room = " " * (width - text.cell_len)
    return Text.assemble(room, text) if right else Text.assemble(text, room)


def spread(left: Text, right: Text, width: int) -> Text:
    """`left` at one end of a line and `right` at the other. `left` gives way."""
    return Text.assemble(fitted(left, width - right.cell_len), right)


def roughly(seconds: float) -> str:
    """`<1m`, `5m`, `3h`, `2d`: for ages, which would keep the screen busy if they showed seconds."""
    return "<1m" if seconds < 60 else duration(seconds).partition(" ")[0]


def ago(when: float | None) -> str:
    return f"{roughly(time.time() - when)} ago" if when else ""


def labelled(label: str, *value: Text | str | tuple[str, str], width: int = 10) -> Text:
    return Text.assemble((label.ljust(width), "muted"), *value)


def heading(title: str, width: int) -> Text:
    return Text.assemble((f"{title} ", "heading"), ("─" * (width - len(title) - 1), "border"))
