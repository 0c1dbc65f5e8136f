"""One machine's slots, and the states and activities that its owner's policy moves them through."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from itertools import count
from typing import Any

from roostd.ads import flag_of, integer_of, number_of, text_of
from roostd.jobs import HoldCode
from roostd.lang.classad import Ad, Expr, Value, evaluate, is_true
from roostd.matching import accepts, accounting_name, amount, matches, rank, requested
from roostd.startd.effects import (
    Advertise,
    Benchmark,
    DismissStarter,
    Effect,
    KillStarter,
    TellSchedd,
    TellStarter,
)
from roostd.startd.slot import Phase, Run, Slot, Status, Successor
from roostd.startd.terms import Terms
from roostd.startd.troubles import Troubles
from roostd.wire.runs import Result, Usage, evicted, held

LOAD_SECONDS = 60  # the kernel's shortest load average, which ours is compared with


class Machine:
    def __init__(self, terms: Terms, readings: Ad, now: float) -> None:
        self.terms = terms
        self.slots: dict[str, Slot] = {}  # by claim
        self.results: dict[tuple[str, str], Result] = {}  # by schedd and run, until it has stored them
        self.effects: list[Effect] = []
        self.stopping = False
        self._status = Status(Phase.OWNER, now, now)
        self._readings = readings
        self._benchmarks: Ad = {}
        self._checkpointing: Ad = {}
        self._benchmarking = False
        self._answered: list[str] = []
        self._attached: set[str] = set()  # schedds
        self._troubles = Troubles()
        self._job_load, self._job_cpu_seconds, self._sensed_at = 0.0, 0.0, now
        self.tick(now)

    # What the pool is told

    def ad(self, now: float, without: Container[str] = ()) -> Ad:
        """The partitionable slot: the machine, less what its claims hold."""
        terms = self.terms
        taken = [slot.request for slot in self.slots.values() if slot.claim not in without]
        disk = max(integer_of(self._readings, "TotalDisk") - terms.reserved_disk, 0)
        job_load = round(min(self._job_load, number_of(self._readings, "LoadAvg")), 2)
        return {
            **terms.attributes,
            **self._readings,
            **self._benchmarks,
            **self._checkpointing,
            **self._status.ad(),
            **self._troubles.ad(),
            "Name": f"slot1@{terms.name}",
            "Machine": terms.name,
            "SlotType": "Partitionable",
            "PartitionableSlot": True,
            "SlotID": 1,
            **dict.fromkeys(("CondorLoadAvg", "TotalCondorLoadAvg"), job_load),
            **dict.fromkeys(("TotalCpus", "TotalSlotCpus"), terms.cpus),
            **dict.fromkeys(("TotalMemory", "TotalSlotMemory"), terms.memory),
            "TotalDisk": disk,
            "TotalGPUs": len(terms.gpus),
            "Cpus": max(terms.cpus - sum(request.cpus for request in taken), 0),
            "Memory": max(terms.memory - sum(request.memory for request in taken), 0),
            "Disk": max(disk - sum(request.disk for request in taken), 0),
            "GPUs": len(self._free_gpus(without)),
            "MyCurrentTime": int(now),
        }

    def report(self, now: float) -> dict[str, Any]:
        answered, self._answered = self._answered, []
        slots = sorted(self.slots.values(), key=lambda slot: (len(slot.name), slot.name))
        claims = [slot.ad() | self._cost_of_evicting(slot, now) for slot in slots]
        return {"ad": self.ad(now), "claims": claims, "answered": answered}

    # News from the negotiator and the schedd

    def match(
        self,
        claim: str,
        group: str,
        job: Ad,
        now: float,
        displaces: Sequence[str] = (),
        evict: bool = False,
        reason: str = "",
    ) -> None:
        """One that `displaces` claims waits for their jobs to end, or with `evict` for their retirement."""
        self._answered.append(claim)
        self.effects.append(Advertise(urgent=False))
        leaving = [self.slots[each] for each in displaces if each in self.slots]
        ad = self._my(now, without=displaces)
        if self._status.phase is not Phase.UNCLAIMED or self.stopping or not integer_of(ad, "Cpus"):
            return
        if not matches(job, ad) or (request := requested(job, ad)) is None:
            return
        liking = rank(ad, job)
        if any(each.successor or each.displaces or each.rank > liking for each in leaving):
            return
        taken = {slot.name for slot in self.slots.values()}
        names = (f"slot1_{number}@{self.terms.name}" for number in count(1))
        slot = self.slots[claim] = Slot(
            name=next(name for name in names if name not in taken),
            claim=claim,
            schedd=text_of(job, "ScheddName"),
            group=group,
            owner=text_of(job, "Owner"),
            limits=text_of(job, "ConcurrencyLimits"),
            request=request._replace(cpus=max(request.cpus, 1)),
            gpus=[],
            status=Status(Phase.MATCHED, now, now),
            account=accounting_name(job),
            rank=liking,
            displaces=[each.claim for each in leaving],
        )
        if not leaving:
            self._seat(slot, now)
        for each in leaving:
            each.successor = Successor(claim, slot.owner, evict, reason or "another job was preferred")
        for each in leaving:
            self._review_slot(each, now)

    def unmatch(self, claim: str, now: float) -> None:
        """A match that is still waiting for others to go is wanted no longer."""
        if (slot := self.slots.get(claim)) and slot.displaces:
            self._drop(slot, now)

    def attach(self, schedd: str, now: float) -> None:
        """The link to a schedd is up, for the first time or again: say where its claims stand."""
        self._attached.add(schedd)
        slots = [slot for slot in self.slots.values() if slot.schedd == schedd]
        running = [
            {"claim": s.claim, "slot": s.ad(), "run": s.run.id, "suspended": bool(s.run.suspended_by)}
            for s in slots
            if s.run
        ]
        results = {run: result for (whose, run), result in self.results.items() if whose == schedd}
        self._tell(schedd, "attach", ad=self.ad(now), running=running, results=results)
        for slot in slots:
            if slot.phase is Phase.MATCHED and not slot.displaces:
                self._offer(slot, now)

    def detach(self, schedd: str, now: float) -> None:
        self._attached.discard(schedd)
        for slot in [slot for slot in self.slots.values() if slot.schedd == schedd and not slot.run]:
            self._drop(slot, now)

    def activate(
        self, schedd: str, claim: str, run: str, job: Ad, orders: dict[str, Any], now: float
    ) -> None:
        slot = self.slots.get(claim)
        if slot is None or slot.run or slot.schedd != schedd or not self._would_start(slot, job, now):
            self._report_end(schedd, claim, run, evicted("the machine no longer took the job"), False)
            if slot and not slot.run:
                self._drop(slot, now, urgent=False)
            return
        slot.run = Run(run, job, now)
        if isinstance(self.terms.attributes["Rank"], Expr):
            slot.rank = rank(self._my(now, without=[claim]), job)
        self._enter(slot, Phase.BUSY, now)
        share = {"name": slot.name, "cpus": slot.request.cpus, "memory": slot.request.memory}
        gpus = slot.gpus if self.terms.gpus else None
        self._tell_starter(slot, "run", job=job, slot={**share, "gpus": gpus}, **orders)

    def release(self, claim: str, now: float) -> None:
        if slot := self.slots.get(claim):
            if slot.run:
                self._vacate(slot, evicted("its claim was given up"), "SIGKILL", 0, now)
            else:
                self._drop(slot, now)

    def settled(self, schedd: str, run: str) -> None:
        self.results.pop((schedd, run), None)

    def stop_run(self, claim: str, reason: str, signal: str, now: float, checkpoint: bool = True) -> None:
        if (slot := self.slots.get(claim)) and slot.run:
            grace = (
                self._parting_grace(slot, now)
                if checkpoint
                else self._grace(slot, self.terms.stop_grace, now)
            )
            self._vacate(slot, evicted(reason), signal, grace, now, checkpoint)

    def checkpoint_run(self, claim: str, now: float) -> None:
        if (slot := self.slots.get(claim)) and slot.run and not slot.run.verdict:
            slot.run.checkpointed_at = now
            self._tell_starter(slot, "checkpoint")

    def suspend_run(self, claim: str, suspend: bool, now: float) -> None:
        if (slot := self.slots.get(claim)) and slot.run and not slot.run.verdict:
            self._suspend(slot, "user", suspend, now)

    # News from starters

    def used(self, claim: str, usage: Usage, transferring: bool, now: float) -> None:
        if (slot := self.slots.get(claim)) and slot.run:
            self._charge(slot.run, usage)
            self._tell(slot.schedd, "usage", run=slot.run.id, usage=usage, transferring=transferring)
            self._relieve_memory(now)

    def cannot_resume(self, claim: str, verdict: Result) -> None:
        """Its image could not be fetched, so its starter is about to give up."""
        if (slot := self.slots.get(claim)) and slot.run:
            slot.run.verdict = slot.run.verdict or verdict

    def ended(self, claim: str, result: Result, now: float, starter_lives: bool = True) -> None:
        slot = self.slots.get(claim)
        if slot is None or (run := slot.run) is None:
            return
        if result["started"]:
            self._charge(run, result)
        if run.verdict and result["outcome"] == "evicted":
            result = run.verdict
        result = {**result, "started": run.usage["started"], "attributes": run.usage["attributes"]}
        slot.run = None
        if is_refusal := result["outcome"] == "refused":
            self._troubles.refuse(slot.owner, result["reason"], now)
        over = run.verdict or run.retiring or slot.successor or is_refusal or self._closed
        lives = starter_lives and slot.schedd in self._attached and not over
        self._report_end(slot.schedd, claim, run.id, result, lives)
        if lives:
            self._enter(slot, Phase.CLAIMED, now)
        else:
            self._drop(slot, now)

    # News from the machine itself

    def sense(self, readings: Ad, now: float) -> None:
        if (elapsed := now - self._sensed_at) > 0:
            kept = math.exp(-elapsed / LOAD_SECONDS)
            self._job_load = self._job_load * kept + self._job_cpu_seconds / elapsed * (1 - kept)
        self._readings, self._job_cpu_seconds, self._sensed_at = readings, 0, now
        self.effects.append(Advertise(urgent=False))
        self._relieve_memory(now)
        self.tick(now)

    def mounts_checked(self, problems: list[str]) -> None:
        if problems != self._troubles.mounts:
            self._troubles.mounts = problems
            self.effects.append(Advertise(urgent=True))

    def configure(self, terms: Terms, now: float) -> None:
        self.terms = terms
        self.effects.append(Advertise(urgent=True))
        for slot in self.slots.values():
            if slot.run:
                slot.run.retiring = slot.run.retiring and is_true(self._ask(terms.policy.preempt, slot, now))
        self.tick(now)

    def benchmarked(self, figures: Ad, now: float) -> None:
        self._benchmarks, self._benchmarking = {**figures, "LastBenchmark": int(now)}, False
        self._review_machine(now, may_benchmark=False)

    def probed(self, checkpointing: Ad) -> None:
        self._checkpointing = checkpointing
        self.effects.append(Advertise(urgent=True))

    def stop(self, fast: bool, now: float) -> None:
        self.stopping = True
        for slot in list(self.slots.values()):
            if slot.run is None:
                self._drop(slot, now)
            else:
                grace = 0 if fast else self._parting_grace(slot, now)
                self._vacate(slot, evicted("the machine's daemons were stopped"), "", grace, now)

    def tick(self, now: float) -> None:
        self._troubles.forget_old(now)
        self._review_machine(now)
        for slot in list(self.slots.values()):
            self._review_slot(slot, now)

    def next_deadline(self) -> float | None:
        runs = (slot.run for slot in self.slots.values())
        return min((run.deadline for run in runs if run and run.deadline is not None), default=None)

    # The state table

    @property
    def _closed(self) -> bool:
        """No further job may start. Settings can shrink the machine below what its claims hold."""
        cores = sum(slot.request.cpus for slot in self.slots.values() if not slot.displaces)
        return self.stopping or self.terms.drain or cores > self.terms.cpus

    def _review_machine(self, now: float, may_benchmark: bool = True) -> None:
        policy, ad = self.terms.policy, self._my(now)
        if self.terms.drain:
            phase = Phase.DRAINING if self.slots else Phase.DRAINED
        elif self.terms.pause or is_true(evaluate(policy.is_owner, ad)):
            phase = Phase.OWNER
        else:
            idle = may_benchmark and not self.slots and not self._benchmarking
            if idle and is_true(evaluate(policy.run_benchmarks, {"LastBenchmark": 0, **ad})):
                self._benchmarking = True
                self.effects.append(Benchmark())
            phase = Phase.BENCHMARKING if self._benchmarking else Phase.UNCLAIMED
        if phase is not self._status.phase:
            self._status = self._status.then(phase, now)
            self.effects.append(Advertise(urgent=True))

    def _review_slot(self, slot: Slot, now: float) -> None:
        policy, run = self.terms.policy, slot.run

        def holds(expression: Value) -> bool:
            return is_true(self._ask(expression, slot, now))

        if run is None:
            unwanted = self._status.phase is Phase.OWNER or self.terms.drain
            late = not slot.displaces and now - slot.status.entered_activity > self.terms.match_timeout
            if unwanted or late or slot.successor:
                self._drop(slot, now)
        elif slot.phase is Phase.KILLING:
            if run.deadline is not None and now >= run.deadline:
                run.deadline = None
                self.effects.append(KillStarter(slot.claim))
        elif slot.phase is Phase.VACATING:
            if now >= (run.deadline or 0) or (run.by_policy and holds(policy.kill)):
                self._kill(slot, run, now)
        else:
            if self.terms.pause != ("pause" in run.suspended_by):
                self._suspend(slot, "pause", self.terms.pause, now)
            run.retiring = run.retiring or holds(policy.preempt)
            if (run.retiring or slot.is_evicted) and now - run.began >= self._retirement(slot, run, now):
                run.by_policy = True
                grace = self._grace(slot, math.inf, now) if holds(policy.want_vacate) else 0
                by_owner = "the machine's owner policy (PREEMPT) took it back"
                reason = slot.successor.reason if slot.successor and not run.retiring else by_owner
                self._vacate(slot, evicted(reason), "", grace, now)
            elif "policy" in run.suspended_by:
                self._suspend(slot, "policy", not holds(policy.resume), now)
            else:
                self._suspend(slot, "policy", holds(policy.want_suspend) and holds(policy.suspend), now)
            if run.takes_orders and not run.suspended_by and (run.is_due(now) or holds(policy.checkpoint)):
                self.checkpoint_run(slot.claim, now)

    def _suspend(self, slot: Slot, who: str, suspend: bool, now: float) -> None:
        run = slot.run
        assert run is not None
        before = bool(run.suspended_by)
        run.suspended_by = run.suspended_by | {who} if suspend else run.suspended_by - {who}
        if (after := bool(run.suspended_by)) != before:
            self._tell_starter(slot, "suspend" if after else "resume")
            self._tell(slot.schedd, "suspended", run=run.id, suspended=after)
        working = Phase.RETIRING if run.retiring or slot.is_evicted or self.terms.drain else Phase.BUSY
        self._enter(slot, Phase.SUSPENDED if after else working, now)

    def _vacate(
        self, slot: Slot, verdict: Result, signal: str, grace: float, now: float, checkpoint: bool = True
    ) -> None:
        run = slot.run
        assert run is not None
        run.verdict = run.verdict or verdict
        if slot.phase is Phase.KILLING:
            return
        if grace <= 0:
            self._kill(slot, run, now)
            return
        run.deadline = min(run.deadline or math.inf, now + grace)
        if slot.phase is not Phase.VACATING:
            self._enter(slot, Phase.VACATING, now)
            signal = signal or text_of(run.job, "KillSig", "SIGTERM")
            self._tell_starter(slot, "vacate", signal=signal, checkpoint=checkpoint)

    def _kill(self, slot: Slot, run: Run, now: float) -> None:
        run.deadline = now + self.terms.killing_timeout
        self._enter(slot, Phase.KILLING, now)
        self._tell_starter(slot, "kill")

    def _relieve_memory(self, now: float) -> None:
        """When memory runs short, stop the job that is furthest over a request that it never made."""
        runs = [(slot, slot.run) for slot in self.slots.values() if slot.run]
        used = {slot.claim: integer_of(run.usage["attributes"], "MemoryUsage") for slot, run in runs}
        available = integer_of(self._readings, "MemoryAvailable")
        if sum(used.values()) <= self.terms.memory and available >= self.terms.low_memory:
            return
        excess = {
            s.claim: used[s.claim] - s.request.memory
            for s, r in runs
            if flag_of(r.job, "RequestMemoryIsDefault")
        }
        if any(run.verdict for _, run in runs) or max(excess.values(), default=0) <= 0:
            return
        slot = self.slots[max(excess, key=excess.__getitem__)]
        reason = (
            f"{self.terms.name} ran short of memory. The job asked for none, so it was given the default of "
            f"{slot.request.memory} MB, and it used {used[slot.claim]} MB."
        )
        self._vacate(slot, held(reason, HoldCode.OUT_OF_MEMORY), "", 0, now)

    def _drop(self, slot: Slot, now: float, urgent: bool = True) -> None:
        if self.slots.pop(slot.claim, None) is None:
            return
        self.effects += [DismissStarter(slot.claim), Advertise(urgent)]
        for spared in slot.displaces:
            self.slots[spared].successor = None
        if slot.successor:
            waiting = self.slots[slot.successor.claim]
            waiting.displaces.remove(slot.claim)
            if not waiting.displaces:
                self._seat(waiting, now)
        if self.terms.drain:
            self._review_machine(now)

    def _seat(self, slot: Slot, now: float) -> None:
        slot.gpus, slot.status = self._free_gpus()[: slot.request.gpus], Status(Phase.MATCHED, now, now)
        if slot.schedd in self._attached:
            self._offer(slot, now)

    def _enter(self, slot: Slot, phase: Phase, now: float) -> None:
        if phase is not slot.phase:
            slot.status = slot.status.then(phase, now)
            self.effects.append(Advertise(urgent=False))

    # Helpers

    def _my(self, now: float, without: Container[str] = ()) -> Ad:
        return {**self.ad(now, without), "CurrentTime": int(now)}

    def _ask(self, expression: Value, slot: Slot, now: float) -> Value:
        if not isinstance(expression, Expr):
            return expression
        return evaluate(expression, self._my(now) | slot.ad(), slot.run.ad() if slot.run else None)

    def _would_start(self, slot: Slot, job: Ad, now: float) -> bool:
        if self._closed or self._status.phase is Phase.OWNER:
            return False
        takes_all = self.terms.attributes["Start"] is True and not self._troubles
        return takes_all or accepts(self._my(now, without=[slot.claim]), job)

    def _retirement(self, slot: Slot, run: Run, now: float) -> float:
        offered = amount(self._ask(self.terms.policy.retirement_time, slot, now), {}, {}) or 0
        return min(offered, number_of(run.job, "MaxJobRetirementTime", offered))

    def _grace(self, slot: Slot, usual: float, now: float) -> float:
        assert slot.run is not None
        most = amount(self._ask(self.terms.policy.vacate_time, slot, now), {}, {}) or 0
        return min(number_of(slot.run.job, "JobMaxVacateTime", usual), most)

    def _parting_grace(self, slot: Slot, now: float) -> float:
        """A person who stops a job wants it gone soon, but not before it has saved its work."""
        assert slot.run is not None
        return self._grace(slot, math.inf if slot.run.saves_on_leaving else self.terms.stop_grace, now)

    def _cost_of_evicting(self, slot: Slot, now: float) -> Ad:
        if (run := slot.run) is None:
            return {}
        remaining = max(int(run.began + self._retirement(slot, run, now) - now), 0)
        size = integer_of(run.usage["attributes"], "ResidentSetSize")
        return {"RetirementTimeRemaining": remaining, "ImageSize": size}

    def _free_gpus(self, without: Container[str] = ()) -> list[str]:
        taken = {gpu for slot in self.slots.values() if slot.claim not in without for gpu in slot.gpus}
        return [gpu for gpu in self.terms.gpus if gpu not in taken]

    def _charge(self, run: Run, usage: Usage) -> None:
        self._job_cpu_seconds += max(_cpu_seconds(usage) - _cpu_seconds(run.usage), 0)
        run.usage = usage

    def _offer(self, slot: Slot, now: float) -> None:
        self._tell(slot.schedd, "offer", claim=slot.claim, group=slot.group, slot=slot.ad(), ad=self.ad(now))

    def _report_end(self, schedd: str, claim: str, run: str, result: Result, claim_lives: bool) -> None:
        self.results[schedd, run] = result
        self._tell(schedd, "ended", claim=claim, run=run, result=result, claim_lives=claim_lives)

    def _tell(self, schedd: str, op: str, /, **arguments: Any) -> None:
        self.effects.append(TellSchedd(schedd, op, arguments))

    def _tell_starter(self, claimed: Slot, op: str, /, **arguments: Any) -> None:
        self.effects.append(TellStarter(claimed.claim, op, arguments))


def _cpu_seconds(usage: Usage) -> float:
    attributes = usage["attributes"]
    return number_of(attributes, "RemoteUserCpu") + number_of(attributes, "RemoteSysCpu")
