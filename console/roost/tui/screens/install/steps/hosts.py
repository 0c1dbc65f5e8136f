"""Step 1: which machines, and how to log in to them."""

from __future__ import annotations

import asyncio
import re
from dataclasses import replace

from rich.text import Text
from textual.app import ComposeResult

from roost.display import counted
from roost.install.plan import Plan, is_host_name
from roost.install.plan_rules import Fault, faults
from roost.tui.dialogs import Choice, Pick
from roost.tui.screens.install.edits import with_hosts
from roost.tui.screens.install.fields import Entry, Field
from roost.tui.screens.install.names import hosts_line, ranges, read_hosts
from roost.tui.screens.install.page import Form
from roost.tui.screens.install.session import Session
from roost.tui.screens.install.text import signed, wrap
from roost.tui.screens.install.widgets import Lines
from roostd.errors import RoostError

_NAMES_SHOWN = 120
_ALL = "*"


class HostsPage(Form):
    label = "Hosts"
    heading = "Which machines make up the pool?"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._known = self.plan  # not as it is halfway through a name, when that host seems to be gone
        help = "Names, addresses or ranges, such as node1 lab[01-30] admin@gpu:2222"
        line = hosts_line(self.plan.hosts)
        self._hosts = Entry(self, ("hosts",), "Hosts", line, self._store_hosts, help=help)

    def contents(self) -> ComposeResult:
        yield self.prose(
            "Each needs only sshd and python3. Nothing on them is changed until you have reviewed it.\n "
        )
        yield self._hosts
        yield self.entry("ssh", "user", "Log in as", "root, or an account with sudo", "as in your SSH config")
        port = str(self.plan.ssh.port or "")
        help = "For every host that has no port of its own"
        yield Entry(
            self,
            ("ssh", "port"),
            "SSH port",
            port,
            self._store_port,
            help=help,
            default="as in your SSH config",
        )
        yield Lines(self._listing, classes="gap")

    @classmethod
    def summary(cls, session: Session) -> Text:
        return signed("good", ranges(session.plan.names))

    @classmethod
    def faults(cls, plan: Plan) -> list[Fault]:
        if not plan.hosts:
            return [Fault(("hosts",), "Name at least one host.")]
        return [
            Fault(("hosts",) if key[0] == "hosts" else key, message)
            for key, message in faults(plan)
            if key[0] == "ssh" or key[::2] in (("hosts", "name"), ("hosts", "ssh"))
        ]

    def fault_of(self, field: Field) -> str:
        if field is self._hosts and not self.insisted:
            text = self._hosts.input.value
            if not text.strip() or text.count("[") > text.count("]"):  # it is still being typed
                return ""
        return super().fault_of(field)

    @property
    def ready(self) -> bool:
        return super().ready and not self._hosts.refusal

    def _store_hosts(self, text: str) -> None:
        self.insisted = False
        plan = with_hosts(self._known, read_hosts(text, self._known.hosts))
        self.session.edit(replace(plan, ssh=self.plan.ssh))

    def _store_port(self, text: str) -> None:
        if not re.fullmatch(r"([1-9][0-9]{0,4})?", text):
            raise RoostError("A port is a number from 1 to 65535.")
        self.store("ssh", "port", int(text or 0))

    def _listing(self, width: int) -> list[Text]:
        names = self.plan.names
        if not names:
            hint = Text.assemble((self.key("ssh_hosts"), "key"), " lists the hosts of your SSH config.")
            return wrap(hint, width)
        column = max(map(len, names))
        more = f"  and {len(names) - _NAMES_SHOWN:,} more" if names[_NAMES_SHOWN:] else ""
        listed = "  ".join(name.ljust(column) for name in names[:_NAMES_SHOWN]) + more
        return [Text(counted(len(names), "host"), "heading"), *wrap(listed, width)]

    async def do_ssh_hosts(self) -> None:
        named = await asyncio.to_thread(self.session.fleet.named_hosts)
        fresh = [name for name in named if is_host_name(name) and name not in self.plan.names]
        if not fresh:
            raise RoostError(f"Your SSH config names no {'other ' * bool(named)}host. Type the names.")
        await self.app.ask(picker := _HostPicker(fresh))
        if chosen := [name for name in fresh if name in picker.marked]:
            field = self._hosts.input
            field.value = " ".join([field.value, *chosen]).strip()
            field.cursor_position = len(field.value)


class _HostPicker(Pick):
    def __init__(self, names: list[str]) -> None:
        super().__init__("Hosts of your SSH config", [], hint="type to narrow · enter Mark · esc Done")
        self.marked: set[str] = set()
        self._names = names
        self._relabel()

    def chosen(self, choice: Choice) -> None:
        if choice.value != _ALL:
            self.marked ^= {choice.value}
        else:
            self.marked = set() if len(self.marked) == len(self._names) else set(self._names)
        self._relabel()
        self.start_over(choice.value)

    def _relabel(self) -> None:
        boxes = [Choice(name, f"[{'x' if name in self.marked else ' '}] {name}") for name in self._names]
        self.choices = [*boxes, Choice(_ALL, "    All or none", dim=True)]
