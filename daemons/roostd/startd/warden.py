"""The part of the state table that concerns a running job: suspending, retiring, vacating and killing."""

from __future__ import annotations

import math

from roostd.ads import integer_of, number_of, text_of
from roostd.lang.classad import Ad, Value
from roostd.matching import amount
from roostd.startd.effects import KillStarter
from roostd.startd.inventory import Inventory
from roostd.startd.slot import Phase, Run, Slot
from roostd.wire.runs import Result, evicted


class Warden:
    def __init__(self, machine: Inventory) -> None:
        self._machine = machine

    def review(self, slot: Slot, run: Run, now: float) -> None:
        machine, terms = self._machine, self._machine.terms
        if terms.reclaimed and not run.is_reclaimed:
            run.is_reclaimed = True
            self.dismiss(slot, run, "the machine's owner reclaimed it", now)
        elif slot.phase is Phase.KILLING:
            if run.deadline is not None and now >= run.deadline:
                run.deadline = None
                machine.effects.append(KillStarter(slot.claim))
        elif slot.phase is Phase.VACATING:
            is_late = now >= (run.deadline or 0)
            if is_late or (not run.is_reclaimed and machine.holds(terms.policy.kill, slot, now)):
                self._kill(slot, run, now)
        else:
            self._apply_policy(slot, run, now)

    def suspend(self, slot: Slot, run: Run, who: str, suspend: bool, now: float) -> None:
        """The job goes on only when all who suspended it have let it."""
        machine, before = self._machine, bool(run.suspended_by)
        run.suspended_by = run.suspended_by | {who} if suspend else run.suspended_by - {who}
        if (after := bool(run.suspended_by)) != before:
            machine.tell_starter(slot, "suspend" if after else "resume")
            machine.tell_schedd(slot.schedd, "suspended", run=run.id, suspended=after)
        working = Phase.RETIRING if run.retiring or slot.is_evicted or machine.terms.drain else Phase.BUSY
        machine.enter(slot, Phase.SUSPENDED if after else working, now)

    def checkpoint(self, slot: Slot, run: Run, now: float) -> None:
        run.checkpointed_at = now
        self._machine.tell_starter(slot, "checkpoint")

    def dismiss(
        self, slot: Slot, run: Run, reason: str, now: float, signal: str = "", checkpoint: bool = True
    ) -> None:
        """A person who stops a job wants it gone soon, but not before it has saved its work."""
        patience = math.inf if checkpoint and run.saves_on_leaving else self._machine.terms.stop_grace
        self._vacate(slot, run, evicted(reason), patience, now, signal, checkpoint)

    def kill(self, slot: Slot, run: Run, verdict: Result, now: float) -> None:
        self._vacate(slot, run, verdict, None, now)

    def cost_of_evicting(self, slot: Slot, run: Run, now: float) -> Ad:
        remaining = max(int(run.began + self._retirement(slot, run, now) - now), 0)
        size = integer_of(run.usage["attributes"], "ResidentSetSize")
        return {"RetirementTimeRemaining": remaining, "ImageSize": size}

    def _apply_policy(self, slot: Slot, run: Run, now: float) -> None:
        terms = self._machine.terms
        policy = terms.policy

        def holds(expression: Value) -> bool:
            return self._machine.holds(expression, slot, now)

        if terms.pause != ("pause" in run.suspended_by):
            self.suspend(slot, run, "pause", terms.pause, now)
        run.retiring = run.retiring or holds(policy.preempt)
        if (run.retiring or slot.is_evicted) and now - run.began >= self._retirement(slot, run, now):
            by_owner = "the machine's owner policy (PREEMPT) took it back"
            reason = slot.successor.reason if slot.successor and not run.retiring else by_owner
            self._vacate(slot, run, evicted(reason), math.inf, now)
            return
        if "policy" in run.suspended_by:
            self.suspend(slot, run, "policy", not holds(policy.resume), now)
        else:
            self.suspend(slot, run, "policy", holds(policy.want_suspend) and holds(policy.suspend), now)
        if run.takes_orders and not run.suspended_by and (run.is_due(now) or holds(policy.checkpoint)):
            self.checkpoint(slot, run, now)

    def _vacate(
        self,
        slot: Slot,
        run: Run,
        verdict: Result,
        patience: float | None,
        now: float,
        signal: str = "",
        checkpoint: bool = True,
    ) -> None:
        """The job has `patience` seconds, unless it names its own time. With None it has no time at all."""
        run.verdict = run.verdict or verdict
        if slot.phase is Phase.KILLING:
            return
        grace = 0 if patience is None else self._grace(slot, run, patience, now)
        if grace <= 0:
            self._kill(slot, run, now)
            return
        run.deadline = min(run.deadline or math.inf, now + grace)
        if slot.phase is not Phase.VACATING:
            self._machine.enter(slot, Phase.VACATING, now)
            signal = signal or text_of(run.job, "KillSig", "SIGTERM")
            self._machine.tell_starter(slot, "vacate", signal=signal, checkpoint=checkpoint)

    def _kill(self, slot: Slot, run: Run, now: float) -> None:
        run.deadline = now + self._machine.terms.killing_timeout
        self._machine.enter(slot, Phase.KILLING, now)
        self._machine.tell_starter(slot, "kill")

    def _grace(self, slot: Slot, run: Run, patience: float, now: float) -> float:
        policy = self._machine.terms.policy
        is_granted = run.is_reclaimed or slot.phase is Phase.VACATING
        if not (is_granted or self._machine.holds(policy.want_vacate, slot, now)):
            return 0
        wanted = number_of(run.job, "JobMaxVacateTime", patience)
        if run.is_reclaimed:  # a job cannot ask the owner to wait
            wanted = min(wanted, patience)
        return min(wanted, self._seconds(policy.vacate_time, slot, now))

    def _retirement(self, slot: Slot, run: Run, now: float) -> float:
        offered = self._seconds(self._machine.terms.policy.retirement_time, slot, now)
        usual = 0 if run.job.get("NiceUser") is True else offered
        return min(offered, number_of(run.job, "MaxJobRetirementTime", usual))

    def _seconds(self, expression: Value, slot: Slot, now: float) -> int:
        return amount(self._machine.ask(expression, slot, now), {}, {}) or 0
