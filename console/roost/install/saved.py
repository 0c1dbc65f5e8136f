"""The plans of the pools that this user has installed, for the verbs that run them afterwards."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from roost.folders import settings_folder
from roost.install.engines import pool_address
from roost.install.plan import Plan
from roost.install.plan_file import read_plan, write_plan
from roost.pools import catalog
from roostd.errors import RoostError

ON_MANAGER = "/etc/roost/plan.toml"


def save(plan: Plan) -> None:
    """From now on `--pool NAME` reaches the pool, and `find` its plan."""
    _forget_standby(plan.pool.name)
    if plan.standby and (name := catalog.standby_name(plan.pool.name)) not in dict(catalog.saved_pools()):
        with suppress(RoostError):  # the name is too long
            catalog.save_pool(name, plan.ssh_address(plan.host(plan.standby)))
    write_plan(plan, path_of(plan.pool.name))
    catalog.save_pool(plan.pool.name, pool_address(plan))


def forget(name: str) -> None:
    _forget_standby(name)
    path_of(name).unlink(missing_ok=True)
    if any(pool.name == name for pool in catalog.saved_pools()):
        catalog.forget_pool(name)


def _forget_standby(pool: str) -> None:
    """Only a name that `save` made: a user may have given it to something else."""
    with suppress(RoostError):
        former, name = read_plan(path_of(pool)), catalog.standby_name(pool)
        if dict(catalog.saved_pools()).get(name) == former.ssh_address(former.host(former.standby)):
            catalog.forget_pool(name)


def names() -> list[str]:
    return sorted(path.stem for path in (settings_folder() / "plans").glob("*.toml"))


def path_of(name: str) -> Path:
    return settings_folder() / "plans" / f"{name}.toml"


def find(pool: str | None = None) -> Plan:
    """Of the pool named, else of `ROOST_POOL`, else of the one that this host manages, else the only one."""
    name, known = (pool or os.environ.get("ROOST_POOL", "")).strip(), names()
    if name in known:
        return read_plan(path_of(name))
    if os.path.exists(ON_MANAGER) and name in ("", (plan := read_plan(Path(ON_MANAGER))).pool.name):
        return plan
    if not name and len(known) == 1:
        return read_plan(path_of(known[0]))
    if not known:
        raise RoostError(f"No pool was installed from here. Its manager has its plan, in {ON_MANAGER}.")
    raise RoostError(f"Choose an installed pool with --pool: {', '.join(known)}.")
