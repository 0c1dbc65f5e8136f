"""Which plan describes a pool. Whatever is done as root over SSH needs one."""

from __future__ import annotations

import os
from pathlib import Path

from roost.install import saved
from roost.install.plan import Plan
from roost.install.plan_file import read_plan
from roost.pools.catalog import INSTALLED
from roostd.errors import RoostError


def plan_file(pool: str) -> Path | None:
    if installed := saved.installed_as(pool):
        return saved.path_of(installed)
    return Path(saved.ON_MANAGER) if pool == INSTALLED and os.path.exists(saved.ON_MANAGER) else None


def plan_of(pool: str) -> Plan:
    """Of the very pool that has this name."""
    if path := plan_file(pool):
        return read_plan(path)
    others = f" These were: {', '.join(names)}." if (names := saved.names()) else ""
    raise RoostError(
        f"This needs the plan of an installed pool, and {pool} was not installed from here.{others} "
        "Use the computer that ran `roost install`, or the pool's manager."
    )


def chosen_plan(pool: str | None) -> Plan:
    """By `--pool` or `ROOST_POOL`; else the one that this host manages, or the only one that is saved."""
    name = (pool or os.environ.get("ROOST_POOL", "")).strip()
    return plan_of(name) if name else saved.find()
