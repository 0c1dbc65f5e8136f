"""The engine for pools of Roost's own daemons."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

from roost.pools.base import (
    CHUNK_BYTES,
    Change,
    Chunk,
    JobEvent,
    Outcome,
    Page,
    Pool,
    Sample,
    Setting,
    StateChange,
    Stream,
    Submitted,
    Summary,
    Tally,
)
from roostd.errors import PoolUnavailable
from roostd.jobs import Action, JobId
from roostd.query import Query, Table
from roostd.wire.codec import dumps
from roostd.wire.link import Link

if TYPE_CHECKING:
    from pathlib import Path

    from roost.pools.transport import Transport
    from roostd.lang.classad import Ad
    from roostd.lang.submit import Description
    from roostd.wire.framing import Message

_HOLDERS = {
    Table.JOBS: "schedd",
    Table.HISTORY: "schedd",
    Table.BATCHES: "schedd",
    Table.SLOTS: "collector",
    Table.MACHINES: "collector",
    Table.DAEMONS: "master",
}
BATCH_JOBS = 2000
BATCH_BYTES = 4 << 20
BURST_SECONDS = 0.05  # a watch merges the changes of this long
READ_ATTEMPTS = 3
RESTART_PATIENCE = 60.0  # for which `progress` keeps trying


class BuiltinPool(Pool):
    def __init__(self, name: str, transport: Transport) -> None:
        self.name = name
        self.transport = transport
        self._links: dict[str, Link] = {}
        self._dialling = {daemon: asyncio.Lock() for daemon in _HOLDERS.values()}
        self._failures: dict[str, PoolUnavailable] = {}
        self._reached = False

    async def close(self) -> None:
        for link in self._links.values():
            link.close()
        self._links.clear()
        await self.transport.close()

    async def query(self, table: Table, query: Query) -> Page:
        return Page(**await self._read(_HOLDERS[table], "query", table=table, query=vars(query)))

    async def scan(self, table: Table, query: Query) -> AsyncGenerator[list[Ad]]:
        if _HOLDERS[table] != "schedd":
            yield (await self.query(table, query)).rows
            return
        for attempts_left in reversed(range(READ_ATTEMPTS)):
            link = await self._link("schedd")
            try:
                async with aclosing(link.stream("scan", table=table, query=vars(query))) as answers:
                    async for answer in answers:
                        attempts_left = 0  # rows that have been handed over cannot be taken back
                        yield answer["rows"]
                return
            except PoolUnavailable:
                if not attempts_left:
                    raise

    async def watch(self, cursor: str = "") -> AsyncGenerator[Change]:
        cursors = {daemon: seen for daemon, _, seen in (part.partition("=") for part in cursor.split())}
        polls: dict[str, asyncio.Task[Message]] = {}
        try:
            while True:
                for daemon in self._dialling.keys() - polls.keys():
                    polls[daemon] = asyncio.create_task(
                        self._read(daemon, "changes", cursor=cursors.get(daemon, ""))
                    )
                # Without a cursor, all three answer at once.
                when = asyncio.FIRST_COMPLETED if cursors else asyncio.FIRST_EXCEPTION
                await asyncio.wait(polls.values(), return_when=when)
                tables: set[Table] = set()
                for daemon in [daemon for daemon, poll in polls.items() if poll.done()]:
                    answer = polls.pop(daemon).result()
                    cursors[daemon] = answer["cursor"]
                    tables.update(map(Table, answer["tables"]))
                yield Change(
                    frozenset(tables), " ".join(f"{daemon}={seen}" for daemon, seen in cursors.items())
                )
                await asyncio.sleep(BURST_SECONDS)
        finally:
            for poll in polls.values():
                poll.cancel()
            await asyncio.gather(*polls.values(), return_exceptions=True)

    async def summary(self) -> Summary:
        queue, totals = await self._read("schedd", "summary"), await self._read("collector", "summary")
        jobs = sum(map(Counter, queue["users"].values()), Counter[str]())
        del jobs["Cpus"]
        return Summary(
            dict(jobs),
            queue["users"],
            queue["finished"],
            totals["slots"],
            totals["cores"],
            totals["machines"],
        )

    async def submit(self, description: Description) -> Submitted:
        cluster = (await self._read("schedd", "begin_submit"))["cluster"]
        link, count = self._links["schedd"], 0
        sending: asyncio.Future[Message] | None = None
        try:
            # One batch is held back, to go with the commit. So a small submit is a single request.
            held: dict[str, Any] = {}
            async with aclosing(self._job_batches(description, cluster)) as batches:
                async for shared, jobs in batches:
                    if held:
                        if sending:
                            await sending
                        sending = link.call("submit", cluster=cluster, last=False, **held)
                    held = {"jobs": jobs} if count else {"jobs": jobs, "shared": shared}
                    count += len(jobs)
            if sending:
                await sending
            if count:
                await self._commit(link, cluster, held)
        finally:
            if sending:
                sending.cancel()
            link.notify("abort_submit", cluster=cluster)  # nothing, once it is committed
        return Submitted(cluster, count)

    async def _job_batches(
        self, description: Description, cluster: int
    ) -> AsyncGenerator[tuple[Ad, list[Ad]]]:
        expansion = description.expand(cluster)
        for first in expansion.jobs:
            more = min(BATCH_JOBS - 1, BATCH_BYTES // len(dumps(first)))
            yield expansion.shared, [first, *islice(expansion.jobs, more)]
            await asyncio.sleep(0)

    async def _commit(self, link: Link, cluster: int, batch: dict[str, Any]) -> None:
        try:
            await link.call("submit", cluster=cluster, last=True, **batch)
        except PoolUnavailable as error:
            raise PoolUnavailable(
                f"{error} The jobs were stored whole or not at all: "
                f"look for cluster {cluster} in `roost q` and `roost history` before you submit again."
            ) from None

    async def act(self, action: Action, jobs: Query, reason: str = "") -> Outcome:
        return Outcome(**await self._write("schedd", "act", action=action, query=vars(jobs), reason=reason))

    async def edit(self, jobs: Query, changes: Mapping[str, str]) -> Outcome:
        return Outcome(**await self._write("schedd", "edit", query=vars(jobs), changes=dict(changes)))

    async def progress(self, ids: tuple[str, ...]) -> AsyncGenerator[Tally]:
        clock = asyncio.get_running_loop().time
        tally: Tally | None = None
        give_up_at: float | None = None
        while tally is None or not tally.settled:
            try:
                tally = Tally(*(await self._read("schedd", "progress", ids=ids, seen=tally))["tally"])
            except PoolUnavailable:
                give_up_at = give_up_at or clock() + RESTART_PATIENCE
                if tally is None or clock() > give_up_at:
                    raise
                await asyncio.sleep(0.5)
            else:
                give_up_at = None
                yield tally

    async def output(self, job: JobId, stream: Stream, offset: int = 0, limit: int = CHUNK_BYTES) -> Chunk:
        attribute = "Err" if stream == "stderr" else "Out"
        return Chunk(
            **await self._read(
                "schedd", "output", job=str(job), attribute=attribute, offset=offset, limit=limit
            )
        )

    async def events(self, job: JobId) -> list[JobEvent]:
        return [JobEvent(*event) for event in (await self._read("schedd", "events", job=str(job)))["events"]]

    async def shell(self, job: JobId, command: tuple[str, ...] = ()) -> int:
        place = await self._read("schedd", "whereabouts", job=str(job))
        return await self.transport.run_in_terminal(command, place["cwd"], place["env"])

    async def fetch(self, job: JobId) -> list[Path]:
        """Nothing is uploaded to a pool on this host, so its results are in place already."""
        return []

    async def samples(self, start: float, end: float, points: int) -> list[Sample]:
        answer = await self._read("collector", "samples", start=start, end=end, points=points)
        return [Sample(*sample) for sample in answer["samples"]]

    async def timeline(self, machine: str, start: float) -> list[StateChange]:
        answer = await self._read("collector", "timeline", machine=machine, start=start)
        return [StateChange(*change) for change in answer["changes"]]

    async def queues(self) -> list[str]:
        return list((await self._read("master", "queues"))["hosts"])

    async def settings(self, host: str = "") -> list[Setting]:
        answer = await self._read("master", "describe_settings", host=host)
        return [Setting(**row) for row in answer["settings"]]

    async def configure(self, name: str, value: str | None, host: str = "") -> list[str]:
        return list((await self._write("master", "configure", name=name, value=value, host=host))["problems"])

    async def reconfigure(self, host: str = "") -> None:
        await self._write("master", "reread", host=host)

    async def daemon_log(self, daemon: str, offset: int = 0, limit: int = CHUNK_BYTES) -> Chunk:
        return Chunk(**await self._read("master", "read_log", daemon=daemon, offset=offset, limit=limit))

    async def restart_daemon(self, daemon: str) -> None:
        await self._write("master", "restart", daemon=daemon)

    async def switch_daemon(self, daemon: str, on: bool) -> None:
        await self._write("master", "switch", daemon=daemon, on=on)

    async def _read(self, daemon: str, op: str, /, **arguments: Any) -> Message:
        """A request that does no harm when repeated, so that a daemon's restart goes unnoticed."""
        for _ in range(READ_ATTEMPTS - 1):
            link = await self._link(daemon)
            with suppress(PoolUnavailable):
                return await link.call(op, **arguments)
        return await self._write(daemon, op, **arguments)

    async def _write(self, daemon: str, op: str, /, **arguments: Any) -> Message:
        return await (await self._link(daemon)).call(op, **arguments)

    async def _link(self, daemon: str) -> Link:
        earlier = self._failures.get(daemon)
        async with self._dialling[daemon]:
            link = self._links.get(daemon)
            if link is None or link.closed:
                if (failure := self._failures.get(daemon)) and failure is not earlier:
                    raise failure  # those who waited for a slow attempt do not each repeat it
                try:
                    streams = await self.transport.connect(daemon, start=not self._reached)
                except PoolUnavailable as error:
                    self._failures[daemon] = error
                    raise
                link = self._links[daemon] = Link(*streams, f"the {daemon} of {self.name}").greet()
                self._reached = True
            return link
