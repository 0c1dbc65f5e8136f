"""A queue counted by the schedd itself, so that a cluster costs a few ads however many jobs it has."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from roost.pools.htcondor.schedd import Schedd
from roostd.ads import integer_of, text_of
from roostd.lang.classad import Ad

DESCRIPTION = ("ClusterId", "Owner", "QDate", "TotalSubmitProcs", "JobBatchName", "Cmd", "RoostUpload")
_COUNTED_BY = (*DESCRIPTION, "JobStatus", "EnteredCurrentStatus", "RequestCpus", "JobMaterializeNextProcId")
_NUMBER = re.compile(r"\d+\.(\d+)")


@dataclass
class Cluster:
    number: int
    groups: list[Ad] = field(default_factory=list)  # of jobs that are alike, each with its JobCount
    statuses: Counter[int] = field(default_factory=Counter)
    first: int = 2**31  # ProcId
    last: int = 0

    @property
    def jobs(self) -> int:
        return self.statuses.total()

    @property
    def holes(self) -> int:
        return self.last - self.first + 1 - self.jobs

    @property
    def unexpanded(self) -> int:
        total = integer_of(self.groups[0], "TotalSubmitProcs")
        return max(total - integer_of(self.groups[0], "JobMaterializeNextProcId", total), 0)


async def take(schedd: Schedd, constraint: str = "", also: Sequence[str] = ()) -> list[Cluster]:
    """The clusters of the jobs that pass, in order. Groups tell jobs apart by `also` too."""
    call = schedd.listing(constraint, (*_COUNTED_BY, *also), "-group-by")

    async def count() -> list[Cluster]:
        return clusters_of(await schedd.tools.ads(call))

    return await schedd.answers.to(call.script, count)


def clusters_of(groups: Sequence[Ad]) -> list[Cluster]:
    clusters: dict[int, Cluster] = {}
    for group in groups:
        # A few IDs, or the first and last with dots between.
        if procs := list(map(int, _NUMBER.findall(text_of(group, "JobIds")))):
            number = integer_of(group, "ClusterId")
            cluster = clusters.get(number) or clusters.setdefault(number, Cluster(number))
            cluster.groups.append(group)
            cluster.statuses[integer_of(group, "JobStatus")] += integer_of(group, "JobCount")
            cluster.first, cluster.last = min(cluster.first, *procs), max(cluster.last, *procs)
    return [clusters[number] for number in sorted(clusters)]
