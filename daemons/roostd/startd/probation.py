"""What a machine does when a queue finds that a user's jobs fail on it and not elsewhere.

It takes none of that user's for a while, and then one at a time until one does well. Only the word of two
users closes it to the rest, and only while nobody's job does well on it.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass

from roostd.lang.classad import Ad, quote
from roostd.startd.slot import Phase, Slot
from roostd.wire.runs import Standing

PROOF_SECONDS = 60  # a job that has run for so long is doing well
_FIRST_DOUBT, _LONGEST_BLAME = 1 / 20, 6  # in SET_ASIDE_TIME
_BLAME_LAPSES = 86400  # seconds of a probation in which no job came


@dataclass
class _Case:
    opened: float
    reason: str = ""
    is_blamed: bool = False
    wait: float = 0  # the last, in seconds
    until: float = 0
    is_waiting: bool = True


class Probation:
    def __init__(self) -> None:
        self._cases: dict[str, _Case] = {}  # by owner
        self._did_well_at = -math.inf
        self._is_closed = False

    def __bool__(self) -> bool:
        return bool(self._cases)

    def judge(self, owner: str, standing: Standing, reason: str, usual_wait: float, now: float) -> None:
        case = self._cases.get(owner)
        if standing == "cleared":
            self._cases.pop(owner, None)
        elif standing == "retried":
            if case and not case.is_blamed:
                case.until, case.wait, case.is_waiting = now, 0, False
        elif usual_wait:
            case = self._cases.setdefault(owner, _Case(now))
            if standing == "blamed":
                case.wait = min(2 * case.wait, _LONGEST_BLAME * usual_wait) if case.is_blamed else usual_wait
                case.is_blamed = True
            elif not case.is_blamed:
                case.wait = min(2 * case.wait, usual_wait) or _FIRST_DOUBT * usual_wait
            case.reason, case.until, case.is_waiting = reason, now + case.wait, True
        self._count_accusers()

    def forgive(self) -> None:
        self._cases, self._is_closed = {}, False

    def move_dates(self, step: float) -> None:
        self._did_well_at += step
        for case in self._cases.values():
            case.opened, case.until = case.opened + step, case.until + step

    def did_well(self, owner: str, now: float) -> bool:
        """True if that changes what the machine takes."""
        self._did_well_at, was_closed = now, self._is_closed
        ends_probation = owner in self._cases and not self._cases[owner].is_waiting
        if ends_probation:
            del self._cases[owner]
        self._is_closed = False
        return ends_probation or was_closed

    def tick(self, slots: Collection[Slot], usual_wait: float, now: float) -> bool:
        """True if the time has changed what the machine takes."""
        before = [case.is_waiting for case in self._cases.values()], self._is_closed
        for slot in slots:
            if slot.run and slot.phase is Phase.BUSY and now - slot.run.began > PROOF_SECONDS:
                self.did_well(slot.owner, now)
        for owner, case in list(self._cases.items()):
            case.until = min(case.until, now + case.wait)  # the clock may have been set back
            case.is_waiting = now < case.until
            if now - case.until > (_BLAME_LAPSES if case.is_blamed else usual_wait):
                del self._cases[owner]
        self._count_accusers()
        return before != ([case.is_waiting for case in self._cases.values()], self._is_closed)

    def clauses(self, present: Collection[str]) -> list[str]:
        """What a job must meet. `present` are the owners who hold a slot."""
        if self._is_closed:
            return ["false"]
        barred = (owner for owner, case in self._cases.items() if case.is_waiting or owner in present)
        return [f"TARGET.Owner =!= {quote(owner)}" for owner in barred]

    def ad(self) -> Ad:
        blames = ["It is set aside, and takes nobody's jobs."] if self._is_closed else []
        doubts = []
        for owner, case in self._cases.items():
            if case.is_blamed:
                how = "set aside" if case.is_waiting else "on probation, one job at a time,"
                blames.append(f"It is {how} for jobs of {owner}: {case.reason}.")
            else:
                doubts.append(f"It holds back jobs of {owner} to see how later ones fare: {case.reason}.")
        return {name: " ".join(said) for name, said in (("SetAside", blames), ("Doubts", doubts)) if said}

    def _count_accusers(self) -> None:
        cases = self._cases.values()
        self._is_closed = (
            sum(c.is_blamed and c.is_waiting and c.opened > self._did_well_at for c in cases) > 1
        )
