"""One run of the wizard: the plan, and what the pipeline has said about it. It draws nothing."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from pathlib import Path
from typing import Generic, TypeVar

from roost.install.fleet import Fleet
from roost.install.operator import Choice, Failure, Operator, Progress, Question, Stage
from roost.install.pipeline import Installation
from roost.install.plan import Plan
from roost.install.plan_rules import faults
from roost.install.remote import Remote
from roost.install.results import Check, Outcome, Review, Survey
from roost.tui.screens.install.edits import mounts_home
from roost.tui.screens.install.questions import Interview
from roostd.errors import RoostError

T = TypeVar("T")
Start = Callable[[Coroutine[None, None, None]], object]


class Finding(Generic[T]):
    """The result of work on the hosts. It holds until the part of the plan that it rests on is edited."""

    def __init__(
        self, session: Session, work: Callable[[Plan], Awaitable[T]], basis: Callable[[Plan], object]
    ) -> None:
        self.latest: T | None = None  # even if it no longer holds
        self.busy = False
        self._session = session
        self._work = work
        self._basis = basis
        self._found_for: object = None
        self._error = ""

    @property
    def value(self) -> T | None:
        return self.latest if self._holds else None

    @property
    def error(self) -> str:
        return self._error if self._holds else ""

    @property
    def _holds(self) -> bool:
        return self._found_for == self._basis(self._session.plan)

    def want(self) -> None:
        if not self._holds and not self.busy:
            self.busy = True
            self._session.start(self._find())

    def forget(self) -> None:
        self._found_for = None

    def renew(self) -> None:
        self.forget()
        self.want()

    async def _find(self) -> None:
        # Never cancelled: a thread would go on using the connection. A late result just does not hold.
        async with self._session.turn:
            plan = self._session.plan
            try:
                self.latest, self._error = await self._work(plan), ""
            except RoostError as error:
                self.latest, self._error = None, str(error)
        self._found_for, self.busy = self._basis(plan), False
        self._session.changed()


class Session(Operator):
    def __init__(
        self,
        plan: Plan,
        interview: Interview,
        ssh_config: Path | None,
        start: Start,
        changed: Callable[[], None],
    ) -> None:
        self.plan = plan
        self.interview = interview
        self.start = start
        self.changed = changed
        self.fleet = Fleet(self, ssh_config)
        self.turn = asyncio.Lock()
        self.progress: dict[str, Progress] = {}
        self.journal: dict[str, list[Progress]] = {}  # of the latest apply
        self.failure: Failure | None = None  # that waits for a decision
        self._decision: asyncio.Future[Choice] | None = None
        self.survey = Finding(
            self, self._survey, lambda p: (p.hosts, p.ssh, p.folders, p.pool.name, p.pool.engine, p.pool.criu)
        )
        self.occupants = Finding(self, self._occupants, lambda p: (p.names, p.ssh, p.home.path))
        self.review = Finding(self, self._review, lambda plan: plan)
        self.outcome = Finding(self, self._apply, lambda plan: plan)
        self.checks = Finding(self, self._verify, lambda plan: plan)

    def edit(self, plan: Plan) -> None:
        if plan != self.plan:
            self.plan = plan
            self.changed()

    @property
    def last_survey(self) -> Survey | None:
        """A run that was resumed may have gone straight to the review, which surveys too."""
        return self.survey.latest or self.review.latest

    @property
    def changing_hosts(self) -> bool:
        return self.outcome.busy or self.checks.busy

    @property
    def installed(self) -> bool:
        """Whether there is a pool to verify."""
        outcome = self.outcome.value
        return bool(outcome and not outcome.rolled_back and self.plan.manager not in outcome.failed)

    @property
    def complete(self) -> bool:
        """Every host is in the pool, and is proven."""
        outcome, checks = self.outcome.value, self.checks.value
        return bool(outcome and not outcome.failed) and checks is not None and all(c.passed for c in checks)

    def choose(self, choice: Choice) -> None:
        if self._decision and not self._decision.done():
            self._decision.set_result(choice)

    # As the pipeline's operator

    @property
    def can_ask(self) -> bool:
        return True

    async def ask(self, question: Question) -> str | None:
        return await self.interview.ask(question)

    async def decide(self, failure: Failure) -> Choice:
        self.failure, self._decision = failure, asyncio.get_running_loop().create_future()
        self.changed()
        try:
            return await self._decision
        finally:
            self.failure = None
            self.changed()

    def show(self, progress: Progress) -> None:
        self.progress[progress.host] = progress
        if self.outcome.busy:
            self.journal.setdefault(progress.host, []).append(progress)
        self.changed()

    # The pipeline's stages

    async def _survey(self, plan: Plan) -> Survey:
        self._begin()
        return await Installation(plan, self.fleet).survey()

    async def _occupants(self, plan: Plan) -> Mapping[str, list[str]]:
        """What each host has of its own where the shared home would go."""

        def look(remote: Remote) -> list[str]:
            if mounts_home(remote.facts(plan, plan.host(remote.name)), plan.home.path):
                return []
            remote.forget()
            return sorted(set(remote.file(plan.home.path).names) - {"lost+found"})

        survey = self.last_survey
        down = {each.host for each in survey.problems if each.kind == "connection"} if survey else set()
        found = await self.fleet.each(plan, look, [name for name in plan.names if name not in down])
        return {name: each for name, each in found.items() if isinstance(each, list) and each}

    async def _review(self, plan: Plan) -> Review:
        for key, message in faults(plan):  # in a key that no page has, of a draft that was edited by hand
            raise RoostError(f"The plan's {'.'.join(map(str, key))}: {message}")
        self._begin()
        return await Installation(plan, self.fleet).review()

    async def _apply(self, plan: Plan) -> Outcome:
        review = self.review.value
        if review is None:
            raise RoostError("The plan has changed since its review. Go back to that.")
        self._begin()
        self.journal = {}
        try:
            return await Installation(plan, self.fleet).apply(review)
        finally:
            for finding in (self.survey, self.occupants, self.review, self.checks):
                finding.forget()

    async def _verify(self, plan: Plan) -> list[Check]:
        self._begin()
        return await Installation(plan, self.fleet).verify(self.outcome.value)

    def _begin(self) -> None:
        self.progress = {name: Progress(name, Stage.WAITING) for name in self.plan.names}
        self.interview.trusts_all = False
        self.changed()
