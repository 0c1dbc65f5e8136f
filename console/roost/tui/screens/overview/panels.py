"""The overview's figures, drawn from the pool's summary."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from rich.text import Text

from roost import display
from roost.pools.base import Summary
from roost.tui.drawing import badge, bar_chart, fitted, meaning_of, meter, spread

_SLOT_STATES = ("Claimed", "Unclaimed", "Owner", "Matched", "Preempting", "Drained", "Silent")
_JOB_STATES = ("Running", "Idle", "Held", "Suspended", "Transferring", "Unexpanded")
_ALWAYS_LISTED = 3


def slots(summary: Summary, width: int, height: int) -> list[Text]:
    claimed, cores = summary.cores.get("Claimed", 0), sum(summary.cores.values())
    footing = Text.assemble((f"{claimed:,}", "bold"), (f" of {display.counted(cores, 'core')}", "muted"))
    footing.append(" busy" * (footing.cell_len + 5 <= width), "muted")
    return _counts("machines", _SLOT_STATES, summary.slots, footing, width, height)


def jobs(summary: Summary, width: int, height: int) -> list[Text]:
    footing = Text.assemble((f"{sum(summary.jobs.values()):,}", "bold"), (" in the queue", "muted"))
    return _counts("jobs", _JOB_STATES, summary.jobs, footing, width, height)


def _counts(
    kind: str, order: Sequence[str], counts: Mapping[str, int], footing: Text, width: int, height: int
) -> list[Text]:
    states = [state for state in dict.fromkeys([*order, *counts]) if counts.get(state)]
    spare = [state for state in order[: max(_ALWAYS_LISTED, height - 3)] if state not in states]
    listed = {*states, *spare[: max(0, height - 1 - len(states))]}
    states = [state for state in dict.fromkeys([*order, *counts]) if state in listed]
    total = sum(counts.values())
    label_width = max(map(len, states), default=0) + 2
    figure_width = len(f"{max(counts.values(), default=0):,}")
    lines = []
    for state in states:
        count, label = counts.get(state, 0), badge(kind, state)
        if not count:
            label.style = "muted"
        bar = meter(count, total, max(0, width - label_width - figure_width - 2), meaning_of(kind, state))
        figure = Text(f"{count:,}".rjust(figure_width), "bold" if count else "muted")
        lines.append(Text.assemble(fitted(label, label_width), " ", bar, " ", figure))
    return [*lines, *[Text()] * (height - len(lines) - 1), footing]


def throughput(summary: Summary, width: int, height: int) -> list[Text]:
    minutes = summary.finished[-width:]
    hour = Text.assemble((f"{sum(summary.finished):,}", "bold"), (" in the last hour", "muted"))
    axis = spread(
        Text(f"-{len(minutes)}m", "muted"), Text(f"peak {max(minutes, default=0):,}/min", "muted"), width
    )
    return [*bar_chart(minutes, width, height - 2, "jobs.completed"), axis, hour]


def users(summary: Summary, width: int, height: int) -> list[Text]:
    if not summary.users:
        return [Text("Nobody has jobs.", "muted")]
    ranked = sorted(summary.users.items(), key=lambda item: (-item[1].get("Cpus", 0), -sum(item[1].values())))
    shown = ranked[: max(height - 1, 1)]
    columns = {"Cpus": "Cores", "Idle": "Idle", "Held": "Held"}
    widths = {
        key: max(len(title), *(len(f"{n.get(key, 0):,}") for _, n in shown)) for key, title in columns.items()
    }
    header = Text("".join(f" {title:>{widths[key]}}" for key, title in columns.items()), "heading")
    name_width = min(max(len(name) for name, _ in shown), 14)
    bar_width, cores = width - header.cell_len - name_width - 1, sum(summary.cores.values())
    lines = [spread(Text("User", "heading"), header, width)]
    for name, counts in shown:
        user = fitted(Text(display.safe(name)), name_width)
        if bar_width >= 4:
            user = Text.assemble(user, " ", meter(counts.get("Cpus", 0), cores, bar_width))
        figures = (
            (f" {counts.get(key, 0):>{widths[key]},}", "" if counts.get(key) else "muted") for key in columns
        )
        lines.append(spread(user, Text.assemble(*figures), width))
    return lines
