"""The job's own attributes that its expressions read. One that is missing would make them never true."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import lru_cache

from roostd.lang import classad
from roostd.lang.classad import Ad, Expr
from roostd.lang.classad.names import WELL_KNOWN
from roostd.lang.submit.commands import CUSTOM_PREFIX
from roostd.lang.submit.job import Job, absolute
from roostd.lang.submit.slips import closest
from roostd.lang.units import KB

# These see only the job's ad. The others see a machine's too, whose attributes an admin can add to.
_ABOUT_THE_JOB = ("periodic_", "on_exit_", "retry_until")
_EXPRESSIONS = (*_ABOUT_THE_JOB, "request_", "requirements", "rank", CUSTOM_PREFIX)

# Attributes that HTCondor keeps for every job, in terms of those that Roost keeps.
_STAND_INS: Ad = {
    "ImageSize": Expr("max({ExecutableSize, ResidentSetSize ?: 0})"),
    "JobRunCount": Expr("NumShadowStarts"),
    "NumSystemHolds": Expr("NumHolds"),
    "NumCkpts": 0,  # until it has had one
    "NumRestarts": 0,
}
_NOT_KEPT = """
    CommittedTime CumulativeSuspensionTime CurrentHosts ExitStatus LastHoldReasonSubCode LastJobStatus
    LastMatchTime LastSuspensionTime TotalSuspensions TransferInputSizeMB"""


def references(job: Job) -> None:
    """The first job speaks for all, as macros seldom change which names an expression has."""
    for command, text in job.values.items():
        if not command.startswith(_EXPRESSIONS):
            continue
        for name in _names_in(text):
            if name in _STAND_INS:
                job.ad[name] = _STAND_INS[name]
            if name in ("ImageSize", "ExecutableSize"):
                job.ad["ExecutableSize"] = _executable_size(job)
            elif CUSTOM_PREFIX + name.lower() not in job.macros:
                _check(job, command, name)


@lru_cache(maxsize=64)
def _names_in(text: str) -> list[str]:
    try:
        read = classad.references(classad.parse(text))
    except classad.ExprError:  # a size, or a fault that the command's own rule reports
        return []
    return [classad.spelling(word) for word in re.findall(r"\w+", text) if word.lower() in read]


def _executable_size(job: Job) -> int:
    with suppress(OSError):
        return os.path.getsize(absolute(job.submission.cwd, job.values.get("executable", ""))) // KB + 1
    return 1


def _check(job: Job, command: str, name: str) -> None:
    if name in _NOT_KEPT.split():
        fix = " Write ExitCode." if name == "ExitStatus" else ""
        job.warn(command, "not kept", f"reads {name}, which Roost does not keep, so it is undefined.{fix}")
    elif name not in WELL_KNOWN and command.startswith((*_ABOUT_THE_JOB, "rank")):
        similar = closest(name, sorted(WELL_KNOWN))
        if similar or command != "rank":
            fix = f"Did you mean {similar}?" if similar else f"Set +{name}, or put text in double quotes."
            job.warn(command, "unknown name", f"reads {name}, which is not a known attribute. {fix}")
