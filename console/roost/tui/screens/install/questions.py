"""What SSH and sudo ask, as dialogs. An answer goes to the fleet's memory and nowhere else."""

from __future__ import annotations

import asyncio
import re
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.events import Click, Key
from textual.widgets import Button, Input, Static

from roost.install.operator import Asking, Question
from roost.tui.dialogs import Dialog
from roost.tui.screens.install.text import plain, signed
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.tui.app import ConsoleApp

_KEY = re.compile(r"(?P<host>\S+) is not a known host\. Its key is (?P<kind>\S+) (?P<fingerprint>\S+)\.")
_NOTES = {
    Asking.PASSPHRASE: "It unlocks the key for every host, and is never saved.",
    Asking.PASSWORD: "It is tried on the other hosts and for sudo too, and is never saved.",
    Asking.SUDO: "It is tried on the other hosts too, and is never saved.",
    Asking.OTHER: "The host asks this. The answer is never saved.",
}


class Interview:
    def __init__(self, app: ConsoleApp) -> None:
        self.trusted: dict[str, str] = {}  # the fingerprints that were accepted here, by host
        self.trusts_all = False  # for one round of connecting
        self._app = app

    async def ask(self, question: Question) -> str | None:
        key = _KEY.match(question.text) if question.kind is Asking.HOST_KEY else None
        if key is None:
            return await self._put(Secret(question))
        if not self.trusts_all:
            answer = await self._put(HostKey(**key.groupdict()))
            if answer not in ("yes", "all"):
                # A "no" would be remembered, and so given again at a retry.
                raise RoostError(f"The key of {key['host']} was not accepted.")
            self.trusts_all = answer == "all"
        self.trusted[key["host"]] = key["fingerprint"]
        return "yes"

    async def _put(self, dialog: Dialog[str]) -> str | None:
        """Questions come by way of a thread, which loses the context that Textual needs to open a dialog."""
        asked: asyncio.Future[asyncio.Task[str | None]] = asyncio.Future()
        self._app.call_later(lambda: asked.set_result(asyncio.create_task(self._app.ask(dialog))))
        return await (await asked)


class _Unbidden(Dialog[str]):
    """It opens by itself, so a click that was meant for the page does not answer it."""

    def on_click(self, event: Click) -> None:
        event.prevent_default()

    def do_quit(self) -> None:
        """Thirty hosts may be waiting to ask the same."""
        self.app.exit()


class HostKey(_Unbidden):
    AUTO_FOCUS = ""  # nor does an Enter

    def __init__(self, host: str, kind: str, fingerprint: str) -> None:
        super().__init__("New host key")
        self._host, self._kind, self._fingerprint = host, kind, fingerprint

    def contents(self) -> ComposeResult:
        family = self._kind.removeprefix("ssh-").partition("-")[0]
        yield Static(plain(f"You have not connected to {self._host} before. Its {family} key is", "bold"))
        yield Static(Text.assemble("\n  ", plain(self._fingerprint, "accent"), "\n"))
        check = f"To check it, run this at that machine:\n  ssh-keygen -lf /etc/ssh/ssh_host_{family}_key.pub"
        yield Static(plain(check), classes="note")
        with Horizontal(classes="buttons"):
            yield Button("y  Trust", id="yes", compact=True)
            yield Button("a  Trust all, unseen", id="all", compact=True)
            yield Button("n  Refuse", id="no", compact=True)

    def on_key(self, event: Key) -> None:
        if answer := {"y": "yes", "a": "all", "n": "no"}.get(event.key.lower()):
            self.answer(answer)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.answer(event.button.id)

    def do_left(self) -> None:
        self.focus_previous()

    def do_right(self) -> None:
        self.focus_next()


class Secret(_Unbidden):
    def __init__(self, question: Question) -> None:
        title = "Question" if question.kind is Asking.OTHER else question.kind.value.capitalize()
        super().__init__(title, f"enter OK · esc Give up on {question.host}")
        self._question = question

    def contents(self) -> ComposeResult:
        question = self._question
        yield Static(plain(question.text.strip().removesuffix(":")[-600:], "bold"))
        yield Static(_NOTES.get(question.kind, ""), classes="note")
        yield (field := Input(password=question.secret, compact=True))
        field.cursor_blink = False
        if question.again:
            yield Static(signed("bad", "That was not accepted."))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.value or not self._question.secret:
            self.answer(event.value)
