"""The view: whose policy it is, the draft of a new one, and the keys that act on them."""

from __future__ import annotations

import time
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.worker import Worker

from roost import display
from roost.install.policies import CHOICES, FIELDS, RULES
from roost.policy import applying
from roost.policy.explaining import Account, explain
from roost.policy.replay import PERIODS, History
from roost.policy.rules import Policy
from roost.policy.scopes import Scope, Scopes
from roost.policy.situation import Situation, read_situation
from roost.tui.dialogs import Ask, Choice, Pick
from roost.tui.screens.install.widgets import Lines
from roost.tui.screens.machines import cells
from roost.tui.screens.policy.editor import CUSTOM, PRESET, Editor
from roost.tui.screens.policy.lines import account_lines
from roost.tui.screens.policy.rule_dialog import RuleDialog
from roost.tui.screens.policy.yields import Yields
from roost.tui.view import View
from roostd.ads import text_of
from roostd.errors import RoostError
from roostd.query import Query, Table

_FRESH_SECONDS = 10  # for which settings are not read again, nor a short history


class PolicyView(View):
    SCOPED_CSS = False
    DEFAULT_CSS = """
    PolicyView > .results { height: auto; }
    PolicyView Yields { height: 5; }
    .-tall PolicyView Yields { height: 14; }
    .-wide PolicyView { layout: horizontal; }
    .-wide PolicyView > .results { width: 1fr; height: 1fr; }
    .-wide PolicyView > .results > Yields { height: 1fr; }
    """

    tables = frozenset({Table.MACHINES})
    every = 5

    def __init__(self) -> None:
        super().__init__()
        self.situation: Situation | None = None
        self._machine = ""  # whose policy it is; if none, the pool's
        self._watched = ""  # whose values show
        self._names: list[str] = []
        self._scope: Scope | None = None
        self._scopes: Scopes | None = None
        self._draft: Policy | None = None
        self._custom: Policy | None = None  # the last that matched no preset, to come back to
        self._account: Account | None = None
        self._history: History | None = None
        self._period = "week"
        self._scopes_stale_at = self._history_stale_at = 0.0
        self._replaying: Worker[None] | None = None
        self._editor, self._yields = Editor(self), Yields()
        self._now = Lines(self._now_lines, classes="panel")

    @property
    def in_force(self) -> Policy | None:
        return self._scope.policy if self._scope else None

    @property
    def policy(self) -> Policy | None:
        return self._draft or self.in_force

    @property
    def presets(self) -> list[str]:
        return [*CHOICES, *[CUSTOM] * bool(self._custom)]

    def compose(self) -> ComposeResult:
        yield self._editor
        yield Vertical(self._now, self._yields, classes="results")

    def enter(self) -> None:
        super().enter()
        self._scopes_stale_at = self._history_stale_at = 0

    def reveal(self, subject: str) -> None:
        self._turn_to("" if subject == "pool" else subject)

    def suits(self, action: str) -> bool:
        entry = self._editor.selected
        return {
            "apply_policy": self._draft is not None,
            "reset_policy": self._draft is None and bool(self._scope and self._scope.own),
            "adjust_policy": entry not in RULES and (entry == PRESET or FIELDS[entry].span is not None),
            "edit_policy": entry != PRESET,
            "next_machine": not self._machine and len(self._names) > 1,
        }.get(action, True)

    @property
    def narrowed(self) -> bool:
        return self._draft is not None

    def back(self) -> bool:
        if self._draft is None:
            return False
        self._propose(self.in_force)
        self.app.notify("The changes were dropped.")
        return True

    # Reading

    async def load(self) -> None:
        if self._scopes is None or time.monotonic() >= self._scopes_stale_at:
            self._scopes, self._scopes_stale_at = Scopes(self.pool), time.monotonic() + _FRESH_SECONDS
        scopes, asked = self._scopes, (self._machine, self._watched)
        listed = (await self.pool.query(Table.MACHINES, Query(attrs=("Name",)))).rows
        names = [text_of(ad, "Name") for ad in listed]
        watched = self._machine or (self._watched if self._watched in names else next(iter(names), ""))
        try:
            now = await read_situation(self.pool, watched) if watched else None
            scope = await scopes.of(now.name if now and self._machine else "")
        except RoostError:
            if self._machine and self._machine not in names:
                self._turn_to("")
            raise
        if asked == (self._machine, self._watched):
            self._names, self.situation, self._scope = names, now, scope
            self._account = explain(now) if now else None
            self._machine, self._watched = scope.machine, now.name if now else ""
            self._propose(self._draft and scope.policy.changed(self._draft.settings), urgent=False)

    def _turn_to(self, machine: str) -> None:
        """A draft comes along, so that it can be tried on the pool and applied to one machine."""
        self._machine, self._history, self._custom = machine, None, None
        if self._replaying:
            self._replaying.cancel()
        self._yields.show_remark("Replaying…")
        self.reload_first()

    def _propose(self, policy: Policy | None, urgent: bool = True) -> None:
        scope = self._scope
        if scope is None:
            return
        self._draft = policy if policy and policy.differences(scope.policy) else None
        if (shown := self._draft or scope.policy).preset is None:
            self._custom = shown
        state = " · not applied yet" if self._draft else ""
        origin = (" · its own" if scope.own or scope.planned else " · the pool's") if scope.machine else ""
        self._editor.title(
            Text.assemble(f"Policy of {display.safe(scope.title)}", (state, "warning") if state else origin)
        )
        self._now.title(self._now_title())
        self._editor.redraw()
        self._now.redraw()
        self.app.refresh_keys()
        if urgent or not (self._replaying and self._replaying.is_running):
            self._replaying = self.run_worker(partial(self._replay, scope), group="replay", exclusive=True)

    async def _replay(self, scope: Scope) -> None:
        draft = self._draft
        self._yields.subtitle("replaying…")
        try:
            if self._history is None or time.monotonic() >= self._history_stale_at:
                self._history = await History.read(self.pool, scope.machine, PERIODS[self._period])
                # Until it has grown by a hundredth, the figures would hardly move.
                lasts = max(_FRESH_SECONDS, (self._history.end - self._history.start) / 100)
                self._history_stale_at = time.monotonic() + lasts
            history = self._history
            self._yields.show_outcomes(history, await history.compare(scope, draft), draft is not None)
        except RoostError as error:
            self._yields.show_remark(str(error))
        self._yields.subtitle(f"{self.app.keymap.label('replay_period')} up to a {self._period}")

    def _now_title(self) -> Text:
        if (now := self.situation) is None:
            return Text("Now")
        activity = f" · {display.text_of(now.machine, 'Activity')}" * (now.machine["State"] != "Silent")
        differs = self.in_force and any(self.in_force.rules[name] != rule for name, rule in now.rules.items())
        aside = (" · under other rules" * bool(differs), "warning")
        return Text.assemble(
            f"{display.safe(now.name)} now · ", cells.state_badge(now.machine), activity, aside
        )

    def _now_lines(self, width: int) -> list[Text]:
        if self._account is None:
            return [Text("No machine has reported yet.", "muted")]
        return account_lines(self._account, width)

    # Editing

    def choose_preset(self, name: str) -> None:
        if policy := self.policy:
            self._propose(self._custom if name == CUSTOM else policy.with_preset(CHOICES[name]))

    def _adjust(self, steps: int) -> None:
        policy, entry = self.policy, self._editor.selected
        if policy and entry == PRESET:
            place = self.presets.index(policy.preset.name if policy.preset else CUSTOM)
            self.choose_preset(self.presets[(place + steps) % len(self.presets)])
        elif policy and (field := FIELDS.get(entry)):
            self._propose(policy.with_field(field, field.stepped(policy.value_of(field), steps)))

    def do_left(self) -> None:
        self._adjust(-1)

    def do_adjust_policy(self) -> None:
        self._adjust(1)

    async def do_edit_policy(self) -> None:
        policy, entry = self.policy, self._editor.selected
        if policy is None:
            return
        if entry == PRESET:
            if name := await self.app.ask(
                Pick("Preset", [Choice(it.name, it.label) for it in CHOICES.values()])
            ):
                self.choose_preset(name)
        elif field := FIELDS.get(entry):

            def typed(text: str) -> Policy:
                return policy.with_field(field, field.stored(text))

            shown = field.shown(policy.value_of(field))
            dialog = Ask(f"{field.label} … {field.unit}", field.help, shown, check=typed)
            if (text := await self.app.ask(dialog)) is not None:
                self._propose(typed(text))
        elif (text := await self.app.ask(RuleDialog(policy, entry, lambda: self.situation))) is not None:
            self._propose(policy.with_rule(entry, text))

    async def do_policy_scope(self) -> None:
        choices = [Choice("", "The whole pool"), *(Choice(name, name) for name in self._names)]
        if (name := await self.app.ask(Pick("Whose policy?", choices))) is not None:
            self._turn_to(name)

    def do_next_machine(self) -> None:
        if self._watched in self._names:
            self._watched = self._names[(self._names.index(self._watched) + 1) % len(self._names)]
            if self._machine:
                self._turn_to(self._watched)
            else:
                self.reload_first()

    def do_replay_period(self) -> None:
        periods = list(PERIODS)
        self._period, self._history = periods[(periods.index(self._period) + 1) % len(periods)], None
        self._propose(self._draft)

    # Changing the pool

    async def do_apply_policy(self) -> None:
        scope, draft = self._scope, self._draft
        if scope is None or draft is None:
            raise RoostError("Nothing has been changed, so there is nothing to apply.")
        detail = " ".join(await applying.consequences(self.pool, scope, draft))
        if await self.app.confirm(f"Apply this policy ({draft.label}) to {scope.title}?", detail, "Apply"):
            self._changed(
                f"The policy is in force on {scope.title}", await applying.apply(self.pool, scope, draft)
            )

    async def do_reset_policy(self) -> None:
        if (scope := self._scope) is None:
            return
        question = f"Take back the policy that was applied to {scope.title}?"
        if await self.app.confirm(question, applying.after_taking_back(scope), "Take back"):
            self._changed("It is taken back", await applying.take_back(self.pool, scope))

    def _changed(self, done: str, missed: list[str]) -> None:
        self.app.report(f"{done}, but not on these yet:" if missed else f"{done}.", missed)
        self._draft, self._scopes, self._history = None, None, None
        self.reload_first()
