"""Starting, stopping and reconfiguring daemons, on any number of hosts."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Literal

from roost.admin.nodes import Result, for_each, is_gone, is_master
from roostd.ads import text_of
from roostd.query import Query, Table

if TYPE_CHECKING:
    from roost.pools.base import Pool
    from roostd.lang.classad import Ad

Order = Literal["start", "stop", "restart"]


async def list_daemons(pool: Pool, patterns: Sequence[str] = ()) -> list[Ad]:
    """A pattern is a daemon's name, its kind or its host, and may have wildcards."""

    def is_wanted(daemon: Ad) -> bool:
        names = [*_names(daemon), *_full_name(daemon).split("@")]
        return any(_matches(pattern, names) for pattern in patterns)

    rows = (await pool.query(Table.DAEMONS, Query())).rows
    return [ad for ad in rows if not is_gone(ad) and (not patterns or is_wanted(ad))]


async def give_order(pool: Pool, order: Order, patterns: Sequence[str]) -> Result:
    """A name with no host is the connected host's daemon. Wildcards pass over the masters."""
    known = [ad for ad in await list_daemons(pool) if not is_master(ad)]
    names = [
        name
        for pattern in patterns
        for name in [text_of(ad, "Name") for ad in known if _matches(pattern, _names(ad))] or [pattern]
    ]

    async def one(name: str) -> None:
        await (
            pool.restart_daemon(name) if order == "restart" else pool.switch_daemon(name, order == "start")
        )

    # The collector carries the orders to other hosts, so it is the last to go.
    carriers = [name for name in names if name.startswith("collector")]
    first = await for_each((name for name in names if name not in carriers), one)
    last = await for_each(carriers, one)
    return Result(first.done + last.done, first.problems + last.problems)


async def reconfigure(pool: Pool, hosts: Sequence[str] = ()) -> Result:
    """With no `hosts`, all."""
    masters = [] if hosts else filter(is_master, await list_daemons(pool))
    return await for_each([*hosts, *map(host_of, masters)], pool.reconfigure)


def host_of(daemon: Ad) -> str:
    return text_of(daemon, "Host") or text_of(daemon, "Machine")


def _full_name(daemon: Ad) -> str:
    """With its host, which a pool on one computer leaves out."""
    name = text_of(daemon, "Name")
    return name if "@" in name else f"{name}@{host_of(daemon)}"


def _names(daemon: Ad) -> list[str]:
    return [text_of(daemon, "Name"), _full_name(daemon)]


def _matches(pattern: str, names: Sequence[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for name in names)
