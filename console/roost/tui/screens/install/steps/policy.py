"""Step 7: when a machine is the pool's, and when its owner's."""

from __future__ import annotations

import re
from dataclasses import replace

from rich.text import Text
from textual.app import ComposeResult

from roost.install.plan import POLICIES, Host, Plan
from roost.install.plan_rules import Fault, faults
from roost.install.policies import PRESETS
from roost.tui.dialogs import Ask
from roost.tui.screens.install.edits import with_host, with_setting
from roost.tui.screens.install.fields import Entry, Option, Options
from roost.tui.screens.install.host_grid import HostGrid
from roost.tui.screens.install.page import Form
from roost.tui.screens.install.session import Session
from roost.tui.screens.install.text import signed, table
from roostd.errors import RoostError

_POLICIES = (
    Option("desktop", "Desktop", "While the owner is away. A key suspends the job, which later moves on."),
    Option("nights", "Nights", "Outside office hours, and at weekends."),
    Option("always", "Always", "At any time: nobody sits at these."),
)


class _OwnerGrid(HostGrid):
    def table(self, width: int) -> list[Text]:
        usual = Text("as above", "muted")
        rows = [
            (
                host.name,
                host.policy.capitalize() or usual,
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


class PolicyPage(Form):
    label = "Owner policy"
    heading = "When may jobs use a machine?"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._grid = _OwnerGrid(self)

    def contents(self) -> ComposeResult:
        yield Options(self, "pool", "policy", _POLICIES)
        yield self.prose(" ")
        yield self._number(
            "desktop", "START_IDLE_TIME", "Idle minutes", "With no key, before a job starts", 1440, unit=60
        )
        yield self._number("nights", "OFFICE_OPENS", "Office opens", "The hour, Monday to Friday", 23)
        yield self._number("nights", "OFFICE_CLOSES", "Office closes", "The hour", 24)
        yield self._grid

    @classmethod
    def summary(cls, session: Session) -> Text:
        plan = session.plan
        others = sum(host.policy not in ("", plan.pool.policy) for host in plan.hosts)
        return signed("good", plan.pool.policy + f", but for {others}" * bool(others))

    @classmethod
    def faults(cls, plan: Plan) -> list[Fault]:
        hours = {**PRESETS["nights"], **plan.settings}
        opens, closes = hours["OFFICE_OPENS"], hours["OFFICE_CLOSES"]
        if _uses(plan, "nights") and opens.isdecimal() and closes.isdecimal() and int(opens) >= int(closes):
            return [Fault(("settings", "OFFICE_CLOSES"), "The office must close after it opens.")]
        return []

    def hint(self) -> Text:
        if not self._grid.current:
            return super().hint()
        return Text(f"{self.key('mark')} Policy · {self.key('edit_host')} Owners", "muted")

    def _number(self, policy: str, name: str, label: str, help: str, most: int, unit: int = 1) -> Entry:
        def shown(value: str) -> str:
            return f"{int(value) / unit:g}" if value.isdecimal() else value

        def store(text: str) -> None:
            if text and not (re.fullmatch(r"[0-9]{1,4}", text) and int(text) <= most):
                raise RoostError(f"Write a whole number from 0 to {most}.")
            self.session.edit(with_setting(self.plan, name, text and str(int(text) * unit)))

        usual = shown(PRESETS[policy][name])
        return Entry(
            self,
            ("settings", name),
            label,
            shown(self.plan.settings.get(name, "")) or usual,
            store,
            help=help,
            default=usual,
            when=lambda: _uses(self.plan, policy),
        )


def _uses(plan: Plan, policy: str) -> bool:
    return policy in (plan.pool.policy, *(host.policy for host in plan.hosts))
