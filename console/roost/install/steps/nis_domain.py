"""What the NIS master and its clients have in common: the domain's name, and rpcbind."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from roost.install import services
from roost.install.changes import Block, Change, Run, Write, run, script
from roost.install.step import Site

_DEBIAN_DOMAIN, _DEBIAN_OPTIONS = "/etc/defaultdomain", "/etc/default/nis"
_RED_HAT_FILE = "/etc/sysconfig/network"
_CURRENT = "/proc/sys/kernel/domainname"
FILES = (_DEBIAN_DOMAIN, _DEBIAN_OPTIONS, _CURRENT)


def current(site: Site) -> str:
    return site.read.file(_CURRENT).text.strip().replace("(none)", "")


def join(site: Site) -> Iterator[Change]:
    facts, domain, former = site.facts, site.plan.nis_domain, current(site)
    yield from site.ensure(
        f"Set the NIS domain to {domain}",
        options(site) if facts.package_manager == "dnf" else Write(_DEBIAN_DOMAIN, f"{domain}\n"),
        then=[run("domainname", domain)],
        needed=former != domain,
        undo=[run("domainname", former or "(none)")],
    )
    if not site.read.output("rpcinfo", "-T", "udp", "127.0.0.1", "100000", "2").ok:
        stop = [*services.stop(facts, "rpcbind"), *site.as_it_boots_now("rpcbind")]
        start = [*services.enable(facts, "rpcbind"), *services.start(facts, "rpcbind")]
        # systemd starts it for whoever calls, so there it is left as its package set it up.
        yield Change("Start rpcbind", start, undo=[] if facts.systemd else stop)


def options(site: Site) -> Block:
    """Those of the master's daemons. Red Hat keeps them in one file with the domain."""
    plan = site.plan
    server, passwords = f'"-p {plan.ports.ypserv}"', f'"--port {plan.ports.yppasswdd}"'
    if site.facts.package_manager != "dnf":
        return Block(_DEBIAN_OPTIONS, f"NISSERVER=master\nYPSERVARGS={server}\nYPPASSWDDARGS={passwords}")
    master = f"YPSERV_ARGS={server}\nYPPASSWDD_ARGS={passwords}" if site.name == plan.accounts_server else ""
    return Block(_RED_HAT_FILE, f"NISDOMAIN={plan.nis_domain}\n{master}")


def if_exists(path: str, command: Run) -> Run:
    """For after an undoing, which may have been a rollback to an earlier set-up or the removal of it all."""
    return replace(command, argv=script('[ -e "$1" ] || exit 0; shift; exec "$@"', path, *command.argv).argv)
