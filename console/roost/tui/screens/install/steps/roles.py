"""Step 4: what each host does, what the pool is called, and where it goes."""

from __future__ import annotations

from functools import partial

from rich.text import Text
from textual.app import ComposeResult

from roost.install.plan import EXECUTE, MANAGER, SUBMIT, Plan
from roost.install.plan_rules import Fault, faults
from roost.pools import catalog
from roost.tui.screens.install.edits import with_role
from roost.tui.screens.install.host_grid import HostGrid
from roost.tui.screens.install.page import Confirmation, Form
from roost.tui.screens.install.session import Session
from roost.tui.screens.install.text import signed, table

_DUTIES = {
    MANAGER: "The manager matches jobs to machines.",
    SUBMIT: "People log in to a submit host to queue jobs.",
    EXECUTE: "An execute host runs jobs.",
}
_COLUMNS = list(_DUTIES)


class _RoleGrid(HostGrid):
    _column = 0

    def table(self, width: int) -> list[Text]:
        rows: list[list[Text | str]] = [
            [host.name, *map(partial(self._box, index, host.roles), _COLUMNS), ""]
            for index, host in enumerate(self.form.plan.hosts)
        ]
        return table(("Host".ljust(14), *(role.capitalize() for role in _COLUMNS), ""), rows, width)

    def _box(self, index: int, roles: tuple[str, ...], role: str) -> Text:
        box = ("( )", "(•)") if role == MANAGER else ("[ ]", "[x]")
        under_cursor = self.current and (index, role) == (self.rows.cursor, _COLUMNS[self._column])
        return Text.assemble(
            (box[role in roles], "lit" if under_cursor else "" if role in roles else "muted")
        )

    def help(self) -> str:
        return _DUTIES[_COLUMNS[self._column]]

    def do_left(self) -> None:
        self._column = max(self._column - 1, 0)
        self.form.redraw()

    def do_right(self) -> None:
        self._column = min(self._column + 1, len(_COLUMNS) - 1)
        self.form.redraw()

    def do_mark(self) -> None:
        self._switch([self.host.name])

    def do_mark_all(self) -> None:
        self._switch([self.host.name] if _COLUMNS[self._column] == MANAGER else self.form.plan.names)

    def _switch(self, names: list[str]) -> None:
        plan, role = self.form.plan, _COLUMNS[self._column]
        on = role == MANAGER or not set(names) <= set(plan.having(role))
        self.form.session.edit(with_role(plan, set(names), role, on))
        self.form.edited()


class RolesPage(Form):
    label = "Roles"
    heading = "The pool, and what each host does"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._grid = _RoleGrid(self)

    def contents(self) -> ComposeResult:
        entry = self.entry
        yield entry("pool", "name", "Pool name", "As in `roost --pool NAME`")
        yield entry("pool", "admin_mail", "Admin mail", "Who is told when a daemon dies", "nobody")
        yield self._grid
        yield self.prose("Folders and domains: these suit most labs", "heading", "gap")
        yield entry("folders", "software", "Software", "Roost's programs, on every host")
        yield entry("folders", "state", "State", "Queue, logs and scratch, on local disk")
        yield entry("folders", "commands", "Commands", "Where `roost` goes, on everyone's PATH")
        yield entry("pool", "service_account", "Service account", "Runs the daemons that need no root")
        yield entry("pool", "mail_domain", "Mail domain", "Users get mail at NAME@this", "none")
        help = "Hosts in one domain see the same home"
        yield entry("pool", "filesystem_domain", "File domain", help, "the pool's name")

    @classmethod
    def summary(cls, session: Session) -> Text:
        return signed("good", f"{session.plan.pool.name}, managed by {session.plan.manager}")

    @classmethod
    def faults(cls, plan: Plan) -> list[Fault]:
        found = [each for each in faults(plan) if each.key[0] in ("pool", "folders")]
        if plan.pool.name in ("", catalog.PERSONAL, catalog.INSTALLED):
            found.insert(0, Fault(("pool", "name"), "The pool needs a name of its own, such as lab."))
        found += (Fault(("hosts",), f"{host.name} needs a role.") for host in plan.hosts if not host.roles)
        unfilled = (role for role in _COLUMNS if not plan.having(role))
        return [*(Fault(("hosts",), f"At least one host must {role}.") for role in unfilled), *found]

    def hint(self) -> Text:
        if not self._grid.current:
            return super().hint()
        return Text(f"←→ Role · {self.key('mark')} Switch · {self.key('mark_all')} All", "muted")

    def confirmation(self) -> Confirmation | None:
        name, own = self.plan.pool.name, map(self.plan.ssh_address, self.plan.hosts)
        address = dict(catalog.saved_pools()).get(name)
        if address is None or address in own:
            return None
        detail = f"It leads to {address} now. That pool goes on, but the name will lead to the new one."
        return Confirmation(f"Take over the saved name {name}?", detail, "Take over")
