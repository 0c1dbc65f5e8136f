"""What people can ask of a master, and the access that each order needs."""

from __future__ import annotations

from typing import Any

from roostd.shell.access import Level

LEVELS = {
    "describe_settings": Level.READ,
    "configure": Level.CONFIG,
    "configure_all": Level.CONFIG,
    "reread": Level.ADMINISTRATOR,
    "read_log": Level.ADMINISTRATOR,
    "restart": Level.ADMINISTRATOR,
    "switch": Level.ADMINISTRATOR,
}
_OWNERS_SETTINGS = ("DRAIN", "PAUSE")
_PLAIN_FLAGS = (None, "true", "false")


def level_of(order: str, arguments: dict[str, Any]) -> Level:
    """A machine's owners may open and close it, and set nothing else."""
    if (
        order == "configure"
        and arguments.get("host")
        and arguments["name"].upper() in _OWNERS_SETTINGS
        and arguments["value"] in _PLAIN_FLAGS
    ):
        return Level.OWNER
    return LEVELS[order]
