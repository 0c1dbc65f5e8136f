"""Each job's images: which it goes on from, which are dropped, and when it must wait for one."""

from __future__ import annotations

import hmac
from collections.abc import Collection
from typing import Any, NamedTuple, cast

from roostd.ckpt.images import IN_PLACE, SPOOL, Image, Pass, checkpoint_kind, images_of, unsaved_work
from roostd.jobs import HoldCode, JobId
from roostd.lang.eventlog import Event
from roostd.schedd.jobs import Job, Run
from roostd.schedd.queue import Queue
from roostd.wire.runs import ImageFault, Result

TRIES_AN_IMAGE = 3  # of one that is whole but will not restore
TRIES_IN_A_ROW = 9  # after which the fault is hardly an image's, and the job is held
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 300.0
MIGRATION_SECONDS = 600  # that a job waits for the machine that it was sent to


class ImageRules(NamedTuple):
    kept: int = 2
    patience: float = 60
    most_discarded: float = 3600
    secret: bytes = b""  # from which each job's key is made


class _Setback(NamedTuple):
    """Failures to go on from one image."""

    image: str
    tries: int
    since: float
    retry_at: float
    reason: str


class Checkpoints:
    def __init__(self, queue: Queue, rules: ImageRules, now: float) -> None:
        self.rules = rules
        self._queue, self._born = queue, now
        self._servers: Collection[str] = ()  # those that are up
        self._down_since: dict[str, float] = {}
        self._setbacks: dict[Job, _Setback] = {}
        self._watched: dict[Job, None] = {}  # whose lot time alone can change
        self._review_all(now)

    def names_in(self, server: str) -> list[str]:
        return [
            image["Name"] for job in self._jobs() for image in images_of(job.own) if image["Server"] == server
        ]

    def servers_changed(self, up: Collection[str], now: float) -> None:
        self._down_since.update((server, now) for server in self._servers if server not in up)
        self._servers = up
        self._review_all(now)

    def clock_was_set(self, step: float) -> None:
        self._born += step
        self._down_since = {server: since + step for server, since in self._down_since.items()}
        for job, setback in self._setbacks.items():
            self._setbacks[job] = setback._replace(
                since=setback.since + step, retry_at=setback.retry_at + step
            )
        for job in self._watched:
            if "MigrateBy" in job.own:
                job.set({"MigrateBy": int(job.count("MigrateBy") + step)})

    def tick(self, now: float) -> None:
        for job in list(self._watched):
            self.review(job, now)

    # A run

    def begin(self, job: Job, ad: dict[str, Any], now: float) -> Pass | None:
        if checkpoint_kind(ad) is None:
            return None
        images = images_of(job.own)
        if (usable := self._usable(images, now)) is not None and usable != images:
            self._fall_back(job, usable, f"{images[-1]['Server']} is down", now)
            images = usable
        key = hmac.digest(self.rules.secret, ad["GlobalJobId"].encode(), "sha256").hex()
        return Pass(key=key, resume=images[-1] if images else None)

    def started(self, job: Job) -> None:
        if images_of(job.own):
            job.set({"NumRestarts": job.count("NumRestarts") + 1, "NumFailedRestarts": 0})
            self._setbacks.pop(job, None)

    def record(self, job: Job, run: Run, stored: dict[str, Any], taken: float, now: float) -> None:
        images = images_of(job.own)
        if any(image["Name"] == stored["Name"] for image in images):  # its answer was lost
            return
        image = Image(
            Number=int(job.count("NumCkpts")) + 1,
            Time=int(taken),
            Kind="transparent" if stored["Kind"] == "transparent" else "self-made",
            Server=str(stored["Server"]),
            Size=int(stored["Size"]),
            Work=round(job.count("CommittedTime") + unsaved_work(job.own, taken, run.started), 3),
            Platform=str(stored["Platform"]),
            Name=str(stored["Name"]),
            Checksum=int(stored["Checksum"]),
        )
        job.set({"NumCkpts": image["Number"], "LastCheckpointError": ""})
        job.set({"UnsavedSince": round(min(taken, job.count("LastSuspensionTime") or taken), 3)})
        # A job in place has only its present files, so there is nothing older to go back to.
        self._keep(job, [*images, image][-(1 if image["Server"] == IN_PLACE else self.rules.kept) :])
        self._queue.log(job, Event.CHECKPOINT, now)

    def refuse(self, stored: dict[str, Any]) -> None:
        """An image of a run that has been given up is dropped, unless it was recorded before that."""
        if whose := JobId.parse(str(stored["Name"]).partition("-")[0]):
            job = self._queue.find(whose.cluster, whose.proc or 0)
            if not job or all(image["Name"] != stored["Name"] for image in images_of(job.own)):
                self._queue.journal.images_dropped.append(cast("Image", stored))

    def ended(self, job: Job, run: Run, result: Result) -> None:
        if not run.started:
            return
        work = unsaved_work(job.own, run.heard_at, run.started)
        if result["outcome"] != "exited":
            job.set({"LostTime": round(job.count("LostTime") + work, 3)})
        elif "NumCkpts" in job.own or "LostTime" in job.own:
            job.set({"CommittedTime": round(job.count("CommittedTime") + work, 3)})
        job.unset("UnsavedSince")

    def unresumed(self, job: Job, result: Result, now: float) -> None:
        """The job is idle again. It tries once more, goes back an image, or is held."""
        *older, image = images = images_of(job.own)
        fault, reason, rules = result["code"], result["reason"].rstrip("."), self.rules
        before = self._setbacks.get(job)
        tries, since = (
            (before.tries + 1, before.since) if before and before.image == image["Name"] else (1, now)
        )
        what = f"checkpoint {image['Number']}"
        if fault == ImageFault.UNREACHABLE:
            problem, hopeless = f"{what} cannot be fetched: {reason}", now - since >= rules.patience
        else:
            job.set({"NumFailedRestarts": job.count("NumFailedRestarts") + 1})
            state = "is damaged" if fault == ImageFault.DAMAGED else "could not be restored"
            problem, hopeless = (
                f"{what} {state}: {reason}",
                fault == ImageFault.DAMAGED or tries >= TRIES_AN_IMAGE,
            )
        if hopeless and (fault == ImageFault.DAMAGED or self._may_discard(images, older)):
            self._fall_back(job, older, problem, now)
            hopeless = False
        else:
            pause = min(FIRST_PAUSE * 2 ** min(tries - 1, 20), LONGEST_PAUSE)
            self._setbacks[job] = _Setback(image["Name"], tries, since, now + pause, problem)
        if (hopeless and fault != ImageFault.UNREACHABLE) or job.count("NumFailedRestarts") >= TRIES_IN_A_ROW:
            self._setbacks.pop(job, None)
            job.set({"NumFailedRestarts": 0})
            self._queue.hold(
                job, f"It cannot go on from its checkpoints: {problem}.", HoldCode.CHECKPOINT, fault, now
            )

    # What people ask for

    def roll_back(self, job: Job, number: int, now: float) -> None:
        """To the image of that number, or with 0 to the start."""
        self._queue.stop_run(job, "it was rolled back", "", now, checkpoint=False)
        kept = [image for image in images_of(job.own) if image["Number"] <= number]
        self._fall_back(job, kept, "it was rolled back", now)
        self.review(job, now)

    def prune(self, job: Job, keep: int) -> bool:
        images = images_of(job.own)
        if len(images) > keep:
            self._keep(job, images[-keep:])
        return len(images) > keep

    def send_to(self, job: Job, machine: str, now: float) -> None:
        job.set({"MigrateTo": machine, "MigrateBy": int(now + MIGRATION_SECONDS)})
        self._queue.move(job, job.status, now)
        self.review(job, now)

    # Between runs

    def review(self, job: Job, now: float) -> None:
        """Sets what matching must know: whether the job waits for its image, and what can restore it."""
        self._watched.pop(job, None)
        if job.run or not self._queue.holds(job):
            if not job.run:
                self._setbacks.pop(job, None)
            return
        images, setback = images_of(job.own), self._setbacks.get(job)
        usable = self._usable(images, now)
        if usable is None:
            waiting = f"Its checkpoint is on {images[-1]['Server']}, which is down."
        elif setback and now < setback.retry_at and images and setback.image == images[-1]["Name"]:
            waiting = f"It will try again shortly, because {setback.reason}."
        else:
            waiting = ""
        platform = (images if usable is None else usable)[-1:]
        wanted = {
            "WaitingForCheckpoint": waiting,
            "LastCheckpointPlatform": platform[0]["Platform"] if platform else "",
        }
        if "MigrateTo" in job.own and now >= job.count("MigrateBy"):
            wanted |= {"MigrateTo": "", "MigrateBy": ""}
            self._queue.note(job, f"{job.own['MigrateTo']} did not take it in time, so any machine may", now)
        if any(job.own.get(name, "") != value for name, value in wanted.items()):
            job.unset(*wanted)
            job.set({name: value for name, value in wanted.items() if value})
            self._queue.move(job, job.status, now)
        if waiting or "MigrateTo" in job.own:
            self._watched[job] = None

    def _review_all(self, now: float) -> None:
        for job in self._jobs():
            self.review(job, now)

    def _jobs(self) -> list[Job]:
        names = ("CheckpointImages", "MigrateTo")
        clusters = [each for each in self._queue.clusters.values() if not each.own_names.isdisjoint(names)]
        return [
            job for each in clusters for job in each.jobs.values() if not job.own.keys().isdisjoint(names)
        ]

    def _usable(self, images: list[Image], now: float) -> list[Image] | None:
        """The images up to the one that the job would go on from now. None if it should wait for a server."""
        usable = images
        while usable and (server := usable[-1]["Server"]) not in (SPOOL, IN_PLACE, *self._servers):
            usable = usable[:-1]
            is_brief = now - self._down_since.get(server, self._born) < self.rules.patience
            if is_brief or not self._may_discard(images, usable):
                return None
        return usable

    def _may_discard(self, images: list[Image], kept: list[Image]) -> bool:
        return _work(images) - _work(kept) < self.rules.most_discarded

    def _fall_back(self, job: Job, kept: list[Image], because: str, now: float) -> None:
        job.set({"LostTime": round(job.count("LostTime") + job.count("CommittedTime") - _work(kept), 3)})
        self._keep(job, kept)
        onward = f"goes on from checkpoint {kept[-1]['Number']}" if kept else "starts afresh"
        self._queue.note(job, f"It {onward}, because {because}", now)  # the event log cuts a long one short

    def _keep(self, job: Job, kept: list[Image]) -> None:
        journal = self._queue.journal
        journal.images_dropped += [image for image in images_of(job.own) if image not in kept]
        journal.changed[job] = None
        job.unset("CheckpointImages", "LastCkptTime", "LastCkptServer")
        job.set({"CommittedTime": _work(kept)})
        if kept:
            job.set(
                {
                    "CheckpointImages": kept,
                    "LastCkptTime": kept[-1]["Time"],
                    "LastCkptServer": kept[-1]["Server"],
                }
            )


def _work(images: list[Image]) -> float:
    return images[-1]["Work"] if images else 0
