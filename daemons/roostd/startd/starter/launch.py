"""Turning a job's ad into a running program."""

from __future__ import annotations

import errno
import os
import pwd
import resource
from contextlib import ExitStack
from functools import cache, lru_cache
from typing import NamedTuple, TypedDict

from roostd.ads import integer_of, text_of
from roostd.jobs import HoldCode
from roostd.lang.arguments import split_arguments, split_environment
from roostd.lang.classad import Ad
from roostd.shell.processes import spawn_leader
from roostd.wire.runs import Refusal

# Libraries that would otherwise start a thread for every core of the machine.
_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "JULIA_NUM_THREADS",
    "GOMAXPROCS",
    "PYTHON_CPU_COUNT",
)
_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_job_environment = lru_cache(maxsize=1)(split_environment)  # a claim's jobs mostly share one


class Trouble(Exception):
    """The job cannot go on until someone mends something, so it is held."""

    def __init__(self, reason: str, code: int, subcode: int = 0) -> None:
        super().__init__(reason)
        self.code, self.subcode = code, subcode


class Unfit(Exception):
    """The fault is this machine's, so the job goes to another."""

    def __init__(self, reason: str, which: Refusal) -> None:
        super().__init__(reason)
        self.which = which


class Share(TypedDict):
    name: str
    cpus: int
    memory: int
    disk: int  # KB
    reserved_disk: int  # KB of the machine's that are for no job
    gpus: list[str] | None  # None on a machine that has none


class Paths(NamedTuple):
    folder: str
    program: str
    stdin: str
    stdout: str
    stderr: str


def in_place(job: Ad) -> Paths:
    folder = text_of(job, "Iwd", "/")
    return Paths(
        folder, *(os.path.join(folder, text_of(job, n) or os.devnull) for n in ("Cmd", "In", "Out", "Err"))
    )


def environment(job: Ad, share: Share, folder: str, scratch: str, path: str) -> dict[str, str]:
    variables = {
        **account(),
        "PATH": path,
        **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), scratch),
        **dict.fromkeys(_THREAD_COUNTS, str(share["cpus"])),
        **_job_environment(text_of(job, "Environment")),
        "PWD": folder,
        "ROOST_JOB_ID": f"{job['ClusterId']}.{job['ProcId']}",
        "_CONDOR_SCRATCH_DIR": scratch,
        "_CONDOR_JOB_IWD": folder,
        "_CONDOR_SLOT": share["name"].partition("@")[0],
    }
    if share["gpus"] is not None:
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.removeprefix("CUDA") for gpu in share["gpus"])
    return variables


@cache
def account() -> dict[str, str]:
    try:
        entry = pwd.getpwuid(os.geteuid())
        name, home = entry.pw_name, entry.pw_dir
    except KeyError:
        name, home = str(os.geteuid()), "/"
    return {"USER": name, "LOGNAME": name, "HOME": os.environ.get("HOME") or home, "LANG": "C.UTF-8"}


def launch(
    job: Ad,
    paths: Paths,
    variables: dict[str, str],
    scratch: str,
    append: bool,
    wrapped: list[str] | None = None,
) -> int:
    """The job inherits its folder and limits from us, because `posix_spawn` is far faster than a fork.

    `wrapped` is a command line to run in place of the job's own.
    """
    with ExitStack() as cleanup:
        try:
            os.chdir(paths.folder)
        except OSError as error:
            raise _trouble(
                f"Cannot enter the folder {paths.folder}", error, HoldCode.NO_WORKING_FOLDER
            ) from None
        cleanup.callback(os.chdir, "/")
        writing = _WRITING & ~os.O_TRUNC if append else _WRITING
        streams = [_open(paths.stdin, os.O_RDONLY, cleanup), _open(paths.stdout, writing, cleanup)]
        streams.append(streams[1] if paths.stderr == paths.stdout else _open(paths.stderr, writing, cleanup))
        _limit_core_files(job)

        def spawn(argv: list[str]) -> int:
            return spawn_leader(argv, variables, streams)

        if wrapped:
            return spawn(wrapped)
        arguments = split_arguments(text_of(job, "Arguments"))
        try:
            try:
                return spawn([paths.program, *arguments])
            except OSError as error:
                if not os.path.exists(paths.program) and (found := _on_path(job, paths, variables)):
                    return spawn([found, *arguments])
                if error.errno not in (errno.EACCES, errno.ENOEXEC) or not os.path.isfile(paths.program):
                    raise
                return spawn([*another_way(paths.program, scratch, error), *arguments])
        except OSError as error:
            if error.errno == errno.ENOENT and os.path.isfile(paths.program):
                error.strerror = "Its interpreter is missing; see its #! line, and its line ends"
            raise _trouble(f"Cannot run {text_of(job, 'Cmd')}", error, HoldCode.CANNOT_START) from None


def _on_path(job: Ad, paths: Paths, variables: dict[str, str]) -> str | None:
    """With `transfer_executable = false`, a relative name may be one of the inputs, or a command here."""
    import shutil

    return shutil.which(text_of(job, "Cmd"), path=f"{paths.folder}:{variables['PATH']}")


def another_way(program: str, scratch: str, refusal: OSError | None = None) -> list[str]:
    """For a program with no execute bit, as HTCondor allows, or a script with no #! line."""
    with open(program, "rb") as file:
        start = file.read(256)
    if start.startswith(b"#!"):
        return [*os.fsdecode(start[2:].partition(b"\n")[0]).strip(" \t").split(maxsplit=1), program]
    if b"\0" not in start:
        return ["/bin/sh", program]
    if refusal and refusal.errno == errno.ENOEXEC:
        raise refusal
    import shutil

    copy = shutil.copyfile(program, os.path.join(scratch, os.path.basename(program)))
    os.chmod(copy, 0o700)
    return [copy]


def _open(path: str, flags: int, cleanup: ExitStack) -> int:
    try:
        descriptor = os.open(
            path, flags | os.O_NONBLOCK | os.O_NOCTTY, 0o666
        )  # a named pipe must not block us
    except OSError as error:
        if flags == os.O_RDONLY:
            raise _trouble(f"Cannot read the input {path}", error, HoldCode.CANNOT_OPEN_INPUT) from None
        raise _trouble(f"Cannot write the output {path}", error, HoldCode.CANNOT_OPEN_OUTPUT) from None
    cleanup.callback(os.close, descriptor)
    os.set_blocking(descriptor, True)
    return descriptor


def _limit_core_files(job: Ad) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_CORE)
    wanted = integer_of(job, "CoreSize")
    if wanted < 0 or (most != resource.RLIM_INFINITY and wanted > most):
        wanted = most
    resource.setrlimit(resource.RLIMIT_CORE, (wanted, most))


def _trouble(what: str, error: OSError, code: HoldCode) -> Trouble:
    return Trouble(f"{what}: {error.strerror}.", code, error.errno or 0)
