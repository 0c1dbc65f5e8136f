"""What can keep either engine's daemons from starting."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from roost.install import services
from roost.install.changes import script
from roost.install.facts import Problem
from roost.install.step import Opening, Site

SOCKETS = ("/proc/net/tcp", "/proc/net/tcp6")
_LISTENER = re.compile(r":([0-9A-F]{4}) 0+:0000 0A ")
_ANY_TOOL = 'for tool; do command -v "$tool" && exit; done'


def boot_problems(site: Site, init_script: str) -> Iterator[Problem]:
    if not (site.facts.systemd or site.read.output(*script(_ANY_TOOL, *services.BOOT_TOOLS).argv).ok):
        message = f"Roost does not know how it boots. Have it run `{init_script} start` then."
        yield site.problem("system", message)


def port_problems(site: Site, openings: Iterable[Opening]) -> Iterator[Problem]:
    taken = {int(port, 16) for table in SOCKETS for port in _LISTENER.findall(site.read.file(table).text)}
    for port, _, purpose, _ in openings:
        if port in taken:
            message = f"Port {port}, for {purpose}, is in use. Stop what listens there, or see [ports]."
            yield site.problem("ports", message, blocks=True)
