"""Users' standings in fair share, as the command line and the console show them."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable, Mapping

from roost.display import timestamp
from roost.pools.base import Pool
from roostd.ads import number_of, text_of
from roostd.errors import RoostError
from roostd.jobs import JobStatus
from roostd.lang.classad import Ad
from roostd.shares import BEST_PRIORITY, check_factor, cores_due


async def standings(pool: Pool) -> list[Ad]:
    """`Pool.priorities`, with each user's share of the cores that jobs hold or could have."""
    users, summary = await asyncio.gather(pool.priorities(), pool.summary())
    rows = {text_of(user, "Name"): user for user in users}
    wanted = {}
    for name, row in rows.items():
        jobs = summary.users.get(name.partition("@")[0], {})
        priority, factor = number_of(row, "Priority"), number_of(row, "PriorityFactor") or 1
        row.setdefault("RealPriority", priority / factor)
        row.setdefault("CoresWaiting", jobs.get(JobStatus.IDLE.label, 0))
        wanted[name] = _cores_wanted(row, jobs)
    total = summary.cores.get("Unclaimed", 0) + sum(number_of(row, "ResourcesUsed") for row in users)
    due = cores_due(
        total, {name: number_of(row, "Priority") or BEST_PRIORITY for name, row in rows.items()}, wanted
    )
    return [row | {"CoresDue": round(float(due[name]), 2)} for name, row in rows.items()]


def _cores_wanted(row: Ad, jobs: Mapping[str, int]) -> float:
    cores_each = max(jobs.get("Cpus", 0) / max(jobs.get(JobStatus.RUNNING.label, 0), 1), 1)
    most = number_of(row, "MaxJobsRunning", math.inf) * cores_each
    return min(number_of(row, "ResourcesUsed") + number_of(row, "CoresWaiting"), most)


def read_factor(text: str) -> float:
    try:
        factor = float(text)
    except ValueError:
        raise RoostError(f"A priority factor is a number, such as 2 or 0.5, and {text!r} is not.") from None
    check_factor(factor)
    return factor


def priority_text(priority: float) -> str:
    """`0.50`, `12.3`, `5,000,000`."""
    if priority < BEST_PRIORITY:
        return f"{priority:.2g}"
    return f"{priority:,.{2 if priority < 10 else 1 if priority < 100 else 0}f}"


def factor_text(factor: float) -> str:
    return f"{factor:,.0f}" if factor >= 1000 else f"{factor:g}"


def _cores_text(cores: float) -> str:
    return f"{cores:,.1f}".removesuffix(".0")


# For each figure of a standing: its title, and how it is written.
FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "Priority": ("Priority", priority_text),
    "RealPriority": ("Real", priority_text),
    "PriorityFactor": ("Factor", factor_text),
    "ResourcesUsed": ("Cores", _cores_text),
    "CoresDue": ("Share", _cores_text),
    "CoresWaiting": ("Waiting", _cores_text),
    "MaxJobsRunning": ("Cap", _cores_text),
    "WeightedAccumulatedUsage": ("Core-hours", lambda seconds: f"{seconds / 3600:,.1f}"),
}


def figure(standing: Ad, name: str) -> str:
    return FIGURES[name][1](number_of(standing, name)) if name in standing else ""


def last_used(standing: Ad) -> str:
    return "now" if standing.get("ResourcesUsed") else timestamp(number_of(standing, "LastUsageTime"))
