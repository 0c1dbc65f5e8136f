"""When a job runs, stops and runs again, and the commands that are one attribute each."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from roostd.jobs import HoldCode, JobStatus
from roostd.lang.classad import Expr, Value, unparse
from roostd.lang.submit.job import Job, Rule
from roostd.lang.units import size_or_none

_DEFAULT_MAX_RETRIES = 2
_NOTIFICATIONS = {"Never": 0, "Always": 1, "Complete": 2, "Error": 3, "Start": 4}
# Linux's, by number: the submit file may be read on another system.
_SIGNALS = """HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP
    TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"""
_LIMIT = r"[a-z_][a-z0-9_]*(\.[a-z_][a-z0-9_]*)?(:[0-9]*\.?[0-9]+)?"


def hold(job: Job) -> None:
    if job.boolean("hold"):
        job.ad["JobStatus"] = JobStatus.HELD.value
        job.ad["HoldReason"] = "submitted on hold at user's request"
        job.ad["HoldReasonCode"] = HoldCode.SUBMITTED_ON_HOLD.value
    else:
        job.ad["JobStatus"] = JobStatus.IDLE.value


def priority(job: Job) -> None:
    job.ad["JobPrio"] = job.integer("priority") or 0


def retries(job: Job) -> None:
    limit, success = job.integer("max_retries"), job.integer("success_exit_code")
    has_until, has_own = job.word("retry_until"), job.word("on_exit_remove")
    if limit is None and success is None and not has_until:
        if has_own:
            job.ad["OnExitRemove"] = _condition(job, "on_exit_remove")
        return
    job.ad["JobMaxRetries"] = _DEFAULT_MAX_RETRIES if limit is None else limit
    if success is not None:
        job.ad["JobSuccessExitCode"] = success
    clauses = [
        "NumJobCompletions > JobMaxRetries",
        f"ExitCode =?= {0 if success is None else 'JobSuccessExitCode'}",
    ]
    if has_until:
        until = _condition(job, "retry_until")
        clauses.append(f"ExitCode =?= {until}" if type(until) is int else f"({unparse(until)})")
    if has_own:
        clauses.append(f"({unparse(_condition(job, 'on_exit_remove'))})")
    job.ad["OnExitRemove"] = Expr(" || ".join(clauses))


def _condition(job: Job, command: str) -> Value:
    value = job.expression(command)
    if isinstance(value, str):
        job.warn(command, "quoted", "is a piece of text, which is never true. Leave out the outer quotes.")
    return value


def _reason(job: Job, command: str) -> Value:
    return job.expression(command, "is not an expression. Put text in double quotes.")


def _seconds(job: Job, command: str) -> Value:
    return job.expression(command, "is not a number of seconds. Write 7200, or 2 * 60 * 60.")


def _at_least_one(job: Job, command: str) -> Value:
    number = job.integer(command) or 0
    if number < 1:
        job.warn(command, "zero", "is taken as no limit. Write 1 or more.")
    return number if number > 0 else None


def _bytes(job: Job, command: str) -> Value:
    size = size_or_none(job.word(command), 1)
    return job.integer(command) if size is None else size


def _address(job: Job, command: str) -> Value:
    if not job.word("notification"):
        job.warn(command, "no mail", "gets no mail. Add `notification = Complete` (or Error, or Always).")
    return job.word(command)


def _notification(job: Job, command: str) -> Value:
    return job.choice(command, _NOTIFICATIONS)


def signal_name(job: Job, command: str) -> str:
    word = job.word(command).upper().removeprefix("SIG")
    for number, name in enumerate(_SIGNALS.split(), 1):
        if word in (name, str(number)):
            return f"SIG{name}"
    raise job.error(command, "is not a signal. Write a name such as SIGTERM, or its number.")


def _limits(job: Job, command: str) -> Value:
    if job.word("concurrency_limits_expr"):
        raise job.error(command, "cannot be set together with concurrency_limits_expr.")
    limits = job.word(command).lower().replace(",", " ").split()
    if not all(re.fullmatch(_LIMIT, limit) for limit in limits):
        raise job.error(command, "is not a list of limits. Write names with amounts, like matlab, db:2.")
    return ",".join(sorted(limits))


def _set(command: str, attribute: str, read: Callable[[Job, str], Value], job: Job) -> None:
    if job.word(command) and (value := read(job, command)) is not None:
        job.ad[attribute] = value


_ONE_ATTRIBUTE: tuple[tuple[str, str, Callable[[Job, str], Value]], ...] = (
    ("requirements", "Requirements", _condition),
    ("rank", "Rank", Job.expression),
    ("batch_name", "JobBatchName", Job.unquoted),
    ("description", "JobDescription", Job.word),
    ("on_exit_hold", "OnExitHold", _condition),
    ("on_exit_hold_reason", "OnExitHoldReason", _reason),
    ("on_exit_hold_subcode", "OnExitHoldSubCode", Job.expression),
    ("periodic_hold", "PeriodicHold", _condition),
    ("periodic_hold_reason", "PeriodicHoldReason", _reason),
    ("periodic_hold_subcode", "PeriodicHoldSubCode", Job.expression),
    ("periodic_release", "PeriodicRelease", _condition),
    ("periodic_remove", "PeriodicRemove", _condition),
    ("periodic_vacate", "PeriodicVacate", _condition),
    ("allowed_execute_duration", "AllowedExecuteDuration", _seconds),
    ("allowed_job_duration", "AllowedJobDuration", _seconds),
    ("job_max_vacate_time", "JobMaxVacateTime", _seconds),
    ("max_job_retirement_time", "MaxJobRetirementTime", _seconds),
    ("nice_user", "NiceUser", Job.boolean),
    ("kill_sig", "KillSig", signal_name),
    ("remove_kill_sig", "RemoveKillSig", signal_name),
    ("hold_kill_sig", "HoldKillSig", signal_name),
    ("coresize", "CoreSize", _bytes),
    ("concurrency_limits", "ConcurrencyLimits", _limits),
    ("concurrency_limits_expr", "ConcurrencyLimits", Job.expression),
    ("max_idle", "JobMaterializeMaxIdle", _at_least_one),
    ("max_materialize", "JobMaterializeLimit", _at_least_one),
    ("notification", "JobNotification", _notification),
    ("notify_user", "NotifyUser", _address),
    ("stream_output", "StreamOut", Job.boolean),
    ("stream_error", "StreamErr", Job.boolean),
    ("preserve_relative_paths", "PreserveRelativePaths", Job.boolean),
)
RULES: dict[str, Rule] = {entry[0]: partial(_set, *entry) for entry in _ONE_ATTRIBUTE}
