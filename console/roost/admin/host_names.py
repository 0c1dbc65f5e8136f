"""Many hosts in few words."""

from __future__ import annotations

import re
from collections.abc import Iterable

from roostd.tables import natural

_NUMBERED = re.compile(r"(.*?)([0-9]+)([^0-9]*)")


def in_ranges(names: Iterable[str]) -> str:
    """`lab[01-30], node1, node2`: as a plan or `--host` would take them."""
    runs: list[list[str]] = []
    for name in sorted(set(names), key=natural):
        if runs and name == _successor(runs[-1][-1]):
            runs[-1].append(name)
        else:
            runs.append([name])
    return ", ".join(map(_folded, runs))


def _successor(name: str) -> str:
    found = _NUMBERED.fullmatch(name)
    return f"{found[1]}{int(found[2]) + 1:0{len(found[2])}}{found[3]}" if found else ""


def _folded(run: list[str]) -> str:
    first, last = _NUMBERED.fullmatch(run[0]), _NUMBERED.fullmatch(run[-1])
    return f"{first[1]}[{first[2]}-{last[2]}]{first[3]}" if run[2:] and first and last else ", ".join(run)
