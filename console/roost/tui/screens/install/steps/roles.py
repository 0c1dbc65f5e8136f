"""Step 4: what each host does, what the pool is called, and where it goes."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from rich.text import Text
from textual.app import ComposeResult

from roost.install.engines import CHOICES, engine_of, leads_to
from roost.install.plan import CHECKPOINT, EXECUTE, MANAGER, STANDBY, SUBMIT, Plan
from roost.install.plan_rules import Fault, faults, standby_faults
from roost.pools import catalog
from roost.tui.dialogs import Ask
from roost.tui.drawing import fitted
from roost.tui.screens.install.edits import SINGLE_ROLES, with_host, with_role
from roost.tui.screens.install.fields import Option, Options
from roost.tui.screens.install.host_grid import HostGrid
from roost.tui.screens.install.page import Confirmation, Form
from roost.tui.screens.install.session import Session
from roost.tui.screens.install.text import plain, signed, table
from roostd.errors import RoostError

_DUTIES = {
    MANAGER: "The manager matches jobs to machines.",
    SUBMIT: "People log in to a submit host to queue jobs.",
    EXECUTE: "An execute host runs jobs.",
    CHECKPOINT: "A checkpoint server keeps jobs' images. With none, the submit hosts do.",
    STANDBY: "A standby takes over within 30 s if the manager is lost. It is optional.",
}
_COLUMNS = list(_DUTIES)
_HOST_WIDTH = 14
_KEYS = {"mark": "Switch", "mark_all": "All", "edit_host": "Domain"}


class _RoleGrid(HostGrid):
    _column = 0
    _shows_domains = True

    def table(self, width: int) -> list[Text]:
        """Every role must be in sight, so the domains give way first, then a heading, then the names."""
        hosts, headings = self.form.plan.hosts, [role.capitalize() for role in _COLUMNS]
        longest = max([_HOST_WIDTH, *(len(host.name) for host in hosts)])
        room = width - sum(len(heading) + 2 for heading in headings) - 2
        domain = "Domain" if any(host.checkpoint_domain for host in hosts) else ""
        self._shows_domains = room >= longest + len(domain)
        if room < longest:
            headings[_COLUMNS.index(CHECKPOINT)] = "Ckpt"
            longest = max(min(longest, room + len(CHECKPOINT) - len("Ckpt")), len("Host"))
        rows: list[list[Text | str]] = [
            [
                fitted(plain(host.name), longest),
                *map(partial(self._box, index, host.roles), _COLUMNS),
                host.checkpoint_domain if self._shows_domains else "",
            ]
            for index, host in enumerate(hosts)
        ]
        return table(("Host", *headings, domain if self._shows_domains else ""), rows, width)

    def _box(self, index: int, roles: tuple[str, ...], role: str) -> Text:
        box = ("( )", "(•)") if role in SINGLE_ROLES else ("[ ]", "[x]")
        under_cursor = self.current and (index, role) == (self.rows.cursor, _COLUMNS[self._column])
        return Text.assemble(
            (box[role in roles], "lit" if under_cursor else "" if role in roles else "muted")
        )

    def help(self) -> str:
        role, engine = _COLUMNS[self._column], engine_of(self.form.plan)
        if role == CHECKPOINT and not engine.checkpoints:
            return f"{engine.label} has no checkpoint server."
        if role == STANDBY and MANAGER in self.host.roles:
            return "The manager cannot be its own standby. Choose another host."
        if self.host.checkpoint_domain and not self._shows_domains:
            return f"{_DUTIES[role]} This host's checkpoint domain is {self.host.checkpoint_domain}."
        return _DUTIES[role]

    def do_left(self) -> None:
        self._column = max(self._column - 1, 0)
        self.form.redraw()

    def do_right(self) -> None:
        self._column = min(self._column + 1, len(_COLUMNS) - 1)
        self.form.redraw()

    def do_mark(self) -> None:
        self._switch([self.host.name])

    def do_mark_all(self) -> None:
        self._switch([self.host.name] if _COLUMNS[self._column] in SINGLE_ROLES else self.form.plan.names)

    async def do_edit_host(self) -> None:
        host = self.host

        def placed(text: str) -> Plan:
            plan = with_host(self.form.plan, replace(host, checkpoint_domain=text.strip()))
            for key, message in faults(plan):
                if key[-1] == "checkpoint_domain":
                    raise RoostError(message)
            return plan

        note = "A machine sends its images to the servers of its own domain, such as those in its room."
        text = await self.app.ask(
            Ask(f"Checkpoint domain of {host.name}", note, host.checkpoint_domain, check=placed)
        )
        if text is not None:
            self.form.session.edit(placed(text))
            self.form.edited()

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
        yield self.prose("Engine", "heading", "gap")
        yield Options(self, "pool", "engine", [Option(*each[:3]) for each in CHOICES])
        help = "The folder with its bin and sbin, on every host"
        yield entry(
            "pool",
            "prefix",
            "Found in",
            help,
            "the system's package",
            lambda: engine_of(self.plan).takes_prefix,
        )
        help = "The program that checkpoints jobs, on every execute host"
        yield entry("pool", "criu", "CRIU", help, "the one on PATH", lambda: engine_of(self.plan).checkpoints)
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
        plan = session.plan
        standby = f"; {plan.standby} stands by" if plan.standby else ""
        return signed("good", f"{plan.pool.name}, managed by {plan.manager}{standby}")

    @classmethod
    def faults(cls, plan: Plan) -> list[Fault]:
        found = [each for each in faults(plan) if each.key[0] in ("pool", "folders")]
        if plan.pool.name in ("", catalog.PERSONAL, catalog.INSTALLED):
            found.insert(0, Fault(("pool", "name"), "The pool needs a name of its own, such as lab."))
        found += (Fault(("hosts",), f"{host.name} needs a role.") for host in plan.hosts if not host.roles)
        found += (Fault(("hosts",), fault.message) for fault in standby_faults(plan))
        unfilled = (role for role in (MANAGER, SUBMIT, EXECUTE) if not plan.having(role))
        return [*(Fault(("hosts",), f"At least one host must {role}.") for role in unfilled), *found]

    def hint(self) -> Text:
        if not self._grid.current:
            return super().hint()
        keys = (f"{self.key(action)} {label}" for action, label in _KEYS.items())
        return Text(" · ".join(["←→ Role", *keys]), "muted")

    def confirmation(self) -> Confirmation | None:
        name = self.plan.pool.name
        address = dict(catalog.saved_pools()).get(name)
        if address is None or leads_to(address, self.plan):
            return None
        detail = f"It leads to {address} now. That pool goes on, but the name will lead to the new one."
        return Confirmation(f"Take over the saved name {name}?", detail, "Take over")
