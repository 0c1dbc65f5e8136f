"""`executable` and `shell`."""

from __future__ import annotations

import os

from roostd.jobs import JAVA
from roostd.lang.macros.evaluation import truth_of
from roostd.lang.macros.lines import without_comment
from roostd.lang.macros.table import shorten
from roostd.lang.submit.job import Job, absolute
from roostd.lang.submit.rules import paths
from roostd.lang.submit.rules.universe import VM, has_image, universe_of
from roostd.lang.submit.slips import closest


def executable(job: Job) -> None:
    if job.word("shell"):
        job.ad.update(Cmd="/bin/sh", TransferExecutable=False)
        for command in ("executable", "arguments"):
            if job.word(command):
                job.warn(command, "shell", "has no effect, because `shell` is set.")
        return
    name = job.word("executable")
    if not name and not has_image(job):
        raise _no_executable(job)
    if not name or is_transferred(job) is False or (has_image(job) and _is_the_images(job, name)):
        job.ad.update(Cmd=name, TransferExecutable=False)
        return
    job.ad["Cmd"] = path = absolute(job.submission.cwd, name)
    universe = universe_of(job)
    if universe != VM and paths.can_check(job, path) and job.submission.is_unchecked("program", path):
        start = _first_bytes(job, name, path)
        if universe != JAVA:
            _check_program(job, name, path, start)


def is_transferred(job: Job) -> bool | None:
    """This is the one flag after which HTCondor lets a comment stand."""
    truth = truth_of(without_comment(job.word("transfer_executable")))
    return job.boolean("transfer_executable") if truth is None else truth


def _is_the_images(job: Job, name: str) -> bool:
    """An absolute path is, unless it leads into the user's own folders."""
    own = [
        folder for folder in (job.submission.cwd, job.submission.environ.get("HOME", "/")) if folder != "/"
    ]
    is_own = any(name.startswith(f"{folder}/") for folder in own)
    return name.startswith("/") and not is_own and is_transferred(job) is None


def _no_executable(job: Job) -> Exception:
    if "executable" in job.macros and job.macros["executable"].text:
        return job.error("executable", f"is empty once {shorten(job.macros['executable'].text)} is expanded.")
    others = {macro.name: macro for macro in job.submission.macros if macro.name.lower() != "executable"}
    if misspelt := others.get(closest("executable", others, cutoff=0.55) or ""):
        return misspelt.value.error(f"there is no executable. Is `{misspelt.name}` meant to be `executable`?")
    return job.queue.error("there is no executable. Add `executable = PROGRAM` before `queue`.")


def _first_bytes(job: Job, name: str, path: str) -> bytes:
    if os.path.isdir(path):
        raise job.error("executable", "is a folder, not a program.")
    if not os.path.isfile(path):
        raise job.error("executable", _why_missing(job, name, path))
    try:
        with open(path, "rb") as file:
            return file.read(256)
    except OSError as error:
        if os.access(path, os.X_OK):
            return b"\0"  # a compiled program need not be readable
        raise job.error("executable", f"cannot be read: {error.strerror}.") from None


def _why_missing(job: Job, name: str, path: str) -> str:
    program, *words = name.split()
    installed = None if "/" in program else _on_path(job, program)
    if words and (installed or os.path.isfile(absolute(job.submission.cwd, program))):
        lines = f"`executable = {installed or program}` and `arguments = {shorten(' '.join(words))}`"
        return f"is more than a program's name. Write {lines}."
    if has_image(job) and not os.path.isfile(absolute(job.folder, name)):
        return f"{paths.absence(name, path)} If the image has it, add `transfer_executable = false`."
    if installed:
        return f"is not in this folder, and PATH is not searched. Write `executable = {installed}`."
    if os.path.isfile(inside := absolute(job.folder, name)):
        return f"is looked for here, not in initialdir. Write `executable = {inside}`."
    return f"{paths.absence(name, path)} If only the machines have it, add `transfer_executable = false`."


def _check_program(job: Job, name: str, path: str, start: bytes) -> None:
    if not start:
        raise job.error("executable", "is an empty file.")
    first_line = start.partition(b"\n")[0]
    if start.startswith(b"#!"):
        if b"\r" in first_line:
            problem = f"is a script with Windows (CRLF) line ends, and cannot start. Run `dos2unix {name}`."
            raise job.error("executable", problem)
        if not has_image(job):
            _check_interpreter(job, os.fsdecode(first_line[2:]).split())
    elif start.startswith((b"\xef\xbb\xbf#!", b"\xff\xfe#\0!\0")):
        job.warn("executable", "mark", "has a byte-order mark before its #!. Save it as plain UTF-8.")
    elif b"\0" not in start:
        job.warn("executable", "no #!", "does not say what runs it. Begin it with a line like #!/bin/sh.")
    if not os.access(path, os.X_OK):
        job.warn("executable", "mode", f"has no execute bit. Run `chmod +x {name}`.")


def _check_interpreter(job: Job, words: list[str]) -> None:
    interpreter = words[0] if words else ""
    missing = None if os.path.isfile(interpreter) else interpreter
    if missing is None and os.path.basename(interpreter) == "env":
        program = next((word for word in words[1:] if word[0] != "-" and "=" not in word), None)
        missing = program if program and not _on_path(job, program) else None
    if missing is not None:
        found = missing and (_on_path(job, base := os.path.basename(missing)) or _on_path(job, base + "3"))
        fix = f"Did you mean #!{found}?" if found else "It cannot start on a machine that lacks it."
        job.warn("executable", "interpreter", f"is run by `{shorten(missing)}`, which is not here. {fix}")


def _on_path(job: Job, program: str) -> str | None:
    folders = job.submission.environ.get("PATH", os.defpath).split(os.pathsep)
    candidates = (os.path.join(folder, program) for folder in folders if folder)
    return next((path for path in candidates if os.path.isfile(path) and os.access(path, os.X_OK)), None)
