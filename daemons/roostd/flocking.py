"""What two friendly pools agree on. Each writes the other's hosts and users as `POOL/NAME`."""

from __future__ import annotations

from roostd.ads import integer_of, text_of
from roostd.ckpt.images import checkpoint_kind
from roostd.jobs import JAVA, VANILLA
from roostd.lang.classad import Ad, references
from roostd.shares import NICE_PREFIX

MOST_GROUPS = 200  # of alike jobs that one queue offers at a time
_OF_CONTAINERS = ("ContainerImage", "DockerImage", "WantContainer", "WantDocker")


def abroad(pool: str, name: str) -> str:
    return f"{pool}/{name}" if pool else name


def pool_of(name: str) -> str:
    """Of a host, a machine or an account. Empty for one of our own."""
    pool, slash, _ = name.removeprefix(NICE_PREFIX).partition("/")
    return pool if slash else ""


def why_unwelcome(job: Ad) -> str:
    """What no pool runs for a guest."""
    if job.get("JobUniverse", VANILLA) not in (VANILLA, JAVA):
        return "only the vanilla and java universes flock"
    if checkpoint_kind(job):
        return "its checkpoints are kept in this pool"
    if any(job.get(name) for name in _OF_CONTAINERS):
        return "guests run no containers"
    return ""


def why_it_stays(job: Ad) -> str:
    """Empty if the job may run in another pool."""
    if job.get("WantFlocking") is False:
        return "it has +WantFlocking = false"
    if job.get("ShouldTransferFiles") == "NO":
        return "it has should_transfer_files = NO"
    if text_of(job, "ConcurrencyLimits"):
        return "only this pool counts its concurrency limits"
    if job.get("WantFlocking") is not True and references(job.get("Requirements"), job) & {"machine", "name"}:
        return "its requirements name machines, and it lacks +WantFlocking = true"
    return why_unwelcome(job)


def as_guest(job: Ad, schedd: str) -> Ad:
    """The job as its host pool sees it, whatever its own pool says."""
    own: Ad = {
        **{
            name: integer_of(job, name) for name in ("ClusterId", "ProcId") if name in job
        },  # they name a folder
        "Owner": abroad(pool_of(schedd), text_of(job, "Owner")),
        "ScheddName": schedd,
        "FileSystemDomain": schedd,
        "ShouldTransferFiles": "YES",
        "SubmitterPool": pool_of(schedd),
    }
    replaced = {"concurrencylimits", "migrateto", "owneruid", *map(str.lower, own)}
    return {name: value for name, value in job.items() if name.lower() not in replaced} | own
