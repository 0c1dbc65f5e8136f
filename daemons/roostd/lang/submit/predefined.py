"""The macros that every submit file has, unless it defines them itself."""

from __future__ import annotations

import sys
import time

from roostd.lang.macros import computer
from roostd.lang.macros.syntax import escape
from roostd.lang.macros.table import Finder, Macro
from roostd.lang.submit.writing import CHARACTER_MACROS

PER_JOB = ("Cluster", "ClusterId", "Process", "ProcId", "JobId", "Step", "ItemIndex", "Row", "Item", "Node")
_CLOCK = {"year": "%Y", "month": "%m", "day": "%d"}
NAMES = (
    *PER_JOB,
    *map(str.upper, ("submit_file", "submit_time", "dollar", *_CLOCK, *CHARACTER_MACROS)),
    *computer.NAMES,
    "IsLinux",
    "IsWindows",
)


def predefined(source: str) -> Finder:
    now = time.time()
    values = {
        **CHARACTER_MACROS,
        **{name: time.strftime(pattern, time.localtime(now)) for name, pattern in _CLOCK.items()},
        "submit_file": escape(source),
        "submit_time": str(int(now)),
        "islinux": str(int(sys.platform == "linux")),
        "iswindows": str(int(sys.platform == "win32")),
    }

    def find(key: str) -> Macro | None:
        value = values[key] if key in values else computer.describe(key)
        return None if value is None else Macro(key, value, source)

    return find
