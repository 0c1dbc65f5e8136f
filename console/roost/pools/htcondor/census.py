"""A queue counted by the schedd itself, so that a cluster costs a few ads however many jobs it has."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from roost.pools.htcondor.schedd import KEY, Schedd, key_of
from roostd.ads import integer_of, text_of
from roostd.lang.classad import Ad, parse, references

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
    """The clusters of the jobs that pass, in order. With no constraint, groups differ by `also` too."""

    async def count() -> list[Cluster]:
        return clusters_of(await groups(schedd, constraint, (*_COUNTED_BY, *also), ("JobStatus",)))

    return await schedd.answers.to(("census", constraint, tuple(also)), count)


async def groups(schedd: Schedd, constraint: str, alike: Sequence[str], needed: Sequence[str]) -> list[Ad]:
    """Of the jobs that pass. Each has at least the `needed` attributes.

    The schedd groups its whole queue first, and tries the constraint on the groups. So one that reads
    anything else must be tried on the jobs, each of which is then a group.
    """
    if not constraint or references(parse(constraint)) <= set(map(str.lower, alike)):
        return await schedd.tools.ads(schedd.listing(constraint, alike, "-group-by"))
    jobs = await schedd.tools.ads(schedd.listing(constraint, (*KEY, *needed), "-stream-results"))
    return [job | {"JobCount": 1, "JobIds": "{}.{}".format(*key_of(job))} for job in jobs]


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
