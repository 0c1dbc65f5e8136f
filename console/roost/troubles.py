"""What daemons have to say of full disks and damaged files, from their rows in the table of daemons."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from roostd.ads import text_of
from roostd.query import Query

if TYPE_CHECKING:
    from roostd.lang.classad import Ad

TROUBLED = Query(constraint='State != "Silent" && size(Troubles) > 0')
_HEADINGS = {
    "down": "cannot start",
    "disk": "is short of disk",
    "queue": "cannot write its queue",
    "output": "has no room for outputs",
    "log": "has no room for an event log",
    "images": "has no room for images",
    "history": "has a damaged history",
    "priorities": "cannot keep priorities",
    "usage": "cannot record usage",
    "backup": "has no whole backup",
}


class Trouble(NamedTuple):
    daemon: str
    host: str  # empty in a personal pool
    kind: str
    text: str

    @property
    def heading(self) -> str:
        return f"{self.daemon} {_HEADINGS.get(self.kind, 'is in trouble')}"

    @property
    def sentence(self) -> str:
        return f"{self.host}: {self.text}" if self.host else self.text


def troubles_of(daemons: Iterable[Ad]) -> list[Trouble]:
    return [
        Trouble(text_of(ad, "Name"), text_of(ad, "Host"), text_of(each, "Kind"), text_of(each, "Text"))
        for ad in daemons
        if isinstance(listed := ad.get("Troubles"), list) and ad.get("State") != "Silent"
        for each in listed
        if isinstance(each, dict)
    ]


def why_down(daemon: str, daemons: Iterable[Ad]) -> str:
    """What it said as it died, or nothing. A name with no host stands for any host's."""
    name, _, host = daemon.partition("@")
    for trouble in troubles_of(daemons):
        is_meant = trouble.daemon.partition("@")[0] == name and host in ("", trouble.host)
        if is_meant and trouble.kind == "down":
            return f"The {name}{trouble.host and f' of {trouble.host}'} is down. {trouble.text}"
    return ""
