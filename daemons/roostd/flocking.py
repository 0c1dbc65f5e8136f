"""What two friendly pools agree on. Each writes the other's hosts and users as `POOL/NAME`."""

from __future__ import annotations

from roostd.ads import text_of
from roostd.ckpt.images import checkpoint_kind
from roostd.jobs import JAVA, VANILLA
from roostd.lang.classad import Ad, references
from roostd.shares import NICE_PREFIX

_OF_CONTAINERS = ("ContainerImage", "DockerImage", "WantContainer", "WantDocker")


def abroad(pool: str, name: str) -> str:
    return f"{pool}/{name}" if pool else name


def pool_of(name: str) -> str:
    """Of a host, a machine or an account. Empty for one of our own."""
    return name.removeprefix(NICE_PREFIX).rpartition("/")[0]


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
    dropped = ("ConcurrencyLimits", "MigrateTo", "OwnerUid")
    return {name: value for name, value in job.items() if name not in dropped} | {
        "Owner": abroad(pool_of(schedd), text_of(job, "Owner").replace("/", "_")),
        "ScheddName": schedd,
        "FileSystemDomain": schedd,
        "ShouldTransferFiles": "YES",
        "SubmitterPool": pool_of(schedd),
    }
