"""Full disks and damaged files that stand in a job's way."""

from __future__ import annotations

import os
from collections.abc import Sequence

from roost.display import job_id, safe
from roost.troubles import Trouble
from roost.why.diagnosis import status_of
from roost.why.findings import Explanation
from roostd.ads import text_of
from roostd.jobs import JobStatus
from roostd.lang.classad import Ad

_MOST_SHOWN = 3


def with_troubles(explanation: Explanation, job: Ad, troubles: Sequence[Trouble]) -> Explanation:
    bearing = sorted(
        (each for each in troubles if _bears_on(each, job)), key=lambda each: each.kind != "queue"
    )
    headline = explanation.headline
    if status_of(job) == JobStatus.IDLE and bearing and bearing[0].kind == "queue":
        headline = f"Job {job_id(job)} is waiting: the queue cannot be written."
    sentences = [safe(trouble.sentence) for trouble in bearing[:_MOST_SHOWN]]
    return explanation._replace(headline=headline, details=[*sentences, *explanation.details])


def _bears_on(trouble: Trouble, job: Ad) -> bool:
    status, is_its_queue = status_of(job), trouble.host in ("", text_of(job, "ScheddName"))
    match trouble.kind:
        case "queue":
            return is_its_queue
        case "output":
            return is_its_queue and status in (JobStatus.RUNNING, JobStatus.TRANSFERRING)
        case "log":
            return (
                "UserLog" in job
                and os.path.join(text_of(job, "Iwd"), text_of(job, "UserLog")) in trouble.text
            )
        case "disk" | "down":
            return status == JobStatus.IDLE
    return False
