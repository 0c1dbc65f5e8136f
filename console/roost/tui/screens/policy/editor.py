"""A policy as a list to move through: the presets, the plain fields, and the rules behind them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text
from textual.events import Click

from roost.display import safe
from roost.install.policies import CHOICES, FIELDS, RULES
from roost.policy.clauses import clauses
from roost.policy.rules import Policy
from roost.policy.situation import Situation
from roost.tui.drawing import fitted, heading, spread
from roost.tui.screens.install.text import wrap
from roost.tui.screens.policy.lines import clause_lines, verdict
from roost.tui.widgets.canvas import Scroller, clickable
from roostd.lang.classad import Expr
from roostd.options import OPTIONS

if TYPE_CHECKING:
    from roost.tui.screens.policy.view import PolicyView

PRESET, CUSTOM = "preset", "custom"
_LABEL, _RULE_NAME, _VERDICT = 17, 21, 12  # columns
_ROOM_FOR_EVERY_CLAUSE = 34  # lines
_OF_A_FREE_SLOT = {"START", "IS_OWNER", "RANK"}
_OF_A_JOB = _OF_A_FREE_SLOT | {"PREEMPT", "MAXJOBRETIREMENTTIME", "WANT_VACATE"}
_OF_A_RUNNING_JOB = _OF_A_JOB | {"SUSPEND", "WANT_SUSPEND", "PERIODIC_CHECKPOINT"}
_ASKED = {  # the rules that count, by activity
    "Busy": _OF_A_RUNNING_JOB,
    "Retiring": _OF_A_RUNNING_JOB,
    "Suspended": _OF_A_JOB | {"CONTINUE"},
    "Vacating": _OF_A_FREE_SLOT | {"KILL", "MACHINEMAXVACATETIME"},
}


class Editor(Scroller):
    def __init__(self, view: PolicyView) -> None:
        super().__init__("Policy")
        self._view = view
        self._selected = PRESET
        self._top = 0

    @property
    def entries(self) -> list[str]:
        policy = self._view.policy
        return [PRESET, *(field.setting for field in policy.fields), *RULES] if policy else [PRESET]

    @property
    def selected(self) -> str:
        """`PRESET`, or the name of a field's setting or of a rule."""
        return self._selected if self._selected in self.entries else PRESET

    def select(self, entry: str) -> None:
        self._selected = entry
        self.redraw()
        self.app.refresh_keys()

    def move(self, lines: int) -> None:
        entries = self.entries
        self.select(entries[max(0, min(entries.index(self.selected) + lines, len(entries) - 1))])

    def do_policy_section(self) -> None:
        self.select(PRESET if self.selected in RULES else "START")

    def on_click(self, event: Click) -> None:
        if event.chain == 2 and self.selected != PRESET:
            self.app.keyboard.invoke("edit_policy")

    def draw(self, width: int, height: int) -> Sequence[Text]:
        policy = self._view.policy
        if policy is None:
            return [Text("Reading the policy…", "muted")]
        lines, chosen = self._page(policy, width, height)
        note = wrap(Text(self._help(policy), "muted"), width, " ")[: 1 if height < 12 else 2]
        room = max(height - len(note), 1)
        self._top = max(0, min(max(self._top, chosen.stop - room), chosen.start, len(lines) - room))
        if self.selected == "START" and chosen.stop - chosen.start < room:
            self._top = min(self._top, chosen.start - 1)  # with the rules' heading
        hidden = self._top + room < len(lines)
        key = self.app.keymap.label("policy_section")
        self.subtitle("" if not hidden else "↓ more" if self.selected in RULES else f"↓ {key} Rules")
        shown = lines[self._top : self._top + room]
        return [*shown, *[Text()] * (room - len(shown)), *note]

    def _page(self, policy: Policy, width: int, height: int) -> tuple[list[Text], range]:
        """With the lines of the selected entry."""
        now = self._view.situation and self._view.situation.under(policy.rules)
        roomy = height >= _ROOM_FOR_EVERY_CLAUSE
        lines: list[Text] = []
        chosen = range(1)
        for entry in self.entries:
            below: list[Text] = []
            if entry == PRESET:
                line = self._presets(policy, width - 1)
                below = [Text()] * (roomy and bool(policy.fields))
            elif entry in FIELDS:
                line = self._field(policy, entry, width - 1)
            else:
                if entry == "START":
                    title = f"Rules, with their values on {safe(now.name)}" if now else "Rules"
                    lines += [Text()] * roomy + [Text.assemble(" ", heading(title, width - 1))]
                line = self._rule(policy, entry, now)
                if now and isinstance(policy.rules[entry], Expr) and (roomy or entry == self.selected):
                    parts = clause_lines(clauses(policy.rules[entry], now), width - 4)
                    below = [Text.assemble("    ", part) for part in parts]
            is_chosen = entry == self.selected
            line = fitted(Text.assemble(("▌", "accent") if is_chosen else " ", line), width)
            if is_chosen:
                line.stylize_before("cursor")
                chosen = range(len(lines), len(lines) + 1 + len(below))
            lines += [line if entry == PRESET else self._clicking(line, partial(self.select, entry)), *below]
        return lines, chosen

    def _presets(self, policy: Policy, width: int) -> Text:
        current = policy.preset.name if policy.preset else CUSTOM
        chips = [
            self._clicking(
                Text(f" {CHOICES[name].label if name in CHOICES else 'Custom'} ", "lit" * (name == current)),
                partial(self._choose, name),
            )
            for name in self._view.presets
        ]
        row = Text(" ").join(chips)
        return Text.assemble("Preset".ljust(min(_LABEL - 1, width - row.cell_len)), row)

    def _choose(self, name: str) -> None:
        self.select(PRESET)
        self._view.choose_preset(name)

    def _field(self, policy: Policy, setting: str, width: int) -> Text:
        field, in_force = FIELDS[setting], self._view.in_force
        value = safe(field.shown(policy.value_of(field)))
        before = (
            safe(field.shown(in_force.value_of(field))) if in_force and field in in_force.fields else value
        )
        sentence = Text.assemble(field.label.ljust(_LABEL), (value, "key"), f" {field.unit}")
        return spread(sentence, Text(f" was {before} " * (before != value), "warning"), width)

    def _rule(self, policy: Policy, name: str, now: Situation | None) -> Text:
        in_force = self._view.in_force
        is_new = in_force is not None and in_force.rules[name] != policy.rules[name]
        label = fitted(Text.assemble(name, ("*" * is_new, "warning")), _RULE_NAME + 1)
        value = fitted(verdict(now.value(policy.rules[name])), _VERDICT) if now else Text()
        if now and not _counts(name, now):
            label.stylize_before("muted")
            value = Text(value.plain, "muted")
        return Text.assemble(label, value, (safe(policy.written[name]), "muted"))

    def _help(self, policy: Policy) -> str:
        entry, now = self.selected, self._view.situation
        if entry == PRESET:
            return policy.preset.meaning if policy.preset else "Rules of your own, which match no preset."
        if entry in FIELDS:
            return FIELDS[entry].help
        return OPTIONS[entry].help + " Not asked just now." * bool(now and not _counts(entry, now))

    def _clicking(self, text: Text, action: Callable[[], object]) -> Text:
        return clickable(text, action, self.targets)


def _counts(rule: str, now: Situation) -> bool:
    return rule in _ASKED.get(str(now.slot.get("Activity")), _OF_A_FREE_SLOT)
