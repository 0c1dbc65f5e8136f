"""Step 6: how people come to be the same user on every host."""

from __future__ import annotations

from rich.text import Text
from textual.app import ComposeResult

from roost.display import counted
from roost.tui.screens.install.fields import Option, Options
from roost.tui.screens.install.page import Form
from roost.tui.screens.install.session import Session
from roost.tui.screens.install.text import remark, signed
from roost.tui.screens.install.widgets import Lines

_KINDS = (
    Option("nis", "NIS", "One host serves its accounts to the rest."),
    Option("local", "Local", "Roost copies one host's accounts, with their uids, to the rest."),
    Option("existing", "Existing", "They are the same everywhere already."),
)


class AccountsPage(Form):
    label = "Accounts"
    heading = "How is a user the same on every host?"
    owns = ("accounts",)

    def contents(self) -> ComposeResult:
        plan = self.plan
        yield Options(self, "accounts", "kind", _KINDS)
        yield Lines(self._trust, classes="gap")
        yield self.prose(" ")
        help = "The host whose accounts count"
        yield self.entry("accounts", "server", "Server", help, plan.manager, lambda: self._kind != "existing")
        help = "A name, and no secret"
        yield self.entry(
            "accounts", "domain", "NIS domain", help, plan.pool.name, lambda: self._kind == "nis"
        )
        yield Lines(self._clashes, classes="gap")

    @classmethod
    def summary(cls, session: Session) -> Text:
        server = session.plan.accounts_server
        said = {"nis": f"NIS from {server}", "local": f"copied from {server}"}
        return signed("good", said.get(session.plan.accounts.kind, "as they are"))

    @property
    def _kind(self) -> str:
        return self.plan.accounts.kind

    def _trust(self, width: int) -> list[Text]:
        if self._kind == "nis":
            text = (
                "NIS and NFS trust every host and the network. Root on any host can act as any user, and "
                "can read the password hashes. Neither encrypts. If that is too much trust, choose Local "
                "or Existing, and no shared home."
            )
        elif self.plan.home.kind == "nfs":
            text = (
                "The home is on NFS, so root on any host can still act as any user. "
                "To avoid that, go back and choose no shared home."
            )
        elif self._kind == "local":
            text = "Password hashes are copied too, so root on any host can read them."
        else:
            return remark("good", "Roost leaves the accounts alone.", width)
        return remark("warning", text, width)

    def _clashes(self, width: int) -> list[Text]:
        survey = self.session.last_survey
        clashes = [each.message for each in survey.problems if each.kind == "uids"] if survey else []
        if not clashes:
            return []
        heading = Text(f"{counted(len(clashes), 'uid')} to look at. Roost renumbers nobody.", "heading")
        return [heading, *(line for clash in clashes for line in remark("warning", clash, width))]
