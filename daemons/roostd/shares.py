"""The arithmetic of fair share, which the daemons act on and the console explains."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TypedDict

from roostd.errors import RoostError
from roostd.lang.classad import Ad, Value, evaluate

BEST_PRIORITY = 0.5
NICE_PREFIX = "nice-user."
LEAST_FACTOR, GREATEST_FACTOR = 0.001, 1e12


class Debt(TypedDict):
    """What a user holds over their share, and the claims of which any would do for those who wait."""

    cores: int
    claims: list[str]


def place_in_line(cores: float, priority: float) -> float:
    """The lowest is served first, so cores come to be held in the inverse ratio of priorities.

    The half rounds each share to the nearest core, and orders those who hold none.
    """
    return (cores + 0.5) * priority


def cores_due(total: float, priorities: Mapping[str, float], wanted: Mapping[str, float]) -> dict[str, float]:
    """Each user's share. What one does not want is divided among the rest."""
    due = dict.fromkeys(priorities, 0.0)
    users = sorted(priorities, key=lambda user: wanted.get(user, 0) * priorities[user])
    for index, user in enumerate(users):
        if wanted.get(user):
            weight = math.fsum(priorities[user] / priorities[other] for other in users[index:])
            due[user] = min(wanted[user], total / weight)
            total -= due[user]
    return due


def contest(holder_priority: float, holder_cores: int, priority: float, cores: int, now: float) -> Ad:
    """What preemption's expressions may read beside the claimed slot and the waiting job."""
    return {
        "RemoteUserPrio": holder_priority,
        "RemoteUserResourcesInUse": holder_cores,
        "SubmitterUserPrio": priority,
        "SubmittorPrio": priority,  # Condor 6's spelling
        "SubmitterUserResourcesInUse": cores,
        "CurrentTime": int(now),
    }


def cap_for(owner: str, setting: Value) -> float:
    """A cap on jobs is a number, or an expression over `Owner`. Any other result is no cap."""
    cap = evaluate(setting, {"Owner": owner})
    return max(math.floor(cap), 0) if isinstance(cap, (int, float)) and math.isfinite(cap) else math.inf


def check_factor(factor: float) -> None:
    if not LEAST_FACTOR <= factor <= GREATEST_FACTOR:
        raise RoostError(
            f"A priority factor is a number from {LEAST_FACTOR:g} to {GREATEST_FACTOR:,.0f}, "
            f"and {factor:g} is not."
        )
