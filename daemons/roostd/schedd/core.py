"""The runs of jobs on the machines that this queue has claimed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Generator, Sequence
from typing import Any

from roostd.ads import integer_of, text_of
from roostd.ckpt.images import images_of
from roostd.errors import RoostError
from roostd.jobs import LOCAL, ON_THE_SUBMIT_HOST, HoldCode
from roostd.lang.classad import Ad
from roostd.lang.eventlog import Event
from roostd.matching import accounting_name, whole_machine
from roostd.parallel import is_wide, width
from roostd.schedd import gangs, policy
from roostd.schedd.blame import Blame
from roostd.schedd.checkpoints import Checkpoints
from roostd.schedd.claims import Claim, Claimant, Rules, may_go_to
from roostd.schedd.gangs import GATHERING_SECONDS, Gathering
from roostd.schedd.jobs import (
    HELD,
    IDLE,
    REMOVED,
    RUNNING,
    SUSPENDED,
    TRANSFERRING,
    Job,
    Part,
    Run,
    run_and_node,
)
from roostd.schedd.policy import Verdict
from roostd.schedd.queue import Order, Queue
from roostd.schedd.starting import begin_run
from roostd.wire.runs import MEASURED, Result, Usage, evicted

LEASE_MARGIN = 2.0  # for the starter to kill the job once its lease has ended
_SUMMED = ("RemoteUserCpu", "RemoteSysCpu", "BytesSent", "BytesRecvd")
_ONLY_ONCE_STORED = ("activate", "settled")  # the other orders do no harm if a crash undoes their cause


class Scheduler(Claimant):
    def __init__(self, queue: Queue, rules: Rules, now: float) -> None:
        super().__init__(queue, rules)
        jobs = (job for cluster in queue.clusters.values() for job in cluster.jobs.values())
        self.runs: dict[str, Job] = {job.run.id: job for job in jobs if job.run}
        # When each machine's leases are sure to have ended. Ours may have been renewed just before a crash.
        self._leases_end = {part["machine"]: now + rules.lease for part in self._parts()}
        # After a restart every machine attaches, and each must not cost a search of all the runs.
        self._runs_at: defaultdict[str, dict[str, Run]] = defaultdict(dict)
        for _, run in self._running():
            for part in run.parts():
                self._runs_at[part["machine"]][run.id] = run
        self._gatherings: dict[str, Gathering] = {}
        self.checkpoints = Checkpoints(queue, rules.images, now)
        self._blame = Blame(queue)

    def configure(self, rules: Rules) -> None:
        self.rules, self.checkpoints.rules = rules, rules.images

    def cores_by_owner(self) -> dict[str, int]:
        cores: dict[str, int] = {}
        for job, run in self._running():
            cores[job.cluster.owner] = cores.get(job.cluster.owner, 0) + run.cpus
        return cores

    def job_on(self, machine: str, part: str) -> Job | None:
        """A machine may speak only of its own part in a run."""
        job = self.runs.get(run_and_node(part)[0])
        parts = job.run.parts() if job and job.run else ()
        return job if any(each["id"] == part and each["machine"] == machine for each in parts) else None

    def runs_on(self, machine: str) -> list[Job]:
        return [job for job, run in self._running() if run.machine == machine]

    def start_local(self, annex: str, now: float) -> bool:
        """Starts the jobs that need no match, oldest first. True if there was room for any."""
        running = Counter(job.ad()["JobUniverse"] == LOCAL for job in self.runs_on(annex))
        before = running.total()
        slot: Ad = {"Name": annex, "Machine": annex}
        for group in sorted(self.queue.groups.local.values(), key=lambda group: group.order()):
            is_local = group.ad["JobUniverse"] == LOCAL
            most = self.rules.max_local if is_local else self.rules.max_scheduler
            while group.members and running[is_local] < most:
                job = group.first()
                self._start([Claim(str(job), annex, {}, slot, now, group.account)], job, now)
                running[is_local] += 1
        return running.total() > before

    # News from startds

    def attach(self, ad: Ad, running: list[dict[str, Any]], results: dict[str, Result], now: float) -> None:
        """A machine names all its runs. Any other is gone, so its lease need not be waited out."""
        machine = text_of(ad, "Machine")
        self.detach(machine)
        self.renew(machine, now)
        for finished, result in results.items():
            self.ended(machine, "", finished, result, False, now)
        unheard = {(part["id"], part["claim"]) for part in self._parts_on(machine)}
        for news in running:
            job = self.job_on(machine, news["run"])
            if job and job.run and (news["run"], news["claim"]) in unheard:
                unheard.remove((news["run"], news["claim"]))
                if (job_ad := job.ad()).get("JobUniverse") not in ON_THE_SUBMIT_HOST:
                    whole, account = whole_machine(ad), accounting_name(job_ad)
                    self._keep(Claim(news["claim"], machine, whole, news["slot"], now, account))
                self.suspended(news["run"], news["suspended"], now)
                self._wind_down(job, job.run)
            else:
                self.queue.order(machine, "release", claim=news["claim"])
        for part, _ in sorted(unheard):
            self._end_part(machine, part, evicted("its machine's daemons were restarted"), now)

    def detach(self, machine: str) -> None:
        """Its runs may well go on, so they stand until it attaches again or their lease ends."""
        for claim in list(self._claims_at[machine]):
            self._forget(claim)

    def renew(self, machine: str, now: float) -> None:
        self._leases_end[machine] = max(self._leases_end.get(machine, 0), now + self.rules.lease)

    def offer(self, claim: str, group: str, slot: Ad, ad: Ad, now: float) -> None:
        wanted, gang = self.queue.groups.by_id.get(group), text_of(slot, "Gang")
        made = Claim(
            claim, text_of(ad, "Machine"), whole_machine(ad), slot, now, wanted.account if wanted else ""
        )
        has_room = self.room or gang in self._gatherings
        if not (wanted and has_room and may_go_to(wanted, made.machine) and is_wide(wanted.ad) == bool(gang)):
            self.queue.groups.urgent = True
            self._release(made)
            return
        self._keep(made)
        if not gang:
            self._start([made], wanted.first(), now)
            return
        gathering = self._gatherings.setdefault(gang, Gathering(group, now + GATHERING_SECONDS))
        gathering.claims[integer_of(slot, "GangNode")] = made
        if len(gathering.claims) == integer_of(slot, "GangSize"):
            self._start_gang(gang, now)

    def used(self, run: str, usage: Usage, transferring: bool, now: float) -> None:
        name, node = run_and_node(run)
        if not ((job := self.runs.get(name)) and job.run):
            return
        if nodes := job.run.nodes:
            self._take_usage(job, job.run, gangs.take_usage(job.run, nodes[node], usage), now)
            if not job.run.stop:
                self._wind_down(job, job.run)
        else:
            self._take_usage(job, job.run, usage, now)
            if transferring and job.status == RUNNING:
                self.queue.move(job, TRANSFERRING, now)

    def suspended(self, run: str, suspended: bool, now: float) -> None:
        """A wide job counts as suspended while any of its nodes is."""
        name, node = run_and_node(run)
        if not ((job := self.runs.get(name)) and job.run):
            return
        if nodes := job.run.nodes:
            nodes[node]["suspended"] = suspended
            suspended = any(each["suspended"] for each in nodes)
        if job.status == (RUNNING if suspended else SUSPENDED):
            if suspended:
                job.set({"LastSuspensionTime": round(now, 3)})
            else:
                _end_suspension(job, job.run, now)
            self.queue.move(job, SUSPENDED if suspended else RUNNING, now)
            if job.run.started:  # else its execute event must come first
                self.queue.log(job, Event.SUSPEND if suspended else Event.CONTINUE, now)

    def checkpointed(self, machine: str, run: str, image: dict[str, Any], age: float, now: float) -> bool:
        """False if the image is not wanted."""
        job, taken = self.runs.get(run), now - max(age, 0)
        if not (job and job.run and job.run.machine == machine and job.run.may_checkpoint):
            self.checkpoints.refuse(image)
            return False
        self._take_usage(job, job.run, {"started": taken, "attributes": {}}, now)
        self.checkpoints.record(job, job.run, image, max(taken, job.run.started), now)
        return True

    def ended(
        self, machine: str, claim: str, run: str, result: Result, claim_lives: bool, now: float
    ) -> None:
        self._end_part(machine, run, result, now)
        self.queue.order(machine, "settled", run=run)
        if not claim_lives:
            self._forget(claim)
        elif (held := self.claims.get(claim)) is None:
            self.queue.order(machine, "release", claim=claim)
        elif held.machine == machine and not self._is_leaving(run):
            if job := self._next_job(held, now):
                self._start([held], job, now)
            else:
                self._release(held)

    # A journal that cannot be committed

    def take_harmless_orders(self, now: float) -> list[Order]:
        """The rest are dropped, so the jobs that they would have started go back to the queue."""
        journal = self.queue.journal
        for machine, _, terms in [order for order in journal.orders if order.op == "activate"]:
            self._end_part(machine, terms["run"], evicted("the queue could not be written"), now)
            if claim := self.claims.get(terms["claim"]):
                self._release(claim)
        orders, journal.orders = journal.orders, []
        return [order for order in orders if order.op not in _ONLY_ONCE_STORED]

    # The clock

    def clock_was_set(self, step: float) -> None:
        self._leases_end = {machine: end + step for machine, end in self._leases_end.items()}
        for gathering in self._gatherings.values():
            gathering.deadline += step
        for claim in self.claims.values():
            claim.made_at += step
        for job in self.runs.values():
            job.move_dates_of_run(step)
            self.queue.journal.changed[job] = None
        for cluster in self.queue.lingering.values():
            cluster.finished_at += step
        self.checkpoints.clock_was_set(step)

    def woke(self, now: float) -> None:
        """This host has slept, and so has heard nobody. The jobs on it have slept too, and lose no lease."""
        for machine in self._leases_end:
            self.renew(machine, now)

    def expire_leases(self, now: float) -> None:
        for machine in [name for name, end in self._leases_end.items() if now > end + LEASE_MARGIN]:
            for part in self._parts_on(machine):
                lost = evicted(f"{machine} stopped answering, and its lease ran out")
                self._end_part(machine, part["id"], lost, now)
                if claim := self.claims.get(part["claim"]):
                    self._release(claim)
        for gang in [gang for gang, gathering in self._gatherings.items() if now > gathering.deadline]:
            self._start_gang(gang, now)
        self._blame.tick(now)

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

    def _start(self, claims: Sequence[Claim], job: Job, now: float) -> None:
        group = job.group
        try:
            run = begin_run(self.queue, job, claims, self.checkpoints, self.rules.lease, now)
        except RoostError as error:
            self.queue.hold(job, str(error), HoldCode.CANNOT_START, 0, now)
            for claim in claims:
                self._release(claim)
        else:
            self.runs[run.id] = job
            self._blame.began(job, group, run)
            for claim in claims:
                self._runs_at[claim.machine][run.id] = run
                self.renew(claim.machine, now)

    def _start_gang(self, gang: str, now: float) -> None:
        """On the slots that have come, if those are enough. Else they are all given back."""
        gathering = self._gatherings.pop(gang)
        claims = [claim for _, claim in sorted(gathering.claims.items()) if claim.id in self.claims]
        group = self.queue.groups.by_id.get(gathering.group)
        if group and len(claims) >= width(group.ad)[0]:
            self._start(claims, group.first(), now)
            return
        self.queue.groups.urgent = True
        for claim in claims:
            self._release(claim)

    def _end_part(self, machine: str, part: str, result: Result, now: float) -> None:
        """A wide job keeps its run until the last node has gone, so it cannot meet itself."""
        if not ((job := self.job_on(machine, part)) and (run := job.run)):
            return
        node = run.nodes[run_and_node(part)[1]] if run.nodes else None
        if node["sandbox"] if node else run.sandbox:
            self.queue.journal.sandboxes_closed.append((job, part))
        if node is None:
            self._end_run(job, run, result, now)
            return
        usage = gangs.take_usage(run, node, result)
        self._take_usage(job, run, usage, now)
        gangs.take_result(job, run, node, result)
        self.queue.journal.changed[job] = None
        if run.parts():
            self._wind_down(job, run)
        else:
            assert run.result is not None
            self._end_run(job, run, {**run.result, "attributes": usage["attributes"]}, now)
            for claim in filter(
                None, (self.claims.get(each["claim"]) for each in run.nodes if each is not node)
            ):
                self._release(claim)

    def _is_leaving(self, part: str) -> bool:
        """Of a node that has ended: the rest of its job is on the way back to the queue."""
        job = self.runs.get(run_and_node(part)[0])
        return bool(job and job.run and job.run.stop and job.status in (RUNNING, SUSPENDED))

    def _wind_down(self, job: Job, run: Run) -> None:
        """Tells a run that is to end so, for the first time or again."""
        if run.stop:
            self.queue.send_stop(run)
        elif run.nodes and gangs.may_finish(job, run):
            self.queue.order_run(run, "finish_run")

    def _take_usage(self, job: Job, run: Run, usage: Usage, now: float) -> None:
        failures = job.count("NumCkptFailures")
        job.set({name: value for name, value in usage["attributes"].items() if name in MEASURED})
        self.queue.journal.readings = True
        if usage["started"]:
            run.heard_at = now
        if usage["started"] and not run.started:
            # By the machine's clock, which may be anything.
            run.started = min(max(usage["started"], job.count("JobCurrentStartDate")), now)
            job.set(
                {
                    "NumJobStarts": job.count("NumJobStarts") + 1,
                    "JobCurrentStartExecutingDate": int(run.started),
                }
            )
            self.checkpoints.started(job)
            if job.status in (RUNNING, SUSPENDED):
                self.queue.log(job, Event.EXECUTE, run.started)
                if job.status == SUSPENDED:
                    self.queue.log(job, Event.SUSPEND, max(run.started, job.count("LastSuspensionTime")))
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
        for machine in [node["machine"] for node in run.nodes] or [run.machine]:
            self._runs_at[machine].pop(run.id, None)
        job.run = None
        if run.started:
            spent = {f"Cumulative{name}": job.count(name) for name in _SUMMED if name in job.own}
            spent["RemoteWallClockTime"] = max(now - run.started, 0)
            job.set({name: round(job.count(name) + more, 3) for name, more in spent.items()})
        job.set({"LastRemoteHost": job.own.pop("RemoteHost")})
        job.unset("CurrentHosts")
        if "RemotePool" in job.own:
            job.set({"LastRemotePool": job.own.pop("RemotePool")})
        goes_elsewhere = self._blame.ended(job, run, result, now)
        if job.status == REMOVED:
            queue.move(job, REMOVED, now)
            queue.finish(job, now)
        elif job.status in (HELD, IDLE):  # it was held while it ran, and perhaps released since
            queue.move(job, job.status, now)
        elif result["outcome"] == "exited":
            job.set({"NumJobCompletions": job.count("NumJobCompletions") + 1})
            self._apply(job, policy.on_exit(job, now), now)
        elif result["outcome"] == "held" and not goes_elsewhere:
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

    def _parts_on(self, machine: str) -> list[Part]:
        return [
            part
            for run in self._runs_at[machine].values()
            for part in run.parts()
            if part["machine"] == machine
        ]

    def _parts(self) -> list[Part]:
        return [part for _, run in self._running() for part in run.parts()]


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
