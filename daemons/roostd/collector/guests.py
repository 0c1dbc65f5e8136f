"""What the queues of friendly pools may say to this one, and hear from it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from roostd.flocking import MOST_GROUPS, as_guest, pool_of, why_unwelcome
from roostd.parallel import Reservation


def group_changes(schedd: str, known: Iterable[str], offered: Mapping[str, Any]) -> dict[str, Any]:
    """A guest says everything each time. Nothing of it reaches the negotiator as it came."""
    changes: dict[str, Any] = dict.fromkeys(known)
    for name, group in islice(offered.items(), MOST_GROUPS):
        if not why_unwelcome(group["ad"]):
            ad, order = as_guest(group["ad"], schedd), [int(each) for each in group["order"][:2]]
            changes[name] = {"ad": ad, "idle": int(group["idle"]), "order": order}
    return changes


def debts_for(pool: str, debts: Mapping[str, Any]) -> dict[str, Any]:
    return {account: debt for account, debt in debts.items() if pool_of(account) == pool}


def reservation_for(pool: str, reservation: Reservation | None) -> Reservation | None:
    return {**reservation, "group": "", "order": []} if pool and reservation else reservation
