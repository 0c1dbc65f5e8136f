"""Looks at every layer of a pool, changes nothing, and names the fix for what it finds."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from roost.admin.doctor import daemons
from roost.admin.doctor.findings import LAYERS, Finding, Level, merged

if TYPE_CHECKING:
    from pathlib import Path

    from roost.install.fleet import Fleet
    from roost.pools.base import Pool

__all__ = ["LAYERS", "Finding", "Level", "examine"]


async def examine(pool: Pool, access: tuple[Path, Fleet] | None = None) -> list[Finding]:
    """By layer, the worst first. With `access`, a plan's file and a fleet, it also logs in to each host."""
    if access is None:
        return merged(await daemons.examine(pool, alone=True))
    from roost.admin.doctor import hosts

    # One after the other if questions may be asked, which would otherwise get in each other's way.
    if access[1].operator.can_ask:
        return merged([*await daemons.examine(pool), *await hosts.examine(*access)])
    inside, outside = await asyncio.gather(daemons.examine(pool), hosts.examine(*access))
    return merged([*inside, *outside])
