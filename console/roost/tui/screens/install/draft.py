"""The plan between two runs of the wizard. It is an ordinary plan file, whose first line marks the place."""

from __future__ import annotations

import asyncio
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from roost.files import write_whole
from roost.folders import settings_folder
from roost.install.plan import Plan
from roost.install.plan_file import plan_text, read_plan
from roost.tui.screens.install.edits import with_hosts
from roostd.lang.text import read_text

_BOOKMARK = "# `roost install` goes on at step "


class Draft(NamedTuple):
    plan: Plan
    step: int  # from 0


def path() -> Path:
    return settings_folder() / "install-draft.toml"


class Keeper:
    """Writes one draft after another, off the event loop, as the folder may be on a slow mount."""

    def __init__(self) -> None:
        self._kept: Draft | None = None
        self._may_write = False
        self._writer = ThreadPoolExecutor(1)

    def load(self) -> Draft | None:
        """A file that cannot be read is never replaced: it may be worth mending, or be a newer Roost's."""
        if os.path.exists(path()):
            plan = read_plan(path(), draft=True)
            found = re.match(rf"{_BOOKMARK}([1-9][0-9]?)\b", read_text(path()))
            self._kept = Draft(with_hosts(plan, plan.hosts), int(found[1]) - 1 if found else 0)
        self._may_write = True
        return self._kept

    async def keep(self, draft: Draft | None) -> None:
        if self._may_write and draft != self._kept:
            self._kept = draft
            await asyncio.shield(asyncio.wrap_future(self._writer.submit(_write, draft)))


def _write(draft: Draft | None) -> None:
    if draft:
        write_whole(path(), f"{_BOOKMARK}{draft.step + 1}.\n{plan_text(draft.plan)}")
    else:
        with suppress(OSError):
            path().unlink()
