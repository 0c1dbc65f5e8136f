"""Backing up and restoring the pool that this host belongs to, whether or not it is running."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from roostd.backup import archive
from roostd.backup.archive import Backup
from roostd.backup.parts import KEEPERS, PARTS, SETTINGS, backup_folder
from roostd.backup.restoring import STOP_PATIENCE, Restoration, Restored
from roostd.errors import PoolUnavailable, RoostError
from roostd.settings import Settings
from roostd.wire.link import Link
from roostd.wire.sockets import dial

if TYPE_CHECKING:
    from roost.pools.base import Pool
    from roostd.lang.classad import Ad
    from roostd.layout import Layout


def layout_of(pool: Pool, verb: str) -> Layout:
    layout: Layout | None = getattr(getattr(pool, "transport", None), "layout", None)
    if layout is None:
        raise RoostError(
            f"`roost {verb}` acts on the files of a built-in pool on this host, and {pool.name} is not one. "
            "Log in to the pool's submit host or manager, and run it there."
        )
    if layout.is_shared and os.geteuid() != 0:
        raise RoostError(f"An installed pool's files are root's. Run `sudo roost {verb}`.")
    return layout


def automatic_folder(layout: Layout) -> Path:
    try:
        return backup_folder(layout, Settings.load(layout))
    except RoostError as error:
        raise RoostError(f"{error} So BACKUP_DIR is not known. Name the backup's file.") from None


def sources_for(layout: Layout, file: Path | None, parts: Sequence[str]) -> dict[str, Backup | None]:
    """With no file, each part's newest automatic backup. With no parts, all that there are."""
    if file:
        backup, where = archive.read(file), str(file)
        found = dict.fromkeys(backup.parts, backup)
    else:
        folder = automatic_folder(layout)
        found = {part: newest for part in PARTS if (newest := archive.newest_with(folder, part))}
        where = str(folder)
    if lacking := [part for part in parts if part not in found]:
        raise RoostError(f"{where} has no backup of the {' or the '.join(lacking)}.")
    if not found:
        raise RoostError(f"{where} has no backup. Name a file that `roost backup` wrote.")
    return {part: backup for part, backup in found.items() if part in (parts or PARTS)}


async def restore(layout: Layout, sources: Mapping[str, Backup | None], hold: bool) -> Restored:
    """Only the daemons that keep those parts are stopped meanwhile, so jobs on machines run on."""
    with closing(Restoration(layout, sources, hold)) as restoration:
        restoration.unpack()
        keepers = [KEEPERS[part] for part in sources if part in KEEPERS]
        if SETTINGS in sources and layout.is_shared:
            keepers.append("collector")  # the manager spreads the pool's settings when it joins one
        async with _switched_off(layout, keepers, reread=SETTINGS in sources):
            return await asyncio.to_thread(restoration.put_in_place)


@asynccontextmanager
async def _switched_off(layout: Layout, keepers: Sequence[str], reread: bool) -> AsyncIterator[None]:
    try:
        master = Link(*await dial(layout.socket("master")), "the master").greet()
    except OSError:  # the pool is down, and stays so
        yield
        return
    with closing(master):
        here = (await master.call("own_daemons"))["rows"]
        daemons = [ad["Name"] for ad in here if ad["Name"] in keepers and ad["State"] != "Off"]
        try:
            for name in daemons:
                await master.call("switch", daemon=name, on=False)
            await _until(master, daemons, lambda ad: ad["State"] == "Off")
            yield
            if reread:
                await master.call("reread")
        finally:
            with suppress(PoolUnavailable):
                for name in daemons:
                    await master.call("switch", daemon=name, on=True)
        await _until(master, daemons, lambda ad: ad["State"] != "Running" or "Troubles" in ad)


async def _until(master: Link, daemons: Sequence[str], holds: Callable[[Ad], bool]) -> None:
    """Or until patience ends: the daemons' locks are what keeps a restore safe."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + STOP_PATIENCE
    while clock() < deadline:
        if all(holds(ad) for ad in (await master.call("own_daemons"))["rows"] if ad["Name"] in daemons):
            return
        await asyncio.sleep(0.05)
