"""Merging two managers' copies of `pool.conf`, so that a change made on either is kept.

A comment in the file records when each line was written. For one name the later change wins, and lines that
add to a name, as an approval does, all count. Merging in any order, any number of times, gives one text.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from roostd.errors import NewerFormat, RoostError
from roostd.stored_settings import HEADER

FORMAT = 1
_MARK = "# History, for the other manager: "


class Change(NamedTuple):
    at: int  # in microseconds, and after every change that its writer knew of, whatever the clocks say
    name: str
    line: str  # empty if the name was forgotten

    @property
    def replaces(self) -> bool:
        return not self.line or ("=" in self.line and f"$({self.name}" not in self.line.lower())


def has_history(text: str) -> bool:
    return any(line.startswith(_MARK) for line in text.splitlines())


def stamped(text: str, now: float) -> str:
    """Records what has changed since the last time. Lines from before any history count as the oldest."""
    changes = _recorded(text)
    at = max([int(now * 1e6), *(change.at for change in changes)]) if has_history(text) else 0
    before = _by_name(change.line for change in changes)
    after = _by_name(text.splitlines())
    for name in sorted(before):
        if after[name][: len(before[name])] != before[name]:
            before[name] = []
            changes.append(Change(at := at + 1, name, ""))
    for line in text.splitlines():
        if before[name := _name_in(line)]:
            del before[name][0]
        elif name:
            changes.append(Change(at := at + 1, name, line))
    return _written(changes)


def merged(ours: str, theirs: str) -> str:
    """Only what has been `stamped` counts."""
    return _written([*_recorded(ours), *_recorded(theirs)])


def _written(changes: Iterable[Change]) -> str:
    standing: dict[str, list[Change]] = {}
    for change in sorted(set(changes)):
        standing[change.name] = [change] if change.replaces else [*standing.get(change.name, ()), change]
    kept = sorted(change for each in standing.values() for change in each)
    history = json.dumps({"version": FORMAT, "changes": kept})
    return f"{HEADER}{_MARK}{history}\n" + "".join(f"{change.line}\n" for change in kept if change.line)


def _recorded(text: str) -> list[Change]:
    history = next((line for line in text.splitlines() if line.startswith(_MARK)), None)
    if history is None:
        return []
    try:
        found = json.loads(history.removeprefix(_MARK))
        if found["version"] > FORMAT:
            raise NewerFormat("The history in pool.conf", found["version"], FORMAT)
        return [Change(int(at), str(name), str(line)) for at, name, line in found["changes"]]
    except (ValueError, TypeError, KeyError):
        raise RoostError(
            f"The line of pool.conf that begins {_MARK.strip()!r} is damaged. Delete that line."
        ) from None


def _name_in(line: str) -> str:
    """Empty for a line that sets nothing of the pool's."""
    name = line.partition("=")[0].strip().lower()
    return "" if name.startswith("#") or name == "roost_settings_format" else name


def _by_name(lines: Iterable[str]) -> defaultdict[str, list[str]]:
    found = defaultdict(list)
    for line in lines:
        if name := _name_in(line):
            found[name].append(line)
    return found
