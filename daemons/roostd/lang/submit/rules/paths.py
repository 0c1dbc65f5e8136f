"""Checks on the files that a job reads and writes. None of them makes or changes a file."""

from __future__ import annotations

import os
import re

from roostd.jobs import ON_THE_SUBMIT_HOST
from roostd.lang.macros.table import shorten
from roostd.lang.nodes import NODE_PLACEHOLDER
from roostd.lang.submit.job import Job
from roostd.lang.submit.rules.universe import universe_of
from roostd.lang.submit.slips import closest

_NO = ("no", "false", "never")


def is_url(name: str) -> bool:
    return "://" in name and re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", name) is not None


def is_unfinished(path: str) -> bool:
    """`$$(…)` and `$(Node)` are filled in only when the job is matched."""
    return "$$(" in path or NODE_PLACEHOLDER in path


def can_check(job: Job, path: str) -> bool:
    if "skip_filechecks" in job.macros and job.boolean("skip_filechecks"):
        return False
    return job.submission.check_files and not is_unfinished(path)


def within(folder: str, path: str) -> str:
    return path if path.startswith("/") else f"{folder}/{path}"


def refuse_url(job: Job, command: str, name: str) -> None:
    if is_url(name):
        raise job.error(command, "is a URL, and only transfer_input_files takes those. Give a path.")


def require_fetchable(job: Job, command: str, url: str) -> None:
    """Nothing is fetched: the execute machine may reach what this one cannot."""
    from roostd import mover

    if universe_of(job) in ON_THE_SUBMIT_HOST or job.word("should_transfer_files").lower() in _NO:
        raise job.error(command, "has a URL, which is fetched into a sandbox, and this job runs in place.")
    if url.partition(":")[0].lower() not in mover.SCHEMES:
        fix = f"Roost fetches {':, '.join(mover.SCHEMES)}:."
        job.warn(
            command, "url", f"has a URL of a kind that cannot be fetched, so the job will be held. {fix}"
        )
    elif not is_unfinished(url):
        try:
            mover.file_name(url)
        except mover.MoveError as error:
            raise job.error(command, f"cannot be fetched: {error}") from None
        if re.match(r"[^/]*//[^/]*:[^/]*@", url):
            job.warn(command, "password", "has a password, which all who can see the queue can read.")


def require_input(job: Job, command: str, name: str) -> None:
    path = within(job.folder, name)
    if can_check(job, path) and job.submission.is_unchecked("input", path) and not os.access(path, os.R_OK):
        problem = f"cannot be read: you may not open {path}." if os.path.exists(path) else absence(name, path)
        raise job.error(command, problem)


def require_output_folder(job: Job, command: str, path: str) -> None:
    folder, _, name = path.rpartition("/")
    if not name or (not job.varied and can_check(job, path) and os.path.isdir(path)):
        raise job.error(command, "is a folder. Give a file's name.")
    if not job.submission.is_unchecked("folder", folder) or not can_check(job, folder):
        return
    if not os.path.isdir(folder or "/"):
        fix = _shell_habit(job.get(command)) or "Create it first."
        raise job.error(command, f"is in a folder that does not exist: {os.path.normpath(folder)}. {fix}")
    if not os.access(path if os.path.exists(path) else folder or "/", os.W_OK):
        raise job.error(command, f"cannot be written: you may not write to {os.path.normpath(path)}.")


def absence(name: str, path: str) -> str:
    """Says that a file is missing, and guesses why."""
    path = os.path.normpath(path)
    fix = _shell_habit(name)
    if not fix and (similar := _similar_name(path)):
        fix = f"Did you mean {shorten(os.path.join(os.path.dirname(name.rstrip('/')), similar))}?"
    return f"names something that does not exist: {shorten(path, 300)}. {fix}".rstrip()


def is_overwritten(job: Job, path: str) -> bool:
    """Notes that this job writes a file, and says whether another job does too."""
    if not job.varied and job.count > 1:
        return not is_unfinished(path)
    written = job.submission.written
    before = len(written)
    written.add(hash(os.path.normpath(path) if "/." in path or "//" in path else path))
    return len(written) == before and not is_unfinished(path)


def numbered(name: str) -> str:
    """A file name that differs for each job."""
    stem, extension = os.path.splitext(name)
    return shorten(f"{stem}.$(Process){extension}")


def _shell_habit(name: str) -> str:
    if name.startswith("~"):
        return "Write $ENV(HOME) for `~`."
    if variable := re.search(r"\$\{?(\w+)", name):
        return f"For the environment variable, write $ENV({variable[1]})."
    if name.startswith(('"', "'", "\u201c")):
        return "Leave out the quotes."
    if "\\" in name:
        return "Separate folders with `/`."
    if "*" in name:
        return "Patterns are not expanded here: list the files, or name their folder."
    return ""


def _similar_name(path: str) -> str | None:
    folder, name = os.path.split(path)
    try:
        with os.scandir(folder) as entries:
            return closest(name, (entry.name for entry in entries), cutoff=0.8)
    except OSError:
        return None
