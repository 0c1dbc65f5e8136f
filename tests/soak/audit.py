"""Holding the pool to its promises. Each check yields a sentence for every breach that it finds."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from roostd.jobs import JobStatus
from roostd.lang.eventlog import Event
from tests.support.events import codes_by_job

# A host that thaws finds its leases over, and needs a moment to kill their jobs.
THAW_SECONDS = 2.0
HISTORY_ATTRIBUTES = (
    *("ClusterId", "ProcId", "Owner", "SoakBatch", "JobStatus", "ExitCode"),
    *("NumShadowStarts", "NumJobCompletions", "LastRemoteHost", "CompletionDate"),
)


class Signature(NamedTuple):
    """A line of a trail: some process of this run was alive then."""

    time: float
    job: str  # BATCH.PROC
    run: int
    host: str
    what: str


class Freeze(NamedTuple):
    host: str
    began: float
    ended: float


@dataclass
class Evidence:
    """Of one user on one submit host. Only the history and the events are the pool's own word."""

    folder: Path
    diary: list[dict]
    trail: list[Signature]
    history: list[dict]
    events: dict[str, list[int]]  # by CLUSTER.PROC
    freezes: list[Freeze]

    @classmethod
    def gather(cls, folder, history, freezes):
        def text(name):
            return (folder / name).read_text() if (folder / name).exists() else ""

        lines = map(str.split, text("trail").splitlines())
        trail = [Signature(float(time), job, int(run), *rest) for time, job, run, *rest in lines]
        events = {"{}.{}".format(*job): codes for job, codes in codes_by_job(text("events.log")).items()}
        diary = list(map(json.loads, text("diary").splitlines()))
        return cls(folder, diary, trail, history, events, freezes)

    def noted(self, what):
        return [entry for entry in self.diary if entry["what"] == what]

    def completed(self):
        return [job for job in self.history if job["JobStatus"] == JobStatus.COMPLETED]

    def since_thaw(self, signature):
        """Seconds, or None unless it falls in the window that a freeze leaves."""
        for freeze in self.freezes:
            if (
                freeze.host == signature.host
                and freeze.began <= signature.time <= freeze.ended + THAW_SECONDS
            ):
                return max(signature.time - freeze.ended, 0)
        return None

    def superseded(self):
        """What runs signed after a later run of their job had begun. A trail is in the order of writing."""
        latest = Counter()
        for signature in self.trail:
            if signature.run < latest[signature.job]:
                yield signature
            latest[signature.job] = max(latest[signature.job], signature.run)


def lost_submits(evidence):
    """An answered submit is all there. One that was not answered is all there or not at all."""
    answered = {entry["batch"]: entry["cluster"] for entry in evidence.noted("submitted")}
    found = defaultdict(list)
    for job in evidence.history:
        found[job["SoakBatch"]].append((job["ClusterId"], job["ProcId"]))
    for entry in evidence.noted("submit"):
        batch, jobs = entry["batch"], sorted(found.pop(entry["batch"], []))
        if jobs or batch in answered:
            cluster = answered.get(batch) or jobs[0][0]
            if jobs != [(cluster, proc) for proc in range(entry["jobs"])]:
                yield f"{batch} was {entry['jobs']} jobs in cluster {cluster}, and the history has {jobs}"
    for batch in found:
        yield f"the history has {batch}, which nobody submitted"


def wrong_endings(evidence):
    asked, removed = ({entry["job"] for entry in evidence.noted(what)} for what in ("rm", "removed"))
    for job in evidence.history:
        name, is_removed = _id(job), job["JobStatus"] == JobStatus.REMOVED
        codes, ending = evidence.events.get(name, []), Event.ABORT if is_removed else Event.TERMINATE
        marks = [code for code in codes if code in (Event.SUBMIT, Event.TERMINATE, Event.ABORT)]
        if marks != [Event.SUBMIT, ending] or (codes[0], codes[-1]) != (Event.SUBMIT, ending):
            yield f"{name} has the events {codes}"
        if is_removed and name not in asked:
            yield f"{name} was removed, and nobody asked for that"
        if not is_removed and name in removed:
            yield f"{name} completed after its removal was answered"
        if not is_removed and (job.get("ExitCode"), job.get("NumJobCompletions")) != (0, 1):
            yield f"{name} completed {job.get('NumJobCompletions')} times, with code {job.get('ExitCode')}"
    for name in evidence.events.keys() - set(map(_id, evidence.history)):
        yield f"{name} has events, and is not in the history"


def stale_results(evidence):
    """The run that counted really ran to its end, and the transferred files are its own."""
    transferred = {entry["batch"] for entry in evidence.noted("submit") if entry["transfers"]}
    ended = {(each.job, each.run, each.host) for each in evidence.trail if each.what == "ended"}
    for job in evidence.completed():
        counted = _name(job), job["NumShadowStarts"], job["LastRemoteHost"].partition("@")[2]
        if counted not in ended:
            yield f"{_id(job)} completed, and its run {counted} never reached its end"
        for file in ("result", "out") if job["SoakBatch"] in transferred else ():
            path = evidence.folder / job["SoakBatch"] / f"{file}.{job['ProcId']}"
            if (text := path.read_text() if path.exists() else None) != "{} {} {}\n".format(*counted):
                yield f"{path.name} of {_id(job)} holds {text!r}, and the run that counted is {counted}"
    for litter in evidence.folder.glob("*/.roost-*"):
        yield f"{litter.relative_to(evidence.folder)} was left behind"


def double_runs(evidence):
    late = {(each.job, each.run): each for each in evidence.superseded() if evidence.since_thaw(each) is None}
    for each in late.values():
        yield f"run {each.run} of {each.job} was alive on {each.host} at {each.time}, after a later one began"
    begun = Counter((each.job, each.run) for each in evidence.trail if each.what == "began")
    for (job, run), times in begun.items():
        if times > 1:
            yield f"run {run} of {job} began {times} times"


def survivors(evidence):
    over = {_name(job): job["CompletionDate"] + 1 for job in evidence.history}  # it is cut to whole seconds
    late = [each for each in evidence.trail if each.time > over.get(each.job, each.time)]
    for each in {each.job: each for each in late if evidence.since_thaw(each) is None}.values():
        yield f"run {each.run} of {each.job} was alive on {each.host} at {each.time}, after the job had ended"


CHECKS = {
    "every answered submit is in the history": lost_submits,
    "each job ends once, with one event": wrong_endings,
    "results are those of the run that counted": stale_results,
    "no two runs of a job at once": double_runs,
    "no process outlives its claim": survivors,
}


def _id(job):
    return f"{job['ClusterId']}.{job['ProcId']}"


def _name(job):
    return f"{job['SoakBatch']}.{job['ProcId']}"
