"""What the negotiator, the schedd and the machines agree on about wide jobs."""

from __future__ import annotations

import math
from typing import NamedTuple, TypedDict

from roostd.ads import integer_of, number_of
from roostd.jobs import WIDE
from roostd.lang.classad import Ad
from roostd.lang.nodes import NODE_PLACEHOLDER


class Seat(NamedTuple):
    """One of the matches that were made together for a wide job."""

    gang: str
    node: int
    nodes: int


class Reservation(TypedDict):
    """The room that the first waiting wide job will have."""

    group: str
    order: list[int]  # of the group, which tells its first job from the next
    start: float | None  # None while it waits for jobs that have no run-time limit
    machines: list[str]  # those that it could use
    open_until: float  # a job that is sure to end by then may have any of their cores


def is_wide(job: Ad) -> bool:
    return job.get("JobUniverse") in WIDE


def width(job: Ad) -> tuple[int, int]:
    """The fewest nodes that it starts on, and the most."""
    least = max(integer_of(job, "MinHosts"), 1)
    return least, max(integer_of(job, "MaxHosts"), least)


def run_time_limit(job: Ad) -> float:
    limits = (number_of(job, name) for name in ("AllowedExecuteDuration", "AllowedJobDuration"))
    return min((limit for limit in limits if limit > 0), default=math.inf)


def as_node(job: Ad, node: int) -> Ad:
    """A file that every node would write is left to node 0."""
    own = {
        name: text.replace(NODE_PLACEHOLDER, str(node))
        for name, text in job.items()
        if type(text) is str and NODE_PLACEHOLDER in text
    }
    unwritten = ("Out", "Err") if node and "Iwd" not in own else ()
    return {**job, **dict.fromkeys(unwritten, "/dev/null"), **own}
