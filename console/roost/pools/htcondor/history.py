"""A schedd's finished jobs. The history is a file that is read from its end, so every reading is bounded."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from math import inf

from roost.pools.base import Page
from roost.pools.htcondor import constraints
from roost.pools.htcondor.census import DESCRIPTION
from roost.pools.htcondor.constraints import Key, among, as_operands
from roost.pools.htcondor.schedd import KEY, Schedd, key_of, rows_from, selecting, sources_of
from roost.pools.htcondor.tools import Call
from roostd.ads import number_of
from roostd.lang.classad import Ad
from roostd.query import Query
from roostd.tables import sort_ads, window

MOST_SCANNED = 100_000  # records that a search looks at
DEPTHS = (500, 4_000, 20_000)  # the stages in which the newest are read; the last is the most that are listed
FATE = (*KEY, "JobStatus", "ExitCode", "ExitBySignal", "TotalSubmitProcs", "JobMaterializeNextProcId")
_RECORDED = (
    *DESCRIPTION,
    *FATE,
    *("EnteredCurrentStatus", "JobCurrentStartDate", "RemoteWallClockTime", "RequestCpus"),
)
_SIZES = ("ResidentSetSize", "ImageSize", "DiskUsage", "MemoryUsage")  # which the usual expressions read
_MOST_OPERANDS = 100  # the tool can skip quickly to IDs that it is given, but tries each on every record
_SEARCHES_KEPT, _ADS_KEPT = 30, 2000
_WEIGHT = 0.1  # reading the file costs the host, but not the schedd


def ended_at(job: Ad) -> float:
    return number_of(job, "EnteredCurrentStatus")


class Ledger:
    """The newest records that pass a filter, newest first. Once it is read, only what is newer is."""

    def __init__(self, history: History, query: Query, attrs: Sequence[str], depth: int | None) -> None:
        self.jobs: list[Ad] = []
        self.depth = depth  # None for all
        self._history = history
        self._query = query
        self._attrs = attrs
        self._read_to: tuple[Key | None, int | None] | None = None
        self._reading = asyncio.Lock()

    @property
    def is_cut_off(self) -> bool:
        return self.depth is not None and len(self.jobs) >= self.depth

    async def update(self, *, fresh: bool = False) -> list[Ad]:
        async with self._reading:
            newest, depth = await self._history.newest(fresh), self.depth
            if self._read_to == (newest, depth):
                return self.jobs
            since = self._read_to[0] if self._read_to and self._read_to[1] == depth else None
            options = ("-since", "{}.{}".format(*since)) if since else ()
            news = await self._history.read(self._query, self._attrs, depth, *options) if newest else []
            known = set(map(key_of, news))
            older = [job for job in self.jobs if key_of(job) not in known] if since else []
            self.jobs, self._read_to = (news + older)[:depth], (newest, depth)
            return self.jobs


class History:
    def __init__(self, schedd: Schedd) -> None:
        self._schedd = schedd
        self._latest = Ledger(self, Query(), _RECORDED, DEPTHS[0])
        self._deepened_in = 0
        self._searches: dict[Query, Ledger] = {}
        self._ads: dict[Key, Ad] = {}

    @property
    def is_cut_off(self) -> bool:
        """Whether there may be older records than `back_to` has given."""
        return self._latest.is_cut_off

    async def newest(self, fresh: bool) -> Key | None:
        read = self._schedd.tools.ads if fresh else self._schedd.read
        return next(map(key_of, await read(self._call(Query(), KEY, 1))), None)

    async def read(self, query: Query, attrs: Sequence[str], most: int | None, *options: str) -> list[Ad]:
        return await self._schedd.tools.ads(self._call(query, attrs, most, *options))

    async def back_to(self, moment: float) -> list[Ad]:
        """The latest records, as far back as this if they can. A console gets one more stage each round."""
        latest, answers = self._latest, self._schedd.answers
        if not latest.jobs:
            self._deepened_in = answers.round
        while (jobs := await latest.update()) and latest.is_cut_off and ended_at(jobs[-1]) >= moment:
            if len(jobs) >= DEPTHS[-1]:
                break
            if answers.watchers and self._deepened_in == answers.round:
                self._schedd.wants_more = True
                break
            latest.depth = next(depth for depth in DEPTHS if depth > len(jobs))
            self._deepened_in = answers.round
        return jobs

    async def page(self, query: Query) -> Page:
        name = query.sort.lstrip("-")
        search = Query(query.names, query.constraint, query.text, name)
        if search == Query():
            jobs = await self.back_to(-inf)
        else:
            attrs = (*KEY, name, *_SIZES) if name else KEY
            ledger = self._searches.pop(search, None) or Ledger(self, search, attrs, DEPTHS[-1])
            self._searches = dict([*self._searches.items(), (search, ledger)][-_SEARCHES_KEPT:])
            jobs = sort_ads(await ledger.update(), query.sort)
        keys = list(map(key_of, window(jobs, query)))
        return Page(rows_from(await self._ads_of(keys, query.attrs), query.attrs), len(jobs))

    async def scan(self, query: Query) -> AsyncGenerator[list[Ad]]:
        if query.sort or query.offset or query.limit == 0:
            yield (await self.page(query)).rows
            return
        call = self._call(query, sources_of(query.attrs), query.limit)
        async with aclosing(self._schedd.tools.stream_ads(call)) as batches:
            async for jobs in batches:
                yield rows_from(jobs, query.attrs)

    async def _ads_of(self, keys: Sequence[Key], attrs: Sequence[str]) -> list[Ad]:
        """A finished job never changes, so a whole ad is read once."""
        found = {key: self._ads[key] for key in keys if key in self._ads}
        if missing := [key for key in keys if key not in found]:
            few = len(missing) <= _MOST_OPERANDS
            wanted = Query(tuple(f"{c}.{p}" for c, p in missing)) if few else Query(constraint=among(missing))
            found |= {key_of(job): job for job in await self.read(wanted, sources_of(attrs), len(missing))}
            if not attrs:
                self._ads = dict(list((self._ads | found).items())[-_ADS_KEPT:])
        return [found[key] for key in keys if key in found]

    def _call(self, query: Query, attrs: Sequence[str], most: int | None, *options: str) -> Call:
        ids = as_operands(query.names) if len(query.names) <= _MOST_OPERANDS else []
        # For IDs, the tool stops by itself when it has all their jobs, or is past their submit.
        bounds = [
            *(() if ids else ("-scanlimit", str(MOST_SCANNED))),
            *(("-match", str(most)) if most else ()),
        ]
        listing = selecting(constraints.of_jobs(query), attrs)
        return self._schedd.call("condor_history", *ids, *bounds, *options, *listing, weight=_WEIGHT)
