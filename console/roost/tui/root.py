"""Root on the pool's hosts, for the views that need it. SSH's questions come as the wizard's dialogs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from roost.install.fleet import Fleet
from roost.install.operator import Operator, Question
from roost.tui.screens.install.questions import Interview

if TYPE_CHECKING:
    from roost.tui.app import ConsoleApp


class _AtTheConsole(Operator):
    def __init__(self, app: ConsoleApp) -> None:
        self._interview = Interview(app)

    @property
    def can_ask(self) -> bool:
        return True

    async def ask(self, question: Question) -> str | None:
        return await self._interview.ask(question)


def fleet_for(app: ConsoleApp) -> Fleet:
    return Fleet(_AtTheConsole(app), app.ssh_config)
