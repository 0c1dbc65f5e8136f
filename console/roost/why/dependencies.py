"""What a job with dependencies still waits for."""

from __future__ import annotations

from roost.display import job_id
from roost.why.findings import Finding
from roost.why.words import clipped, listed
from roostd.ads import text_of
from roostd.errors import RoostError
from roostd.lang.classad import Ad
from roostd.lang.dependencies import ASKED, KINDS, WAITING, parse


def why_dependent(job: Ad) -> Finding | None:
    """None if the job waits for no other."""
    text = text_of(job, WAITING) if text_of(job, ASKED) else ""
    try:
        waited_for = parse(text)
    except RoostError:  # with HTCondor's own tools, its owner can set it to anything
        return Finding(f"its {WAITING} is {clipped(text)}")
    if not waited_for:
        return None
    phrases = []
    for kind, verb in KINDS.items():
        if names := [str(each.job) for each in waited_for if each.kind == kind]:
            phrases.append(f"{'jobs' if names[1:] else 'job'} {listed(names)} to {verb}")
    details = [
        f"`roost why {waited_for[0].job}` says how that one stands.",
        "If a dependency can no longer be met, this job is removed.",
        f"`roost edit {job_id(job)} {ASKED} undefined` lets it start without waiting.",
    ]
    return Finding(f"needs {', and '.join(phrases)} first", details)
