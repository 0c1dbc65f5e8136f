"""What the analysis comes up with. All its text is safe to print."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from roostd.jobs import JobId


class Clause(NamedTuple):
    """One thing that must be true of a machine for the job to start there."""

    text: str
    passing: int  # machines of which it is true
    remaining: int  # those of which the clauses before it are true as well


class Remedy(NamedTuple):
    """Changes to make to a held job before releasing it."""

    label: str  # "raise request_memory to 4 GB and release"
    changes: Mapping[str, str]
    constraint: str  # which of a cluster's jobs it is for, before the changes and after


class Finding(NamedTuple):
    reason: str  # a phrase that fits in a row of the queue
    details: Sequence[str] = ()
    remedy: Remedy | None = None


class Explanation(NamedTuple):
    job: JobId  # of a cluster, the job that most needs explaining
    headline: str
    details: list[str]  # sentences; quoted output is indented
    clauses: list[Clause]
    remedy: Remedy | None


class MachineCount(NamedTuple):
    now: int  # could start the job at once
    ever: int  # could if they were idle and their owners away
    total: int
    nearest_miss: str  # empty if some machine fits
