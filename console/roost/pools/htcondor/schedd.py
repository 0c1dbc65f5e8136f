"""One schedd: how its tools are called, and what is known of it for now."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from roost.pools.htcondor.pacing import Source
from roost.pools.htcondor.tools import Call, Tools
from roostd.ads import integer_of
from roostd.lang.arguments import join_arguments
from roostd.lang.classad import Ad, is_name, spelling
from roostd.tables import projection

KEY = ("ClusterId", "ProcId")
_MADE_FROM = {"Arguments": "Args", "ScheddName": "GlobalJobId"}


class Schedd(Source):
    def __init__(self, tools: Tools, name: str = "") -> None:
        super().__init__()
        self.tools = tools
        self.name = name  # empty for the one that the tools reach by themselves

    def call(self, tool: str, *arguments: str, weight: float = 1.0) -> Call:
        argv = [tool, *(("-name", self.name) if self.name else ()), *arguments]
        daemon = f"the schedd {self.name or self.tools.host.where}"
        return Call.of(argv, daemon, partial(self.pace.charge, weight=weight))

    def listing(self, constraint: str, attrs: Sequence[str], *options: str) -> Call:
        return self.call("condor_q", "-allusers", *options, *selecting(constraint, attrs))

    async def read(self, call: Call) -> list[Ad]:
        return await self.answers.to(call.script, partial(self.tools.ads, call))

    async def pulse(self) -> Ad:
        """Its count of jobs in each state, which it has at hand. The limit spares it a walk of the queue."""
        totals = await self.tools.ads(self.listing("", (), "-totals", "-limit", "1"))
        return {name: count for ad in totals for name, count in ad.items() if name.startswith("Allusers")}


def selecting(constraint: str, attrs: Sequence[str]) -> list[str]:
    """The options that all the listing tools share."""
    names = dict.fromkeys(spelling(name) for name in attrs if is_name(name))
    return [
        "-json",
        *(("-constraint", constraint) if constraint else ()),
        *(("-attributes", ",".join(names)) if names else ()),
    ]


def sources_of(attrs: Sequence[str]) -> tuple[str, ...]:
    """What to ask for, to make rows with these attributes and put them in order."""
    return (*KEY, *attrs, *(_MADE_FROM.get(spelling(name), name) for name in attrs)) if attrs else ()


def rows_from(jobs: Sequence[Ad], attrs: Sequence[str]) -> list[Ad]:
    """Narrowed to `attrs`, and with two attributes that Roost reads and HTCondor keeps in another form."""
    wanted = set(map(spelling, attrs))
    if wanted.issuperset(KEY) and wanted.isdisjoint(_MADE_FROM):
        return list(jobs)
    narrowed = projection(attrs)
    return [job if job.keys() <= wanted else narrowed(job) for job in map(_completed, jobs)]


def key_of(job: Ad) -> tuple[int, int]:
    cluster, proc = job.get("ClusterId"), job.get("ProcId")
    if type(cluster) is int and type(proc) is int:
        return cluster, proc
    return integer_of(job, "ClusterId"), integer_of(job, "ProcId")


def _completed(job: Ad) -> Ad:
    if "Arguments" not in job and isinstance(old := job.get("Args"), str):
        job["Arguments"] = join_arguments(old.split()) if "'" in old else old
    if isinstance(key := job.get("GlobalJobId"), str):
        job["ScheddName"] = key.partition("#")[0]
    return job
