"""The macros that every submit file has, unless it defines them itself."""

from __future__ import annotations

import sys
import time

from roostd.lang.macros.syntax import escape
from roostd.lang.macros.table import Finder, Macro
from roostd.lang.submit.writing import CHARACTER_MACROS

PER_JOB = ("Cluster", "ClusterId", "Process", "ProcId", "JobId", "Step", "ItemIndex", "Row", "Item", "Node")
_CLOCK = {"year": "%Y", "month": "%m", "day": "%d"}
_PLATFORM = ("arch", "opsys", "opsysandver", "opsysmajorver", "opsysver")
NAMES = (
    *PER_JOB,
    *map(str.upper, ("submit_file", "submit_time", "dollar", *_CLOCK, *_PLATFORM, *CHARACTER_MACROS)),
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
        if key in _PLATFORM and key not in values:
            values.update(zip(_PLATFORM, _platform(), strict=True))
        return Macro(key, values[key], source) if key in values else None

    return find


def _platform() -> tuple[str, ...]:
    import platform

    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {}
    major, _, minor = release.get("VERSION_ID", "0").partition(".")
    name = release.get("ID", platform.system()).capitalize()
    return (
        platform.machine().upper(),
        platform.system().upper(),
        name + major,
        major,
        major + minor[:2].zfill(2),
    )
