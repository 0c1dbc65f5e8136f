"""What keeps a machine from running some jobs, as it tells the pool."""

from __future__ import annotations

from collections.abc import Iterable

from roostd.jobs import JAVA
from roostd.lang.classad import Ad, Expr, Value, quote
from roostd.startd.probation import Probation
from roostd.wire.runs import STARTER_DIED, Refusal, Result

REFUSAL_SECONDS = 300  # after which such a job is tried again, in case the fault has been mended
_DEATHS_ALLOWED, _SECONDS_A_DEATH = 2, 10  # of starters in a row, before their jobs began

_NO_IMAGE = "TARGET.ContainerImage =?= undefined && TARGET.DockerImage =?= undefined"
_WORDING = {  # what a job must meet, and what the machine says
    Refusal.OWNER: ("TARGET.Owner =!= {}", "It runs no jobs of {}"),
    Refusal.JAVA: (f"TARGET.JobUniverse =!= {JAVA}", "It runs no java jobs"),
    Refusal.CONTAINERS: (f"(TARGET.Owner =!= {{}} || {_NO_IMAGE})", "It runs no containers of {}"),
}


class Troubles:
    def __init__(self) -> None:
        self.mounts: list[str] = []  # a sentence for each shared folder that does not work
        self.unreachable: dict[str, str] = {}  # why, by schedd
        self.probation = Probation()
        self._deaths = 0
        self._refusals: dict[tuple[Refusal, str], tuple[float, str]] = {}  # until when, and why

    def __bool__(self) -> bool:
        return bool(self.mounts or self.unreachable or self._refusals or self.probation)

    def refuse(self, owner: str, reason: str, now: float, which: int = Refusal.OWNER) -> None:
        self._refusals[Refusal(which), "" if which == Refusal.JAVA else owner] = (
            now + REFUSAL_SECONDS,
            reason,
        )

    def note_start(self, owner: str, result: Result, now: float) -> None:
        """A job that the machine cannot even begin would otherwise come straight back, for ever."""
        if result["started"]:
            self._deaths = 0
        elif result["outcome"] == "evicted" and result["code"] == STARTER_DIED:
            self._deaths += 1
            if (seconds := (self._deaths - _DEATHS_ALLOWED) * _SECONDS_A_DEATH) > 0:
                why = f"{self._deaths} starters in a row died before their jobs began; see its startd's log"
                self._refusals[Refusal.OWNER, owner] = now + min(seconds, REFUSAL_SECONDS), why

    def move_dates(self, step: float) -> None:
        self._refusals = {whose: (until + step, why) for whose, (until, why) in self._refusals.items()}
        self.probation.move_dates(step)

    def forget_old(self, now: float) -> None:
        self._refusals = {whose: refusal for whose, refusal in self._refusals.items() if refusal[0] > now}

    def ad(self, blindness: str, present: Iterable[str]) -> Ad:
        """`blindness` is why an owner whom the policy waits for cannot be sensed. `present` hold slots."""
        ad: Ad = {}
        clauses = ["Start"]
        problems: list[Value] = [*self.mounts]
        for (which, owner), (_, why) in self._refusals.items():
            clause, problem = _WORDING[which]
            clauses.append(clause.format(quote(owner)))
            problems.append(f"{problem.format(owner)}: {why}.")
            if which is Refusal.JAVA:
                ad.update(HasJava=False, JavaProblem=why)
        for schedd, why in self.unreachable.items():
            clauses.append(f"TARGET.ScheddName =!= {quote(schedd)}")
            problems.append(f"It takes no jobs from {schedd}. {why}")
        if self.probation:
            clauses += self.probation.clauses(set(present))
            ad |= self.probation.ad()
            if "SetAside" in ad:
                problems.append(ad["SetAside"])
        if self.mounts:
            clauses.append('TARGET.ShouldTransferFiles =?= "YES"')
        ad["Requirements"] = Expr(" && ".join(clauses))
        if blindness:
            problems.append(f"It cannot sense its owner, so it takes them to be there. {blindness}")
        if problems:
            ad["Problems"] = problems
        return ad
