"""Who is at the other end of a link."""

from __future__ import annotations

from typing import NamedTuple

ROLES = frozenset(("manager", "submit", "execute", "checkpoint", "standby"))
MANAGING_ROLES = frozenset(("manager", "standby"))


class Caller(NamedTuple):
    """A daemon, which has its host's roles, or a person, who has none."""

    host: str = ""
    roles: frozenset[str] = frozenset()
    user: str = ""
    uid: int = -1
    vouched: bool = False  # the user is known by a socket here, or on the word of a host that may give it
    is_local: bool = False
    address: str = ""
    serial: str = ""  # of the host's certificate
    pool: str = ""  # the friendly pool whose authority signed that, if ours did not

    def __str__(self) -> str:
        return f"{self.user} on {self.host}" if self.user else self.host
