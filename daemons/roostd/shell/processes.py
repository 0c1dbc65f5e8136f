"""Starting processes, and finding and signalling whole trees of them. Linux only."""

from __future__ import annotations

import os
import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

_PR_SET_CHILD_SUBREAPER = 36
_IOPRIO_SET = {"x86_64": 251, "i686": 289, "aarch64": 30, "riscv64": 30, "armv7l": 314, "ppc64le": 273}
_IOPRIO_OF_A_PROCESS, _IOPRIO_BEST_EFFORT = 1, 2 << 13
_TICKS = os.sysconf("SC_CLK_TCK")
_PAGE_KB = os.sysconf("SC_PAGE_SIZE") // 1024
_IGNORED_HERE = [n for n in signal.valid_signals() if signal.getsignal(n) is signal.SIG_IGN]
_KERNEL_LISTS_CHILDREN = os.path.exists(f"/proc/self/task/{os.getpid()}/children")


class Status(NamedTuple):
    parent: int
    zombie: bool
    born: int  # tells this process from a later one with the same number
    user_cpu: float  # with that of the children it has waited for
    system_cpu: float
    resident_kb: int


def spawn_roostd(arguments: Iterable[str], descriptors: Mapping[int, int]) -> int:
    """Start `python -m roostd`, with `descriptors[n]` as its file descriptor n."""
    actions: list[tuple[object, ...]] = [
        (os.POSIX_SPAWN_DUP2, ours, theirs) for theirs, ours in descriptors.items()
    ]
    # The master's standard output is a pipe whose end tells the launcher that the pool is up.
    actions.append((os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0))
    argv = [sys.executable, "-m", "roostd", *arguments]
    return os.posix_spawn(sys.executable, argv, os.environ, file_actions=actions)


def spawn_leader(
    argv: list[str], variables: Mapping[str, str], streams: Sequence[int], path: str = ""
) -> int:
    """Start a program in a session of its own, with no signal ignored. Its `path` is by default `argv[0]`."""
    actions = [(os.POSIX_SPAWN_DUP2, stream, number) for number, stream in enumerate(streams)]
    try:
        return os.posix_spawn(
            path or argv[0], argv, variables, file_actions=actions, setsigdef=_IGNORED_HERE, setsid=True
        )
    except NotImplementedError:  # a Python built for an old C library, as conda's is
        import subprocess

        stdin, stdout, stderr = streams
        child = subprocess.Popen(
            argv,
            executable=path or None,
            env=variables,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        child.returncode = 0  # so that it is left for the caller to wait for
        return child.pid


def close_inherited() -> None:
    """Whatever started the pool may have left descriptors open, which are not for a user to have."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor > 2:
            with suppress(OSError):  # the listing's own
                os.close(descriptor)


def adopt_orphans() -> None:
    """From now on, a descendant whose parent dies becomes our child, and so stays in our tree."""
    import ctypes

    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "cannot become a subreaper")


def set_io_level(pid: int, level: int) -> None:
    """Where the system call's number is not known, the kernel goes by how nice the process is."""
    import ctypes

    if call := _IOPRIO_SET.get(os.uname().machine):  # the C library has no function for it
        ctypes.CDLL(None).syscall(call, _IOPRIO_OF_A_PROCESS, pid, _IOPRIO_BEST_EFFORT | level)


def describe_exit(wait_status: int) -> str:
    code = os.waitstatus_to_exitcode(wait_status)
    return f"killed by signal {-code}" if code < 0 else f"exited with status {code}"


def all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def read_proc(pid: int, name: str) -> bytes:
    """Empty if the process is gone, or is not ours to read."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def status(pid: int) -> Status | None:
    fields = read_proc(pid, "stat").rpartition(b")")[2].split()
    if not fields:
        return None
    user, system, children_user, children_system = map(int, fields[11:15])
    return Status(
        parent=int(fields[1]),
        zombie=fields[0] == b"Z" and fields[17] == b"1",  # else only its first thread has ended
        born=int(fields[19]),
        user_cpu=(user + children_user) / _TICKS,
        system_cpu=(system + children_system) / _TICKS,
        resident_kb=int(fields[21]) * _PAGE_KB,
    )


def figure(pid: int, file: str, field: bytes) -> int:
    """A figure such as `Pss` from a file such as `smaps_rollup`, or 0."""
    rest = read_proc(pid, file).partition(b"\n" + field + b":")[2]
    return int(rest.split(maxsplit=1)[0]) if rest else 0


def has_signal(pid: int, number: int, among: tuple[bytes, ...]) -> bool:
    """Whether it is in any of those sets, such as `SigCgt`, of the process's `status`."""
    masks = [
        int(line.split()[1], 16) for line in read_proc(pid, "status").splitlines() if line.startswith(among)
    ]
    return any(mask >> number - 1 & 1 for mask in masks)


def child_finder() -> Callable[[int], list[int]]:
    if _KERNEL_LISTS_CHILDREN:
        return _listed_children
    children = defaultdict(list)
    for pid in all_pids():
        if found := status(pid):
            children[found.parent].append(pid)
    return children.__getitem__


def _listed_children(pid: int) -> list[int]:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    return [int(child) for thread in threads for child in read_proc(pid, f"task/{thread}/children").split()]


def descendants(*roots: int) -> list[int]:
    """Parents before their children."""
    children_of = child_finder()
    found = list(roots)
    for pid in found:
        found += children_of(pid)
    return found[len(roots) :]


def send(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def freeze(members: Callable[[], Iterable[int]]) -> set[int]:
    """Stop a set of processes that may be forking. Stopped ones cannot, so this comes to an end."""
    frozen: set[int] = set()
    while fresh := [pid for pid in members() if pid not in frozen]:
        send(fresh, signal.SIGSTOP)
        frozen.update(fresh)
    return frozen


def kill_trees(roots: list[int]) -> None:
    send(freeze(lambda: roots + descendants(*roots)), signal.SIGKILL)
