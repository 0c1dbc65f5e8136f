"""An NIS client. Logins use NIS only once it answers, and stop using it at once if that breaks them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from roost.install import services
from roost.install.changes import Action, Block, Call, Change, Run, Write, run, script
from roost.install.facts import Problem
from roost.install.on_host.blocks import block_of
from roost.install.step import Site, Step
from roost.install.steps import nis_domain
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.install.remote import Remote

YP_CONF, NSSWITCH = "/etc/yp.conf", "/etc/nsswitch.conf"

# Both look users up, in a sandbox with no network.
_SANDBOXED = ("systemd-logind", "systemd-userdbd")
_DROP_IN = """\
# Written by `roost install`: without the network, logins of NIS users stall.
[Service]
IPAddressAllow={server} localhost
RestrictAddressFamilies=AF_UNIX AF_NETLINK AF_INET AF_INET6
"""
# Restarting logind can end a graphical session, so under one it is left to the next boot.
_AT_THE_SCREEN = """
for session in $(loginctl list-sessions --no-legend | awk '{print $1}'); do
    loginctl show-session "$session" --property Type --property Class | xargs
done | grep -E 'Type=(x11|wayland)' | grep -q Class=user
"""
_RESTART_LOGIND = f"({_AT_THE_SCREEN}) || systemctl try-restart systemd-logind"
_FORGET_LOOKUPS = script("! command -v nscd || nscd -i passwd -i group || :")
_BOUND = 'ypwhich -d "$1" >/dev/null && ypwhich -d "$1" -m passwd.byname'
_LOGIN_SECONDS = 20  # logind gives up after 25, and lets the login go on


class NisClient(Step):
    """The master is one too, for `yppasswd`, but its logins have no need of NIS."""

    name = "NIS client"
    files = (YP_CONF, NSSWITCH, *nis_domain.FILES)

    def applies(self, site: Site) -> bool:
        return site.plan.accounts.kind == "nis"

    def packages(self, site: Site) -> list[str]:
        if site.facts.package_manager == "dnf":
            return ["ypbind", "yp-tools", "nss_nis", "rpcbind"]
        # RPC programs cannot find each other without the tables of netbase, which none of them brings.
        return ["ypbind-mt", "yp-tools", "libnss-nis", "rpcbind", "netbase"]

    def problems(self, site: Site) -> Iterator[Problem]:
        domain = nis_domain.current(site)
        is_foreign = domain not in ("", site.plan.nis_domain) and not block_of(site.read.file(YP_CONF).text)
        if is_foreign and site.read.output("ypwhich").ok:
            message = (
                f'It is in the NIS domain {domain}. To keep that, write kind = "existing" under [accounts].'
            )
            yield site.problem("accounts", message, blocks=True)
        nsswitch = site.read.file(NSSWITCH).text
        is_due = site.name != site.plan.accounts_server and with_nis(nsswitch) != nsswitch
        if is_due and site.facts.systemd and site.read.output(*script(_AT_THE_SCREEN).argv).ok:
            yield site.problem(
                "accounts", "Someone is at its screen. Reboot it later, or NIS logins are slow."
            )

    def waits_for(self, site: Site) -> str:
        return site.plan.accounts_server

    def changes(self, site: Site) -> Iterator[Change]:
        is_master = site.name == site.plan.accounts_server
        server = "127.0.0.1" if is_master else site.address_of(site.plan.accounts_server)
        if not is_master:
            yield from nis_domain.join(site)
        yield from _bind(site, server)
        if not is_master:
            yield from _use_for_logins(site, server)


def with_nis(nsswitch: str) -> str:
    """Local accounts come first, so root and the admin never depend on the network."""
    for database in ("passwd", "group", "shadow"):
        line = re.search(rf"^[ \t]*{database}:([^#\n]*?)[ \t]*(?:#.*)?$", nsswitch, re.M)
        if line is None:
            nsswitch = f"{nsswitch.rstrip()}\n{database}: files nis\n".lstrip("\n")
        elif "nis" not in line[1].split():
            nsswitch = f"{nsswitch[: line.end(1)]} nis{nsswitch[line.end(1) :]}"
    return nsswitch


def _bind(site: Site, server: str) -> Iterator[Change]:
    facts, domain = site.facts, site.plan.nis_domain
    restart = services.restart(facts, "ypbind", "ypbind")
    is_first = not block_of(site.read.file(YP_CONF).text) and not site.read.output("pidof", "ypbind").ok
    stop = [*services.stop(facts, "ypbind", "ypbind"), *site.as_it_boots_now("ypbind")]
    # If it is still running after an undoing, it has its former settings to take up.
    reread = script("! pid=$(pidof ypbind) || kill -HUP $pid")
    yield from site.ensure(
        f"Bind to the NIS master, {site.plan.accounts_server}",
        Block(YP_CONF, f"domain {domain} server {server}"),
        then=[*services.enable(facts, "ypbind"), *restart, script(_BOUND, domain, patience=30)],
        needed=is_first or not site.read.output(*script(_BOUND, domain).argv).ok,
        undo=stop if is_first else [],
        after_undo=[reread],
    )


def _use_for_logins(site: Site, server: str) -> Iterator[Change]:
    facts = site.facts
    states = [Write(NSSWITCH, with_nis(site.read.file(NSSWITCH).text))]
    take_effect: list[Run] = [_FORGET_LOOKUPS]
    if facts.systemd:
        drop_in = _DROP_IN.format(server=server)
        states += (
            Write(f"/etc/systemd/system/{unit}.service.d/roost-nis.conf", drop_in) for unit in _SANDBOXED
        )
        take_effect += services.reread_units(facts)
        take_effect += [
            run("systemctl", "try-restart", "systemd-userdbd", may_fail=True),
            script(_RESTART_LOGIND),
        ]
    check: Action = Call(lambda everyone: _try_logins(site, everyone))
    yield from site.ensure(
        "Let NIS accounts log in",
        *states,
        then=[*take_effect, check],
        after_undo=take_effect,
        all_or_nothing=True,
    )


def _try_logins(site: Site, everyone: Mapping[str, Remote]) -> None:
    host = everyone[site.name]
    served = (line.partition(":")[0] for line in host.check("ypcat", "passwd").splitlines())
    newcomer = next((name for name in served if site.facts.account(name) is None), None)
    try:
        if newcomer:
            host.check("getent", "shadow", newcomer)
            host.check("runuser", "-l", "-s", "/bin/true", "--", newcomer, timeout=_LOGIN_SECONDS)
        host.log_in_again()
    except RoostError as error:
        raise RoostError(f"With NIS, logins would break: {error}") from None
