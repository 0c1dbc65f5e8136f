"""The engine for pools of Roost's own daemons."""

from __future__ import annotations

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from itertools import islice
from math import inf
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
from roost.pools.queues import HERE, Activity, Queues
from roost.troubles import TROUBLED, why_down
from roostd.errors import PoolUnavailable, RoostError
from roostd.jobs import Action, JobId
from roostd.presence import Spell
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
_OF_QUEUES = {table for table, holder in _HOLDERS.items() if holder == "schedd"}
_SCHEDDS = Query(
    constraint='substr(Name, 0, 7) == "schedd@" && Approved =!= false',
    attrs=("Name", "Host", "State", "Troubles"),
)
_CAUSES = {"Silent": "its host is silent", "Off": "its schedd is switched off"}
BATCH_JOBS = 2000
BATCH_BYTES = 4 << 20
BURST_SECONDS = 0.05  # a watch merges the changes of this long
SURVEY_SECONDS = 2.0  # between looks for a queue that is down
READ_ATTEMPTS = 3
RESTART_PATIENCE = 60.0  # for which `progress` keeps trying


def schedd_of(host: str | None) -> str:
    return f"schedd@{host}" if host else "schedd"


class BuiltinPool(Pool):
    def __init__(self, name: str, transport: Transport) -> None:
        self.name = name
        self.transport = transport
        self._links: dict[str, Link] = {}
        self._queues = Queues(self)
        self._dialling: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._failures: dict[str, PoolUnavailable] = {}
        self._reached = False

    async def close(self) -> None:
        for link in self._links.values():
            link.close()
        self._links.clear()
        await self.transport.close()

    @property
    def queues_down(self) -> Mapping[str, str]:
        return self._queues.down if self.every_queue else {}

    async def query(self, table: Table, query: Query) -> Page:
        if _HOLDERS[table] == "schedd":
            return await self._queues.query(table, query)
        return Page(**await self.read(_HOLDERS[table], "query", table=table, query=vars(query)))

    async def scan(self, table: Table, query: Query) -> AsyncGenerator[list[Ad]]:
        if _HOLDERS[table] != "schedd":
            yield (await self.query(table, query)).rows
            return
        async with aclosing(self._queues.scan(table, query)) as batches:
            async for rows in batches:
                yield rows

    async def survey_queues(self) -> tuple[str, dict[str, str]]:
        listed, schedds = await asyncio.gather(self.queues(), self.query(Table.DAEMONS, _SCHEDDS))
        return next(iter(listed), ""), dict.fromkeys(listed, "") | {
            str(row["Host"]): _CAUSES.get(str(row["State"]))
            or why_down("schedd", [row])
            or "its schedd is not answering"
            for row in schedds.rows
            if row["State"] != "Running" or row["Host"] not in listed
        }

    async def query_queue(self, host: str, table: Table, query: Query) -> Page:
        return Page(**await self.read(schedd_of(host), "query", table=table, query=vars(query)))

    async def summarize_queue(self, host: str) -> Activity:
        answer = await self.read(schedd_of(host), "summary")
        return answer["users"], answer["finished"]

    async def scan_queue(self, host: str, table: Table, query: Query) -> AsyncGenerator[list[Ad]]:
        for attempts_left in reversed(range(READ_ATTEMPTS)):
            link = await self._link(schedd_of(host))
            try:
                async with aclosing(link.stream("scan", table=table, query=vars(query))) as answers:
                    async for answer in answers:
                        attempts_left = 0  # rows that have been handed over cannot be taken back
                        yield answer["rows"]
                return
            except PoolUnavailable as error:
                if not attempts_left:
                    raise await self._with_cause(schedd_of(host), error) from None

    async def watch(self, cursor: str = "") -> AsyncGenerator[Change]:
        cursors = {daemon: seen for daemon, _, seen in (part.partition("=") for part in cursor.split())}
        polls: dict[str, asyncio.Task[Message]] = {}
        queues, clock = self._queues, asyncio.get_running_loop().time
        survey_at = 0.0 if self.every_queue else inf
        try:
            while True:
                tables: set[Table] = set()
                if clock() >= survey_at:
                    survey_at = inf
                    if await queues.survey() and cursors:
                        tables |= _OF_QUEUES
                hosts = {schedd_of(host): host for host in (queues.answering if self.every_queue else [HERE])}
                for daemon in {"master", "collector", *hosts} - polls.keys():
                    polls[daemon] = asyncio.create_task(
                        self.read(daemon, "changes", cursor=cursors.get(daemon, ""))
                    )
                if self.queues_down:  # nothing announces that one is back
                    survey_at = min(survey_at, clock() + SURVEY_SECONDS)
                # Without a cursor, all answer at once.
                when = asyncio.FIRST_COMPLETED if cursors else asyncio.FIRST_EXCEPTION
                patience = 0 if tables else None if survey_at == inf else survey_at - clock()
                await asyncio.wait(polls.values(), timeout=patience, return_when=when)
                for daemon in [daemon for daemon, poll in polls.items() if poll.done()]:
                    try:
                        answer = polls.pop(daemon).result()
                    except RoostError as error:
                        if not daemon.startswith("schedd"):
                            raise
                        if daemon in hosts:
                            queues.lose(hosts[daemon], error)
                        tables |= _OF_QUEUES
                    else:
                        cursors[daemon] = answer["cursor"]
                        tables.update(map(Table, answer["tables"]))
                if self.every_queue and Table.DAEMONS in tables:
                    survey_at = 0
                if tables:
                    yield Change(
                        frozenset(tables), " ".join(f"{daemon}={seen}" for daemon, seen in cursors.items())
                    )
                await asyncio.sleep(BURST_SECONDS)
        finally:
            for poll in polls.values():
                poll.cancel()
            await asyncio.gather(*polls.values(), return_exceptions=True)

    async def summary(self) -> Summary:
        (users, finished), totals = await self._queues.summary(), await self.read("collector", "summary")
        jobs = sum(map(Counter, users.values()), Counter[str]())
        del jobs["Cpus"]
        return Summary(dict(jobs), users, finished, totals["slots"], totals["cores"], totals["machines"])

    async def submit(self, description: Description) -> Submitted:
        cluster = (await self.read("schedd", "begin_submit"))["cluster"]
        link, count = self._links["schedd"], 0
        answer: Message = {}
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
                answer = await self._commit(link, cluster, held)
        finally:
            if sending:
                sending.cancel()
            link.notify("abort_submit", cluster=cluster)  # nothing, once it is committed
        return Submitted(cluster, count, tuple(answer.get("notes", ())))

    async def _job_batches(
        self, description: Description, cluster: int
    ) -> AsyncGenerator[tuple[Ad, list[Ad]]]:
        expansion = description.expand(cluster)
        for first in expansion.jobs:
            more = min(BATCH_JOBS - 1, BATCH_BYTES // len(dumps(first)))
            yield expansion.shared, [first, *islice(expansion.jobs, more)]
            await asyncio.sleep(0)

    async def _commit(self, link: Link, cluster: int, batch: dict[str, Any]) -> Message:
        try:
            return await link.call("submit", cluster=cluster, last=True, **batch)
        except PoolUnavailable as error:
            raise PoolUnavailable(
                f"{error} The jobs were stored whole or not at all: "
                f"look for cluster {cluster} in `roost q` and `roost history` before you submit again."
            ) from None

    async def act(self, action: Action, jobs: Query, reason: str = "") -> Outcome:
        return await self._change("act", jobs, action=action, reason=reason)

    async def edit(self, jobs: Query, changes: Mapping[str, str]) -> Outcome:
        return await self._change("edit", jobs, changes=dict(changes))

    async def checkpoint(self, jobs: Query) -> Outcome:
        return await self._change("checkpoint", jobs)

    async def migrate(self, jobs: Query, machine: str) -> Outcome:
        return await self._change("migrate", jobs, machine=machine)

    async def rollback(self, jobs: Query, number: int | None = None) -> Outcome:
        return await self._change("rollback", jobs, number=number)

    async def prune(self, jobs: Query, keep: int = 1) -> Outcome:
        return await self._change("prune", jobs, keep=keep)

    async def _change(self, op: str, jobs: Query, **arguments: object) -> Outcome:
        async def ask(host: str, part: Query) -> Outcome:
            return Outcome(**await self.write(schedd_of(host), op, query=vars(part), **arguments))

        return await self._queues.change(jobs, ask)

    async def image_stores(self) -> list[Ad]:
        servers = (await self.read("collector", "image_servers"))["servers"]
        spool = (await self.read("schedd", "spool_space"))["ad"]
        return [*({**server, "Kind": "server"} for server in servers), {**spool, "Kind": "spool"}]

    async def flocks(self) -> list[Ad]:
        return list((await self.read("schedd", "flocks"))["pools"])

    def progress(self, ids: tuple[str, ...]) -> AsyncGenerator[Tally]:
        if any("@" in name for name in ids):
            return self._queues.progress(ids)
        return self.follow_queue(HERE, ids)

    async def follow_queue(self, host: str, ids: tuple[str, ...]) -> AsyncGenerator[Tally]:
        clock = asyncio.get_running_loop().time
        tally: Tally | None = None
        give_up_at: float | None = None
        while tally is None or not tally.settled:
            try:
                tally = Tally(*(await self.read(schedd_of(host), "progress", ids=ids, seen=tally))["tally"])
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
            **await self.read(
                schedd_of(job.host), "output", job=str(job), attribute=attribute, offset=offset, limit=limit
            )
        )

    async def events(self, job: JobId) -> list[JobEvent]:
        answer = await self.read(schedd_of(job.host), "events", job=str(job))
        return [JobEvent(*event) for event in answer["events"]]

    async def workflow_file(self, job: JobId, path: str, offset: int = 0, limit: int = CHUNK_BYTES) -> Chunk:
        part = {"path": path, "offset": offset, "limit": limit}
        return Chunk(**await self.read(schedd_of(job.host), "workflow_file", job=str(job), **part))

    async def shell(self, job: JobId, command: tuple[str, ...] = ()) -> int:
        place = await self.read(schedd_of(job.host), "whereabouts", job=str(job))
        if "host" not in place:
            return await self.transport.run_in_terminal(command, place["cwd"], place["env"])
        from roost.pools.terminal import run_over_ssh

        there = ["roost", "--pool", "installed", "shell", place["job"], "--", *command]
        return run_over_ssh(place["host"], await self._ssh_options(job), there)

    async def _ssh_options(self, job: JobId) -> list[str]:
        """With which the user's own ssh reaches the host that runs their job."""
        return []

    async def fetch(self, job: JobId) -> list[Path]:
        """Nothing is uploaded to a pool on this host, so its results are in place already."""
        return []

    async def samples(self, start: float, end: float, points: int) -> list[Sample]:
        answer = await self.read("collector", "samples", start=start, end=end, points=points)
        return [Sample(*sample) for sample in answer["samples"]]

    async def timeline(self, machine: str, start: float) -> list[StateChange]:
        answer = await self.read("collector", "timeline", machine=machine, start=start)
        return [StateChange(*change) for change in answer["changes"]]

    async def presence(self, machine: str, start: float) -> list[Spell]:
        answer = await self.read("collector", "presence", machine=machine, start=start)
        return [Spell(*spell) for spell in answer["spells"]]

    async def queues(self) -> list[str]:
        return list((await self.read("master", "queues"))["hosts"])

    async def settings(self, host: str = "") -> list[Setting]:
        answer = await self.read("master", "describe_settings", host=host)
        return [Setting(**row) for row in answer["settings"]]

    async def configure(self, name: str, value: str | None, host: str = "") -> list[str]:
        return list((await self.write("master", "configure", name=name, value=value, host=host))["problems"])

    async def configure_all(self, changes: Mapping[str, str | None], host: str = "") -> list[str]:
        answer = await self.write("master", "configure_all", changes=dict(changes), host=host)
        return list(answer["problems"])

    async def reconfigure(self, host: str = "") -> None:
        await self.write("master", "reread", host=host)

    async def daemon_log(self, daemon: str, offset: int = 0, limit: int = CHUNK_BYTES) -> Chunk:
        return Chunk(**await self.read("master", "read_log", daemon=daemon, offset=offset, limit=limit))

    async def restart_daemon(self, daemon: str) -> None:
        await self.write("master", "restart", daemon=daemon)

    async def switch_daemon(self, daemon: str, on: bool) -> None:
        await self.write("master", "switch", daemon=daemon, on=on)

    async def priorities(self) -> list[Ad]:
        return list((await self.read("collector", "priorities"))["users"])

    async def set_priority_factor(self, user: str, factor: float) -> None:
        await self.write("collector", "set_priority_factor", user=user, factor=factor)

    async def reset_usage(self, user: str) -> None:
        await self.write("collector", "reset_usage", user=user)

    async def read(self, daemon: str, op: str, /, **arguments: Any) -> Message:
        """A request that does no harm when repeated, so that a daemon's restart goes unnoticed."""
        for _ in range(READ_ATTEMPTS - 1):
            link = await self._link(daemon)
            with suppress(PoolUnavailable):
                return await link.call(op, **arguments)
        link = await self._link(daemon)
        try:
            return await link.call(op, **arguments)
        except PoolUnavailable as error:
            raise await self._with_cause(daemon, error) from None

    async def _with_cause(self, daemon: str, loss: PoolUnavailable) -> PoolUnavailable:
        """One that dies as it starts takes connections and drops them. Its master knows why."""
        with suppress(RoostError, asyncio.TimeoutError):
            if daemon != "master" and loss.since is None:
                troubled = await asyncio.wait_for(self.query(Table.DAEMONS, TROUBLED), SURVEY_SECONDS)
                if cause := why_down(daemon, troubled.rows):
                    return PoolUnavailable(cause)
        return loss

    async def write(self, daemon: str, op: str, /, **arguments: Any) -> Message:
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
