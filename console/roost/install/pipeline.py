"""Facts, review, apply, verify. The caller shows each result, and confirms between the second and the third.

async with Fleet(operator) as fleet:
    installation = Installation(plan, fleet)
    review = await installation.review()
    if not review.stopped and confirmed(review):
        outcome = await installation.apply(review)
        checks = await installation.verify(outcome)
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from roost.install import checks, saved, verifying
from roost.install.applying import Application
from roost.install.facts import Facts, Problem
from roost.install.fleet import Fleet
from roost.install.operator import Progress, Stage
from roost.install.plan import Plan
from roost.install.remote import Remote
from roost.install.results import Check, Outcome, Pending, Review, Survey
from roost.install.step import Site, Step
from roost.install.steps import STEPS
from roostd.errors import RoostError


class Installation:
    """For one version of a plan. After an edit, make another over the same fleet."""

    def __init__(self, plan: Plan, fleet: Fleet, steps: Sequence[Step] = STEPS) -> None:
        self.plan = plan
        self._fleet = fleet
        self._steps = steps

    async def survey(self) -> Survey:
        """Connects and reads the facts. The plan may be a draft with no roles yet. Changes nothing."""
        plan, show = self.plan, self._fleet.operator.show
        facts: dict[str, Facts] = {}
        problems: list[Problem] = []
        read = await self._fleet.each(plan, lambda remote: remote.facts(plan, plan.host(remote.name)))
        for name, result in read.items():
            if isinstance(result, RoostError):
                problems.append(Problem(name, "connection", str(result), blocks=True))
                show(Progress(name, Stage.FAILED, str(result)))
            else:
                facts[name] = result
                show(Progress(name, Stage.READING, result.system))
        return Survey(facts, [*problems, *checks.problems(plan, facts)])

    async def review(self, only: Collection[str] | None = None) -> Review:
        """Surveys afresh, and lists what would change on every host, or `only` on some. Changes nothing."""
        plan, survey = self.plan, await self.survey()

        def examine(remote: Remote) -> tuple[list[Problem], list[Pending]]:
            remote.forget()
            site = Site(plan, plan.host(remote.name), remote, survey.facts)
            steps = [step for step in self._steps if step.applies(site)]
            remote.fetch(path for step in steps for path in step.files)
            problems = [problem for step in steps for problem in step.problems(site)]
            if any(problem.blocks for problem in problems):
                return problems, []
            return problems, [Pending(site.name, s.name, change) for s in steps for change in s.changes(site)]

        problems, pending = list(survey.problems), []
        fit = [name for name in survey.facts if name not in survey.blocked and (only is None or name in only)]
        if survey.blocked & plan.servers:
            fit = []
        for name, result in (await self._fleet.each(plan, examine, fit)).items():
            if isinstance(result, RoostError):
                problems.append(Problem(name, "system", str(result), blocks=True))
            else:
                problems += result[0]
                pending += result[1]
            self._fleet.operator.show(Progress(name, Stage.READY))
        return Review(survey.facts, problems, plan, fit, pending)

    async def apply(self, review: Review) -> Outcome:
        """Makes the changes, hosts side by side, and saves the pool under its name. It may be cancelled."""
        if review.stopped:
            raise RoostError(review.stopped)
        outcome = await Application(review, self._fleet, self._steps).run()
        if not outcome.rolled_back and self.plan.manager not in outcome.failed:
            saved.save(self.plan)
        return outcome

    async def verify(self, outcome: Outcome | None = None) -> list[Check]:
        """Runs a real job on every execute host; or, after `outcome`, on those that have yet to pass one."""
        return await verifying.verify(self.plan, self._fleet, outcome)
