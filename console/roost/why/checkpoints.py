"""What a job's checkpoints add to its story."""

from __future__ import annotations

import time
from collections.abc import Sequence

from roost.display import duration, job_id
from roost.why.words import clipped, listed, sentence
from roostd.ads import integer_of, number_of, text_of
from roostd.ckpt.images import checkpoint_kind, images_of
from roostd.lang.classad import Ad


def about_images(job: Ad) -> list[str]:
    if checkpoint_kind(job) is None:
        return []
    lines = []
    if images := images_of(job):
        newest = images[-1]
        lines.append(
            f"Checkpoint {newest['Number']}, taken {duration(max(time.time() - newest['Time'], 0))} ago and "
            f"kept in {clipped(newest['Server'])}, holds {duration(newest['Work'])} of its work."
        )
    elif integer_of(job, "NumJobStarts"):
        lines.append("It has no checkpoint yet.")
    if error := text_of(job, "LastCheckpointError"):
        lines.append(sentence(f"its latest checkpoint failed: {clipped(error, 300)}"))
    return lines


def about_waiting(job: Ad) -> list[str]:
    """For a job that has `WaitingForCheckpoint`."""
    lost = duration(number_of(job, "CommittedTime"))
    return [
        clipped(text_of(job, "WaitingForCheckpoint"), 300),
        f"`roost checkpoint rollback {job_id(job)} --to 0` gives up {lost} of work, and starts it afresh.",
    ]


def cannot_checkpoint(offers: Sequence[Ad], which: str) -> str:
    """Why none of these machines takes a job of the standard universe."""
    if not all("HasCheckpointing" in offer for offer in offers):
        return "has universe = standard, and the machines are still trying whether they can checkpoint"
    problems = {text_of(offer, "CheckpointProblem").rstrip("."): offer for offer in reversed(offers)}
    problem, offer = next(reversed(problems.items()))
    said = f"; {clipped(text_of(offer, 'Machine'))} says: {clipped(problem, 300)}" if problem else ""
    return f"has universe = standard, and no machine{which} can checkpoint{said}"


def cannot_restore(job: Ad, offers: Sequence[Ad], which: str) -> str:
    platforms = dict.fromkeys(text_of(offer, "CheckpointPlatform") for offer in offers)
    others = f"; the others are {listed(filter(None, platforms))}" if any(platforms) else ""
    return (
        f"no machine{which} can restore its checkpoint, which was taken on "
        f"{clipped(text_of(job, 'LastCheckpointPlatform'), 200)}{others}"
    )


def afresh(job: Ad) -> list[str]:
    """Never part of a reason, which alike jobs share."""
    if "LastCheckpointPlatform" not in job:
        return []
    return [f"`roost checkpoint rollback {job_id(job)} --to 0` starts it afresh, with no need of its image."]
