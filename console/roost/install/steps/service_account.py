"""The account of the daemons that need no root. It gets one uid on every host, so that it can own a job."""

from __future__ import annotations

from collections.abc import Iterator

from roost.install.changes import Change, script
from roost.install.facts import Problem
from roost.install.step import Site, Step

# Systems hand out uids for services from 100 upwards or from 999 downwards, so the middle is free longest.
_UIDS = (*range(618, 1000), *range(617, 100, -1))
_NO_LOGIN = ("nologin", "false")

_ADD = """
name=$1 id=$2
getent group "$name" || groupadd --system ${id:+--gid "$id"} "$name"
getent passwd "$name" || useradd --system ${id:+--uid "$id"} --gid "$name" --no-create-home \
    --home-dir /nonexistent --shell "$(command -v nologin || echo /bin/false)" --comment Roost "$name"
"""
_REMOVE = """
if getent passwd "$1"; then userdel "$1"; fi
if [ "$2" = ours ] && getent group "$1"; then groupdel "$1"; fi
"""


class ServiceAccount(Step):
    name = "service account"

    def problems(self, site: Site) -> Iterator[Problem]:
        account = site.facts.account(site.plan.pool.service_account)
        if account and (account.uid == 0 or (account.is_person and not account.shell.endswith(_NO_LOGIN))):
            message = (
                f"{account.name} is a person's account, and would be trusted with the host's key. "
                "Choose another `service_account` under [pool]."
            )
            yield site.problem("uids", message, blocks=True)

    def changes(self, site: Site) -> Iterator[Change]:
        name = site.plan.pool.service_account
        if site.facts.account(name) is None:
            uid = _uid(site)
            yield add_account(
                site, name, uid, f"Add the service account {name}" + (f", uid {uid}" if uid else "")
            )


def add_account(site: Site, name: str, uid: int | None, summary: str) -> Change:
    group = "theirs" if name in site.facts.groups else "ours"
    return Change(summary, [script(_ADD, name, str(uid or ""))], [script(_REMOVE, name, group, patience=5)])


def _uid(site: Site) -> int | None:
    """The one that it has elsewhere, else one that is free everywhere. None leaves it to the system."""
    name = site.plan.pool.service_account
    taken = {
        host: {*(account.uid for account in facts.accounts), *facts.groups.values()}
        for host, facts in site.everyone.items()
    }
    for host in (site.plan.entrance, *site.everyone):
        if host in site.everyone and (account := site.everyone[host].account(name)):
            return None if account.uid in taken[site.name] else account.uid
    return next((uid for uid in _UIDS if not any(uid in each for each in taken.values())), None)
