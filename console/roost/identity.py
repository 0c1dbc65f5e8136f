"""Which job a row stands for, in a pool where every submit host counts its clusters from 1."""

from __future__ import annotations

from roostd.ads import integer_of
from roostd.jobs import JobId
from roostd.lang.classad import Ad, Value


class ForeignAd(dict[str, Value]):
    """A row of another queue than the connected one. The mark is no attribute, so no job can forge it."""

    def __init__(self, ad: Ad, host: str) -> None:
        super().__init__(ad)
        self.host = host


def queue_of(ad: Ad) -> str | None:
    return ad.host if isinstance(ad, ForeignAd) else None


def id_of(ad: Ad) -> JobId:
    """Of a job, or of a batch."""
    return JobId(
        integer_of(ad, "ClusterId"), integer_of(ad, "ProcId") if "ProcId" in ad else None, queue_of(ad)
    )


def batch_of(ad: Ad) -> JobId:
    return id_of(ad)._replace(proc=None)
