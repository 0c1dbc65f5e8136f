"""What the doctor has to say."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from roost.admin.host_names import in_ranges
from roostd.lang.classad import Ad
from roostd.tables import natural

# From the ground up, since trouble in one layer shows in those after it.
LAYERS = (
    *("ssh", "system", "clocks", "names", "network", "mounts", "accounts", "uids"),
    *("certificates", "tokens", "settings", "storage", "managers"),
    *("daemons", "machines", "owners", "checkpoints"),
)


class Level(Enum):
    FAILED = "failed"
    WARNING = "warning"
    SKIPPED = "skipped"
    OK = "ok"

    @property
    def sign(self) -> str:
        return {"failed": "✗", "warning": "!", "skipped": "-", "ok": "✓"}[self.value]


class Finding(NamedTuple):
    layer: str
    level: Level
    text: str
    hosts: tuple[str, ...] = ()
    fix: str = ""  # empty where the text names it

    @property
    def sentence(self) -> str:
        return f"{in_ranges(self.hosts)}: {self.text}" if self.hosts else self.text

    def ad(self) -> Ad:
        layer, level, text, hosts, fix = self
        return {"Layer": layer, "Level": level.value, "Hosts": list(hosts), "Text": text, "Fix": fix}


def failed(layer: str, host: str, text: str, fix: str = "") -> Finding:
    return Finding(layer, Level.FAILED, text, (host,) if host else (), fix)


def warning(layer: str, host: str, text: str, fix: str = "") -> Finding:
    return Finding(layer, Level.WARNING, text, (host,) if host else (), fix)


def passed(layer: str, text: str) -> Finding:
    """It is dropped if anything else is found in that layer."""
    return Finding(layer, Level.OK, text)


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """What is the same on several hosts is said once. Good news about no host in particular yields to bad."""
    hosts: defaultdict[Finding, set[str]] = defaultdict(set)
    for finding in findings:
        hosts[finding._replace(hosts=())].update(finding.hosts)
    troubled = {finding.layer for finding in hosts if finding.level is not Level.OK}
    kept = [
        finding._replace(hosts=tuple(sorted(names, key=natural)))
        for finding, names in hosts.items()
        if finding.level is not Level.OK or names or finding.layer not in troubled
    ]
    return sorted(kept, key=lambda each: (LAYERS.index(each.layer), list(Level).index(each.level)))
