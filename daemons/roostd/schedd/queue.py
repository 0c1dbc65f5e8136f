"""The queue, and the steps of a job's life in it. Whatever changes is written in the journal."""

from __future__ import annotations

import os
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from roostd.ads import integer_of, text_of
from roostd.ckpt.images import Image, images_of
from roostd.jobs import SCHEDULER, Account, HoldCode, JobStatus
from roostd.lang import eventlog
from roostd.lang.classad import Ad
from roostd.lang.eventlog import Event
from roostd.schedd.groups import Groups
from roostd.schedd.jobs import COMPLETED, HELD, IDLE, REMOVED, UNEXPANDED, Cluster, Fate, Job, Run
from roostd.schedd.notices import letter_for
from roostd.schedd.policy import PERIODIC_NAMES
from roostd.shell.mail import Letter

EVENTS_KEPT = 100  # for each job
LINGERING_KEPT = 200  # finished batches


class Order(NamedTuple):
    machine: str
    op: str
    arguments: dict[str, Any]


@dataclass
class Journal:
    """The core's effects. The first three are committed together, and only then do the rest happen."""

    changed: dict[Job, None] = field(default_factory=dict)
    finished: list[Job] = field(default_factory=list)
    records: dict[tuple[Account, str], list[str]] = field(default_factory=dict)  # by owner and event log
    orders: list[Order] = field(default_factory=list)
    letters: list[Letter] = field(default_factory=list)
    sandboxes_closed: list[tuple[Job, str]] = field(default_factory=list)  # with the run
    images_dropped: list[Image] = field(default_factory=list)
    visible: bool = False  # something changed that is shown but is not worth a commit
    readings: bool = False  # running jobs' use of memory and the like, which watchers need not hear at once


class Queue:
    def __init__(self, life: str) -> None:
        self.clusters: dict[int, Cluster] = {}  # in order
        self.lingering: dict[int, Cluster] = {}  # finished lately, oldest first
        self.policed: dict[int, Cluster] = {}  # those with periodic rules
        self.groups = Groups(life)
        self.journal = Journal()
        self.counts: defaultdict[str, list[int]] = defaultdict(lambda: [0] * len(JobStatus))  # by owner
        self.finished_by_minute: Counter[int] = Counter()

    def add(self, cluster: Cluster, now: float) -> None:
        """A cluster that is already stored."""
        latest = next(reversed(self.clusters), 0)
        self.clusters[cluster.id] = cluster
        if cluster.id < latest:  # a big submit was overtaken
            self.clusters = dict(sorted(self.clusters.items()))
        for job in cluster.jobs.values():
            cluster.counts[job.status] += 1
            if job.status == IDLE and _may_be_matched(job):
                self.groups.add(job)
        for status, count in enumerate(cluster.counts):
            self.counts[cluster.owner][status] += count
        if cluster.counts[UNEXPANDED]:
            cluster.pending = deque(job for job in cluster.jobs.values() if job.status == UNEXPANDED)
        self.review(cluster, now)
        self.journal.visible = True

    def review(self, cluster: Cluster, now: float) -> None:
        """After its attributes were set or edited."""
        if any(name in cluster.shared or name in cluster.own_names for name in PERIODIC_NAMES):
            self.policed[cluster.id] = cluster
        self._expand(cluster, now)

    def find(self, cluster: int, proc: int) -> Job | None:
        found = self.clusters.get(cluster)
        return found.jobs.get(proc) if found else None

    def holds(self, job: Job) -> bool:
        return job.cluster.jobs.get(job.proc) is job

    # Steps

    def move(self, job: Job, status: int, now: float) -> None:
        """Also puts the job in the right group, or in none, after its run or attributes changed."""
        self._set_status(job, status, now)
        self._expand(job.cluster, now)

    def hold(self, job: Job, reason: str, code: int, subcode: int, now: float) -> None:
        self.stop_run(job, "it was held", "HoldKillSig", now)
        job.set({"HoldReason": reason, "HoldReasonCode": int(code), "HoldReasonSubCode": subcode})
        job.set({"NumHolds": job.count("NumHolds") + 1})
        self.move(job, HELD, now)
        self.log(job, Event.HOLD, now, notable=code != HoldCode.USER_REQUEST)

    def release(self, job: Job, reason: str, now: float) -> None:
        ad = job.ad()
        job.set(
            {
                "ReleaseReason": reason,
                "LastHoldReason": ad["HoldReason"],
                "LastHoldReasonCode": ad["HoldReasonCode"],
            }
        )
        job.unset("HoldReason", "HoldReasonCode", "HoldReasonSubCode")
        self.move(job, IDLE, now)
        self.log(job, Event.RELEASE, now)

    def remove(self, job: Job, reason: str, now: float) -> None:
        """A running job stays, as removed, until its machine says that it is gone."""
        self.stop_run(job, "it was removed", "RemoveKillSig", now, checkpoint=False)
        job.set({"RemoveReason": reason})
        job.unset("HoldReason", "HoldReasonCode", "HoldReasonSubCode")
        self.move(job, REMOVED, now)
        if job.run is None:
            self.finish(job, now)

    def complete(self, job: Job, now: float) -> None:
        self.move(job, COMPLETED, now)
        self.finish(job, now)

    def finish(self, job: Job, now: float) -> None:
        cluster, fate = job.cluster, job.fate()
        job.set({"CompletionDate": int(now)})
        is_notable = fate is Fate.FAILED or "IsOverWalltime" in text_of(job.own, "RemoveReason")
        self.log(job, Event.ABORT if fate is Fate.REMOVED else Event.TERMINATE, now, notable=is_notable)
        if "CheckpointImages" in job.own:
            self.journal.images_dropped += images_of(job.own)
            job.unset("CheckpointImages", "WaitingForCheckpoint")
        del cluster.jobs[job.proc], self.journal.changed[job]
        self.journal.finished.append(job)
        cluster.counts[job.status] -= 1
        self.counts[cluster.owner][job.status] -= 1
        cluster.fates[fate] += 1
        if fate is not Fate.REMOVED:
            cluster.seconds += job.count("RemoteWallClockTime")
            self.finished_by_minute[int(now // 60)] += 1
        self._expand(cluster, now)
        if not cluster.jobs:
            self.linger(self.clusters.pop(cluster.id), now)
        if fate is Fate.REMOVED and cluster.shared.get("JobUniverse") == SCHEDULER:
            self._remove_nodes_of(cluster, now)

    def _remove_nodes_of(self, workflow: Cluster, now: float) -> None:
        """Its runner does this itself, unless it was not running."""
        for cluster in list(self.clusters.values()):
            if cluster.shared.get("DAGManJobId") == workflow.id and cluster.account == workflow.account:
                for job in list(cluster.jobs.values()):
                    if self.holds(job) and job.status != REMOVED:
                        self.remove(job, f"its workflow, {workflow.id}, was removed", now)

    def linger(self, cluster: Cluster, finished_at: float) -> None:
        cluster.finished_at, cluster.jobs, cluster.pending = finished_at, {}, None
        self.policed.pop(cluster.id, None)
        self.groups.forget(cluster)
        self.lingering[cluster.id] = cluster
        if len(self.lingering) > LINGERING_KEPT:
            del self.lingering[next(iter(self.lingering))]

    def forget_old(self, linger_seconds: float, now: float) -> None:
        for cluster in [c for c in self.lingering.values() if now - c.finished_at > linger_seconds]:
            del self.lingering[cluster.id]
            self.journal.visible = True
        for minute in [minute for minute in self.finished_by_minute if minute < now // 60 - 60]:
            del self.finished_by_minute[minute]

    def stop_run(
        self, job: Job, reason: str, signal_attribute: str, now: float, checkpoint: bool = True
    ) -> None:
        if (run := job.run) is None:
            return
        run.stop = (reason, text_of(job.ad(), signal_attribute))
        run.may_checkpoint = run.may_checkpoint and checkpoint
        self.send_stop(run)
        self.log_eviction(job, run, reason, now)

    def send_stop(self, run: Run) -> None:
        if run.stop:
            reason, signal = run.stop
            self.order_run(run, "stop_run", reason=reason, signal=signal, checkpoint=run.may_checkpoint)

    def order_run(self, run: Run, op: str, /, **arguments: Any) -> None:
        for part in run.parts():
            self.order(part["machine"], op, claim=part["claim"], **arguments)

    def log_eviction(self, job: Job, run: Run, reason: str, now: float) -> None:
        if run.started and not run.eviction_logged:
            run.eviction_logged = True
            job.set({"VacateReason": reason, "LastVacateTime": int(now)})
            self.log(job, Event.EVICT, now)
        self.journal.changed[job] = None

    def note(self, job: Job, text: str, now: float) -> None:
        """For what the event log has no record of its own."""
        self._log(job, Event.NOTE, job.ad() | {"Note": text}, now, notable=False)

    def log(self, job: Job, event: Event, now: float, notable: bool = False) -> None:
        """`notable` is what `notification = Error` asks to hear of."""
        self._log(job, event, job.ad(), now, notable)

    def _log(self, job: Job, event: Event, ad: Ad, now: float, notable: bool) -> None:
        job.events = [
            *(job.events or ())[1 - EVENTS_KEPT :],
            (round(now, 3), event, eventlog.summary(event, ad)),
        ]
        self.journal.changed[job] = None
        if path := text_of(ad, "UserLog"):
            destination = job.cluster.account, os.path.join(text_of(ad, "Iwd"), path)
            self.journal.records.setdefault(destination, []).append(eventlog.record(event, ad, now))
        if ad.get("JobNotification") and (letter := letter_for(ad, event, notable)):
            self.journal.letters.append(letter)

    def order(self, machine: str, op: str, /, **arguments: Any) -> None:
        self.journal.orders.append(Order(machine, op, arguments))

    def _set_status(self, job: Job, status: int, now: float) -> None:
        if status != job.status:
            for counts in (job.cluster.counts, self.counts[job.cluster.owner]):
                counts[job.status] -= 1
                counts[status] += 1
            job.status = status
            job.set({"EnteredCurrentStatus": int(now)})
        self.groups.discard(job)
        if status == IDLE and _may_be_matched(job):
            self.groups.add(job)
        self.journal.changed[job] = None

    def _expand(self, cluster: Cluster, now: float) -> None:
        """Let in as many of the cluster's later jobs as `max_idle` and `max_materialize` allow."""
        while cluster.pending:
            job, counts = cluster.pending[0], cluster.counts
            if job.status == UNEXPANDED:
                ad = job.ad()
                in_queue = len(cluster.jobs) - counts[UNEXPANDED]
                most_idle, most = (
                    integer_of(ad, "JobMaterializeMaxIdle"),
                    integer_of(ad, "JobMaterializeLimit"),
                )
                if 0 < most_idle <= counts[IDLE] or 0 < most <= in_queue:
                    return
                self._set_status(job, IDLE, now)
            cluster.pending.popleft()


def _may_be_matched(job: Job) -> bool:
    return job.run is None and "WaitingForCheckpoint" not in job.own and "WaitingForJobs" not in job.own
