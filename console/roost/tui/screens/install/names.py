"""Hosts as one line of text: `node1 lab[01-30] admin@gpu:2222`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from roost.install.plan import MAX_HOSTS, Host, expand_names
from roostd.errors import RoostError

_WORD = re.compile(r"(?:\[[^\]]*\]|[^\s,])+")
_LOGIN = re.compile(r"(?P<user>.*@)?(?P<name>.*?)(?P<port>:[0-9]+)?")
_NUMBERED = re.compile(r"(.*?)([0-9]{1,9})([^0-9]*)")


def read_hosts(text: str, known: Sequence[Host] = ()) -> tuple[Host, ...]:
    """Those that are `known` keep their roles and all else that the line cannot say."""
    before = {host.name: host for host in known}
    hosts: dict[str, Host] = {}
    for word in _WORD.findall(text):
        user, pattern, port = _parts(word.removeprefix("ssh://"))
        if ":" in user:
            raise RoostError("Leave the password out. Roost asks for it, and never saves it.")
        for name in expand_names(pattern or word):
            if name.lower() in hosts:
                raise RoostError(f"{name} is listed twice.")
            host = before.get(name, Host(name))
            if _word(host) != f"{user}{name}{port}":
                host = replace(host, ssh=f"{user}{name}{port}" if user or port else "")
            hosts[name.lower()] = host
        if len(hosts) > MAX_HOSTS:
            raise RoostError(f"A pool holds up to {MAX_HOSTS} hosts.")
    return tuple(hosts.values())


def hosts_line(hosts: Iterable[Host]) -> str:
    words: list[str] = []
    for (user, port), alike in groupby(hosts, lambda host: _parts(_word(host))[::2]):
        words += (f"{user}{pattern}{port}" for pattern in _patterns(host.name for host in alike))
    return " ".join(words)


def ranges(names: Iterable[str]) -> str:
    """`node1, lab[01-30]`, in the order given."""
    return ", ".join(_patterns(dict.fromkeys(names)))


def _parts(word: str) -> tuple[str, str, str]:
    found = _LOGIN.fullmatch(word)
    return (found["user"] or "", found["name"], found["port"] or "") if found else ("", word, "")


def _word(host: Host) -> str:
    return host.ssh if _parts(host.ssh)[1] == host.name else host.name


def _patterns(names: Iterable[str]) -> list[str]:
    runs: list[list[str]] = []
    for name in names:
        if runs and name == _successor(runs[-1][-1]):
            runs[-1].append(name)
        else:
            runs.append([name])
    return [pattern for run in runs for pattern in _as_range(run)]


def _successor(name: str) -> str | None:
    found = _NUMBERED.fullmatch(name)
    return found and f"{found[1]}{int(found[2]) + 1:0{len(found[2])}}{found[3]}"


def _as_range(run: list[str]) -> list[str]:
    first, last = _NUMBERED.fullmatch(run[0]), _NUMBERED.fullmatch(run[-1])
    return [f"{first[1]}[{first[2]}-{last[2]}]{first[3]}"] if first and last and len(run) > 2 else run
