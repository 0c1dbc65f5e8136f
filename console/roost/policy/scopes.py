"""Which policy is in force on a machine or on the pool, and where a change to it has to be stored."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from roost.install.places import LOCAL_FILE
from roost.policy.rules import NAMES, Policy, overlaid
from roost.pools.base import Pool, Setting
from roostd.ads import text_of
from roostd.errors import RoostError
from roostd.query import Query, Table

_HOSTS_OWN_FILE = "set.conf"  # which is read after the pool's; the plan's local file is read before
_HOSTS_AT_ONCE = 16
_HOSTS_TRIED = 8  # for one that follows the pool


class Scope(NamedTuple):
    """One machine, or with no name the whole pool."""

    machine: str
    host: str
    policy: Policy
    own: dict[str, str]  # what is set for this machine alone, and outlasts a change to the pool's policy
    planned: bool  # the install plan gave it a policy, which one that is set for the pool replaces
    stored_as: dict[str, str]  # for each of `NAMES`, the name under which nothing hides it

    @property
    def title(self) -> str:
        return self.machine or "the whole pool"

    def under(self, changed: Scope, policy: Policy) -> Policy:
        """What this machine would follow if that scope had this policy."""
        if changed.machine:
            return policy if changed.machine == self.machine else self.policy
        return self.policy.changed(policy.settings | self.own)


class Scopes:
    """Reads each host's settings once, so make another to see a change."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._places: dict[str, tuple[str, str]] | None = None
        self._settings: dict[str, list[Setting]] = {}

    async def of(self, machine: str = "") -> Scope:
        places = await self._startds()
        if machine:
            host, prefix = places.get(machine, ("", ""))
            return _scope(machine, host, prefix, await self._settings_of(host))
        # A host shows only the settings that win there, so the pool's are those of one that has no others.
        hosts = list(dict.fromkeys(host for host, _ in places.values() if host))
        for host in hosts[:_HOSTS_TRIED]:
            try:
                scope = _scope("", host, "", await self._settings_of(host))
            except RoostError:
                continue
            if not (scope.own or scope.planned):
                return scope._replace(host="")
        return _scope("", "", "", await self._settings_of(""))

    async def of_each(self, machines: Iterable[str]) -> dict[str, Scope]:
        """A machine whose host does not answer is left out."""
        await self.of()
        found: dict[str, Scope] = {}
        waiting = iter(names := list(machines))

        async def read() -> None:
            for name in waiting:
                try:
                    found[name] = await self.of(name)
                except RoostError:
                    continue

        await asyncio.gather(*(read() for _ in range(_HOSTS_AT_ONCE)))
        return {name: found[name] for name in names if name in found}

    async def _startds(self) -> dict[str, tuple[str, str]]:
        """Each machine's host, and the prefix of its settings if that host plays several."""
        if self._places is None:
            query = Query(text="startd", attrs=("Name", "Machine", "Host"))
            self._places = {
                text_of(ad, "Machine"): (text_of(ad, "Host"), name.partition(".")[2])
                for ad in (await self._pool.query(Table.DAEMONS, query)).rows
                if (name := text_of(ad, "Name").partition("@")[0]).partition(".")[0] == "startd"
            }
        return self._places

    async def _settings_of(self, host: str) -> list[Setting]:
        if host not in self._settings:
            self._settings[host] = await self._pool.settings(host)
        return self._settings[host]


def _scope(machine: str, host: str, prefix: str, settings: Sequence[Setting]) -> Scope:
    def layer(lead: str) -> dict[str, Setting]:
        named = ((each.name.upper(), each) for each in settings)
        return {name.removeprefix(lead): each for name, each in named if name.startswith(lead)}

    of_startds, of_machine = layer("STARTD."), layer(f"{prefix.upper()}.") if prefix else {}
    written: dict[str, str] = {}
    files: dict[str, str] = {}
    for each in (layer(""), of_startds, of_machine):
        written = overlaid(written, {name: setting.raw for name, setting in each.items()})
        files |= {name: setting.source.rpartition(":")[0] for name, setting in each.items() if name in NAMES}
    own = {
        name: written[name]
        for name, file in files.items()
        if name in of_machine or (host and os.path.basename(file) == _HOSTS_OWN_FILE)
    }
    stored_as = {
        name: f"{prefix}.{name}" if prefix else f"STARTD.{name}" if name in of_startds else name
        for name in NAMES
    }
    return Scope(machine, host, Policy(written), own, LOCAL_FILE in files.values(), stored_as)
