"""Which of a manager and its standby leads, as the rows of their daemons tell it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from roostd.ads import text_of

if TYPE_CHECKING:
    from roostd.lang.classad import Ad

ATTRIBUTES = ("Managers", "Leads", "InStep")


class Leadership(NamedTuple):
    leader: str
    other: str
    has_failed_over: bool
    in_step: bool


def leadership(daemons: Iterable[Ad]) -> Leadership | None:
    """None for a pool with no standby, and on a host that is cut off."""
    for daemon in daemons:
        if daemon.get("Leads") is True and isinstance(managers := daemon.get("Managers"), list):
            first, standby = map(str, managers)
            if text_of(daemon, "Host") == first:
                return Leadership(first, standby, False, daemon.get("InStep") is True)
            return Leadership(standby, first, True, daemon.get("InStep") is True)
    return None


def part_in_managing(row: Ad) -> str:
    """Of a host or a daemon. Empty for one that has none."""
    kind, at, _ = text_of(row, "Name").partition("@")
    if "Leads" not in row or (at and kind not in ("collector", "negotiator")):
        return ""
    return "leads" if row["Leads"] else "in step" if row.get("InStep") else "out of step"
