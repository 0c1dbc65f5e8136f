"""Step 5: the shared home, and what becomes of the files that it would cover."""

from __future__ import annotations

from collections.abc import Mapping

from rich.text import Text
from textual.app import ComposeResult

from roost.install.plan import Plan
from roost.install.plan_rules import Fault, faults
from roost.tui.screens.install.fields import Field, Option, Options
from roost.tui.screens.install.names import ranges
from roost.tui.screens.install.page import Form
from roost.tui.screens.install.session import Session
from roost.tui.screens.install.text import remark, signed
from roost.tui.screens.install.widgets import Lines

_KINDS = (
    Option("nfs", "NFS", "One host shares its folder with the rest."),
    Option("existing", "Existing", "It is shared already. Roost checks that."),
    Option("none", "None", "Each job's files are sent to it and back."),
)
_IF_OCCUPIED = (
    Option("copy", "Copy", "Copy them to the server, replacing nothing."),
    Option("hide", "Hide", "Leave them covered until you uninstall."),
)
_TRUST = "NFS encrypts nothing, and root on any host can read and write every user's files."
_NAMES_SHOWN = 5


class HomePage(Form):
    label = "Shared home"
    heading = "Do all hosts see the same files?"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._occupied = Options(self, "home", "if_occupied", _IF_OCCUPIED, when=lambda: bool(self._covered))

    def contents(self) -> ComposeResult:
        yield Options(self, "home", "kind", _KINDS)
        yield Lines(lambda width: [Text(), *remark("warning", _TRUST, width)] if self._by_nfs() else [])
        yield self.prose(" ")
        yield self.entry(
            "home", "server", "Server", "The host that has the files", self.plan.manager, self._by_nfs
        )
        help = "The same on every host, such as /srv/lab"
        yield self.entry("home", "path", "Folder", help, when=lambda: self.plan.home.kind != "none")
        yield Lines(self._occupants, classes="gap")
        yield self._occupied

    @classmethod
    def summary(cls, session: Session) -> Text:
        plan = session.plan
        said = {"nfs": f"{plan.home_server}:{plan.home.path}", "existing": f"{plan.home.path}, as it is"}
        return signed("good", said.get(plan.home.kind, "none"))

    @classmethod
    def faults(cls, plan: Plan) -> list[Fault]:
        """The folders were sound before this page, so a fault of theirs comes from the home's path."""
        return [
            Fault(("home", "path") if key[0] == "folders" else key, message)
            for key, message in faults(plan)
            if key[0] in ("home", "folders")
        ]

    def store(self, table: str, key: str, value: object) -> None:
        super().store(table, key, value)
        if key in ("server", "path"):  # the answer was about other files
            super().store("home", "if_occupied", "stop")
            self.insisted = False

    def _by_nfs(self) -> bool:
        return self.plan.home.kind == "nfs"

    @property
    def _must_look(self) -> bool:
        return self._by_nfs() and not any(self.fault_at(("home", key)) for key in ("path", "server"))

    @property
    def _looking(self) -> bool:
        return self._must_look and self.session.occupants.value is None

    @property
    def _covered(self) -> Mapping[str, list[str]]:
        found = self.session.occupants.value if self._must_look else None
        return {name: held for name, held in (found or {}).items() if name != self.plan.home_server}

    @property
    def _undecided(self) -> bool:
        return bool(self._covered) and self.plan.home.if_occupied == "stop"

    def _occupants(self, width: int) -> list[Text]:
        covered, path = self._covered, self.plan.home.path
        if self._looking:
            return [signed("accent", f"Looking at {path} on the hosts…")]
        if not covered:
            text = f"No host that answered has files that a shared {path} would cover."
            return remark("good", text, width) if self._must_look else []
        names = sorted({name for held in covered.values() for name in held})
        held = ", ".join(names[:_NAMES_SHOWN])
        more = f" and {len(names) - _NAMES_SHOWN} more" if names[_NAMES_SHOWN:] else ""
        text = f"{path} on {ranges(covered)} holds {held}{more}. The shared home would cover those files."
        return remark("warning", text, width)

    def fault_of(self, field: Field) -> str:
        if field is self._occupied and self._undecided and self.insisted:
            return "Choose one with the arrows, or share another folder."
        return super().fault_of(field)

    @property
    def ready(self) -> bool:
        return super().ready and not self._looking and not self._undecided

    def redraw(self) -> None:
        if self._must_look:
            self.session.occupants.want()
        super().redraw()

    def do_refresh(self) -> None:
        self.session.occupants.forget()
        self.edited()
