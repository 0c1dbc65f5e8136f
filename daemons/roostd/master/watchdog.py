"""Noticing a daemon that lives but no longer answers."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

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
