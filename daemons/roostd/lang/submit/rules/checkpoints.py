"""Checkpoints: `universe = standard`, and the commands of a job that makes its own."""

from __future__ import annotations

import os

from roostd.lang.macros.table import shorten
from roostd.lang.submit.job import Job, Rule
from roostd.lang.submit.rules import transfer
from roostd.lang.submit.rules.policy import signal_name
from roostd.lang.submit.rules.universe import is_standard

_EXIT_CODE = "checkpoint_exit_code"
_NEEDLESS = "is for a job that makes its own checkpoints. Remove it, or remove universe = standard."
_UNCATCHABLE = ("SIGKILL", "SIGSTOP")


def transparent(job: Job) -> None:
    if not is_standard(job):
        return
    for command in (_EXIT_CODE, "transfer_checkpoint_files", "checkpoint_sig"):
        if job.word(command):
            raise job.error(command, _NEEDLESS)
    if job.word("request_gpus") not in ("", "0"):
        problem = "cannot be, since a GPU's state cannot be saved. Use checkpoint_exit_code"
        raise job.error("request_gpus", f"{problem} in place of universe = standard.")
    job.warn(
        "universe",
        "standard",
        "runs the job in a sandbox, with no network. Name the files that it reads in transfer_input_files; "
        "those that it writes outside the sandbox are not rolled back with a checkpoint.",
    )


def _exit_code(job: Job) -> None:
    if (code := job.integer(_EXIT_CODE)) is None:
        return
    if not 0 <= code <= 255:
        raise job.error(_EXIT_CODE, "is not an exit code. Write one from 1 to 255, such as 85.")
    if code == (job.integer("success_exit_code") or 0):
        raise job.error(_EXIT_CODE, "is also the code of success, so the job could never end. Write 85.")
    job.ad["SuccessCheckpointExitCode"] = code


def _files(job: Job) -> None:
    command = "transfer_checkpoint_files"
    if not (names := transfer.listed(job, command)):
        return
    for name in names:
        if os.path.isabs(name) or ".." in name.split("/"):
            raise job.error(command, f"has {shorten(name)}, which is outside the job's sandbox.")
        if "*" in name:
            job.warn(command, "pattern", "has a pattern, which is not expanded. List the files, or a folder.")
    if not (job.word(_EXIT_CODE) or transfer.saves_on_eviction(job)):
        job.warn(command, "unused", f"has no effect, as the job makes no checkpoints. Add {_EXIT_CODE} = 85.")
    job.ad["TransferCheckpoint"] = ",".join(names)


def _signal(job: Job) -> None:
    command = "checkpoint_sig"
    if not job.word(command):
        return
    if (name := signal_name(job, command)) in _UNCATCHABLE:
        raise job.error(command, "is a signal that no program can catch. Write SIGUSR1.")
    if not job.word(_EXIT_CODE):
        raise job.error(command, f"needs a {_EXIT_CODE}, by which the job says that it has saved its state.")
    job.ad["CheckpointSig"] = name


def _interval(job: Job) -> None:
    command = "checkpoint_interval"
    if not job.word(command):
        return
    seconds = job.expression(command, fix := "is not a number of seconds. Write 1800, or 30 * 60.")
    if isinstance(seconds, bool | str | list | dict) or (isinstance(seconds, int | float) and seconds <= 0):
        raise job.error(command, fix)
    if not (is_standard(job) or job.word("checkpoint_sig")):
        raise job.error(command, "needs universe = standard, or a checkpoint_sig to ask the job with.")
    job.ad["CheckpointInterval"] = seconds


RULES: dict[str, Rule] = {
    _EXIT_CODE: _exit_code,
    "transfer_checkpoint_files": _files,
    "checkpoint_sig": _signal,
    "checkpoint_interval": _interval,
}
