"""Accounts of each host's own, kept in step: the people of one host are added to the others, uid and all."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from roost.install.changes import Call, Change, script
from roost.install.facts import Account, Problem
from roost.install.step import Site, Step

if TYPE_CHECKING:
    from roost.install.remote import Remote

_ADD_GROUP = 'getent group "$2" || groupadd --gid "$2" -- "$1"'
_REMOVE_GROUP = 'if getent group "$1"; then groupdel -- "$1" || :; fi'  # it may have gained members
_ADD = """
getent passwd "$1" || useradd --uid "$2" --gid "$3" --comment "$4" --home-dir "$5" --shell "$6" "$7" -- "$1"
"""
_REMOVE = 'if grep -q "^$1:" /etc/passwd; then userdel -- "$1"; fi'  # the home stays


class LocalAccounts(Step):
    name = "local accounts"

    def applies(self, site: Site) -> bool:
        return site.plan.accounts.kind == "local" and site.name != site.plan.accounts_server

    def problems(self, site: Site) -> Iterator[Problem]:
        for account in _absent(site):
            if obstacle := _obstacle(site, account):
                message = f"{account.name} is not added, because {obstacle}. Roost renumbers nothing."
                yield site.problem("uids", message)

    def waits_for(self, site: Site) -> str:
        return site.plan.accounts_server

    def changes(self, site: Site) -> Iterator[Change]:
        return (_add(site, account) for account in _absent(site) if not _obstacle(site, account))


def _absent(site: Site) -> Iterator[Account]:
    for account in site.everyone[site.plan.accounts_server].accounts:
        if account.is_person and account.local:
            is_half_made = _summary(account) in site.facts.unfinished
            if site.facts.account(account.name) is None or is_half_made:
                yield account


def _group(site: Site, account: Account) -> str:
    groups = site.everyone[site.plan.accounts_server].groups
    return next((name for name, gid in groups.items() if gid == account.gid), account.name)


def _obstacle(site: Site, account: Account) -> str:
    group, groups = _group(site, account), site.facts.groups
    for other in site.facts.accounts:
        if other.uid == account.uid and other.name != account.name:
            return f"uid {account.uid} is {other.name}'s there"
    if groups.get(group, account.gid) != account.gid:
        return f"the group {group} has gid {groups[group]} there, and not {account.gid}"
    if group not in groups and account.gid in groups.values():
        return f"gid {account.gid} is another group's there"
    return ""


def _summary(account: Account) -> str:
    return f"Add the account {account.name}, uid {account.uid}"


def _add(site: Site, account: Account) -> Change:
    plan, name, group = site.plan, account.name, _group(site, account)

    def copy_password(everyone: Mapping[str, Remote]) -> None:
        """As its hash, by stdin. This way it is in no review and no record."""
        fields = everyone[plan.accounts_server].execute("getent", "shadow", name).out.split(":")
        if len(fields) > 7:
            everyone[site.name].check("chpasswd", "--encrypted", input=f"{name}:{fields[1]}\n")
            everyone[site.name].check("chage", "--expiredate", fields[7] or "-1", "--", name)

    is_shared = plan.home.kind != "none" and f"{account.home}/".startswith(f"{plan.home.path}/")
    home = "--no-create-home" if is_shared else "--create-home"
    details = (str(account.uid), str(account.gid), account.comment, account.home, account.shell, home)
    return Change(
        _summary(account),
        [script(_ADD_GROUP, group, str(account.gid)), script(_ADD, name, *details), Call(copy_password)],
        undo=[script(_REMOVE, name), *([] if group in site.facts.groups else [script(_REMOVE_GROUP, group)])],
    )
