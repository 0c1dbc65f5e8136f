"""Editing one rule, with its clauses' values following each key."""

from __future__ import annotations

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Input

from roost.display import safe
from roost.policy.clauses import clauses, slips
from roost.policy.rules import Policy
from roost.policy.situation import Situation
from roost.tui.dialogs import Ask
from roost.tui.drawing import heading
from roost.tui.screens.install.text import remark
from roost.tui.screens.install.widgets import Lines
from roost.tui.screens.policy.lines import clause_lines, verdict
from roostd.options import OPTIONS

_MOST_CLAUSES = 30


class RuleDialog(Ask):
    SCOPED_CSS = False
    DEFAULT_CSS = "RuleDialog Lines { min-height: 6; }"

    def __init__(self, policy: Policy, rule: str, situation: Callable[[], Situation | None]) -> None:
        super().__init__(rule, OPTIONS[rule].help, policy.written[rule], check=self._try)
        self._policy, self._rule, self._situation = policy, rule, situation
        self._tried = policy  # with the last text that was sound
        self._values = Lines(self._write)
        self._input.select_on_focus = False

    def contents(self) -> ComposeResult:
        yield from super().contents()
        yield self._values

    def on_mount(self) -> None:
        self.query_one(".dialog").styles.width = 110
        self.call_after_refresh(self._show_the_end)
        self.set_interval(1, self._values.redraw)

    def _show_the_end(self) -> None:
        """Where the cursor is. The field can scroll only once it knows its width."""
        self._input.scroll_end(animate=False, force=True, x_axis=True)

    def on_input_changed(self, event: Input.Changed) -> None:
        self.call_later(self._values.redraw)

    def _try(self, text: str) -> None:
        self._tried = self._policy.with_rule(self._rule, text)

    def _write(self, width: int) -> list[Text]:
        if (now := self._situation()) is None:
            return []
        rule, now = self._tried.rules[self._rule], now.under(self._tried.rules)
        value = verdict(now.value(rule))
        title = heading(f"On {safe(now.name)} now", width - value.cell_len - 1)
        warnings = [line for slip in slips(rule, now) for line in remark("warning", slip, width)]
        parts = clause_lines(clauses(rule, now)[:_MOST_CLAUSES], width)
        return [*warnings, Text.assemble(title, " ", value), *parts]
