"""Concurrency limits: pool-wide caps on named things, such as licences, that running jobs use."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from math import isfinite
from typing import NamedTuple


@lru_cache(maxsize=1024)
def shares(text: str) -> dict[str, float]:
    """`"db:2, matlab"` uses two of `db` and one of `matlab`."""
    used: dict[str, float] = {}
    for item in text.lower().replace(",", " ").split():
        name, _, written = item.partition(":")
        try:
            amount = float(written)
        except ValueError:
            amount = 1
        used[name] = used.get(name, 0) + (amount if isfinite(amount) and amount > 0 else 1)
    return used


class Limits(NamedTuple):
    named: Mapping[str, float]
    default: float

    def allow(self, wanted: Mapping[str, float], in_use: Mapping[str, float]) -> bool:
        return all(
            in_use.get(name, 0) + n <= self.named.get(name, self.default) for name, n in wanted.items()
        )
