"""Sharing the pool among users, and matching their groups of alike jobs to machines.

The startd has the last word on a match, and the schedd on a claim, so a stale view here can cost a
moment but never double-books. Long work is a generator, which yields None wherever it may be paused.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Generator
from itertools import count
from sys import intern
from typing import Any

from roostd.ads import number_of
from roostd.lang.classad import Ad
from roostd.negotiator.displacing import Displacing
from roostd.negotiator.gangs import Gangs
from roostd.negotiator.ledger import Ledger
from roostd.negotiator.line import Line
from roostd.negotiator.picture import Match, Picture, Unmatch, claim_of
from roostd.negotiator.placing import Placing
from roostd.negotiator.turnover import debts
from roostd.parallel import Reservation
from roostd.shares import NICE_PREFIX, Debt, cap_for

ROLL_CALL_SECONDS = 10.0


class Matchmaker:
    def __init__(self, life: str, ledger: Ledger) -> None:
        self.ledger = ledger
        self._lives = (f"{life}.{number}" for number in count())
        self.picture = Picture(next(self._lives))
        self._in_use: dict[str, Counter[str]] = {}  # cores, by machine and account
        self.reservation: Reservation | None = None
        self.is_holding_back = False  # a wide job must not lose its place for want of machines yet to report
        self._heard_all_by = -math.inf

    def start_over(self, now: float) -> None:
        """Every machine and group is about to be reported again."""
        if self._in_use:
            self.ledger.release_all(now)
        self.picture, self._in_use = Picture(next(self._lives)), {}
        self._heard_all_by = now + ROLL_CALL_SECONDS

    def machine_reported(
        self, name: str, ad: Ad | None, claims: list[Ad], answered: list[str], now: float
    ) -> None:
        if ad:  # names that all ads share stay in the processor's cache, where thousands of copies do not
            ad = dict(zip(map(intern, ad), ad.values(), strict=True))
        read = list(map(claim_of, claims))
        self.picture.machine_reported(name, ad, read, answered, now)
        before, after = self._in_use.get(name), Counter[str]()
        for claim in (claim for claim in read if not claim.group):
            after[claim.account] += claim.request.cpus
            if before is None:
                held_for = now - number_of(claim.ad, "EnteredCurrentState", now)
                self.ledger.catch_up(claim.account, claim.request.cpus, held_for, now)
        self._in_use[name], before = after, before or Counter()
        for account in before.keys() | after.keys():
            if more := after[account] - before[account]:
                self.ledger.hold(account, more, now)

    def groups_reported(self, changes: dict[str, dict[str, Any] | None], now: float) -> None:
        """One that is new and has no ad was sent before `start_over`, and is about to come again, whole."""
        known = self.picture.groups
        usable = {name: each for name, each in changes.items() if not each or "ad" in each or name in known}
        self.picture.groups_reported(usable, now)

    def cycle(self, now: float) -> Generator[Match | None]:
        """Each free core goes to the user who is furthest below their share."""
        held, groups = self.reservation, self.picture.groups
        if any(group.is_wide for group in groups.values()):
            self.picture.review_misfits()
            gangs = Gangs(Line(self.picture, self.ledger, now))
            self.is_holding_back = now < self._heard_all_by and gangs.lacks_machines()
            if not self.is_holding_back:
                self.reservation = yield from gangs.place(held)
            return
        self.reservation, self.is_holding_back = None, False
        if groups and self.picture.free:
            self.picture.review_misfits()
            line = Line(self.picture, self.ledger, now)
            yield from line.serve(Placing(line).search)

    def rebalance(self, now: float) -> Generator[Match | Unmatch | None, None, dict[str, Debt]]:
        """Moves cores that are in use. Returns what the schedds must give up as jobs end."""
        if not (self.picture.groups or self.picture.tally.displacing):
            return {}
        self.picture.review_misfits(in_passing=True)
        line = Line(self.picture, self.ledger, now)
        yield from Displacing(line, self.reservation["machines"] if self.reservation else ()).decide()
        return (yield from debts(line))

    def priorities(self, now: float) -> list[Ad]:
        wanted: Counter[str] = Counter()
        for group in self.picture.groups.values():
            wanted[group.account] += group.idle * group.cpus * group.least
        rows = self.ledger.rows(wanted, now)
        for row in rows:
            name = str(row["Name"])
            row["CoresWaiting"] = wanted[name]
            if math.isfinite(cap := cap_for(name.removeprefix(NICE_PREFIX), self.ledger.rules.most_running)):
                row["MaxJobsRunning"] = cap
        return rows
