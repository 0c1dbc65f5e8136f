"""Why a job is held, and what lets it go on."""

from __future__ import annotations

import math
from collections.abc import Sequence

from roost.display import duration, job_id
from roost.why.ended import has_failed, missing_output, why_failed
from roost.why.findings import Finding, Remedy
from roost.why.words import by_whom, clipped, megabytes, sentence
from roostd.ads import flag_of, integer_of, text_of
from roostd.containers import NO_IMAGE, image_of
from roostd.jobs import JAVA, OVER_DISK, HoldCode, JobStatus
from roostd.lang.classad import Ad

_REASON_WIDTH = 500
_HEADROOM = 1.5  # the job was stopped on its way up, so its true peak is higher

# What happened, and what to do before releasing it. The bare numbers are codes that only HTCondor gives.
_CAUSES: dict[int, tuple[str, str]] = {
    HoldCode.JOB_POLICY: (
        "its own periodic_hold or on_exit_hold rule came true",
        "If the rule is still true it will be held again; `roost edit` changes it.",
    ),
    5: ("one of its own rules could not be worked out", "Correct the rule with `roost edit`."),
    HoldCode.CANNOT_START: (
        "its program could not be started",
        "Check that it exists on that machine and is executable, and a script's #! line.",
    ),
    HoldCode.CANNOT_OPEN_OUTPUT: (
        "its output or error file could not be written",
        "Check that the folder exists and that you may write in it.",
    ),
    HoldCode.CANNOT_OPEN_INPUT: ("its input file could not be read", "Check that it exists and is readable."),
    HoldCode.OUTPUT_TRANSFER: (
        "its results could not be brought back",
        "Check transfer_output_files, and that the folder they go to is writable and has room.",
    ),
    HoldCode.INPUT_TRANSFER: (
        "its input files could not be sent",
        "Check that everything in transfer_input_files exists and is readable.",
    ),
    HoldCode.NO_WORKING_FOLDER: (
        "its working folder is missing or closed to it",
        "Restore the folder, or set should_transfer_files = YES if the machines do not share it.",
    ),
    HoldCode.SUBMITTED_ON_HOLD: ("it was submitted with hold = true", ""),
    HoldCode.OUT_OF_MEMORY: (  # with the subcode OVER_DISK
        "",
        "Check that it writes no more than you meant. If it needs more, raise RequestDisk with `roost edit`.",
    ),
    HoldCode.CHECKPOINT: (
        "its checkpoint did not work",
        "`roost checkpoint rollback` takes it to an earlier image, or with `--to 0` to its start.",
    ),
    NO_IMAGE: (
        "",
        "Check its name. Then build or load it on the machines, or put it in a registry that they reach.",
    ),
    16: ("its input files are still being uploaded", "It goes on by itself once they are there."),
    21: ("the machine's policy put it on hold", "Ask the admin what the machine allows."),
    26: ("a rule of the pool put it on hold", "Ask the admin what the pool allows."),
    32: ("its input files are larger than the pool allows", "Send less, or use a shared folder."),
    33: ("its output files are larger than the pool allows", "Bring back less, or use a shared folder."),
}
_TIME_LIMITS: dict[int, tuple[str, str]] = {
    HoldCode.JOB_DURATION: ("AllowedJobDuration", "allowed_job_duration"),
    HoldCode.EXECUTE_DURATION: ("AllowedExecuteDuration", "allowed_execute_duration"),
}
_ROUTINE = (HoldCode.SUBMITTED_ON_HOLD, 16)  # the pool's own words add nothing


def is_over_memory(job: Ad) -> bool:
    codes = integer_of(job, "HoldReasonCode"), integer_of(job, "HoldReasonSubCode")
    return codes[0] == HoldCode.OUT_OF_MEMORY and codes[1] != OVER_DISK


def held_after_failing(job: Ad) -> bool:
    return has_failed(job) and integer_of(job, "HoldReasonCode") in (
        HoldCode.JOB_POLICY,
        HoldCode.OUTPUT_TRANSFER,
    )


def why_held(job: Ad, stderr: Sequence[str], largest_memory: int | None) -> Finding:
    """`largest_memory` is the most that any machine has, in MB, if that is known."""
    code = integer_of(job, "HoldReasonCode")
    if is_over_memory(job):
        return _over_memory(job, largest_memory)
    if code in _TIME_LIMITS:
        return _over_time(job, code)
    if code == HoldCode.USER_REQUEST:
        return Finding(by_whom("put on hold", text_of(job, "HoldReason")), [_how_to_release(job)])
    said = "" if code in _ROUTINE else clipped(text_of(job, "HoldReason"), _REASON_WIDTH)
    cause, advice = _CAUSES.get(code, ("", ""))
    if code == HoldCode.CANNOT_START and "$$(" in said:
        advice = "Correct the name with `roost edit`, or give a default, as in $$(Name:default)."
    elif code == HoldCode.CANNOT_START and job.get("JobUniverse") == JAVA:
        advice = "Check its executable, java_vm_args and request_memory."
    elif code == HoldCode.CANNOT_START and image_of(job):
        advice = "Check that the image has the program, or the interpreter on its #! line."
    elif code == HoldCode.INPUT_TRANSFER and "://" in said:
        cause, advice = "", "The job's machine fetches a URL, with your rights. Check that it can."
    next_step = f"{advice} {_how_to_release(job)}".lstrip()
    if held_after_failing(job):
        failure = why_failed(job, stderr)
        details = [*failure.details, sentence(f"it is held because {cause}: {said}"), next_step]
        return Finding(f"failed with {failure.reason}", details)
    if code == HoldCode.OUTPUT_TRANSFER and (missing := missing_output(job)):
        return Finding(missing, ["The program ended well, but transfer_output_files names more.", next_step])
    return Finding(": ".join(filter(None, (cause, said))) or "no reason was recorded", [next_step])


def _how_to_release(job: Ad) -> str:
    return f"`roost release {job_id(job)}` lets it run."


def _over_memory(job: Ad, largest: int | None) -> Finding:
    asked, peak = integer_of(job, "RequestMemory"), integer_of(job, "MemoryUsage")
    used = megabytes(peak) if peak else "more"
    if flag_of(job, "RequestMemoryIsDefault"):
        reason = f"used {used} of memory when the machine ran short"
        details = [
            f"It has no request_memory, so only the default of {megabytes(asked)} was set aside for it."
        ]
    else:
        reason = f"over its memory: asked for {megabytes(asked)}, used {used}"
        details = ["It was stopped at that point, so it may need more than that."]
    if largest is not None and largest <= max(peak, asked):
        return Finding(
            reason, [*details, f"The largest machine has {megabytes(largest)}, so it must use less."]
        )
    raised = _round_up(max(peak * _HEADROOM, asked * 2))
    if largest is not None:
        raised = min(raised, largest)
    details.append(f"For next time, write request_memory = {raised}MB in the submit file.")
    return Finding(
        reason, details, _raise(job, "RequestMemory", raised, f"request_memory to {megabytes(raised)}")
    )


def _round_up(memory: float) -> int:
    """To a power of two, or to whole GB."""
    return math.ceil(memory / 1024) * 1024 if memory > 1024 else 1 << math.ceil(math.log2(max(memory, 32)))


def _over_time(job: Ad, code: int) -> Finding:
    attribute, command = _TIME_LIMITS[code]
    allowed = integer_of(job, attribute)
    return Finding(
        f"ran longer than its {command} of {duration(allowed)}",
        ["If it is released it starts again from the beginning."],
        _raise(job, attribute, 2 * allowed, f"{command} to {duration(2 * allowed)}") if allowed > 0 else None,
    )


def _raise(job: Ad, attribute: str, value: int, in_words: str) -> Remedy:
    held_alike = f"JobStatus == {JobStatus.HELD:d} && HoldReasonCode == {integer_of(job, 'HoldReasonCode')}"
    return Remedy(
        f"raise {in_words} and release", {attribute: str(value)}, f"{held_alike} && {attribute} <= {value}"
    )
