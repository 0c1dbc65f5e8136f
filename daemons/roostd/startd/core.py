"""One machine's claims, and the states and activities that its owner's policy moves it through."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import Any

from roostd.ads import integer_of, text_of
from roostd.lang.classad import Ad, Expr, evaluate, is_true
from roostd.matching import accepts, accounting_name, matches, rank, requested
from roostd.parallel import Seat, run_time_limit
from roostd.startd import memory
from roostd.startd.effects import Advertise, Benchmark, DismissStarter
from roostd.startd.inventory import Inventory
from roostd.startd.slot import Phase, Run, Slot, Status, Successor
from roostd.startd.terms import Terms
from roostd.startd.warden import Warden
from roostd.wire.runs import Result, Standing, Usage, evicted, ran_out_of_disk

_OPEN = (Phase.UNCLAIMED, Phase.BENCHMARKING)
_PREEMPTING = (Phase.VACATING, Phase.KILLING)


class Machine(Inventory):
    def __init__(self, terms: Terms, readings: Ad, now: float) -> None:
        super().__init__(terms, readings, now)
        self.results: dict[tuple[str, str], Result] = {}  # by schedd and run, until it has stored them
        self.stopping = False
        self._warden = Warden(self)
        self._speeds: Ad = {}
        self._checkpointing: Ad = {}
        self._benchmarking = False
        self._answered: list[str] = []
        self._attached: set[str] = set()  # schedds
        self.tick(now)

    def report(self, now: float) -> dict[str, Any]:
        """What the pool is told."""
        answered, self._answered = self._answered, []
        claims = [
            slot.ad() | (self._warden.cost_of_evicting(slot, slot.run, now) if slot.run else {})
            for slot in sorted(self.slots.values(), key=lambda slot: (len(slot.name), slot.name))
        ]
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
        seat: Sequence[Any] | None = None,
    ) -> None:
        """One that `displaces` claims waits for their jobs to end, or with `evict` for their retirement."""
        self._answered.append(claim)
        self.effects.append(Advertise(urgent=False))
        leaving = [self.slots[each] for each in displaces if each in self.slots]
        ad = self.my(now, without=displaces)
        if self.status.phase not in _OPEN or self.stopping or not integer_of(ad, "Cpus"):
            return
        if not matches(job, ad) or (request := requested(job, ad)) is None:
            return
        liking = rank(ad, job)
        if any(each.successor or each.displaces or each.rank > liking for each in leaving):
            return
        seated = Seat(*seat) if seat else None
        taken = {slot.name for slot in self.slots.values()}
        names = (f"slot1_{number}@{self.terms.name}" for number in count(1))
        slot = self.slots[claim] = Slot(
            name=next(name for name in names if name not in taken),
            claim=claim,
            schedd=text_of(job, "ScheddName"),
            group=group,
            owner=text_of(job, "Owner"),
            limits="" if seated and seated.node else text_of(job, "ConcurrencyLimits"),  # a job counts once
            request=request._replace(cpus=max(request.cpus, 1)),
            gpus=[],
            status=Status(Phase.MATCHED, now, now),
            account=accounting_name(job),
            rank=liking,
            displaces=[each.claim for each in leaving],
            seat=seated,
            time_limit=run_time_limit(job),
        )
        if not leaving:
            self._seat(slot, Phase.MATCHED, now)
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
        if self.troubles.unreachable.pop(schedd, None):
            self.effects.append(Advertise(urgent=True))
        slots = [slot for slot in self.slots.values() if slot.schedd == schedd]
        running = [
            {"claim": s.claim, "slot": s.ad(), "run": s.run.id, "suspended": bool(s.run.suspended_by)}
            for s in slots
            if s.run
        ]
        results = {run: result for (whose, run), result in self.results.items() if whose == schedd}
        self.tell_schedd(schedd, "attach", ad=self.ad(now), running=running, results=results)
        for slot in slots:
            if slot.run:
                slot.run.told = None
            if slot.is_fresh and not slot.displaces:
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
        slot.run, slot.is_fresh, slot.time_limit = Run(run, job, now), False, run_time_limit(job)
        if isinstance(self.terms.attributes["Rank"], Expr):
            slot.rank = rank(self.my(now, without=[claim]), job)
        self.enter(slot, Phase.BUSY, now)
        self.tell_starter(slot, "run", job=job, slot=self._share_of(slot, job), **orders)

    def release(self, claim: str, now: float, reason: str = "its claim was given up") -> None:
        """A schedd gives up a busy claim only if its run is void, and may be repeated elsewhere."""
        if slot := self.slots.get(claim):
            if slot.run:
                self._warden.kill(slot, slot.run, evicted(reason), now)
            else:
                self._drop(slot, now)

    def settled(self, schedd: str, run: str) -> None:
        self.results.pop((schedd, run), None)

    def judge(self, owner: str, standing: Standing, reason: str, now: float) -> None:
        self.troubles.probation.judge(owner, standing, reason, self.terms.set_aside_time, now)
        self.effects.append(Advertise(urgent=True))

    def stop_run(self, claim: str, reason: str, signal: str, now: float, checkpoint: bool = True) -> None:
        if (slot := self.slots.get(claim)) and slot.run:
            self._warden.dismiss(slot, slot.run, reason, now, signal, checkpoint)

    def finish_run(self, claim: str) -> None:
        """The parallel job that it is a node of is over."""
        if (slot := self.slots.get(claim)) and slot.run:
            self.tell_starter(slot, "finish")

    def checkpoint_run(self, claim: str, now: float) -> None:
        if (slot := self.slots.get(claim)) and slot.run and not slot.run.verdict:
            self._warden.checkpoint(slot, slot.run, now)

    def suspend_run(self, claim: str, suspend: bool, now: float) -> None:
        if (slot := self.slots.get(claim)) and slot.run and not slot.run.verdict:
            self._warden.suspend(slot, slot.run, "user", suspend, now)

    # News from starters

    def used(self, claim: str, usage: Usage, transferring: bool, now: float) -> None:
        if (slot := self.slots.get(claim)) and (run := slot.run):
            run.measured(usage)
            if run.has_news(now) or transferring:
                self.tell_schedd(slot.schedd, "usage", run=run.id, usage=run.usage, transferring=transferring)
            self._relieve_memory(now)

    def overran(self, claim: str, megabytes: int, now: float) -> None:
        """Its cgroup killed one of the job's processes, so whatever the rest go on to do is void."""
        if (slot := self.slots.get(claim)) and (run := slot.run) and not (run.overran or run.verdict):
            run.overran = megabytes
            run.measured(run.usage)
            self._warden.kill(slot, run, memory.hold(self, slot, run), now)

    def cannot_resume(self, claim: str, verdict: Result) -> None:
        """Its image could not be fetched, so its starter is about to give up."""
        if (slot := self.slots.get(claim)) and slot.run:
            slot.run.verdict = slot.run.verdict or verdict

    def ended(self, claim: str, result: Result, now: float, starter_lives: bool = True) -> None:
        slot = self.slots.get(claim)
        if slot is None or (run := slot.run) is None:
            return
        if result["started"] or ran_out_of_disk(result):
            run.measured(result)
        if run.verdict and (result["outcome"] in ("evicted", "unresumed") or run.overran):
            result = run.verdict
        result = {**result, "started": run.usage["started"], "attributes": run.usage["attributes"]}
        slot.run = None
        if result["attributes"].get("ExitCode") == 0 and self.troubles.probation.did_well(slot.owner, now):
            self.effects.append(Advertise(urgent=True))
        self.troubles.note_start(slot.owner, result, now)
        if is_refusal := result["outcome"] == "refused":
            self.troubles.refuse(slot.owner, result["reason"], now, result["code"])
        # A wide job that is stopped keeps its slots until all are free, or later jobs would take each.
        over = (run.verdict and not slot.seat) or run.retiring or slot.successor or is_refusal or self._closed
        over = over or ran_out_of_disk(result)  # the next job must be matched against what is free
        lives = starter_lives and slot.schedd in self._attached and not over
        self._report_end(slot.schedd, claim, run.id, result, lives)
        if lives:
            self.enter(slot, Phase.CLAIMED, now)
        else:
            self._drop(slot, now)

    # News from the machine itself

    def sense(self, readings: Ad, now: float) -> None:
        self.readings = readings
        self.effects.append(Advertise(urgent=False))
        self._relieve_memory(now)
        self.tick(now)

    def mounts_checked(self, problems: list[str]) -> None:
        if problems != self.troubles.mounts:
            self.troubles.mounts = problems
            self.effects.append(Advertise(urgent=True))

    def queues_checked(self, unreachable: dict[str, str], now: float) -> None:
        """The negotiator may reach a queue that we cannot, and would match its jobs here for ever."""
        if unreachable != self.troubles.unreachable:
            self.troubles.unreachable = unreachable
            self.effects.append(Advertise(urgent=True))
        for schedd in unreachable:
            self.detach(schedd, now)

    def clock_was_set(self, step: float) -> None:
        if "LastBenchmark" in self._speeds:
            self._speeds["LastBenchmark"] = int(integer_of(self._speeds, "LastBenchmark") + step)
            self.findings = self._speeds | self._checkpointing
        self.move_dates(step)

    def configure(self, terms: Terms, now: float) -> None:
        self.terms = terms
        self.troubles.probation.forgive()  # `roost node resume`, or a change that may have mended it
        self.effects.append(Advertise(urgent=True))
        for slot in self.slots.values():
            if slot.run:
                slot.run.retiring = slot.run.retiring and self.holds(terms.policy.preempt, slot, now)
        self.tick(now)

    def benchmarked(self, figures: Ad, now: float) -> None:
        self._speeds, self._benchmarking = {**figures, "LastBenchmark": int(now)}, False
        self.findings = self._speeds | self._checkpointing
        self._review_machine(now, may_benchmark=False)

    def probed(self, checkpointing: Ad) -> None:
        self._checkpointing = checkpointing
        self.findings = self._speeds | self._checkpointing
        self.effects.append(Advertise(urgent=True))

    def stop(self, fast: bool, now: float) -> None:
        self.stopping = True
        reason = "the machine's daemons were stopped"
        for slot in list(self.slots.values()):
            if slot.run is None:
                self._drop(slot, now)
            elif fast:
                self._warden.kill(slot, slot.run, evicted(reason), now)
            else:
                self._warden.dismiss(slot, slot.run, reason, now)

    def tick(self, now: float) -> None:
        self.troubles.forget_old(now)
        if self.troubles.probation.tick(self.slots.values(), self.terms.set_aside_time, now):
            self.effects.append(Advertise(urgent=True))
        self._review_machine(now)
        for slot in list(self.slots.values()):
            self._review_slot(slot, now)

    def next_deadline(self) -> float | None:
        runs = (slot.run for slot in self.slots.values())
        return min((run.deadline for run in runs if run and run.deadline is not None), default=None)

    # The state table, but for the warden's part

    @property
    def _closed(self) -> bool:
        """No further job may start. Settings can shrink the machine below what its claims hold."""
        cores = sum(slot.request.cpus for slot in self.slots.values() if not slot.displaces)
        return self.stopping or self.status.phase not in _OPEN or cores > self.terms.cpus

    def _review_machine(self, now: float, may_benchmark: bool = True) -> None:
        terms, ad = self.terms, self.my(now)
        if terms.drain and not terms.reclaimed:
            phase = Phase.DRAINING if self.slots else Phase.DRAINED
        elif terms.reclaimed or terms.pause or is_true(evaluate(terms.policy.is_owner, ad)):
            phase = Phase.OWNER
        else:
            idle = may_benchmark and not (self.slots or self._benchmarking or self.stopping)
            if idle and is_true(evaluate(terms.policy.run_benchmarks, {"LastBenchmark": 0, **ad})):
                self._benchmarking = True
                self.effects.append(Benchmark())
            phase = Phase.BENCHMARKING if self._benchmarking else Phase.UNCLAIMED
        if phase is not self.status.phase:
            self.status = self.status.then(phase, now)
            self.effects.append(Advertise(urgent=True))

    def _review_slot(self, slot: Slot, now: float) -> None:
        if slot.run:
            self._warden.review(slot, slot.run, now)
            return
        late = not slot.displaces and now - slot.status.entered_activity > self.terms.match_timeout
        preempted = slot.successor or (not slot.is_fresh and self.holds(self.terms.policy.preempt, slot, now))
        if self.status.phase not in _OPEN or late or preempted:
            self._drop(slot, now)

    def _would_start(self, slot: Slot, job: Ad, now: float) -> bool:
        if self._closed or slot.displaces:
            return False
        takes_all = self.terms.attributes["Start"] is True and not self.troubles
        return takes_all or accepts(self.my(now, without=[slot.claim]), job)

    def _share_of(self, slot: Slot, job: Ad) -> dict[str, Any]:
        gpus = slot.gpus if self.terms.gpus else None
        return {
            "name": slot.name,
            "cpus": slot.request.cpus,
            "memory": memory.allowed(self, slot),
            "disk": slot.request.disk,
            "reserved_disk": self.terms.reserved_disk,
            "gpus": gpus,
        }

    def _relieve_memory(self, now: float) -> None:
        if (slot := memory.greediest(self)) and slot.run:
            self._warden.kill(slot, slot.run, memory.hold(self, slot, slot.run), now)

    def _drop(self, slot: Slot, now: float, urgent: bool = True) -> None:
        """What it held goes to the match that waits for it, or else back to the partitionable slot."""
        if self.slots.pop(slot.claim, None) is None:
            return
        self.effects += [DismissStarter(slot.claim), Advertise(urgent)]
        for spared in slot.displaces:
            self.slots[spared].successor = None
        if slot.successor:
            waiting = self.slots[slot.successor.claim]
            waiting.displaces.remove(slot.claim)
            if not waiting.displaces:
                self._seat(waiting, Phase.CLAIMED, now)
        elif slot.phase in _PREEMPTING and self.status.phase in _OPEN:
            self.status = self.status.then(Phase.OWNER, now)  # which it leaves at once, if the policy lets it
        self._review_machine(now, may_benchmark=False)

    def _seat(self, slot: Slot, phase: Phase, now: float) -> None:
        slot.gpus, slot.status = self.free_gpus()[: slot.request.gpus], Status(phase, now, now)
        if slot.schedd in self._attached:
            self._offer(slot, now)

    def _offer(self, slot: Slot, now: float) -> None:
        terms = {"claim": slot.claim, "group": slot.group, "slot": slot.ad(), "ad": self.ad(now)}
        self.tell_schedd(slot.schedd, "offer", **terms)

    def _report_end(self, schedd: str, claim: str, run: str, result: Result, claim_lives: bool) -> None:
        self.results[schedd, run] = result
        self.tell_schedd(schedd, "ended", claim=claim, run=run, result=result, claim_lives=claim_lives)
