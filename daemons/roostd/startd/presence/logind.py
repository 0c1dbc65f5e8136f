"""The idle hint that desktops such as GNOME give systemd-logind."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from roostd.startd.presence.bus import Bus

_SERVICE, _SESSION = "org.freedesktop.login1", "org.freedesktop.login1.Session"
_SESSIONS = "/org/freedesktop/login1/session"
_CHANGES = f"type='signal',sender='{_SERVICE}',path_namespace='{_SESSIONS}',member='PropertiesChanged'"


class Hint(NamedTuple):
    idle: bool
    since: float


class Hints:
    def __init__(self, root: Path) -> None:
        self._socket = root / "run/dbus/system_bus_socket"
        self._followed: Sequence[str] = ()
        self._task: asyncio.Task[None] | None = None
        # A desktop that has never given one seems busy for ever. It is left out.
        self.by_session: dict[str, Hint] = {}

    def follow(self, sessions: Sequence[str]) -> None:
        """Repeat it now and then, and a bus that was lost is dialled again."""
        if sessions == self._followed and self._task and not self._task.done():
            return
        if self._task:
            self._task.cancel()
        self._followed = sessions
        self.by_session = {name: hint for name, hint in self.by_session.items() if name in sessions}
        self._task = asyncio.create_task(self._listen(sessions)) if sessions else None

    async def _listen(self, sessions: Sequence[str]) -> None:
        with suppress(OSError, EOFError), closing(await Bus.connect(self._socket)) as bus:
            await bus.subscribe(_CHANGES)
            while True:
                self.by_session = {name: hint for name in sessions if (hint := await _hint_of(bus, name))}
                await bus.signal()
        self.by_session = {}


async def _hint_of(bus: Bus, session: str) -> Hint | None:
    label = f"_3{session}" if session[0].isdigit() else session  # a path's part cannot begin with a digit
    idle = await bus.number(_SERVICE, f"{_SESSIONS}/{label}", _SESSION, "IdleHint")
    microseconds = await bus.number(_SERVICE, f"{_SESSIONS}/{label}", _SESSION, "IdleSinceHint")
    return Hint(bool(idle), microseconds / 1e6) if microseconds else None
