"""How rules, their clauses and a machine's reasons read."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text

from roost.policy.clauses import Clause, value_text
from roost.policy.explaining import Account
from roost.tui.drawing import fitted, spread
from roost.tui.screens.install.text import wrap
from roostd.lang.classad import ERROR, Value


def verdict(value: Value) -> Text:
    if isinstance(value, bool):
        return Text("● true", "good") if value else Text("○ false", "muted")
    if value is None:
        return Text("? undefined", "warning")
    return Text("✗ error", "bad") if value is ERROR else Text(f"= {value_text(value)}", "calm")


def clause_lines(clauses: Sequence[Clause], width: int) -> list[Text]:
    lines = []
    for clause in clauses:
        lead = Text.assemble("  " * min(clause.depth, 6), verdict(clause.value)[:2])
        left = Text.assemble(lead, (clause.text, "" if clause.reading else "muted"))
        reading = Text(f"  {clause.reading}" * bool(clause.reading), "calm")
        if left.cell_len + reading.cell_len <= width:
            lines.append(spread(left, reading, width))
        else:
            lines += wrap(Text.assemble(clause.text, reading), width, lead)
    return [fitted(line, width) for line in lines]


def account_lines(account: Account, width: int, indent: int = 6) -> list[Text]:
    why, following = (Text(label.ljust(indent), "muted") for label in ("Why", "Next"))
    return [*wrap(account.why, width, why), *wrap(account.next, width, following)]
