"""`Pool`, for HTCondor."""

from __future__ import annotations

import asyncio
import re
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from functools import cached_property, partial
from posixpath import join
from typing import TYPE_CHECKING

from roost.pools.base import (
    CHUNK_BYTES,
    Capability,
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
from roost.pools.htcondor import acting, batches, job_files, progress, queue
from roost.pools.htcondor.collector import Collector, kind_of, totals_of
from roost.pools.htcondor.history import History
from roost.pools.htcondor.hosts import Host
from roost.pools.htcondor.schedd import Schedd
from roost.pools.htcondor.tools import Call, Tools
from roost.pools.htcondor.watching import Watch, Watched
from roost.pools.queues import HERE, Activity, Queues
from roostd.ads import text_of
from roostd.errors import RoostError
from roostd.jobs import Action, JobId
from roostd.query import Query, Table

if TYPE_CHECKING:
    from pathlib import Path

    from roost.pools.htcondor.administration import Administration
    from roost.pools.htcondor.sampler import Sampler
    from roostd.dagman.launch import Launch
    from roostd.lang.classad import Ad
    from roostd.lang.submit import Description

MOST_WATCHED = 8  # queues; of a pool with more, a console shows the connected one
_OF_QUEUES = frozenset({Table.JOBS, Table.HISTORY, Table.BATCHES})
_COLLECTOR = " collector"  # no schedd has this name
_OTHERS_REST = 5.0
_BANNER = re.compile(r"-- Schedd: (\S+)")


class HtcondorPool(Pool):
    runs_dagman = True
    caveats = {  # noqa: RUF012
        Capability.DRAIN: "HTCondor lets each job run out its MaxJobRetirementTime, which may be 0, and then "
        "evicts it. No more start until the machine is resumed, or its startd restarts."
    }

    def __init__(self, name: str, host: Host) -> None:
        self.name = name
        self.missing: dict[Capability, str] = {
            Capability.CHECKPOINT: "HTCondor keeps no images to list or steer. A job can save its own state "
            "(checkpoint_exit_code), and goes on from that after `roost vacate`.",
            Capability.RECLAIM: "HTCondor has no order to reclaim a machine. An admin can drain it.",
            Capability.PAUSE: "HTCondor cannot pause a machine. Drain it, or suspend its jobs.",
            Capability.APPROVE: "HTCondor admits hosts by their tokens. See `condor_token_request_approve`.",
            Capability.FLOCK: "HTCondor pools flock by their own FLOCK_TO, FLOCK_FROM and tokens. "
            "Set those with `roost config set`.",
        }
        self.tools = Tools(host)
        self._collector = Collector(self.tools)
        self._queues = Queues(self)
        self._schedds: dict[str, tuple[Schedd, History]] = {}
        self._here = ""
        self._lost: dict[str, str] = {}  # the queues that a watch has found down

    async def close(self) -> None:
        for source in (self._collector, *(schedd for schedd, _ in self._schedds.values())):
            await source.answers.close()
        await self.tools.close()

    @property
    def queues_down(self) -> Mapping[str, str]:
        return self._queues.down if self.every_queue else {}

    async def query(self, table: Table, query: Query) -> Page:
        return await (self._queues.query if table in _OF_QUEUES else self._collector.page)(table, query)

    async def scan(self, table: Table, query: Query) -> AsyncGenerator[list[Ad]]:
        if table not in _OF_QUEUES:
            yield (await self.query(table, query)).rows
            return
        async with aclosing(self._queues.scan(table, query)) as scan:
            async for rows in scan:
                yield rows

    async def summary(self) -> Summary:
        (users, finished), slots = await asyncio.gather(self._queues.summary(), self._collector.standing())
        jobs = sum(map(Counter, users.values()), Counter[str]())
        del jobs["Cpus"]
        totals = totals_of(slots)
        return Summary(
            dict(jobs), users, finished, *(dict(totals[of]) for of in ("slots", "cores", "machines"))
        )

    async def watch(self, cursor: str = "") -> AsyncGenerator[Change]:
        """Nothing says what was missed, so a cursor gets every table too."""
        await self._look_around()
        watch, unheard = Watch(), {_COLLECTOR, HERE}
        sampling = asyncio.create_task(self._sampler.keep_up())
        try:
            while True:
                watch.keep(self._watched())
                name, news = await watch.next()
                tables = await self._heed(name, news)
                if not unheard:
                    yield Change(tables, "polled")
                elif not (unheard := unheard - {name}):
                    yield Change(frozenset(Table), "polled")
        finally:
            sampling.cancel()
            await asyncio.gather(sampling, watch.close(), return_exceptions=True)

    async def _look_around(self) -> None:
        from roost.pools.htcondor.administration import NOT_SETTABLE

        self._lost.clear()
        if self.every_queue:
            await self._queues.survey()
            self.every_queue = len(self._queues.hosts) <= MOST_WATCHED
        if (await self.tools.setting("ENABLE_PERSISTENT_CONFIG")).lower() != "true":
            self.missing[Capability.CONFIGURE] = NOT_SETTABLE

    def _watched(self) -> dict[str, Watched]:
        watched = {_COLLECTOR: Watched(self._collector, self._collector.pulse, frozenset(Table) - _OF_QUEUES)}
        for host in self._queues.hosts if self.every_queue else [HERE]:
            schedd, history = self._queue(host)
            own = Watched(schedd, partial(_pulse, schedd, history), _OF_QUEUES)
            watched[host] = own._replace(least_rest=_OTHERS_REST) if host else own
        return watched

    async def _heed(self, name: str, news: frozenset[Table] | RoostError) -> frozenset[Table]:
        """The tables to read again. Of several queues, one may be down."""
        if isinstance(news, RoostError):
            if name == _COLLECTOR:
                raise news
            self._queues.lose(name, news)
            self._lost[name or self._here] = str(news)
            return _OF_QUEUES
        if name != _COLLECTOR:
            self._lost.pop(name or self._here, None)
        in_doubt = name == _COLLECTOR or (name or self._here) in self._queues.down
        return news | _OF_QUEUES if self.every_queue and in_doubt and await self._queues.survey() else news

    async def queues(self) -> list[str]:
        here, hosts = await self.survey_queues()
        return sorted((host for host, cause in hosts.items() if not cause), key=lambda host: host != here)

    async def survey_queues(self) -> tuple[str, dict[str, str]]:
        names = [text_of(ad, "Name") for ad in await self._collector.daemon_ads() if kind_of(ad) == "schedd"]
        if not self._here:
            banner = await self.tools.text(Call.of(["condor_q", "-totals", "-limit", "1"]), check=False)
            self._here = found[1] if (found := _BANNER.search(banner)) else ""
        host = await self.tools.setting("FULL_HOSTNAME")
        here = self._here or next((name for name in names if name.rpartition("@")[2] == host), host)
        return here, dict.fromkeys(names, "") | {name or here: why for name, why in self._lost.items()}

    async def query_queue(self, host: str, table: Table, query: Query) -> Page:
        schedd, history = self._queue(host)
        if table is Table.BATCHES:
            return await batches.page(schedd, history, query)
        return await (history.page(query) if table is Table.HISTORY else queue.page(schedd, query))

    async def scan_queue(self, host: str, table: Table, query: Query) -> AsyncGenerator[list[Ad]]:
        schedd, history = self._queue(host)
        if table is Table.BATCHES:
            yield (await batches.page(schedd, history, query)).rows
            return
        async with aclosing(
            history.scan(query) if table is Table.HISTORY else queue.scan(schedd, query)
        ) as scan:
            async for rows in scan:
                yield rows

    async def summarize_queue(self, host: str) -> Activity:
        return await batches.summary(*self._queue(host))

    def follow_queue(self, host: str, ids: tuple[str, ...]) -> AsyncGenerator[Tally]:
        return progress.follow(*self._queue(host), ids)

    def progress(self, ids: tuple[str, ...]) -> AsyncGenerator[Tally]:
        return (
            self._queues.progress(ids) if any("@" in name for name in ids) else self.follow_queue(HERE, ids)
        )

    async def submit(self, description: Description) -> Submitted:
        from roost.pools.htcondor.submitting import submit

        return await submit(self, *self._queue(HERE), description)

    async def submit_workflow(self, launch: Launch) -> int:
        from roost.pools.htcondor import workflows

        return await workflows.submit(self, self._queue(HERE)[0], launch)

    async def retry_workflow(self, job: JobId, on_note: Callable[[str], object]) -> int:
        from roost.pools.htcondor import workflows

        return await workflows.retry(self, await self._queue_with_files(job), await self.job(job))

    async def workflow_file(self, job: JobId, path: str, offset: int = 0, limit: int = CHUNK_BYTES) -> Chunk:
        _, ad = await self._find(job)
        return await job_files.read_file(self.tools, join(text_of(ad, "Iwd"), path), offset, limit)

    async def act(self, action: Action, jobs: Query, reason: str = "") -> Outcome:
        return await self._queues.change(
            jobs, lambda host, part: acting.act(*self._queue(host), action, part, reason)
        )

    async def edit(self, jobs: Query, changes: Mapping[str, str]) -> Outcome:
        return await self._queues.change(
            jobs, lambda host, part: acting.edit(*self._queue(host), part, changes)
        )

    async def output(self, job: JobId, stream: Stream, offset: int = 0, limit: int = CHUNK_BYTES) -> Chunk:
        return await job_files.output(*await self._find(job), stream, offset, limit)

    async def events(self, job: JobId) -> list[JobEvent]:
        return await job_files.events(*await self._find(job))

    async def shell(self, job: JobId, command: tuple[str, ...] = ()) -> int:
        return await job_files.shell(*await self._find(job), command)

    async def fetch(self, job: JobId) -> list[Path]:
        return await self.tools.host.fetch(self, job)

    async def samples(self, start: float, end: float, points: int) -> list[Sample]:
        from roost.pools.htcondor import usage

        lives = []
        for host in self._queues.answering if self.every_queue else [HERE]:
            lives.append(await usage.lives(*self._queue(host), start))
        return usage.samples(lives, self._sampler.stretches(start, end), start, end, points)

    async def timeline(self, machine: str, start: float) -> list[StateChange]:
        return self._sampler.timeline(machine, start)

    def record(self, interval: float) -> AsyncGenerator[Sample]:
        return self._sampler.record(interval)

    async def settings(self, host: str = "") -> list[Setting]:
        return await self._admin.settings(host)

    async def configure(self, name: str, value: str | None, host: str = "") -> list[str]:
        """A built-in machine is drained by a setting. Here that one is an order."""
        if name == "DRAIN" and host:
            await self._admin.drain(host, on=value is not None)
        elif (name, value) != ("PAUSE", None):
            return await self.configure_all({name: value}, host)
        return []

    async def configure_all(self, changes: Mapping[str, str | None], host: str = "") -> list[str]:
        return await self._admin.configure(changes, host)

    async def reconfigure(self, host: str = "") -> None:
        await self._admin.reconfigure(host)

    async def daemon_log(self, daemon: str, offset: int = 0, limit: int = CHUNK_BYTES) -> Chunk:
        return await self._admin.log(daemon, offset, limit)

    async def restart_daemon(self, daemon: str) -> None:
        await self._admin.restart(daemon)

    async def switch_daemon(self, daemon: str, on: bool) -> None:
        await self._admin.switch(daemon, on)

    async def priorities(self) -> list[Ad]:
        return await self._admin.priorities()

    async def set_priority_factor(self, user: str, factor: float) -> None:
        await self._admin.set_priority_factor(user, factor)

    async def reset_usage(self, user: str) -> None:
        await self._admin.reset_usage(user)

    @cached_property
    def _admin(self) -> Administration:
        from roost.pools.htcondor.administration import Administration

        return Administration(self._collector)

    @cached_property
    def _sampler(self) -> Sampler:
        from roost.pools.htcondor.sampler import Sampler

        return Sampler(self._collector)

    def _queue(self, host: str) -> tuple[Schedd, History]:
        if host not in self._schedds:
            schedd = Schedd(self.tools, host)
            self._schedds[host] = schedd, History(schedd)
        return self._schedds[host]

    async def _queue_with_files(self, job: JobId) -> Schedd:
        if host := await self._queues.host_of(job):
            raise RoostError(f"Workflow {job} is of another submit host. Use --pool htcondor+ssh://{host}.")
        return self._queue(HERE)[0]

    async def _find(self, job: JobId) -> tuple[Schedd, Ad]:
        schedd, _ = self._queue(await self._queues.host_of(job))
        return schedd, await schedd.recent.answer(job, lambda: self.job(job))


async def _pulse(schedd: Schedd, history: History) -> object:
    """Counts alone would hide a queue that fills as fast as it empties."""
    return await asyncio.gather(schedd.pulse(), history.newest(fresh=True))
