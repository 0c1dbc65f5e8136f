"""Why an idle job has not started."""

from __future__ import annotations

from collections import defaultdict

from roost.display import counted
from roost.why.checkpoints import afresh
from roost.why.findings import Finding
from roost.why.machines import Machine, Standing, by_standing, fitting
from roost.why.preemption import outranked, promised, prospects
from roost.why.sharing import capped, contended
from roost.why.snapshot import Snapshot
from roost.why.wide import kept_for_a_wide_job, why_wide
from roost.why.words import clipped, listed
from roostd.ads import text_of
from roostd.jobs import LOCAL, ON_THE_SUBMIT_HOST
from roostd.lang.classad import Ad
from roostd.matching import shares
from roostd.parallel import is_wide

Groups = defaultdict[Standing, list[Machine]]

_STANDINGS = {
    Standing.FREE: "Free for it",
    Standing.BUSY: "Busy",
    Standing.OWNER: "Kept for the owner",
    Standing.DRAINING: "Draining",
    Standing.UNWILLING: "Refusing this job",
}


def why_idle(job: Ad, pool: Snapshot, brief: bool = False) -> Finding:
    """With `brief`, details that are costly to work out are left out."""
    if is_local(job):
        return _on_the_submit_host(job)
    if not pool.machines:
        return Finding("no machine is in the pool", ["`roost status` lists machines as they report."])
    groups = by_standing(pool.machines, job)
    if not fitting(groups):
        from roost.why.needs import nearest_miss  # few queue listings need it, and they must start quickly

        advice = "It waits until such a machine joins, or until you ask for less with `roost edit`."
        return Finding(f"no machine fits: {nearest_miss(job, pool.machines)}", [advice, *afresh(job)])
    finding = _limited(job, pool) or capped(job, pool) or _obstacle(job, pool, groups, brief)
    where = [
        f"{label}: {listed(machine.name for machine in groups[standing])}."
        for standing, label in _STANDINGS.items()
        if groups[standing] and not is_wide(job)
    ]
    return finding._replace(details=[*finding.details, *where])


def is_local(job: Ad) -> bool:
    return job.get("JobUniverse") in ON_THE_SUBMIT_HOST


def _on_the_submit_host(job: Ad) -> Finding:
    kind = "local" if job.get("JobUniverse") == LOCAL else "scheduler"
    advice = f"It needs no slot, and starts unless MAX_{kind.upper()}_JOBS_RUNNING others are running."
    return Finding(f"in line for the submit host's {kind} jobs", [advice])


def _limited(job: Ad, pool: Snapshot) -> Finding | None:
    for name, wanted in shares(text_of(job, "ConcurrencyLimits")).items():
        setting, limit = pool.ceiling(f"{name}_LIMIT", "CONCURRENCY_LIMIT_DEFAULT")
        used, which = pool.limits_in_use[name], f"concurrency limit {clipped(name)}"
        if wanted > limit:
            advice = f"It cannot start unless it asks for less, or an admin raises {clipped(setting)}."
            return Finding(f"{which} is {limit:g}, and it needs {wanted:g}", [advice])
        if used + wanted > limit:
            advice = f"It needs {wanted:g}, and starts when a job that uses the limit ends."
            return Finding(f"{which}: {used:g} of {limit:g} in use", [advice, f"{clipped(setting)} sets it."])
    return None


def _obstacle(job: Ad, pool: Snapshot, groups: Groups, brief: bool) -> Finding:
    if is_wide(job):
        return why_wide(job, pool, groups)
    if free := groups[Standing.FREE]:
        if reserved := kept_for_a_wide_job(free):
            return reserved
        setting, most = pool.ceiling("MAX_JOBS_RUNNING")
        if len(pool.claims) >= most:
            return Finding(
                f"the queue runs at most {counted(int(most), 'job')} at once", [f"{setting} sets that."]
            )
        advice = "If it stays idle, see on the console's daemons screen that the negotiator is running."
        return Finding(f"about to start: {counted(len(free), 'machine')} can take it", [advice])
    if busy := groups[Standing.BUSY]:
        if promise := promised(job, busy):
            return promise
        those = _those(len(busy), fitting(groups))
        finding = outranked(job, busy, those) or contended(job, pool, busy, those)
        return finding if brief else finding._replace(details=[*finding.details, *prospects(job, pool, busy)])
    if kept := groups[Standing.OWNER]:
        if all(machine.slots[0].get("Reclaimed") for machine in kept):
            return Finding(
                f"{_those(len(kept), fitting(groups))} reclaimed by the owner",
                [f"{clipped(kept[0].name)} takes no job until its owner runs `roost lend`."],
            )
        policy = clipped(str(kept[0].slots[0].get("Start")), 200)
        return Finding(
            f"owners are present: {_those(len(kept), fitting(groups))} kept for the owner",
            [
                "A machine takes jobs only when its owner's policy allows, such as after some quiet minutes.",
                f"The policy of {clipped(kept[0].name)} is START = {policy}",
            ],
        )
    draining = _those(len(groups[Standing.DRAINING]), fitting(groups))
    return Finding(f"{draining} draining", ["A draining machine takes no job until an admin resumes it."])


def _those(count: int, fit: int) -> str:
    """The subject and verb of "2 of the 3 machines that fit are busy"."""
    if fit == 1:
        return "the one machine that fits is"
    if count == fit:
        return f"the {fit:,} machines that fit are"
    return f"{count:,} of the {fit:,} machines that fit {'is' if count == 1 else 'are'}"
