"""What keeps a machine from running some jobs, as it tells the pool."""

from __future__ import annotations

from roostd.lang.classad import Ad, Expr, Value, quote

REFUSAL_SECONDS = 300  # after which an owner's account is tried again, in case it has been mended


class Troubles:
    def __init__(self) -> None:
        self.mounts: list[str] = []  # a sentence for each shared folder that does not work
        self._owners: dict[str, tuple[float, str]] = {}

    def __bool__(self) -> bool:
        return bool(self.mounts or self._owners)

    def refuse(self, owner: str, reason: str, now: float) -> None:
        self._owners[owner] = (now + REFUSAL_SECONDS, reason)

    def forget_old(self, now: float) -> None:
        self._owners = {owner: refusal for owner, refusal in self._owners.items() if refusal[0] > now}

    def ad(self, blindness: str) -> Ad:
        """`blindness` is why an owner whom the policy waits for cannot be sensed."""
        clauses = ["Start", *(f"TARGET.Owner =!= {quote(owner)}" for owner in self._owners)]
        if self.mounts:
            clauses.append('TARGET.ShouldTransferFiles =?= "YES"')
        ad: Ad = {"Requirements": Expr(" && ".join(clauses))}
        refusals = (f"It runs no jobs of {owner}: {why}." for owner, (_, why) in self._owners.items())
        problems: list[Value] = [*self.mounts, *refusals]
        if blindness:
            problems.append(f"It cannot sense its owner, so it takes them to be there. {blindness}")
        if problems:
            ad["Problems"] = problems
        return ad
