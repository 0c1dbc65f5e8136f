"""Who is logged in, and where."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_GRAPHICAL = ("x11", "wayland", "mir")
_CONSOLE = re.compile(r"tty[0-9]+|:[0-9]+|console")


class Session(NamedTuple):
    """A person's login, as systemd-logind or elogind knows it."""

    id: str
    user: str
    at_seat: bool  # at this machine's own screen and keyboard
    graphical: bool
    active: bool  # not switched away from


def sessions(root: Path = Path("/")) -> list[Session] | None:
    """None on a host without logind. A greeter is nobody's login."""
    folder = root / "run/systemd/sessions"
    try:
        names = sorted(filter(str.isalnum, os.listdir(folder)))  # the others are pipes and drafts
    except OSError:
        return None
    found = []
    for name in names:
        with suppress(OSError):
            lines = (folder / name).read_text(errors="replace").splitlines()
            facts = {key: value for key, _, value in (line.partition("=") for line in lines)}
            if facts.get("CLASS", "").startswith("user") and facts.get("STATE") != "closing":
                at_seat = bool(facts.get("SEAT")) and facts.get("REMOTE") != "1"
                graphical, active = facts.get("TYPE") in _GRAPHICAL, facts.get("ACTIVE") == "1"
                found.append(Session(name, facts.get("USER", ""), at_seat, graphical, active))
    return found


def users_at_seat() -> set[str]:
    """By logind's word, or by utmp's, which only root and the terminal programs can write."""
    import psutil  # late, since a master at rest has no other use for its megabyte

    users = {session.user for session in sessions() or () if session.at_seat}
    with suppress(OSError):
        for login in psutil.users():
            if _CONSOLE.fullmatch(login.terminal or "") and login.pid and psutil.pid_exists(login.pid):
                users.add(login.name)
    return users
