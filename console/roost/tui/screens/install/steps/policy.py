"""Step 7: when a machine is the pool's, and when its owner's."""

from __future__ import annotations

from dataclasses import replace

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container

from roost.install.plan import POLICIES, Host, Plan
from roost.install.plan_rules import Fault, faults
from roost.install.policies import CHOICES, FIELDS, Field, contradictions
from roost.tui.dialogs import Ask
from roost.tui.screens.install.edits import with_host, with_setting
from roost.tui.screens.install.fields import Entry, Option, Options
from roost.tui.screens.install.host_grid import HostGrid
from roost.tui.screens.install.page import Form
from roost.tui.screens.install.session import Session
from roost.tui.screens.install.text import signed, table
from roost.tui.screens.install.widgets import Lines
from roostd.errors import RoostError

_POLICIES = [Option(each.name, each.label, each.meaning) for each in CHOICES.values()]


class _Sentence(Entry):
    """A preset's field, with its unit after it."""

    SCOPED_CSS = False
    DEFAULT_CSS = "Field.sentence .line Input { width: 10; } Field.sentence .unit { margin-left: 1; }"

    def __init__(self, form: Form, field: Field) -> None:
        self._field, usual = field, field.shown(field.default)
        super().__init__(
            form,
            ("settings", field.setting),
            field.label,
            field.shown(form.plan.settings.get(field.setting, "")) or usual,
            self._keep,
            help=field.help,
            default=usual,
            when=lambda: field in _fields_in_use(form.plan),
        )
        self.add_class("sentence")

    def compose(self) -> ComposeResult:
        label = Lines(lambda _: [Text(self._label, "key" if self.current else "muted")], classes="label")
        unit = Lines(lambda _: [Text(self._field.unit, "muted")], classes="unit")
        yield Container(label, self.input, unit, classes="line")
        yield Lines(self._note, classes="note")

    def _keep(self, text: str) -> None:
        stored = text and self._field.stored(text)
        self.form.session.edit(with_setting(self.form.plan, self._field.setting, stored))


class _OwnerGrid(HostGrid):
    def table(self, width: int) -> list[Text]:
        usual = Text("as above", "muted")
        rows = [
            (
                host.name,
                CHOICES[host.policy].label if host.policy in CHOICES else host.policy or usual,
                ", ".join(host.owners) or Text("whoever sits there", "muted"),
            )
            for host in self.form.plan.hosts
        ]
        return table(("Host".ljust(14), "Policy", "Owners"), rows, width)

    def help(self) -> str:
        return "An owner can take the machine back at any time."

    def do_mark(self) -> None:
        cycle = ["", *POLICIES]
        place = cycle.index(self.host.policy) if self.host.policy in cycle else -1
        self._store(replace(self.host, policy=cycle[(place + 1) % len(cycle)]))

    async def do_edit_host(self) -> None:
        host = self.host

        def owned(text: str) -> Host:
            changed = replace(host, owners=tuple(dict.fromkeys(text.replace(",", " ").split())))
            for key, message in faults(with_host(self.form.plan, changed)):
                if key[-1] == "owners":
                    raise RoostError(message)
            return changed

        note = "Accounts that own it, besides whoever is logged in at its seat."
        text = await self.app.ask(Ask(f"Owners of {host.name}", note, ", ".join(host.owners), check=owned))
        if text is not None:
            self._store(owned(text))

    def _store(self, host: Host) -> None:
        self.form.session.edit(with_host(self.form.plan, host))
        self.form.edited()
        self.call_after_refresh(self.scroll_visible, animate=False)  # a policy brings its fields, above


class PolicyPage(Form):
    label = "Owner policy"
    heading = "When may jobs use a machine?"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._grid = _OwnerGrid(self)

    def contents(self) -> ComposeResult:
        yield Options(self, "pool", "policy", _POLICIES)
        yield self.prose(" ")
        yield from (_Sentence(self, field) for field in FIELDS.values())
        yield self._grid

    @classmethod
    def summary(cls, session: Session) -> Text:
        plan = session.plan
        others = sum(host.policy not in ("", plan.pool.policy) for host in plan.hosts)
        return signed("good", plan.pool.policy + f", but for {others}" * bool(others))

    @classmethod
    def faults(cls, plan: Plan) -> list[Fault]:
        values = {
            each.setting: plan.settings.get(each.setting, each.default) for each in _fields_in_use(plan)
        }
        return [Fault(("settings", name), message) for name, message in contradictions(values).items()]

    def hint(self) -> Text:
        if not self._grid.current:
            return super().hint()
        return Text(f"{self.key('mark')} Policy · {self.key('edit_host')} Owners", "muted")


def _fields_in_use(plan: Plan) -> set[Field]:
    used = {plan.pool.policy, *(host.policy for host in plan.hosts)}
    return {field for name in used & CHOICES.keys() for field in CHOICES[name].fields}
