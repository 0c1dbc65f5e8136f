"""Claims on machines, and the runs of jobs on them."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from roostd.ads import integer_of, text_of
from roostd.ckpt.images import images_of
from roostd.errors import RoostError
from roostd.jobs import HoldCode
from roostd.lang.classad import Ad
from roostd.lang.eventlog import Event
from roostd.matching import RESOURCES, Request, matches, requested, whole_machine
from roostd.schedd import policy
from roostd.schedd.activation import filled_in, needs_sandbox
from roostd.schedd.checkpoints import Checkpoints, ImageRules
from roostd.schedd.debts import Debts
from roostd.schedd.groups import Group
from roostd.schedd.jobs import (
    HELD,
    IDLE,
    MATCH_PREFIX,
    REMOVED,
    RUNNING,
    SUSPENDED,
    TRANSFERRING,
    Job,
    Run,
)
from roostd.schedd.policy import Verdict
from roostd.schedd.queue import Queue
from roostd.wire.runs import MEASURED, Result, Usage, evicted

LEASE_MARGIN = 2.0  # for the starter to kill the job once its lease has ended
_OF_THE_LAST_RUN = (
    "ExitCode",
    "ExitSignal",
    "ExitBySignal",
    "MissingOutput",
    "NumCkptFailures",
    "MigrateTo",
    "MigrateBy",
)
_SUMMED = ("RemoteUserCpu", "RemoteSysCpu", "BytesSent", "BytesRecvd")


class Rules(NamedTuple):
    lease: float
    claim_worklife: float
    max_running: int
    images: ImageRules = ImageRules()


@dataclass
class Claim:
    id: str
    machine: str
    whole: Ad  # the machine with no jobs on it
    slot: Ad
    made_at: float
    suits: dict[str, bool | None] = field(default_factory=dict)  # by group; see `_suits`


class Scheduler:
    def __init__(self, queue: Queue, rules: Rules, now: float) -> None:
        self.queue, self.rules = queue, rules
        self.claims: dict[str, Claim] = {}
        self.debts = Debts({})
        jobs = (job for cluster in queue.clusters.values() for job in cluster.jobs.values())
        self.runs: dict[str, Job] = {job.run.id: job for job in jobs if job.run}
        # When each machine's leases are sure to have ended. Ours may have been renewed just before a crash.
        self._leases_end = {run.machine: now + rules.lease for _, run in self._running()}
        self.checkpoints = Checkpoints(queue, rules.images, now)

    def configure(self, rules: Rules) -> None:
        self.rules, self.checkpoints.rules = rules, rules.images

    @property
    def room(self) -> int:
        return max(self.rules.max_running - len(self.claims), 0)

    def cores_by_owner(self) -> dict[str, int]:
        cores: dict[str, int] = {}
        for job, run in self._running():
            cores[job.cluster.owner] = cores.get(job.cluster.owner, 0) + run.cpus
        return cores

    # News from startds

    def attach(self, ad: Ad, running: list[dict[str, Any]], results: dict[str, Result], now: float) -> None:
        """A machine names all its runs. Any other is gone, so its lease need not be waited out."""
        machine = text_of(ad, "Machine")
        self.detach(machine)
        self.renew(machine, now)
        for finished, result in results.items():
            self.ended(machine, "", finished, result, False, now)
        for news in running:
            job = self.runs.get(news["run"])
            if job and job.run and job.run.claim == news["claim"]:
                self._keep(Claim(news["claim"], machine, whole_machine(ad), news["slot"], now))
                self.suspended(news["run"], news["suspended"], now)
                self.queue.send_stop(job.run)
            else:
                self.queue.order(machine, "release", claim=news["claim"])
        for job, run in self._running():
            if run.machine == machine and run.claim not in self.claims:
                self._end_run(job, run, evicted("its machine's daemons were restarted"), now)

    def detach(self, machine: str) -> None:
        """Its runs may well go on, so they stand until it attaches again or their lease ends."""
        for claim in [claim.id for claim in self.claims.values() if claim.machine == machine]:
            self._forget(claim)

    def renew(self, machine: str, now: float) -> None:
        self._leases_end[machine] = max(self._leases_end.get(machine, 0), now + self.rules.lease)

    def offer(self, claim: str, group: str, slot: Ad, ad: Ad, now: float) -> None:
        made = Claim(claim, text_of(ad, "Machine"), whole_machine(ad), slot, now)
        wanted = self.queue.groups.by_id.get(group)
        if wanted and self.room:
            self._keep(made)
            self._start(made, wanted.first(), now)
        else:
            self.queue.groups.urgent = True
            self._release(made)

    def used(self, run: str, usage: Usage, transferring: bool, now: float) -> None:
        if (job := self.runs.get(run)) and job.run:
            self._take_usage(job, job.run, usage, now)
            if transferring and job.status == RUNNING:
                self.queue.move(job, TRANSFERRING, now)

    def suspended(self, run: str, suspended: bool, now: float) -> None:
        job = self.runs.get(run)
        if job and job.run and job.status == (RUNNING if suspended else SUSPENDED):
            if suspended:
                job.set({"LastSuspensionTime": round(now, 3)})
            else:
                _end_suspension(job, job.run, now)
            self.queue.move(job, SUSPENDED if suspended else RUNNING, now)
            self.queue.log(job, Event.SUSPEND if suspended else Event.CONTINUE, now)

    def checkpointed(self, machine: str, run: str, image: dict[str, Any], age: float, now: float) -> bool:
        """False if the image is not wanted."""
        job, taken = self.runs.get(run), now - max(age, 0)
        if not (job and job.run and job.run.machine == machine and job.run.may_checkpoint):
            self.checkpoints.refuse(image)
            return False
        self._take_usage(job, job.run, {"started": taken, "attributes": {}}, now)
        self.checkpoints.record(job, job.run, image, taken, now)
        return True

    def ended(
        self, machine: str, claim: str, run: str, result: Result, claim_lives: bool, now: float
    ) -> None:
        if (job := self.runs.get(run)) and job.run and job.run.machine == machine:
            self._end_run(job, job.run, result, now)
        self.queue.order(machine, "settled", run=run)
        if not claim_lives:
            self._forget(claim)
        elif held := self.claims.get(claim):
            self._reuse(held, now)

    # The clock

    def expire_leases(self, now: float) -> None:
        for job, run in self._running():
            if now > self._leases_end[run.machine] + LEASE_MARGIN:
                self._end_run(
                    job, run, evicted(f"{run.machine} stopped answering, and its lease ran out"), now
                )
                if claim := self.claims.get(run.claim):
                    self._release(claim)

    def police_running(self, now: float) -> Generator[None]:
        return self._police([job for job in self.runs.values() if job.cluster.id in self.queue.policed], now)

    def police_waiting(self, now: float) -> Generator[None]:
        clusters = self.queue.policed.values()
        return self._police(
            [job for cluster in clusters for job in cluster.jobs.values() if not job.run], now
        )

    def _police(self, jobs: list[Job], now: float) -> Generator[None]:
        for job in jobs:
            if self.queue.holds(job) and (verdict := policy.periodic(job, now)):
                self._apply(job, verdict, now)
            yield

    # Runs

    def _start(self, claim: Claim, job: Job, now: float) -> None:
        ad, slot = job.ad(), claim.whole | claim.slot
        try:
            filled = filled_in(ad, slot)
        except RoostError as error:
            self.queue.hold(job, str(error), HoldCode.CANNOT_START, 0, now)
            self._release(claim)
            return
        ad |= filled
        number, sandbox = job.count("NumShadowStarts") + 1, needs_sandbox(ad, slot)
        run = job.run = Run(f"{job}#{number}", claim.machine, claim.id, integer_of(slot, "Cpus"), sandbox)
        self.runs[run.id] = job
        job.unset(*_OF_THE_LAST_RUN)
        job.set({MATCH_PREFIX + name: value for name, value in filled.items()})
        job.set({"NumShadowStarts": number, "RemoteHost": slot["Name"], "JobCurrentStartDate": int(now)})
        job.set({"JobStartDate": job.own.get("JobStartDate", int(now))})
        job.set(
            {
                "CpusProvisioned": run.cpus,
                "MemoryProvisioned": slot["Memory"],
                "DiskProvisioned": slot["Disk"],
            }
        )
        if "AssignedGPUs" in claim.slot:
            job.set({"AssignedGPUs": slot["AssignedGPUs"]})
        self.queue.move(job, RUNNING, now)
        self.renew(claim.machine, now)
        self.queue.order(
            claim.machine,
            "activate",
            claim=claim.id,
            run=run.id,
            job=ad,
            sandbox=sandbox,
            lease=self.rules.lease,
            **({"images": images} if (images := self.checkpoints.begin(job, ad, now)) else {}),
        )

    def _take_usage(self, job: Job, run: Run, usage: Usage, now: float) -> None:
        failures = job.count("NumCkptFailures")
        job.set({name: value for name, value in usage["attributes"].items() if name in MEASURED})
        self.queue.journal.readings = True
        if usage["started"]:
            run.heard_at = now
        if usage["started"] and not run.started:
            run.started = min(usage["started"], now)
            job.set(
                {
                    "NumJobStarts": job.count("NumJobStarts") + 1,
                    "JobCurrentStartExecutingDate": int(run.started),
                }
            )
            self.checkpoints.started(job)
            if job.status in (RUNNING, SUSPENDED):
                self.queue.log(job, Event.EXECUTE, run.started)
            else:
                run.eviction_logged = True  # it was stopped before we heard that it had begun
        if job.count("NumCkptFailures") > failures:
            self.queue.note(job, f"A checkpoint failed: {job.own.get('LastCheckpointError')}", now)

    def _end_run(self, job: Job, run: Run, result: Result, now: float) -> None:
        queue = self.queue
        self._take_usage(job, run, result, now)
        self.checkpoints.ended(job, run, result)
        if "LastSuspensionTime" in job.own:
            _end_suspension(job, None, now)
        del self.runs[run.id]
        job.run = None
        if run.sandbox:
            queue.journal.sandboxes_closed.append((job, run.id))
        if run.started:
            spent = {f"Cumulative{name}": job.count(name) for name in _SUMMED if name in job.own}
            spent["RemoteWallClockTime"] = now - run.started
            job.set({name: round(job.count(name) + more, 3) for name, more in spent.items()})
        job.set({"LastRemoteHost": job.own.pop("RemoteHost")})
        if job.status == REMOVED:
            queue.move(job, REMOVED, now)
            queue.finish(job, now)
        elif job.status in (HELD, IDLE):  # it was held while it ran, and perhaps released since
            queue.move(job, job.status, now)
        elif result["outcome"] == "exited":
            job.set({"NumJobCompletions": job.count("NumJobCompletions") + 1})
            self._apply(job, policy.on_exit(job, now), now)
        elif result["outcome"] == "held":
            queue.log_eviction(job, run, result["reason"], now)
            queue.hold(job, result["reason"], result["code"], result["subcode"], now)
        else:
            queue.log_eviction(job, run, result["reason"], now)
            queue.move(job, IDLE, now)
            if result["outcome"] == "unresumed" and run.may_checkpoint and images_of(job.own):
                self.checkpoints.unresumed(job, result, now)
        if "NumCkpts" in job.own or "MigrateTo" in job.own:
            self.checkpoints.review(job, now)

    def _apply(self, job: Job, verdict: Verdict, now: float) -> None:
        queue = self.queue
        match verdict.action:
            case "complete":
                queue.complete(job, now)
            case "requeue":
                job.set({"TerminatedAndRequeued": True})
                queue.log(job, Event.EVICT, now)
                job.unset("TerminatedAndRequeued", "VacateReason")
                queue.move(job, IDLE, now)
            case "hold":
                queue.hold(job, verdict.reason, verdict.code, verdict.subcode, now)
            case "release":
                queue.release(job, verdict.reason, now)
            case "remove":
                queue.remove(job, verdict.reason, now)
            case "vacate":
                vacate(queue, job, verdict.reason)

    def _running(self) -> list[tuple[Job, Run]]:
        return [(job, job.run) for job in self.runs.values() if job.run]

    # Claims

    def _reuse(self, claim: Claim, now: float) -> None:
        """Start the owner's next job that this machine can run, if the slot is its size."""
        is_over = self.debts.take(claim.id, claim.slot) or now - claim.made_at >= self.rules.claim_worklife
        if not is_over and len(self.claims) <= self.rules.max_running:
            account = text_of(claim.slot, "AccountingName", text_of(claim.slot, "RemoteOwner"))
            for group in self.queue.groups.of_account(account):
                if group.id not in claim.suits:
                    claim.suits[group.id] = _suits(group, claim)
                if claim.suits[group.id]:
                    self._start(claim, group.first(), now)
                    return
                if claim.suits[group.id] is False:
                    break
        self._release(claim)

    def _keep(self, claim: Claim) -> None:
        self.claims[claim.id] = claim
        if not self.room:
            self.queue.groups.say_again()

    def _forget(self, claim: str) -> None:
        was_full = not self.room
        if self.claims.pop(claim, None) and was_full:
            self.queue.groups.say_again()

    def _release(self, claim: Claim) -> None:
        self._forget(claim.id)
        self.queue.order(claim.machine, "release", claim=claim.id)


def vacate(queue: Queue, job: Job, reason: str) -> None:
    """The job counts as running until it has gone, and its eviction is logged then."""
    assert job.run is not None
    job.run.stop = (reason, "")
    queue.send_stop(job.run)
    queue.journal.changed[job] = None


def _end_suspension(job: Job, going_on: Run | None, now: float) -> None:
    pause = max(now - (job.count("LastSuspensionTime") or now), 0)
    job.unset("LastSuspensionTime")
    job.set({"CumulativeSuspensionTime": round(job.count("CumulativeSuspensionTime") + pause, 3)})
    if going_on and going_on.started:
        job.set({"UnsavedSince": round((job.count("UnsavedSince") or going_on.started) + pause, 3)})


def _suits(group: Group, claim: Claim) -> bool | None:
    """True if its jobs can take this slot, False if they need another size, None if another machine."""
    if not matches(group.ad, claim.whole):
        return None
    size = Request(*(integer_of(claim.slot, resource.free) for resource in RESOURCES))
    same_limits = text_of(group.ad, "ConcurrencyLimits") == text_of(claim.slot, "ConcurrencyLimits")
    return requested(group.ad, claim.whole) == size and same_limits
