"""The states that a machine moves through, with the present one lit."""

from __future__ import annotations

from rich.text import Text

from roost.tui.drawing import meaning_of

_PICTURE = [
    "╭ Owner ─╮   ╭ Unclaimed ───╮   ╭ Matched ╮   ╭ Claimed ──╮   ╭ Preempting ╮",
    "│ Idle   │◀─▶│ Idle         │──▶│ Idle    │──▶│ Idle      │◀─▶│ Vacating   │",
    "╰────────╯   │ Benchmarking │   ╰────┬────╯   │ Busy      │   │ Killing    │",
    "  ▲ ▲ ▲      ╰──────────────╯        │        │ Suspended │   ╰─────┬──────╯",
    "  │ │ ╰──────────────────────────────╯        │ Retiring  │         │",
    "  │ │   ╭ Drained ───────╮                    ╰───────────╯         │",
    "  │ ╰───┤ Retiring  Idle │◀── from any state                        │",
    "  │     ╰────────────────╯                                          │",
    "  ╰─────────────────────────────────────────────────────────────────╯",
]
_HEAVY = str.maketrans("╭╮╰╯─│┬┤", "┏┓┗┛━┃┯┨")


def state_diagram(state: str, activity: str) -> list[Text]:
    """The present state has a heavy frame, and its activity is in reverse."""
    lines = [Text(line, "border") for line in _PICTURE]
    for line in lines:
        line.highlight_regex(r"[A-Za-z][a-z ]*[a-z]|[◀▶▲]", "muted")
    top = next((y for y, line in enumerate(_PICTURE) if f"╭ {state} " in line), None)
    if top is None:
        return lines
    left = _PICTURE[top].index(f"╭ {state} ")
    right = _PICTURE[top].index("╮", left) + 1
    bottom = next(y for y in range(top, len(_PICTURE)) if _PICTURE[y][left] == "╰")
    for y in range(top, bottom + 1):
        box = Text(_PICTURE[y][left:right].translate(_HEAVY), meaning_of("machines", state))
        box.highlight_words([f" {state} "], "bold")
        if y > top:
            box.highlight_words([f" {activity} "], "bold reverse")
        lines[y] = Text.assemble(lines[y][:left], box, lines[y][right:])
    return lines
