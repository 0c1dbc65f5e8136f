"""The pool's hosts: how each stands, and whether it takes jobs."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from roost.admin import managers
from roost.pools.base import Capability
from roostd.ads import text_of
from roostd.errors import RoostError
from roostd.query import Query, Table
from roostd.tables import natural

if TYPE_CHECKING:
    from roost.pools.base import Pool
    from roostd.lang.classad import Ad

_OF_MASTERS = ("Roles", "Address", "Approved", "RoostVersion", "CertificateExpires", *managers.ATTRIBUTES)
_OF_MACHINES = (
    *("Name", "State", "Activity", "Paused", "Reclaimed", "SetAside"),
    *("RunningJobs", "Cpus", "TotalCpus", "Problems"),
)


class Order(Enum):
    DRAIN = "drain"
    PAUSE = "pause"
    RESUME = "resume"
    APPROVE = "approve"
    RECLAIM = "reclaim"
    LEND = "lend"

    @property
    def needs(self) -> Capability:
        undone = {Order.RESUME: Order.DRAIN, Order.LEND: Order.RECLAIM}
        return Capability[undone.get(self, self).name]


class Result(NamedTuple):
    done: list[str]
    problems: list[str]


class _Startd(NamedTuple):
    host: str
    own_name: str  # one of several machines on a host, as in the sample pool, reads settings under this


_SETTINGS: dict[Order, dict[str, str | None]] = {
    Order.DRAIN: {"DRAIN": "true"},
    Order.PAUSE: {"PAUSE": "true"},
    # Reading its settings again also brings back a machine that was set aside.
    Order.RESUME: {"DRAIN": None, "PAUSE": None},
    Order.RECLAIM: {"RECLAIMED": "true"},
    Order.LEND: {"RECLAIMED": None},
}


async def list_nodes(pool: Pool) -> list[Ad]:
    """A row for each host and each machine. A host that runs no jobs has the state "Up"."""
    daemons, machines = await asyncio.gather(
        pool.query(Table.DAEMONS, Query()), pool.query(Table.MACHINES, Query(attrs=_OF_MACHINES))
    )
    nodes = {text_of(ad, "Name"): {**ad, "Problems": problems_of(ad)} for ad in machines.rows}
    for master in filter(is_master, daemons.rows):
        host = text_of(master, "Host")
        if is_gone(master):
            nodes.pop(host, None)
        elif host:
            node = nodes.setdefault(host, {"Name": host, "State": "Up"})
            node.update({name: master[name] for name in _OF_MASTERS if name in master})
            node["Problems"] = [*problems_of(master), *problems_of(node)]
            if master["State"] == "Silent" or master.get("Approved") is False:
                node["State"] = "Silent" if master["State"] == "Silent" else "Unapproved"
    return [nodes[name] for name in sorted(nodes, key=natural)]


def is_master(daemon: Ad) -> bool:
    return text_of(daemon, "Name").partition("@")[0] == "master"


def is_gone(daemon: Ad) -> bool:
    """Of a host that was removed, which the collector remembers for a while."""
    return daemon["State"] == "Silent" and daemon.get("Approved") is False


def problems_of(ad: Ad) -> list[str]:
    listed = ad.get("Problems")
    return [str(problem) for problem in listed] if isinstance(listed, list) else []


async def give_order(pool: Pool, order: Order, names: Iterable[str]) -> Result:
    """A machine of the connected host takes its order even while the manager is down."""
    if order.needs in pool.missing:
        raise pool.unable(order.needs)
    if order is Order.APPROVE:
        return await _approve(pool, names)
    names, startds = list(names), await _startds_here(pool)
    if not all(_find(name, startds) for name in names):
        startds = await _every_startd(pool) | startds

    async def switch(name: str) -> None:
        host, own_name = startds[_among(name, startds, "machine that runs jobs")]
        for setting, value in _SETTINGS[order].items():
            await pool.configure(f"{own_name}.{setting}" if own_name else setting, value, host)

    return await for_each(names, switch)


async def machines_here(pool: Pool) -> list[str]:
    """Those of the connected host: usually one, and none if it runs no jobs."""
    return sorted(await _startds_here(pool), key=natural)


async def _startds_here(pool: Pool) -> dict[str, _Startd]:
    """From its settings, since the list of daemons comes from the manager."""
    settings = {setting.name.upper(): setting.value for setting in await pool.settings()}
    host = settings.get("FULL_HOSTNAME", "")
    daemons = (word.partition(".") for word in settings.get("DAEMON_LIST", "").replace(",", " ").split())
    return {own or host: _Startd(host, own) for kind, _, own in daemons if kind.lower() == "startd"}


async def _every_startd(pool: Pool) -> dict[str, _Startd]:
    startds = {}
    for ad in (await pool.query(Table.DAEMONS, Query())).rows:
        kind, _, own_name = text_of(ad, "Name").partition("@")[0].partition(".")
        if kind == "startd":
            startds[text_of(ad, "Machine")] = _Startd(text_of(ad, "Host"), own_name)
    return startds


async def for_each(names: Iterable[str], work: Callable[[str], Awaitable[None]]) -> Result:
    """Side by side, so that a host that does not answer holds up no other."""

    async def attempt(name: str) -> str:
        try:
            await work(name)
        except RoostError as error:
            return str(error) if name in str(error) else f"{name}: {error}"
        return ""

    chosen = list(dict.fromkeys(names))
    problems = await asyncio.gather(*map(attempt, chosen))
    done = [name for name, problem in zip(chosen, problems, strict=True) if not problem]
    return Result(done, list(filter(None, problems)))


async def _approve(pool: Pool, names: Iterable[str]) -> Result:
    daemons = (await pool.query(Table.DAEMONS, Query())).rows
    approved = {text_of(ad, "Host"): ad.get("Approved") for ad in daemons if "Host" in ad}
    if not approved:
        raise RoostError("This pool is on one computer, so it has no host to approve.")
    waiting: list[str] = []

    async def choose(name: str) -> None:
        if approved[host := _among(name, approved, "host")] is False:
            waiting.append(host)

    result = await for_each(names, choose)
    if waiting:
        # It builds on the installer's list, which must go on counting as the plan grows.
        # A host that is down hears of it when it is back, so that is no problem.
        await pool.configure("APPROVED_HOSTS", ", ".join(["$(APPROVED_HOSTS)", *waiting]))
    return result


def _find(name: str, known: Iterable[str]) -> str:
    listed = sorted(known, key=natural)
    return next(
        (each for each in listed if name.lower() in (each.lower(), each.lower().partition(".")[0])), ""
    )


def _among(name: str, known: Iterable[str], what: str) -> str:
    if found := _find(name, known):
        return found
    raise RoostError(f"The pool has no {what} called {name}. `roost node list` shows what it has.")
