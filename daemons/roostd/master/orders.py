"""What people can ask of a master, and the access that each order needs."""

from __future__ import annotations

from typing import Any

from roostd.shell.access import Access, Level
from roostd.shell.sessions import users_at_seat
from roostd.wire.callers import Caller

LEVELS = {
    "describe_settings": Level.READ,
    "configure": Level.CONFIG,
    "configure_all": Level.CONFIG,
    "reread": Level.ADMINISTRATOR,
    "read_log": Level.ADMINISTRATOR,
    "restart": Level.ADMINISTRATOR,
    "switch": Level.ADMINISTRATOR,
}
_OWNERS_SETTINGS = ("DRAIN", "PAUSE", "RECLAIMED")
_PLAIN_FLAGS = (None, "true", "false")


def check(access: Access, caller: Caller, order: str, arguments: dict[str, Any]) -> None:
    """A machine's owners are those that ALLOW_OWNER names, whoever sits at it, and the administrators."""
    level = _level_of(order, arguments)
    if level is Level.OWNER and not access.denies(level, caller):
        if not access.refusal(Level.ADMINISTRATOR, caller):
            return
        if caller.vouched and caller.user in users_at_seat():
            return
    access.check(level, caller)


def _level_of(order: str, arguments: dict[str, Any]) -> Level:
    """Owners may open and close their machine, and set nothing else."""
    if (
        order == "configure"
        and arguments.get("host")
        and arguments["name"].rpartition(".")[2].upper() in _OWNERS_SETTINGS
        and arguments["value"] in _PLAIN_FLAGS
    ):
        return Level.OWNER
    return LEVELS[order]
