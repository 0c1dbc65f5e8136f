"""Making a review's changes. Each host goes at its own pace, and waits only for a server that it needs."""

from __future__ import annotations

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Sequence

from roost.install.fleet import Fleet
from roost.install.operator import Choice, Failure, Progress, Stage
from roost.install.remote import Remote
from roost.install.removal import undo
from roost.install.results import Outcome, Pending, Review
from roost.install.step import Site, Step
from roost.pools.ssh.threads import in_thread
from roostd.errors import RoostError


class _GivenUp(Exception):
    """Work on a host ends here."""


class Application:
    def __init__(self, review: Review, fleet: Fleet, steps: Sequence[Step]) -> None:
        self._review = review
        self._plan = review.plan
        self._fleet = fleet
        self._steps = steps
        self._show = fleet.operator.show
        self._run = secrets.token_hex(8)
        due = {(each.host, each.step) for each in review.pending}
        self._work = {name: [step for step in steps if (name, step.name) in due] for name in review.hosts}
        self._remotes: dict[str, Remote] = {}
        self._made: list[Pending] = []
        self._touched: set[str] = set()
        self._failed = {problem.host: problem.message for problem in review.problems if problem.blocks}
        self._finished: defaultdict[str, set[str]] = defaultdict(set)
        self._news = asyncio.Condition()
        self._deciding = asyncio.Lock()
        self._rolling_back = False

    async def run(self) -> Outcome:
        reached = await self._fleet.each(self._plan, lambda remote: remote, self._review.facts)
        self._remotes = {name: each for name, each in reached.items() if isinstance(each, Remote)}
        await asyncio.gather(*map(self._install, self._work))
        remarks = await self._roll_back() if self._rolling_back else []
        return Outcome(self._review, self._made, self._failed, self._rolling_back, remarks)

    async def _install(self, name: str) -> None:
        steps = self._work[name]
        try:
            for done, step in enumerate(steps):
                await self._persist(step, Progress(name, Stage.CHANGING, step.name, done, len(steps)))
                self._finished[name].add(step.name)
                await self._announce()
        except _GivenUp as reason:
            self._failed[name] = str(reason)
            self._show(Progress(name, Stage.FAILED, str(reason)))
            await self._announce()
        else:
            self._show(Progress(name, Stage.DONE, "", len(steps), len(steps)))

    async def _persist(self, step: Step, progress: Progress) -> None:
        while failure := await self._attempt(step, progress):
            self._show(progress._replace(stage=Stage.FAILED, text=failure.error))
            async with self._deciding:
                choice = Choice.SKIP if self._rolling_back else await self._fleet.operator.decide(failure)
                self._rolling_back |= choice is Choice.ROLL_BACK
            if choice is not Choice.RETRY:
                raise _GivenUp(f"{failure.summary}: {failure.error}")

    async def _attempt(self, step: Step, progress: Progress) -> Failure | None:
        name, plan = progress.host, self._plan
        summary = next(p.change.summary for p in self._review.pending if p[:2] == (name, step.name))
        try:
            remote = self._remotes[name] = await self._fleet.reach(plan, name)
            site = Site(plan, plan.host(name), remote, self._review.facts)
            server = step.waits_for(site) or name
            await self._wait_for(server, step, progress)
            self._remotes[server] = await self._fleet.reach(plan, server)
            if name not in self._touched:
                addresses = {each: site.address_of(each) for each in plan.names}
                await in_thread(remote.ask, "claim", pool=plan.pool.name, addresses=addresses)
                self._touched.add(name)
            remote.forget()
            await in_thread(remote.fetch, step.files)
            for change in await in_thread(lambda: list(step.changes(site))):
                self._stop_if_rolling_back()
                summary = change.summary
                self._show(progress._replace(text=summary))
                await in_thread(remote.make, change, step.name, self._run, self._remotes)
                self._made.append(Pending(name, step.name, change))
        except RoostError as error:
            return Failure(name, step.name, summary, str(error))
        return None

    async def _wait_for(self, server: str, step: Step, progress: Progress) -> None:
        so_far = self._steps[: self._steps.index(step) + 1]
        needed = {each.name for each in self._work.get(server, ()) if each in so_far}

        def ready() -> bool:
            return needed <= self._finished[server]

        if server != progress.host and not ready():
            self._show(progress._replace(stage=Stage.WAITING, text=f"Waiting for {server}"))
            async with self._news:
                await self._news.wait_for(lambda: ready() or server in self._failed)
            self._stop_if_rolling_back()
            if not ready():
                raise _GivenUp(f"It needs {server}, which was not finished.")

    def _stop_if_rolling_back(self) -> None:
        if self._rolling_back:
            raise _GivenUp("Rolled back.")

    async def _announce(self) -> None:
        async with self._news:
            self._news.notify_all()

    async def _roll_back(self) -> list[str]:
        failed, remarks = await undo(self._plan, self._fleet, sorted(self._touched), self._run)
        return [*remarks, *(f"{name}: {error}" for name, error in failed.items())]
