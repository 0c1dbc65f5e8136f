"""Looking at a saved pool by way of its standby, while the host that its name leads to is out."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from roost.cli.output import tell
from roost.cli.parser import connect
from roost.pools import catalog
from roostd.errors import PoolUnavailable
from roostd.query import Query, Table

if TYPE_CHECKING:
    from roost.pools.base import Pool


@asynccontextmanager
async def connect_by_any_host(args: Namespace) -> AsyncIterator[Pool]:
    """Not for a verb that is given a job's ID or changes "this host": both mean another thing there."""
    async with connect(args) as pool:
        standby = catalog.standby_of(pool.name)
        if not (standby and (loss := await _loss_of(pool))):
            yield pool
            return
    tell(f"{loss}\nGoing on with {standby}.")
    async with catalog.open_pool(standby, args.ssh_config) as pool:
        yield pool


async def _loss_of(pool: Pool) -> PoolUnavailable | None:
    try:
        await pool.query(Table.DAEMONS, Query(limit=1))
    except PoolUnavailable as error:
        return error
    return None
