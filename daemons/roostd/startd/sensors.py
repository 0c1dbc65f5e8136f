"""The machine's hardware and system, its free memory and disk, and its clock."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from roostd import __version__, kernel
from roostd.lang.classad import Ad
from roostd.lang.units import KB, MB
from roostd.shell.room import is_full

_ARCHITECTURES = {"x86_64": "X86_64", "i686": "INTEL", "i386": "INTEL"}
_SYSTEMS = {"rhel": "RedHat", "centos": "CentOS", "almalinux": "AlmaLinux"}


def facts() -> Ad:
    """What does not change while the machine is up."""
    release = _os_release()
    system = release.get("ID", "linux")
    system = _SYSTEMS.get(system, system.capitalize())
    major, minor = (int(n) for n in [*re.findall(r"[0-9]+", release.get("VERSION_ID", "")), 0, 0][:2])
    architecture = os.uname().machine
    return {
        "Arch": _ARCHITECTURES.get(architecture, architecture),
        "OpSys": "LINUX",
        "OpSysName": system,
        "OpSysShortName": system,
        "OpSysLongName": release.get("PRETTY_NAME", system),
        "OpSysAndVer": f"{system}{major or ''}",
        "OpSysMajorVer": major,
        "OpSysVer": major * 100 + minor,
        "DetectedCpus": os.cpu_count() or 1,
        "DetectedMemory": kernel.memory("MemTotal") // MB,
        "HasFileTransfer": True,
        "RoostVersion": __version__,
    }


def readings(scratch: Path) -> Ad:
    clock = time.localtime()
    free_disk = 0
    with suppress(OSError):
        disk = os.statvfs(scratch)
        free_disk = 0 if is_full(scratch) else disk.f_bavail * disk.f_frsize // KB
    return {
        "MemoryAvailable": kernel.memory("MemAvailable") // MB,
        "TotalDisk": free_disk,
        "ClockMin": clock.tm_hour * 60 + clock.tm_min,
        "ClockDay": (clock.tm_wday + 1) % 7,
    }


def gpus(devices: str = "/dev") -> list[str]:
    """NVIDIA devices, numbered as CUDA numbers them: from 0, whichever device files this host was given."""
    count = sum(1 for name in os.listdir(devices) if re.fullmatch(r"nvidia[0-9]+", name))
    return [str(index) for index in range(count)]


def _os_release() -> dict[str, str]:
    try:
        lines = Path("/etc/os-release").read_text(errors="replace").splitlines()
    except OSError:
        return {}
    return {name: value.strip("\"'") for name, _, value in (line.partition("=") for line in lines)}
