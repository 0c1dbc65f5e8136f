"""The beginning of a run: what the job's ad says of it, and the orders for its machines."""

from __future__ import annotations

from collections.abc import Sequence

from roostd.ads import integer_of, text_of
from roostd.editable import MATCH_PREFIX
from roostd.flocking import pool_of
from roostd.jobs import ON_THE_SUBMIT_HOST
from roostd.lang.classad import Ad
from roostd.parallel import as_node, is_wide
from roostd.schedd import gangs
from roostd.schedd.activation import filled_in, needs_sandbox
from roostd.schedd.checkpoints import Checkpoints
from roostd.schedd.claims import Claim
from roostd.schedd.jobs import RUNNING, Job, Run
from roostd.schedd.queue import Queue

_OF_THE_LAST_RUN = (
    "ExitCode",
    "ExitSignal",
    "ExitBySignal",
    *("ExceptionOccurred", "ExceptionName", "ExceptionMessage"),
    "MissingOutput",
    "NumCkptFailures",
    "MigrateTo",
    "MigrateBy",
    "ExpectedStart",
    "LastRemotePool",
)


def begin_run(
    queue: Queue, job: Job, claims: Sequence[Claim], checkpoints: Checkpoints, lease: float, now: float
) -> Run:
    """Changes nothing if the job cannot be fitted to its machine."""
    first = claims[0]
    ad, slot = job.ad(), first.whole | first.slot
    filled = filled_in(ad, slot)
    ad |= filled
    pool, is_local = pool_of(first.machine), ad.get("JobUniverse") in ON_THE_SUBMIT_HOST
    sandbox = not is_local and (bool(pool) or needs_sandbox(ad, slot))
    number, cpus = job.count("NumShadowStarts") + 1, sum(integer_of(claim.slot, "Cpus") for claim in claims)
    run = job.run = Run(f"{job}#{number}", first.machine, first.id, cpus, sandbox)
    job.unset(*_OF_THE_LAST_RUN)
    job.set({MATCH_PREFIX + name: value for name, value in filled.items()})
    job.set({"NumShadowStarts": number, "RemoteHost": slot["Name"], "JobCurrentStartDate": int(now)})
    job.set({"JobStartDate": job.own.get("JobStartDate", int(now))})
    if not is_local:
        job.set(_provisions(slot, cpus))
    if pool:
        name = text_of(slot, "Name").partition("@")[0]
        job.set({"RemotePool": pool, "RemoteHost": f"{name}@{first.machine}"})
    queue.move(job, RUNNING, now)
    ad["NumShadowStarts"] = number
    if is_wide(ad):
        _activate_nodes(queue, job, run, ad, claims, lease)
    else:
        images = None if is_local else checkpoints.begin(job, ad, now)
        terms = {"sandbox": sandbox, "lease": lease, **({"images": images} if images else {})}
        queue.order(first.machine, "activate", claim=first.id, run=run.id, job=ad, **terms)
    return run


def _provisions(slot: Ad, cpus: int) -> Ad:
    given: Ad = {
        "CpusProvisioned": cpus,
        "MemoryProvisioned": slot["Memory"],
        "DiskProvisioned": slot["Disk"],
    }
    return given | {"AssignedGPUs": slot["AssignedGPUs"]} if "AssignedGPUs" in slot else given


def _activate_nodes(queue: Queue, job: Job, run: Run, ad: Ad, claims: Sequence[Claim], lease: float) -> None:
    run.nodes, roster = gangs.nodes_on(claims, run.id, ad), gangs.roster(claims)
    slots = ",".join(text_of(claim.slot, "Name") for claim in claims)
    hosts: Ad = {"AllRemoteHosts": slots, "CurrentHosts": len(claims)}
    job.set(hosts)
    for number, node in enumerate(run.nodes):
        queue.order(
            node["machine"],
            "activate",
            claim=node["claim"],
            run=node["id"],
            job=as_node(ad | hosts, number),
            sandbox=node["sandbox"],
            lease=lease,
            node=number,
            roster=roster,
        )
