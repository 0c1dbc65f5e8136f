"""What the schedd, the startd and the stores say to each other about images."""

from __future__ import annotations

from typing import Literal, TypedDict

from roostd.ads import number_of
from roostd.jobs import STANDARD
from roostd.lang.classad import Ad

Kind = Literal["transparent", "self-made"]

# Values of `Server` that name no checkpoint server. No host's name has a space.
SPOOL, IN_PLACE = "the spool", "its folder"


class Image(TypedDict):
    """An item of a job's `CheckpointImages`, which are listed oldest first."""

    Number: int
    Name: str  # in its store
    Server: str
    Kind: Kind
    Time: int
    Size: int  # bytes
    Checksum: int  # CRC-32
    Work: float  # seconds of running that it holds
    Platform: str  # that a machine needs, to restore it; empty for a self-made one


class Label(TypedDict):
    """What a store finds an image by."""

    queue: str
    owner: str
    name: str
    key: str


class Pass(TypedDict):
    """Given to the machine that runs a job, and to nobody else."""

    key: str  # opens this job's images
    resume: Image | None


def checkpoint_kind(job: Ad) -> Kind | None:
    if job.get("JobUniverse") == STANDARD:
        return "transparent"
    if "SuccessCheckpointExitCode" in job or job.get("WhenToTransferOutput") == "ON_EXIT_OR_EVICT":
        return "self-made"
    return None


def takes_orders(job: Ad) -> bool:
    """It can be told to checkpoint."""
    return checkpoint_kind(job) == "transparent" or "CheckpointSig" in job


def images_of(job: Ad) -> list[Image]:
    images = job.get("CheckpointImages")
    return images if isinstance(images, list) else []


def unsaved_work(job: Ad, now: float, started: float) -> float:
    """The seconds of running that a job would lose if it were killed now."""
    until = min(number_of(job, "LastSuspensionTime") or now, now)
    return max(until - number_of(job, "UnsavedSince", started), 0)


def nearest_first(servers: list[Ad], host: str, domain: str) -> list[Ad]:
    """A machine's own domain's servers, then those that have none. A machine with none may use any."""

    def distance(server: Ad) -> tuple[bool, bool, float]:
        free = server["Free"]
        assert isinstance(free, int)
        return server["Domain"] != domain, server["Name"] != host, -free

    return sorted((each for each in servers if not domain or each["Domain"] in (domain, "")), key=distance)
