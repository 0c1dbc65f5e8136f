"""Opens the ports of the other steps, to the pool's hosts and its friends alone."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from roost.install.changes import Change, Run, run
from roost.install.facts import Problem
from roost.install.step import Opening, Site, Step

_PROTOCOLS = ("tcp", "udp")
_UFW_MARK = " comment 'roost'"


class _Admitted(NamedTuple):
    whom: str
    sources: list[str]
    ports: dict[str, list[str]]  # by protocol

    @property
    def listed(self) -> str:
        return ", ".join(f"{port}/{protocol}" for protocol, ports in self.ports.items() for port in ports)


class Firewall(Step):
    name = "firewall"

    def __init__(self, others: Sequence[Step]) -> None:
        self._others = others

    def applies(self, site: Site) -> bool:
        return bool(site.facts.firewall)

    def problems(self, site: Site) -> Iterator[Problem]:
        """Rules that a person wrote have a shape of their own, so they are the admin's to edit."""
        admitted = self._admitted(site)
        if admitted and site.facts.firewall in ("nftables", "iptables"):
            write = _nftables if site.facts.firewall == "nftables" else _iptables
            rules = [rule for each in admitted for rule in write(each.ports, each.sources)]
            advice = (
                f"Unless its {site.facts.firewall} rules let the pool in already, add to its input chain:"
            )
            yield site.problem("firewall", "\n  ".join([advice, *rules]))

    def changes(self, site: Site) -> Iterator[Change]:
        admitted = self._admitted(site)
        summary = "Open " + ", and ".join(
            f"{each.listed} in {site.facts.firewall} to {each.whom}" for each in admitted
        )
        if site.facts.firewall == "ufw":
            yield from _ufw(site, admitted, summary)
        elif site.facts.firewall == "firewalld":
            yield from _firewalld(site, admitted, summary)

    def _admitted(self, site: Site) -> list[_Admitted]:
        every = [opening for step in self._others if step.applies(site) for opening in step.openings(site)]
        friends = [source for source in map(_as_shown, site.plan.pool.friends) if source not in site.peers]
        both = [
            _Admitted("the pool's hosts", site.peers, _ports(every)),
            _Admitted("its friends", friends, _ports([each for each in every if each.for_friends])),
        ]
        return [each for each in both if each.sources and each.ports]


def _ports(openings: Sequence[Opening]) -> dict[str, list[str]]:
    numbers = {kind: sorted({each.port for each in openings if each.protocol == kind}) for kind in _PROTOCOLS}
    return {kind: list(map(str, ports)) for kind, ports in numbers.items() if ports}


def _as_shown(source: str) -> str:
    """As a firewall lists it, so that a second run finds the rule."""
    network = ipaddress.ip_network(source)
    return str(network if network.num_addresses > 1 else network.network_address)


def _ufw(site: Site, admitted: list[_Admitted], summary: str) -> Iterator[Change]:
    def allow(rule: str) -> Run:
        return run("ufw", *rule.split(), "comment", "roost")

    def delete(rule: str) -> Run:
        return run("ufw", "delete", *rule.split())

    wanted = [
        f"allow from {peer} to any port {','.join(numbers)} proto {protocol}"
        for each in admitted
        for peer in each.sources
        for protocol, numbers in each.ports.items()
    ]
    added = [line.removeprefix("ufw ") for line in site.read.output("ufw", "show", "added").out.splitlines()]
    present = {line.partition(" comment ")[0] for line in added}
    ours = [line.removesuffix(_UFW_MARK) for line in added if line.endswith(_UFW_MARK)]
    if new := [rule for rule in wanted if rule not in present]:
        yield Change(summary, list(map(allow, new)), list(map(delete, new)), diff=_lines("+", new))
    if old := [rule for rule in ours if rule not in wanted]:
        closing = "Close what the pool no longer needs in ufw"
        yield Change(closing, list(map(delete, old)), list(map(allow, old)), diff=_lines("-", old))


def _firewalld(site: Site, admitted: list[_Admitted], summary: str) -> Iterator[Change]:
    def both(verb: str, rules: list[str]) -> list[Run]:
        """Now and for good. A reload would drop what others have added for now."""
        options = [f"--{verb}-rich-rule={rule}" for rule in rules]
        return [run("firewall-cmd", *options), run("firewall-cmd", "--permanent", *options)]

    wanted = [
        f'rule family="ipv{6 if ":" in peer else 4}" source address="{peer}" '
        f'port port="{port}" protocol="{protocol}" accept'
        for each in admitted
        for peer in each.sources
        for protocol, numbers in each.ports.items()
        for port in numbers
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
