"""Noticing a daemon that lives but no longer answers. The master watches the rest, and systemd watches it."""

from __future__ import annotations

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress

from roostd.errors import PoolUnavailable
from roostd.wire.link import Link

_STEPS = 10


async def hangs(connecting: Awaitable[Link], patience: Callable[[], float]) -> bool:
    """False once its link has closed.

    The patience is spent in steps, so a freeze of the whole host, however long, costs only one of them.
    """
    link = await connecting
    closing = asyncio.ensure_future(link.wait_closed())
    while not (await asyncio.wait([closing], timeout=patience() / _STEPS))[0]:
        try:
            answer = link.call("ping")
        except PoolUnavailable:
            break
        for _ in range(_STEPS):
            if (await asyncio.wait([answer], timeout=patience() / _STEPS))[0]:
                break
        else:
            return True
    return False


def signs_of_life() -> Awaitable[None]:
    """For a unit's `WatchdogSec`. Its variables are taken at once, since Podman would act on them too."""
    address, microseconds = (os.environ.pop(name, "") for name in ("NOTIFY_SOCKET", "WATCHDOG_USEC"))
    is_for_us = os.environ.pop("WATCHDOG_PID", None) in (None, str(os.getpid()))

    async def repeat() -> None:
        while address and is_for_us and microseconds.isdecimal():
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as ours:
                abstract_or_path = f"\0{address[1:]}" if address.startswith("@") else address
                ours.sendto(b"WATCHDOG=1", socket.MSG_DONTWAIT, abstract_or_path)
            await asyncio.sleep(int(microseconds) / 1e6 / _STEPS)

    return repeat()
