"""The plan between two runs of the wizard. It is an ordinary plan file, whose first line marks the place."""

from __future__ import annotations

import os
import re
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


def load() -> Draft | None:
    if not os.path.exists(path()):
        return None
    plan = read_plan(path(), draft=True)
    found = re.match(rf"{_BOOKMARK}([1-9][0-9]?)\b", read_text(path()))
    return Draft(with_hosts(plan, plan.hosts), int(found[1]) - 1 if found else 0)


def save(draft: Draft) -> None:
    write_whole(path(), f"{_BOOKMARK}{draft.step + 1}.\n{plan_text(draft.plan)}")


def discard() -> None:
    with suppress(OSError):
        path().unlink()
