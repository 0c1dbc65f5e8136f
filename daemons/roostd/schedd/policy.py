"""What a job's own rules say should become of it."""

from __future__ import annotations

from typing import Literal, NamedTuple

from roostd.ads import flag_of, integer_of, number_of, text_of
from roostd.jobs import ON_A_MACHINE, HoldCode
from roostd.lang.classad import Ad, unparse
from roostd.schedd.jobs import HELD, REMOVED, UNEXPANDED, Job

PERIODIC_NAMES = (
    "PeriodicHold",
    "PeriodicRelease",
    "PeriodicRemove",
    "PeriodicVacate",
    "AllowedExecuteDuration",
    "AllowedJobDuration",
)


class Verdict(NamedTuple):
    action: Literal["complete", "requeue", "hold", "release", "remove", "vacate"]
    reason: str = ""
    code: int = 0
    subcode: int = 0


def on_exit(job: Job, now: float) -> Verdict:
    ad = job.ad()
    ad["CurrentTime"] = int(now)
    if flag_of(ad, "OnExitHold"):
        return _hold(ad, "OnExitHold", "on_exit_hold")
    return Verdict("complete" if flag_of(ad, "OnExitRemove", default=True) else "requeue")


def periodic(job: Job, now: float) -> Verdict | None:
    if job.status in (UNEXPANDED, REMOVED):
        return None
    ad = job.ad()
    ad["CurrentTime"] = int(now)
    run = job.run if job.status in ON_A_MACHINE else None
    executed = now - run.started if run and run.started else 0
    ad["RemoteWallClockTime"] = job.count("RemoteWallClockTime") + executed
    if run and 0 < (allowed := number_of(ad, "AllowedExecuteDuration")) < executed:
        if "IsOverWalltime" in ad:  # a PBS script, which is not held first
            return Verdict("remove", f"it ran past its walltime of {allowed:g} s (IsOverWalltime)")
        reason = f"The job ran for longer than its allowed_execute_duration of {allowed:g} s."
        return Verdict("hold", reason, HoldCode.EXECUTE_DURATION)
    # The start date is cut to whole seconds.
    if (
        run
        and 0 < (allowed := number_of(ad, "AllowedJobDuration")) < now - job.count("JobCurrentStartDate") - 1
    ):
        reason = f"The job took longer than its allowed_job_duration of {allowed:g} s."
        return Verdict("hold", reason, HoldCode.JOB_DURATION)
    if job.status != HELD and flag_of(ad, "PeriodicHold"):
        return _hold(ad, "PeriodicHold", "periodic_hold")
    # As in HTCondor, no rule undoes a hold that a person asked for.
    if (
        job.status == HELD
        and ad["HoldReasonCode"] != HoldCode.USER_REQUEST
        and flag_of(ad, "PeriodicRelease")
    ):
        return Verdict("release", _because(ad, "PeriodicRelease", "periodic_release"))
    if flag_of(ad, "PeriodicRemove"):
        return Verdict("remove", _because(ad, "PeriodicRemove", "periodic_remove"))
    if run and not run.stop and flag_of(ad, "PeriodicVacate"):
        return Verdict("vacate", _because(ad, "PeriodicVacate", "periodic_vacate"))
    return None


def _hold(ad: Ad, name: str, command: str) -> Verdict:
    reason = text_of(ad, f"{name}Reason") or _because(ad, name, command)
    return Verdict("hold", reason, HoldCode.JOB_POLICY, integer_of(ad, f"{name}SubCode"))


def _because(ad: Ad, name: str, command: str) -> str:
    return f"The job's {command} ({name}) became true: {unparse(ad[name])}"
