"""The cores that users owe to others in fair share. They are paid with claims whose job has ended."""

from __future__ import annotations

from collections.abc import Mapping

from roostd.ads import integer_of, text_of
from roostd.lang.classad import Ad
from roostd.shares import Debt


class Debts:
    def __init__(self, debts: Mapping[str, Debt]) -> None:
        self._cores = {account: debt["cores"] for account, debt in debts.items()}
        self._claims = {claim for debt in debts.values() for claim in debt["claims"]}

    def take(self, claim: str, slot: Ad) -> bool:
        """True if the claim goes towards its holder's debt."""
        if claim not in self._claims or self._cores.get(account := text_of(slot, "AccountingName"), 0) <= 0:
            return False
        self._cores[account] -= integer_of(slot, "Cpus")
        return True
