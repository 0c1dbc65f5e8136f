"""Opens the ports of the other steps, to the pool's hosts alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from roost.install.changes import Change, Run, run
from roost.install.facts import Problem
from roost.install.step import Site, Step

_PROTOCOLS = ("tcp", "udp")
_UFW_MARK = " comment 'roost'"


class Firewall(Step):
    name = "firewall"

    def __init__(self, others: Sequence[Step]) -> None:
        self._others = others

    def applies(self, site: Site) -> bool:
        return bool(site.facts.firewall and site.peers)

    def problems(self, site: Site) -> Iterator[Problem]:
        """Rules that a person wrote have a shape of their own, so they are the admin's to edit."""
        ports = self._ports(site)
        if ports and site.facts.firewall in ("nftables", "iptables"):
            rules = (_nftables if site.facts.firewall == "nftables" else _iptables)(ports, site.peers)
            advice = (
                f"Unless its {site.facts.firewall} rules let the pool in already, add to its input chain:"
            )
            yield site.problem("firewall", "\n  ".join([advice, *rules]))

    def changes(self, site: Site) -> Iterator[Change]:
        ports = self._ports(site)
        listed = ", ".join(f"{port}/{protocol}" for protocol in ports for port in ports[protocol])
        summary = f"Open {listed} in {site.facts.firewall} to the pool's hosts"
        if site.facts.firewall == "ufw":
            yield from _ufw(site, ports, summary)
        elif site.facts.firewall == "firewalld":
            yield from _firewalld(site, ports, summary)

    def _ports(self, site: Site) -> dict[str, list[str]]:
        every = [opening for step in self._others if step.applies(site) for opening in step.openings(site)]
        numbers = {
            kind: sorted({each.port for each in every if each.protocol == kind}) for kind in _PROTOCOLS
        }
        return {kind: list(map(str, ports)) for kind, ports in numbers.items() if ports}


def _ufw(site: Site, ports: dict[str, list[str]], summary: str) -> Iterator[Change]:
    def allow(rule: str) -> Run:
        return run("ufw", *rule.split(), "comment", "roost")

    def delete(rule: str) -> Run:
        return run("ufw", "delete", *rule.split())

    wanted = [
        f"allow from {peer} to any port {','.join(numbers)} proto {protocol}"
        for peer in site.peers
        for protocol, numbers in ports.items()
    ]
    added = [line.removeprefix("ufw ") for line in site.read.output("ufw", "show", "added").out.splitlines()]
    present = {line.partition(" comment ")[0] for line in added}
    ours = [line.removesuffix(_UFW_MARK) for line in added if line.endswith(_UFW_MARK)]
    if new := [rule for rule in wanted if rule not in present]:
        yield Change(summary, list(map(allow, new)), list(map(delete, new)), diff=_lines("+", new))
    if old := [rule for rule in ours if rule not in wanted]:
        closing = "Close what the pool no longer needs in ufw"
        yield Change(closing, list(map(delete, old)), list(map(allow, old)), diff=_lines("-", old))


def _firewalld(site: Site, ports: dict[str, list[str]], summary: str) -> Iterator[Change]:
    def both(verb: str, rules: list[str]) -> list[Run]:
        """Now and for good. A reload would drop what others have added for now."""
        options = [f"--{verb}-rich-rule={rule}" for rule in rules]
        return [run("firewall-cmd", *options), run("firewall-cmd", "--permanent", *options)]

    wanted = [
        f'rule family="ipv{6 if ":" in peer else 4}" source address="{peer}" '
        f'port port="{port}" protocol="{protocol}" accept'
        for peer in site.peers
        for protocol in ports
        for port in ports[protocol]
    ]
    present = site.read.output("firewall-cmd", "--permanent", "--list-rich-rules").out.splitlines()
    if new := [rule for rule in wanted if rule not in present]:
        yield Change(summary, both("add", new), both("remove", new), diff=_lines("+", new))


def _nftables(ports: dict[str, list[str]], peers: list[str]) -> Iterator[str]:
    for family in ("ip", "ip6"):
        if sources := ", ".join(peer for peer in peers if (":" in peer) == (family == "ip6")):
            for protocol, numbers in ports.items():
                yield f"{family} saddr {{ {sources} }} {protocol} dport {{ {', '.join(numbers)} }} accept"


def _iptables(ports: dict[str, list[str]], peers: list[str]) -> Iterator[str]:
    sources = ",".join(peers)
    for protocol, numbers in ports.items():
        yield f"-I INPUT -s {sources} -p {protocol} -m multiport --dports {','.join(numbers)} -j ACCEPT"


def _lines(sign: str, rules: Iterable[str]) -> str:
    return "".join(f"{sign}{rule}\n" for rule in rules)
