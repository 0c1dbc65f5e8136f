"""Linux capabilities: the parts of root's power that a process can keep when it becomes a user."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable
from enum import IntEnum

_LIBC = ctypes.CDLL(None, use_errno=True)
_VERSION_3 = 0x20080522
_PR_SET_DUMPABLE, _PR_SET_KEEPCAPS, _PR_SET_NO_NEW_PRIVS = 4, 8, 38
_PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE = 47, 2


class Power(IntEnum):
    NET_ADMIN = 12
    SYS_ADMIN = 21
    SYS_TIME = 25
    CHECKPOINT_RESTORE = 40


def call(function: str, *arguments: object) -> None:
    """One of the C library's, which returns 0 if all is well."""
    words = (ctypes.c_ulong(each) if isinstance(each, int) else each for each in arguments)
    if getattr(_LIBC, function)(*words):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def permitted() -> set[Power]:
    sets = (ctypes.c_uint32 * 6)()
    call("capget", _header(), sets)
    mask = sets[1] | sets[4] << 32
    return {power for power in Power if mask >> power & 1}


def keep_through_setuid() -> None:
    call("prctl", _PR_SET_KEEPCAPS, 1, 0, 0, 0)


def hold(kept: Iterable[Power], *, in_use: bool, bequeathed: bool = False) -> None:
    """Gives up all others for good. A program that we start gets only those that are `bequeathed`."""
    powers = list(kept)
    mask = sum(1 << power for power in powers)
    masks = (mask if in_use else 0, mask, mask if bequeathed else 0)
    call(
        "capset",
        _header(),
        (ctypes.c_uint32 * 6)(*(m >> shift & 0xFFFFFFFF for shift in (0, 32) for m in masks)),
    )
    for power in powers if bequeathed else ():
        call("prctl", _PR_CAP_AMBIENT, _PR_CAP_AMBIENT_RAISE, power, 0, 0)


def forbid_new() -> None:
    """From now on, a setuid program runs as whoever starts it."""
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)


def own_proc_files(owned: bool) -> None:
    """After `setuid` they are root's. While we hold any power, the user still cannot trace us."""
    call("prctl", _PR_SET_DUMPABLE, int(owned), 0, 0, 0)


def _header() -> ctypes.Array[ctypes.c_uint32]:
    return (ctypes.c_uint32 * 2)(_VERSION_3, 0)
