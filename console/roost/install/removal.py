"""Uninstalling: each host takes back what its own record lists, whatever the plan says today."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from roost.install import saved
from roost.install.fleet import Fleet
from roost.install.operator import Progress, Stage
from roost.install.plan import Plan
from roost.install.remote import Remote
from roost.install.steps.packages import Packages
from roostd.errors import RoostError


class Undone(NamedTuple):
    failed: Mapping[str, str]  # the hosts that are not back as they were, and why
    remarks: list[str]  # such as where a file that was edited since is kept


async def recorded(
    plan: Plan, fleet: Fleet, only: Collection[str] | None = None
) -> dict[str, list[tuple[str, str]] | RoostError]:
    """The step and summary of each change that uninstalling would take back, newest first."""

    def read(remote: Remote) -> list[tuple[str, str]]:
        changes = dict.fromkeys(remote.record(plan.pool.name))
        return [(step, summary) for step, summary in reversed(changes) if step != Packages.name]

    return await fleet.each(plan, read, only)


async def uninstall(plan: Plan, fleet: Fleet, only: Collection[str] | None = None) -> Undone:
    """From every host, after which the pool's name is forgotten; or `only` from some."""
    undone = await undo(plan, fleet, plan.names if only is None else only)
    if only is None and not undone.failed:
        saved.forget(plan.pool.name)
    return undone


async def undo(plan: Plan, fleet: Fleet, names: Collection[str], run: str = "") -> Undone:
    """Clients go first, as they cannot let go of a server that has gone."""
    failed: dict[str, str] = {}
    remarks: list[str] = []
    show, servers = fleet.operator.show, plan.servers
    for group in ([n for n in names if n not in servers], [n for n in names if n in servers]):
        for name in group:
            show(Progress(name, Stage.UNDOING))
        results = await fleet.each(plan, lambda remote: remote.undo(plan.pool.name, run=run), group)
        for name, result in results.items():
            if isinstance(result, RoostError):
                failed[name] = str(result)
            else:
                remarks += (f"{name}: {remark}" for remark in result)
            show(Progress(name, Stage.FAILED if name in failed else Stage.DONE, failed.get(name, "")))
    return Undone(failed, remarks)
