"""The NIS master, on fixed ports, which answers the pool's hosts and no others."""

from __future__ import annotations

from collections.abc import Iterator

from roost.install import services
from roost.install.changes import Change, Folder, Run, Write, run, script
from roost.install.facts import Problem
from roost.install.step import Opening, Site, Step
from roost.install.steps import nis_domain

SECURENETS = "/var/yp/securenets"
BUILD_MAPS = run("make", "-s", "-C", "/var/yp")

_SERVICES = {"ypserv": "ypserv", "yppasswdd": "rpc.yppasswdd"}
_MAPS_ARE_FRESH = """
for map in passwd group shadow; do
    [ -e "$1/$map.byname" ]
    [ -z "$(find "/etc/$map" -newer "$1/$map.byname")" ]
done
"""


class NisMaster(Step):
    name = "NIS master"
    files = (SECURENETS, *nis_domain.FILES)

    def applies(self, site: Site) -> bool:
        return site.plan.accounts.kind == "nis" and site.name == site.plan.accounts_server

    def packages(self, site: Site) -> list[str]:
        return ["ypserv", "rpcbind", "make"]

    def openings(self, site: Site) -> Iterator[Opening]:
        ports = site.plan.ports
        for protocol in ("tcp", "udp"):
            yield Opening(111, protocol, "rpcbind")
            yield Opening(ports.ypserv, protocol, "ypserv")
        yield Opening(ports.yppasswdd, "udp", "yppasswdd")

    def problems(self, site: Site) -> Iterator[Problem]:
        for name in site.plan.names:
            if not site.address_of(name):
                message = (
                    f"NIS will not answer {name}, whose address is unknown. Install again when it is up."
                )
                yield site.problem("names", message)

    def changes(self, site: Site) -> Iterator[Change]:
        facts, domain = site.facts, site.plan.nis_domain
        maps = f"/var/yp/{domain}"
        allowed = ["127.0.0.1", "::1", facts.address, *site.peers]
        securenets = "# The pool's hosts. `roost install` rewrites this file.\n"
        securenets += "".join(f"host {address}\n" for address in dict.fromkeys(allowed))
        serving = site.read.output(*_answers("ypserv").argv).ok
        start: list[Run] = []
        stop: list[Run] = []
        for service, program in _SERVICES.items():
            start += [*services.enable(facts, service), *services.restart(facts, service, program)]
            stop += [*services.stop(facts, service, program), *site.as_it_boots_now(service)]
        restart = [
            each for name, program in _SERVICES.items() for each in services.restart(facts, name, program)
        ]
        is_first = not site.read.file(maps).exists

        yield from nis_domain.join(site)
        yield from site.ensure(
            f"Serve the NIS domain {domain} to the pool's hosts",
            Write(SECURENETS, securenets),
            nis_domain.options(site),
            Folder(maps, ours=True),
            then=[*start, _answers("ypserv", patience=20)],
            needed=not serving,
            undo=stop if is_first else [],
            after_undo=[] if is_first else [nis_domain.if_exists(maps, each) for each in restart],
        )
        if not site.read.output(*script(_MAPS_ARE_FRESH, maps).argv).ok:
            yield Change("Build the NIS maps from its accounts", [BUILD_MAPS])


def _answers(service: str, patience: float = 0) -> Run:
    return run("rpcinfo", "-T", "udp", "127.0.0.1", service, "2", patience=patience)
