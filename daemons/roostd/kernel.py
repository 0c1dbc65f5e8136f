"""What Linux says of the whole machine. psutil knows it too, but would cost each daemon over a megabyte."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from roostd.lang.units import KB

MOUNT_TABLE = "/proc/self/mounts"


class Mount(NamedTuple):
    folder: str
    kind: str


def mounts(table: str = MOUNT_TABLE) -> list[Mount]:
    """One that covers another comes after it."""
    with open(table, "rb") as lines:
        rows = [line.split(b" ") for line in lines]
    return [Mount(_unescaped(row[1]), _unescaped(row[2])) for row in rows]


def memory(figure: str) -> int:
    """The bytes of `MemTotal`, `MemAvailable` or the like."""
    with open("/proc/meminfo") as lines:
        return next((int(line.split()[1]) * KB for line in lines if line.startswith(f"{figure}:")), 0)


def busy_seconds() -> float:
    """Of all cores since the boot, without the time that they spent on interrupts."""
    with open("/proc/stat") as lines:
        user, nice, system = map(int, lines.readline().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def _unescaped(field: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-3][0-7]{2})", lambda code: bytes([int(code[1], 8)]), field))
