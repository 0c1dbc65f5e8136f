"""The dates of a machine whose clock is wrong, put in the manager's time, by which they will be judged."""

from __future__ import annotations

from collections.abc import Iterable

from roostd.ads import integer_of
from roostd.lang.classad import Ad

TOLERANCE = 120  # seconds; a report that was held up looks like a clock that is behind
_JITTER = 5
_DATES = (
    "EnteredCurrentState",
    "EnteredCurrentActivity",
    "JobStart",
    "LastPeriodicCheckpoint",
    "LastBenchmark",
)


def translate(ad: Ad, claims: list[Ad], last_lead: int, now: float) -> int:
    """Returns the seconds by which the machine's clock is ahead, or 0 if it is near enough."""
    lead = integer_of(ad, "MyCurrentTime", int(now)) - int(now)
    if abs(lead) <= TOLERANCE:
        return 0
    if abs(lead - last_lead) <= _JITTER:
        lead = last_lead  # or every report would be news
    move_dates([ad, *claims], -lead)
    problem = f"Its clock is {_roughly(abs(lead))} {'ahead of' if lead > 0 else 'behind'} the manager's."
    others = ad.get("Problems")
    ad["Problems"] = [*others, problem] if isinstance(others, list) else [problem]
    return lead


def move_dates(ads: Iterable[Ad], step: int) -> None:
    for ad in ads:
        ad.update({name: integer_of(ad, name) + step for name in _DATES if name in ad})


def _roughly(seconds: int) -> str:
    size, unit = next(
        each for each in ((86400, "days"), (3600, "hours"), (60, "minutes")) if seconds >= 2 * each[0]
    )
    return f"{round(seconds / size)} {unit}"
