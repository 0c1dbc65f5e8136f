"""The plans of the pools that this user has installed, for the verbs that run them afterwards."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from roost.folders import settings_folder
from roost.install.engines import pool_address
from roost.install.facts import Problem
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
    if _standby_is_saved(pool):
        catalog.forget_pool(catalog.standby_name(pool))


def _standby_is_saved(pool: str) -> bool:
    """Only under a name that `save` made: a user may have given it to something else."""
    try:
        plan, address = read_plan(path_of(pool)), dict(catalog.saved_pools()).get(catalog.standby_name(pool))
        return address == plan.ssh_address(plan.host(plan.standby))
    except RoostError:
        return False


def installed_as(name: str) -> str:
    """The pool installed from here that this name leads to, if only by its standby. Else empty."""
    if name in (known := names()):
        return name
    return next(
        (each for each in known if catalog.standby_name(each) == name and _standby_is_saved(each)), ""
    )


def dropped_by(plan: Plan) -> Iterator[Problem]:
    """What the pool has and this plan lacks, as an admin's own copy does after `roost node add`."""
    path = path_of(plan.pool.name)
    try:
        former = read_plan(path)
    except RoostError:
        return
    planned = {host.name.lower(): host.roles for host in plan.hosts}
    advice = f"If that is not meant, start from the pool's present plan, {path}."
    for host in former.hosts:
        if host.name.lower() not in planned:
            yield Problem(host.name, "plan", f"It is in the pool, and this plan shuts it out. {advice}")
        elif lost := [role for role in host.roles if role not in planned[host.name.lower()]]:
            yield Problem(host.name, "plan", f"This plan takes away its role {' and '.join(lost)}. {advice}")


def names() -> list[str]:
    return sorted(path.stem for path in (settings_folder() / "plans").glob("*.toml"))


def path_of(name: str) -> Path:
    return settings_folder() / "plans" / f"{name}.toml"


def find(pool: str | None = None) -> Plan:
    """Of the pool named, else of `ROOST_POOL`, else of the one that this host manages, else the only one."""
    name, known = (pool or os.environ.get("ROOST_POOL", "")).strip(), names()
    if installed := installed_as(name):
        return read_plan(path_of(installed))
    if os.path.exists(ON_MANAGER) and name in ("", (plan := read_plan(Path(ON_MANAGER))).pool.name):
        return plan
    if not name and len(known) == 1:
        return read_plan(path_of(known[0]))
    if not known:
        raise RoostError(f"No pool was installed from here. Its manager has its plan, in {ON_MANAGER}.")
    raise RoostError(f"Choose an installed pool with --pool: {', '.join(known)}.")
