"""Hosts joining and leaving. Either is an edit of the plan, which the installer then carries out."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from roost.install import places, removal
from roost.install.htcondor import host as htcondor
from roost.install.htcondor import trust
from roost.install.plan import BUILTIN, STANDBY, Host, Plan
from roost.install.plan_rules import faults
from roost.pools.ssh.threads import in_thread
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.install.fleet import Fleet
    from roost.install.remote import Remote

_REVOKED = "REVOKED_CERTIFICATES"


def with_hosts(plan: Plan, hosts: Sequence[Host]) -> Plan:
    """One that is there already must be the same, so that an interrupted addition can be run again."""
    known = {host.name.lower(): host for host in plan.hosts}
    for host in hosts:
        found = known.setdefault(host.name.lower(), _logged_in_alike(plan, host))
        if host == Host(found.name, (STANDBY,)):  # that role is most often for a host that the pool has
            known[host.name.lower()] = replace(found, roles=tuple(dict.fromkeys((*found.roles, STANDBY))))
        elif found not in (host, _logged_in_alike(plan, host)):
            raise RoostError(
                f"{host.name} is in the pool already. To change it, edit the plan and install it."
            )
    return _sound(replace(plan, hosts=tuple(known.values())))


def _logged_in_alike(plan: Plan, host: Host) -> Host:
    """Where every host is written `admin@NAME`, as the wizard lets one, that is the new one's login too."""
    users = {each.ssh.removeprefix("ssh://").rpartition("@")[0] for each in plan.hosts}
    if host.ssh or plan.ssh.user or len(users) != 1 or "" in users:
        return host
    return replace(host, ssh=f"{users.pop()}@{host.name}")


def without_hosts(plan: Plan, names: Sequence[str]) -> Plan:
    for name in names:
        if plan.host(name).name in plan.servers:
            raise RoostError(
                f"The other hosts depend on {name}, so it cannot be removed. `roost uninstall` ends the pool."
            )
    return _sound(replace(plan, hosts=tuple(host for host in plan.hosts if host.name not in names)))


def what_is_lost(plan: Plan, names: Sequence[str]) -> str:
    queues = [name for name in names if name in plan.having("submit")]
    lost = f" The queue and the history on {', '.join(queues)} are deleted." if queues else ""
    return f"Jobs that run there start again elsewhere, and users' files stay.{lost}"


async def expel(plan: Plan, fleet: Fleet, names: Sequence[str]) -> list[str]:
    """Uninstalls these hosts, and revokes their credentials even if they are down. Returns remarks."""
    manager, is_builtin = await fleet.reach(plan, plan.manager), plan.pool.engine == BUILTIN
    if is_builtin:
        await in_thread(manager.check, *_roost(plan, "config", "list", _REVOKED))  # its daemons must be up
    undone = await removal.uninstall(plan, fleet, names)
    for name in names:
        await in_thread(_revoke if is_builtin else _revoke_token, plan, manager, name)
    left = (
        f"{name} is shut out of the pool, but Roost's files are still on it. {why}"
        for name, why in undone.failed.items()
    )
    return [*undone.remarks, *left]


def _revoke(plan: Plan, manager: Remote, name: str) -> None:
    if serials := manager.check(*places.certificates(plan, "forget", name)).replace(",", " ").split():
        setting = ("config", "set", _REVOKED, " ".join([f"$({_REVOKED})", *serials]))
        try:
            manager.check(*_roost(plan, *setting))
        except RoostError as error:
            raise RoostError(
                f"The certificate of {name} is not revoked: {error} Finish with: roost {shlex.join(setting)}"
            ) from None


def _revoke_token(plan: Plan, manager: Remote, name: str) -> None:
    manager.check(*trust.revoke(plan, name).argv)
    manager.check(*htcondor.MASTER.reconfigure().argv)


def _roost(plan: Plan, *words: str) -> list[str]:
    return [*places.roost(plan), "--pool", "installed", *words]


def _sound(plan: Plan) -> Plan:
    if fault := next(faults(plan), None):
        raise RoostError(f"The pool cannot be changed in that way: {fault.message}")
    return plan
