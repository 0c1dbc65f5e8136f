"""What friendly pools mean for a job."""

from __future__ import annotations

from roost.why.snapshot import Snapshot
from roost.why.waiting import is_local
from roost.why.words import clipped, listed
from roostd.ads import text_of
from roostd.flocking import why_it_stays
from roostd.jobs import JobStatus
from roostd.lang.classad import Ad


def about_flocking(job: Ad, pool: Snapshot) -> list[str]:
    if host := text_of(job, "RemotePool"):
        return [f"It found no slot here, so it is a guest in the pool {clipped(host)}, whose users go first."]
    friends = pool.setting("FLOCK_TO").replace(",", " ").split()
    is_ours = pool.setting("POOL_AUTHORITY")  # HTCondor has a FLOCK_TO too, and rules of its own
    if not (friends and is_ours) or job.get("JobStatus") != JobStatus.IDLE or is_local(job):
        return []
    if reason := why_it_stays(job):
        return [f"It does not flock to {listed(friends)}: {reason}."]
    return [f"If it finds no slot here, it is offered to {listed(friends)}. `roost flock` shows the links."]
