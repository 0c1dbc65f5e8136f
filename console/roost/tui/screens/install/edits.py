"""The changes that the wizard makes to a plan, and what it proposes. Plans in, plans out."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from roost.install.facts import Facts
from roost.install.plan import EXECUTE, MANAGER, ROLES, STANDBY, SUBMIT, Accounts, Home, Host, Identity, Plan

SINGLE_ROLES = (MANAGER, STANDBY)


def new_plan(taken: Collection[str]) -> Plan:
    """Under a name that no saved pool has."""
    name = next(name for number in count(1) if (name := f"lab{number if number > 1 else ''}") not in taken)
    return Plan(Identity(name), (), home=Home("nfs"), accounts=Accounts("nis"))


def with_value(plan: Plan, table: str, key: str, value: object) -> Plan:
    changed: dict[str, Any] = {table: replace(getattr(plan, table), **{key: value})}
    return replace(plan, **changed)


def with_setting(plan: Plan, name: str, value: str) -> Plan:
    """An empty value leaves the setting to its default."""
    others = {key: text for key, text in plan.settings.items() if key != name}
    return replace(plan, settings={**others, name: value} if value else others)


def with_host(plan: Plan, host: Host) -> Plan:
    return replace(plan, hosts=tuple(host if each.name == host.name else each for each in plan.hosts))


def with_hosts(plan: Plan, hosts: Sequence[Host]) -> Plan:
    """The first host takes over from a manager that is gone, and the manager from any other server."""
    if {host.name for host in hosts} - set(plan.names):  # nobody was asked about a new host's files
        plan = with_value(plan, "home", "if_occupied", "stop")
    plan = replace(plan, hosts=tuple(hosts))
    if hosts and not plan.having(MANAGER):
        plan = _managed_by(plan, hosts[0].name)
    for table, server in (("home", plan.home.server), ("accounts", plan.accounts.server)):
        if server not in plan.names:
            plan = with_value(plan, table, "server", "")
    return plan


def with_role(plan: Plan, names: Collection[str], role: str, on: bool) -> Plan:
    """There is one manager and at most one standby, so those roles move. No host has both."""
    if role == STANDBY:
        names = set(names) - set(plan.having(MANAGER))
        if not names:
            return plan
    if role == MANAGER and on and plan.standby in names:
        former = plan.having(MANAGER)
        plan = with_role(with_role(plan, [plan.standby], STANDBY, False), names, MANAGER, True)
        return with_role(plan, former, STANDBY, True)

    def roles(host: Host) -> tuple[str, ...]:
        has = on if host.name in names else role in host.roles and role not in SINGLE_ROLES
        return tuple(each for each in ROLES if (has if each == role else each in host.roles))

    return replace(plan, hosts=tuple(replace(host, roles=roles(host)) for host in plan.hosts))


def _managed_by(plan: Plan, name: str) -> Plan:
    return with_role(with_role(plan, [name], MANAGER, True), [name], SUBMIT, True)


def suited_to(plan: Plan, everyone: Mapping[str, Facts]) -> Plan:
    """Leaves alone what the hosts share already, and has a manager that answers."""
    if plan.manager not in everyone:
        plan = with_host(plan, replace(plan.host(plan.manager), roles=(EXECUTE,)))
        plan = _managed_by(plan, next(iter(everyone)))
    alone = len(plan.hosts) == 1
    if alone or any(mounts_home(facts, plan.home.path) for facts in everyone.values()):
        plan = with_value(plan, "home", "kind", "existing")
    people = (account for facts in everyone.values() for account in facts.accounts if account.is_person)
    if alone or any(not account.local for account in people):
        plan = with_value(plan, "accounts", "kind", "existing")
    return plan


def mounts_home(facts: Facts, path: str) -> bool:
    mount = facts.mount_of(path)
    return mount is not None and mount.kind.startswith("nfs")
