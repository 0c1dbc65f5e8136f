"""Concurrency limits: pool-wide caps on named things, such as licences, that running jobs use."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class Limits(NamedTuple):
    named: Mapping[str, float]
    default: float

    def allow(self, wanted: Mapping[str, float], in_use: Mapping[str, float]) -> bool:
        return all(
            in_use.get(name, 0) + n <= self.named.get(name, self.default) for name, n in wanted.items()
        )
