"""The namespaces around a program, in which it finds the same surroundings on every machine."""

from __future__ import annotations

import fcntl
import grp
import os
import pwd
import resource
import socket
import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from roostd.errors import RoostError
from roostd.shell import powers
from roostd.shell.powers import Power

SANDBOX = "/run/job"  # an image names files by their paths

_NEW_TIME, _NEW_MOUNTS, _NEW_IPC = 0x80, 0x20000, 0x8000000
_NEW_USERS, _NEW_PIDS, _NEW_NETWORK = 0x10000000, 0x20000000, 0x40000000
_NO_SETUID_OR_DEVICES, _NO_PROGRAMS, _BIND, _RECURSIVE, _FOLLOWER = 0x6, 0x8, 0x1000, 0x4000, 0x80000
_SET_INTERFACE_FLAGS, _UP_AND_LOOPBACK = 0x8914, 0x49
_CLOCKS = {"monotonic": time.CLOCK_MONOTONIC, "boottime": time.CLOCK_BOOTTIME}

# These grow with a machine's memory, and a restore fails where the image's are higher than the machine's.
_CEILINGS = {
    resource.RLIMIT_NPROC: 7000,
    resource.RLIMIT_SIGPENDING: 4096,
    resource.RLIMIT_MEMLOCK: 64 << 10,
    resource.RLIMIT_NOFILE: 4096,
}


def needs_user_namespace() -> bool:
    return powers.permitted() != set(Power)


def read_clocks() -> list[int]:
    return [time.clock_gettime_ns(clock) for clock in _CLOCKS.values()]


def raise_walls(*, with_network: bool, clocks: Sequence[int]) -> None:
    """For this process's next child, whose clocks go on from those readings, if there are any."""
    uid, gid = os.geteuid(), os.getegid()
    flags = _NEW_PIDS | _NEW_MOUNTS | _NEW_IPC | _NEW_TIME | (0 if with_network else _NEW_NETWORK)
    powers.own_proc_files(True)
    if needs_user_namespace():
        with _doing("make a user namespace, which a program needs in order to be frozen without root"):
            powers.call("unshare", _NEW_USERS)
            for name, text in (
                ("setgroups", "deny"),
                ("uid_map", f"{uid} {uid} 1"),
                ("gid_map", f"{gid} {gid} 1"),
            ):
                _write(f"/proc/self/{name}", text)
    elif uid:
        powers.hold(Power, in_use=True)
    with _doing("make namespaces"):
        powers.call("unshare", flags)
    if clocks:
        with _doing("set the program's clocks"):
            _set_clocks(clocks)


def furnish(shared_memory: str, sandbox: str | None) -> None:
    """As the first process inside. With a sandbox, the program is cut off from the machine's services."""
    with _doing("mount the program's folders"):
        _mount("none", "/", flags=_RECURSIVE | _FOLLOWER)
        # Opened first, since a mount may hide them.
        memory = os.open(shared_memory, os.O_PATH)
        if sandbox is not None:
            folder, accounts = os.open(sandbox, os.O_PATH), _accounts()
            _mount("tmpfs", "/run", "tmpfs", _NO_SETUID_OR_DEVICES, "mode=755,size=16m")
            os.mkdir(SANDBOX)
            _mount(f"/proc/self/fd/{folder}", SANDBOX, flags=_BIND)
            os.close(folder)
            for name, text in accounts.items():
                _write(f"/run/{name}", text)
                _mount(f"/run/{name}", f"/etc/{name}", flags=_BIND)
        _mount(f"/proc/self/fd/{memory}", "/dev/shm", flags=_BIND)
        os.close(memory)
        _mount("proc", "/proc", "proc", _NO_SETUID_OR_DEVICES | _NO_PROGRAMS)
    if sandbox is not None:
        with _doing("bring up the loopback"), socket.socket() as any_socket:  # CRIU tries the kernel over it
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP_AND_LOOPBACK))
        for limit, values in common_limits().items():
            resource.setrlimit(limit, values)
    powers.forbid_new()
    if os.geteuid():
        powers.hold([Power.CHECKPOINT_RESTORE], in_use=True)


def common_limits() -> dict[int, tuple[int, int]]:
    def capped(value: int, ceiling: int) -> int:
        return ceiling if value == resource.RLIM_INFINITY else min(value, ceiling)

    limits = {limit: resource.getrlimit(limit) for limit in _CEILINGS}
    return {
        limit: (capped(soft, _CEILINGS[limit]), capped(hard, _CEILINGS[limit]))
        for limit, (soft, hard) in limits.items()
    }


def _set_clocks(readings: Sequence[int]) -> None:
    """Offsets count from the machine's own clocks, from which ours may differ already."""
    with open("/proc/self/timens_offsets") as file:
        ours = {name: int(seconds) * 10**9 + int(rest) for name, seconds, rest in map(str.split, file)}
    lines = []
    for name, then, now in zip(_CLOCKS, readings, read_clocks(), strict=True):
        seconds, rest = divmod(ours[name] + then - now, 10**9)
        lines.append(f"{name} {seconds} {rest}\n")
    _write("/proc/self/timens_offsets", "".join(lines))


def _accounts() -> dict[str, str]:
    """The local files, with the lines that NIS or LDAP gave this user while there was a network."""
    lines = {"passwd": "", "group": ""}
    with suppress(KeyError):
        user = pwd.getpwuid(os.geteuid())
        lines["passwd"] = ":".join(map(str, (user.pw_name, "x", *user[2:]))) + "\n"
    for number in sorted({os.getegid(), *os.getgroups()}):
        with suppress(KeyError):
            lines["group"] += f"{grp.getgrgid(number).gr_name}:x:{number}:\n"
    for name, more in lines.items():
        with open(f"/etc/{name}", errors="surrogateescape") as file:
            lines[name] = f"{file.read().rstrip()}\n{more}"
    return lines


def _mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    powers.call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), flags, options.encode())


def _write(path: str, text: str) -> None:
    with open(path, "w", errors="surrogateescape") as file:
        file.write(text)


@contextmanager
def _doing(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RoostError(f"cannot {what} ({error.strerror})") from None
