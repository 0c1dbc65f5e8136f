"""Lines of text for the pages. Whatever a host said goes through `plain`, so it stays text."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.text import Text

from roost.display import safe
from roost.install.facts import Problem
from roost.tui.drawing import fitted

_SIGNS = {"good": "✓", "warning": "▲", "bad": "✗", "accent": "◐", "muted": "○"}
_NOT_CONTENT = ("--- ", "+++ ", "@@", "$ ", "> ")
_READABLE_WIDTH = 96
_LEAST_LAST_COLUMN = 18
_MEASURER = Console()  # wrapping needs one, and prints nothing


def plain(text: str, style: str = "") -> Text:
    lines = text.replace("\r\n", "\n").strip("\n").split("\n")
    return Text("\n".join(safe(line.expandtabs()) for line in lines), style)


def signed(style: str, text: str = "") -> Text:
    """One line, whose sign says what its colour does."""
    return Text(f"{_SIGNS[style]} {safe(' '.join(text.split()))}", style)


def wrap(text: Text | str, width: int, lead: Text | str = "") -> list[Text]:
    """The lines after the first are indented as far as `lead` reaches."""
    text, lead = plain(text) if isinstance(text, str) else text, Text.assemble(lead)
    room = max(min(width, _READABLE_WIDTH) - lead.cell_len, 8)
    lines = [text] if text.cell_len <= room and "\n" not in text else text.wrap(_MEASURER, room)
    return [Text.assemble(" " * lead.cell_len if n else lead, line) for n, line in enumerate(lines)]


def remark(style: str, text: str, width: int) -> list[Text]:
    return wrap(plain(text, "bad" if style == "bad" else ""), width, signed(style))


def severity(problems: Iterable[Problem]) -> str:
    return min(("bad" if each.blocks else "warning" for each in problems), default="good")


def sentence(message: str) -> str:
    """A plan's faults are worded to follow a file's name. One that begins with a host's is left as it is."""
    first = message.partition(" ")[0]
    return message[0].upper() + message[1:] if first in ("a", "the", "this", "write", "no") else message


def table(header: Sequence[str], rows: Sequence[Sequence[Text | str]], width: int) -> list[Text]:
    """The last column takes what is left. Those before it give way, from the right, if that is too little."""
    cells = [[Text(safe(c)) if isinstance(c, str) else c for c in row] for row in [header, *rows]]
    widths = [
        min(max(cell.cell_len for cell in column), width * 2 // 3) for column in zip(*cells, strict=True)
    ]
    least = min(widths.pop(), _LEAST_LAST_COLUMN)
    while len(widths) > 1 and sum(widths) + 2 * len(widths) + least > width:
        widths.pop()
    lines = [fitted(Text("  ").join([*map(fitted, row, widths), row[-1]]), width) for row in cells]
    lines[0].stylize("heading")
    return lines


def diff(text: str, width: int) -> list[Text]:
    lines: list[Text] = []
    for line in plain(text).plain.split("\n"):
        style = "muted" if line.startswith(_NOT_CONTENT) else {"+": "good", "-": "bad"}.get(line[:1], "")
        # Spaces matter in a file, so none is dropped at a break.
        parts = textwrap.wrap(
            line, max(width, 8), subsequent_indent="  ", drop_whitespace=False, break_on_hyphens=False
        )
        lines += (Text(part, style) for part in parts or [""])
    return lines
