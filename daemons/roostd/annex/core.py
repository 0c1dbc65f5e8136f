"""A machine that needs no match: it gives each job a slot that holds nothing, and has no owner to please."""

from __future__ import annotations

from typing import Any

from roostd.ads import integer_of, text_of
from roostd.lang.classad import Ad
from roostd.matching import Request
from roostd.startd.core import Machine
from roostd.startd.slot import Phase, Slot, Status
from roostd.startd.terms import Policy, Terms
from roostd.wire.runs import Result

_HANDS_OFF = Policy(
    is_owner=False,
    want_suspend=False,
    suspend=False,
    resume=True,
    preempt=False,
    retirement_time=0,
    want_vacate=True,
    kill=False,
    vacate_time=600,
    run_benchmarks=False,
    checkpoint=False,
)


class Annex(Machine):
    def __init__(self, usual: Terms, now: float) -> None:
        """Of the host's `usual` terms, only the name and the patience count."""
        terms = usual._replace(
            attributes={"Start": True, "Rank": 0},
            policy=_HANDS_OFF,
            gpus=(),
            drain=False,
            pause=False,
            reclaimed=False,
        )
        super().__init__(terms, {}, now)

    def activate(
        self, schedd: str, claim: str, run: str, job: Ad, orders: dict[str, Any], now: float
    ) -> None:
        slot = Slot(
            name=self.terms.name,
            claim=claim,
            schedd=schedd,
            group="",
            owner=text_of(job, "Owner"),
            limits="",
            request=Request(0, 0, 0, 0),
            gpus=[],
            status=Status(Phase.CLAIMED, now, now),
        )
        self.slots.setdefault(claim, slot)
        super().activate(schedd, claim, run, job, orders, now)

    def ended(self, claim: str, result: Result, now: float, starter_lives: bool = True) -> None:
        """A slot serves one run."""
        super().ended(claim, result, now, starter_lives=False)

    def _would_start(self, slot: Slot, job: Ad, now: float) -> bool:
        return not self.stopping

    def _share_of(self, slot: Slot, job: Ad) -> dict[str, Any]:
        return super()._share_of(slot, job) | {"cpus": max(integer_of(job, "RequestCpus"), 1)}

    def _relieve_memory(self, now: float) -> None:
        """Its jobs were promised none."""
