"""The settings by which the negotiator shares the pool out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from roostd.lang.classad import Value, references
from roostd.settings import Settings


class Limits(NamedTuple):
    """Concurrency limits: pool-wide caps on named things, such as licences, that running jobs use."""

    named: Mapping[str, float]
    default: float

    def allow(self, wanted: Mapping[str, float], in_use: Mapping[str, float]) -> bool:
        return all(
            in_use.get(name, 0) + n <= self.named.get(name, self.default) for name, n in wanted.items()
        )


class Rules(NamedTuple):
    limits: Limits
    half_life: float
    default_factor: float
    nice_factor: float
    most_running: Value  # jobs of one owner
    preemption_requirements: Value
    preemption_rank: Value
    backfill: str
    remote_factor: float

    def job_attributes(self) -> list[str]:
        """The names that preemption may read from a job."""
        return sorted(references([self.preemption_requirements, self.preemption_rank]))


def read_rules(settings: Settings) -> Rules:
    return Rules(
        limits=Limits(settings.concurrency_limits(), settings.number("CONCURRENCY_LIMIT_DEFAULT")),
        half_life=settings.number("PRIORITY_HALFLIFE"),
        default_factor=settings.number("DEFAULT_PRIO_FACTOR"),
        nice_factor=settings.number("NICE_USER_PRIO_FACTOR"),
        most_running=settings.value("MAX_JOBS_RUNNING_PER_OWNER"),
        preemption_requirements=settings.value("PREEMPTION_REQUIREMENTS"),
        preemption_rank=settings.value("PREEMPTION_RANK"),
        backfill=settings.text("BACKFILL"),
        remote_factor=settings.number("REMOTE_PRIO_FACTOR"),
    )
