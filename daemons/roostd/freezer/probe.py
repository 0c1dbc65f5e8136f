"""Whether programs can be frozen here, found out by freezing one; and where their images can be thawed."""

from __future__ import annotations

import os
import re
import resource
import select
import sys
import time
import zlib
from contextlib import suppress

from roostd.ckpt import archive
from roostd.errors import RoostError
from roostd.freezer import walls
from roostd.freezer.cell import Cell, Frozen
from roostd.lang.classad import Ad
from roostd.shell import processes
from roostd.shell.accounts import become_and_keep_powers, service_entry
from roostd.shell.files import remove_tree
from roostd.wire.codec import dumps
from roostd.wire.framing import Message

PATIENCE = 60.0
_CODE = 7
_SCRIPT = f"until [ -e thawed ]; do sleep 0.01; done; exit {_CODE}"
# What a running program may have chosen its code by. Other flags change with microcode and settings.
_INSTRUCTIONS = re.compile(
    r"s?sse.*|avx.*|amx.*|fma4?|bmi\d|v?aes|sha_ni|xsave.*|adx|f16c|popcnt|movbe|abm|v?pclmulqdq|rdrand|rdseed"
    r"|rtm|gfni|ospke"
)
_OTHER_LIMITS = ("CPU", "FSIZE", "DATA", "STACK", "CORE", "AS", "MSGQUEUE", "NICE", "RTPRIO")


def platform() -> str:
    """Equal on machines that can restore each other's images."""
    system = os.uname()
    kernel = ".".join(system.release.split(".")[:2])
    ceilings = [hard for _, hard in walls.common_limits().values()]
    ceilings += [resource.getrlimit(getattr(resource, f"RLIMIT_{name}"))[1] for name in _OTHER_LIMITS]
    parts = {
        "cpu": " ".join(_instructions()).encode(),
        "libc": _c_library(),
        "limits": str(ceilings).encode(),
    }
    digests = " ".join(f"{name}:{zlib.crc32(text):08x}" for name, text in parts.items())
    return f"{system.machine} Linux {kernel} {digests}{' rootless' if walls.needs_user_namespace() else ''}"


def _instructions() -> list[str]:
    with open("/proc/cpuinfo") as file:
        for line in file:
            name, _, flags = map(str.strip, line.partition(":"))
            if name in ("flags", "Features"):  # on x86, and on Arm
                return sorted(f for f in flags.split() if name == "Features" or _INSTRUCTIONS.fullmatch(f))
    return []


def _c_library() -> bytes:
    if found := re.search(rb"/\S*/(libc[.-]|ld-musl)\S*", processes.read_proc(os.getpid(), "maps")):
        with suppress(OSError), open(found[0], "rb") as file:
            return file.read()
    return b""


def round_trip(criu: str, folder: str) -> None:
    """A shell goes into an image, and ends in another cell."""
    image, deadline = os.path.join(folder, "image"), time.monotonic() + PATIENCE

    def wait(descriptor: int) -> None:
        if not select.select([descriptor], [], [], max(deadline - time.monotonic(), 0))[0]:
            raise RoostError(f"a trial took over {PATIENCE:.0f} seconds")

    def cell(name: str) -> Cell:
        os.mkdir(sandbox := os.path.join(folder, name))
        return Cell(criu, f"{sandbox}.cell", sandbox, wait)

    first, second = cell("first"), cell("second")
    try:
        first.start(_start_shell)
        frozen: Frozen = first.dump()
        with open(image, "wb") as file:
            first.pack(archive.Writer(file, archive.Header(archive.TRANSPARENT, "", time.time(), [], {})))
        archive.unpack(image, second.sections)
        second.restore(frozen)
        os.mkdir(os.path.join(folder, "second", "thawed"))
        second.go_on()
        while second.wait_status is None and second.news():
            wait(*second.news())
            second.poll()
        if second.wait_status != _CODE << 8:
            raise RoostError("a restored program did not end as it should")
    finally:
        first.close()
        second.close()
        with suppress(ChildProcessError):
            while True:
                os.wait()


def _start_shell() -> Message:
    os.chdir(walls.SANDBOX)
    log = os.open("log", os.O_RDWR | os.O_CREAT, 0o600)
    return {"pid": processes.spawn_leader(["/bin/sh", "-c", _SCRIPT], {"PATH": os.defpath}, [log] * 3)}


def main(name: str, criu: str, execute: str, account: str) -> None:
    """Sends the machine's attributes back on its standard input. It has the same rights as a starter."""
    processes.close_inherited()
    processes.adopt_orphans()
    folder = os.path.join(execute, str(os.getpid()))
    found: Ad
    try:
        os.mkdir(folder, 0o700)
        if account:
            entry = service_entry(account)
            os.chown(folder, entry.pw_uid, entry.pw_gid)
            become_and_keep_powers(entry)
        round_trip(criu, folder)
        found = {"HasCheckpointing": True, "CheckpointPlatform": platform(), "CheckpointProgram": criu}
    except (OSError, RoostError) as error:
        found = {"HasCheckpointing": False, "CheckpointProblem": f"a trial with {criu} failed: {error}"}
    remove_tree(folder)
    os.write(sys.stdin.fileno(), dumps(found).encode())
