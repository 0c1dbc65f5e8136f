"""`initialdir`, `input`, `output`, `error` and `log`."""

from __future__ import annotations

import os

from roostd.lang.nodes import NODE_PLACEHOLDER
from roostd.lang.submit.job import Job, absolute
from roostd.lang.submit.rules import paths

NOTHING = "/dev/null"


def initialdir(job: Job) -> None:
    job.ad["Iwd"] = folder = job.folder
    name = job.get("initialdir")
    is_unchecked = name and paths.can_check(job, folder) and job.submission.is_unchecked("initialdir", folder)
    if is_unchecked and not os.path.isdir(folder):
        raise job.error(
            "initialdir", "is not a folder." if os.path.exists(folder) else paths.absence(name, folder)
        )


def standard_input(job: Job) -> None:
    job.ad["In"] = name = job.get("input") or NOTHING
    if name == NOTHING:
        return
    paths.refuse_url(job, "input", name)
    if "," in name and paths.can_check(job, name) and not os.path.exists(paths.within(job.folder, name)):
        raise job.error("input", "is not one file. List the files that a job opens in transfer_input_files.")
    paths.require_input(job, "input", name)
    if not job.varied and paths.can_check(job, name) and os.path.isdir(paths.within(job.folder, name)):
        raise job.error("input", "is a folder. To send a folder with the job, use transfer_input_files.")


def standard_output(job: Job) -> None:
    job.ad["Out"] = name = job.get("output") or NOTHING
    if name != NOTHING:
        _check_written(job, "output", name)


def standard_error(job: Job) -> None:
    job.ad["Err"] = name = job.get("error") or NOTHING
    if name != NOTHING and name != job.get("output"):  # one file may take both streams
        _check_written(job, "error", name)


def log(job: Job) -> None:
    name = job.get("log")
    if NODE_PLACEHOLDER in name:
        raise job.error("log", "cannot have $(Node): a job has one log, whatever its nodes.")
    if name:
        paths.refuse_url(job, "log", name)
        job.ad["UserLog"] = path = absolute(job.folder, name)
        paths.require_output_folder(job, "log", path + "/" if name.endswith("/") else path)


def _check_written(job: Job, command: str, name: str) -> None:
    paths.refuse_url(job, command, name)
    path = name if name[0] == "/" else f"{job.folder}/{name}"
    paths.require_output_folder(job, command, path)
    if name[0] in "\"'":
        job.warn(command, "quotes", "makes a file with the quotes in its name. Leave them out.")
    for other in ("input", "log", "executable"):
        if name == job.values.get(other) and (other != "executable" or "initialdir" not in job.macros):
            job.warn(command, "clash", f"is also the job's {other}, which it would overwrite. Rename one.")
    # A name with the job's number in it cannot clash, and a big sweep is spared remembering every one.
    if command not in job.numbered and not name.startswith("/dev/") and paths.is_overwritten(job, path):
        fix = f"Write {command} = {paths.numbered(name)}."
        job.warn(
            command, "overwritten", f"is the same file for several jobs, which overwrite each other. {fix}"
        )
