"""What a backup may hold, and where the automatic ones are kept."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from roostd.layout import Layout
    from roostd.settings import Settings

QUEUE, PRIORITIES, USAGE, SETTINGS = PARTS = ("queue", "priorities", "usage", "settings")
KEEPERS = {QUEUE: "schedd", PRIORITIES: "negotiator", USAGE: "collector"}
SUFFIX = ".roost-backup"
_AUTOMATIC = re.compile(rf"auto-\d+{re.escape(SUFFIX)}")


def files_of(layout: Layout, part: str) -> list[Path]:
    """A database is the first of its part's. An installed pool's roost.conf is the installer's to write."""
    return {
        QUEUE: [layout.queue, layout.images_key],
        PRIORITIES: [layout.priorities],
        USAGE: [layout.usage],
        SETTINGS: [*([] if layout.is_shared else [layout.config_file]), layout.pool_file, layout.set_file],
    }[part]


def has_databases(layout: Layout) -> bool:
    return any(files_of(layout, part)[0].exists() for part in KEEPERS)


def backup_folder(layout: Layout, settings: Settings) -> Path:
    """Hosts may be given the same BACKUP_DIR on a shared disk, so each has a folder in it."""
    chosen = settings.text("BACKUP_DIR")
    return layout.state / chosen / settings.host if chosen else layout.state / "backups"


def automatic_backups(folder: Path) -> list[Path]:
    """The newest first. They are numbered, since the clock may have been set."""
    with suppress(OSError):
        return sorted(
            (path for path in folder.iterdir() if _AUTOMATIC.fullmatch(path.name)), key=_number, reverse=True
        )
    return []


def next_automatic(folder: Path) -> Path:
    return folder / f"auto-{max(map(_number, automatic_backups(folder)), default=0) + 1:04d}{SUFFIX}"


def _number(path: Path) -> int:
    return int(path.stem.partition("-")[2])
