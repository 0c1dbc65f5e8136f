"""What the startd's core asks its shell to do."""

from __future__ import annotations

from typing import Any, NamedTuple


class TellSchedd(NamedTuple):
    schedd: str
    op: str
    arguments: dict[str, Any]


class TellStarter(NamedTuple):
    claim: str
    op: str
    arguments: dict[str, Any]


class DismissStarter(NamedTuple):
    claim: str


class KillStarter(NamedTuple):
    claim: str


class Benchmark(NamedTuple):
    pass


class Advertise(NamedTuple):
    urgent: bool  # the negotiator may be able to use the news


Effect = TellSchedd | TellStarter | DismissStarter | KillStarter | Benchmark | Advertise
