"""A daemon that runs jobs: it takes schedds' orders for its claims, and passes on its starters' news."""

from __future__ import annotations

from collections.abc import Awaitable, Mapping
from contextlib import suppress
from typing import Any

from roostd.errors import PoolUnavailable, RoostError
from roostd.flocking import pool_of
from roostd.lang.classad import Ad
from roostd.layout import Layout
from roostd.shell import clock
from roostd.shell.daemon import Daemon
from roostd.shell.pacing import Pacer
from roostd.startd.core import Machine
from roostd.startd.effects import DismissStarter, Effect, KillStarter, TellSchedd, TellStarter
from roostd.startd.leases import Leases
from roostd.startd.queues import Queues
from roostd.startd.slot import Slot
from roostd.startd.starters import Starters
from roostd.startd.sweep import sweep
from roostd.wire.framing import Message
from roostd.wire.link import Handler, Link, by_name
from roostd.wire.runs import LEASE_ENDED, STARTER_DIED, Result, Standing, Usage, evicted

SPARE_SECONDS = 60.0  # after which a lent machine gets back the memory of its spare starter
PARTING_SECONDS = 2.0  # to wait, when stopping, for the schedd to store the last results


class Host(Daemon):
    def __init__(self, name: str, layout: Layout, more_news: Mapping[str, Handler]) -> None:
        super().__init__(name, layout)
        self._execute = layout.execute(name)
        self._execute.mkdir(parents=True, exist_ok=True)
        # First, since attaching tells a schedd that those runs are gone.
        sweep(list(self._execute.iterdir()))
        self._core = self._survey()
        news = by_name(self.usage, self.ended, self.transfer, self.reach_node) | dict(more_news)
        self._starters = Starters(
            self._execute, news, self._bereaved, SPARE_SECONDS if self.network.shared else None
        )
        self._ticker = Pacer(self._tick)
        self._parting = Pacer(self._part)
        of_a_claim = (self.release, self.stop_run, self.finish_run, self.suspend_run, self.checkpoint_run)
        orders = by_name(self.activate, self.settled, self.judge, self.ask_starter, *of_a_claim)
        self._queues = Queues(self.network, orders, self._attach, self._detach)
        lease = self.settings.number("JOB_DEFAULT_LEASE_DURATION")
        self._leases = Leases(
            self._core.slots, self._queues, self._starters, lease, self.background, self._overdue
        )

    def _survey(self) -> Machine:
        raise NotImplementedError

    def stop(self, fast: bool) -> None:
        self._core.stop(fast, clock.now())
        self._carry_out()

    # From schedds

    def activate(self, schedd: str, claim: str, run: str, job: Ad, lease: float, **orders: Any) -> None:
        orders |= {
            "lease": self._leases.grant(schedd, claim, lease),
            "nice": self.settings.integer("JOB_RENICE_INCREMENT"),
            "path": self.settings.text("JOB_DEFAULT_PATH"),
            "as_owner": self.network.shared,
        }
        self._core.activate(schedd, claim, run, job, orders, clock.now())
        self._carry_out()

    def settled(self, schedd: str, run: str) -> None:
        self._core.settled(schedd, run)
        self._carry_out()

    def judge(self, schedd: str, owner: str, standing: Standing, reason: str) -> None:
        if not pool_of(schedd):  # a friendly pool has no say over our users
            self._core.judge(owner, standing, reason, clock.now())
            self._carry_out()

    def release(self, schedd: str, claim: str) -> None:
        self._core.release(self._held_by(schedd, claim), clock.now())
        self._carry_out()

    def stop_run(self, schedd: str, claim: str, reason: str, signal: str, checkpoint: bool = True) -> None:
        self._core.stop_run(self._held_by(schedd, claim), reason, signal, clock.now(), checkpoint)
        self._carry_out()

    def finish_run(self, schedd: str, claim: str) -> None:
        self._core.finish_run(self._held_by(schedd, claim))
        self._carry_out()

    def checkpoint_run(self, schedd: str, claim: str) -> None:
        self._core.checkpoint_run(self._held_by(schedd, claim), clock.now())
        self._carry_out()

    def suspend_run(self, schedd: str, claim: str, suspend: bool) -> None:
        self._core.suspend_run(self._held_by(schedd, claim), suspend, clock.now())
        self._carry_out()

    async def ask_starter(self, schedd: str, claim: str, question: str, **arguments: Any) -> Message:
        if (starter := self._starters.by_claim.get(self._held_by(schedd, claim))) is None:
            raise RoostError("The job is not running.")
        if question not in ("peek", "whereabouts", "commission"):
            raise RoostError(f"A starter answers no {question!r}.")
        return await (await starter.link).call(question, **arguments)

    def _held_by(self, schedd: str, claim: str) -> str:
        """Another schedd's claim is as good as none."""
        slot = self._core.slots.get(claim)
        return claim if slot and slot.schedd == schedd else ""

    def _attach(self, schedd: str) -> None:
        self._core.attach(schedd, clock.now())
        self._carry_out()
        self._leases.renew_soon()

    def _detach(self, schedd: str) -> None:
        self._core.detach(schedd, clock.now())
        self._carry_out()

    # From starters

    def usage(self, link: Link, usage: Usage, transferring: bool) -> None:
        self._core.used(self._starters.claim_of(link), usage, transferring, clock.now())
        self._carry_out()

    def ended(self, link: Link, result: Result) -> None:
        self._core.ended(self._starters.claim_of(link), result, clock.now())
        self._carry_out()

    def transfer(self, link: Link, **arguments: Any) -> Awaitable[Message]:
        return self._ask_schedd(link, "transfer", arguments)

    def reach_node(self, link: Link, **arguments: Any) -> Awaitable[Message]:
        return self._ask_schedd(link, "reach_node", arguments)

    async def _ask_schedd(self, link: Link, op: str, arguments: Mapping[str, Any]) -> Message:
        """Each request can be repeated, so it outlasts a restart of the schedd."""
        slot = self._core.slots.get(self._starters.claim_of(link))
        run = slot and slot.run
        while slot and run and slot.run is run:
            with suppress(PoolUnavailable):
                schedd = await self._queues.uplinks[slot.schedd].link()
                return await schedd.call(op, run=run.id, **arguments)
        raise RoostError("This run has been given up.")

    def _bereaved(self, claim: str, how: str) -> None:
        now = clock.now()
        result: Result = {**evicted(f"its starter died ({how})"), "code": STARTER_DIED}
        self._core.ended(claim, result, now, starter_lives=False)
        self._core.release(claim, now)
        self._carry_out()

    def _overdue(self, claim: str) -> None:
        self._core.release(claim, clock.now(), LEASE_ENDED)
        self._starters.kill(claim)
        self._carry_out()

    # The clock, and the core's effects

    def _follow_clock(self) -> None:
        if step := clock.follow():
            self._core.clock_was_set(step)

    def _tick(self) -> None:
        self._core.tick(clock.now())
        self._carry_out()

    def _carry_out(self) -> None:
        core = self._core
        effects, core.effects = core.effects, []
        for effect in effects:
            self._bring_about(effect)
        if (deadline := core.next_deadline()) is not None:
            self._ticker.within(deadline - clock.now())
        if core.stopping and not core.slots:
            self._starters.dismiss_spare()
            if self._starters.all_gone:
                listening = {name for name, uplink in self._queues.uplinks.items() if uplink.connected}
                self._parting.within(PARTING_SECONDS if listening & {s for s, _ in core.results} else 0)

    def _bring_about(self, effect: Effect) -> None:
        match effect:
            case TellSchedd(schedd, op, arguments):
                if op in ("offer", "ended"):
                    self._leases.invite(arguments["claim"])
                self._queues.notify(schedd, op, arguments)
            case TellStarter(claim, op, arguments) if claim in self._core.slots:
                self._tell_starter(self._core.slots[claim], op, arguments)
            case DismissStarter(claim):
                self._leases.forget(claim)
                self._starters.dismiss(claim)
            case KillStarter(claim):
                self._starters.kill(claim)

    def _tell_starter(self, slot: Slot, op: str, arguments: dict[str, Any]) -> None:
        if op == "run":
            self._leases.oversee(slot.claim, arguments["lease"])
        self._starters.assign(slot.claim, slot.owner).notify(op, **arguments)

    def _part(self) -> None:
        self.loop.call_soon(self.finish)
