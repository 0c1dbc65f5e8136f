"""Submitting a description, or a command that has none."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from roost.folders import state_folder
from roostd.ads import integer_of
from roostd.errors import RoostError, SourceError
from roostd.jobs import JAVA, STANDARD, VANILLA, JobId
from roostd.lang import pbs, submit
from roostd.query import Query, Table

if TYPE_CHECKING:
    from roost.pools.base import Pool, Submitted
    from roostd.lang.classad import Ad

# What a machine must meet, and the command that asks for it.
_DEMANDS = {
    "RequestCpus": "request_cpus",
    "RequestMemory": "request_memory",
    "RequestDisk": "request_disk",
    "RequestGPUs": "request_gpus",
    "Requirements": "requirements",
    "ShouldTransferFiles": "should_transfer_files",
    "JobUniverse": "universe",
    "ContainerImage": "container_image",
    "DockerImage": "docker_image",
}
_MET_ANYWHERE = {
    "RequestCpus": (1,),
    "RequestGPUs": (0,),
    "JobUniverse": (VANILLA,),
    "Requirements": (True,),
    "ShouldTransferFiles": ("YES", "IF_NEEDED"),
}
# Bounds on the search for jobs that fit no machine, so that it adds little to a big submit.
_JOBS_EXAMINED, _DEMANDS_EXAMINED = 2000, 16
_TRIAL_SECONDS = 10
_NO_FILE = "<command>"  # the source of a description made here; its line numbers would mean nothing


def describe_text(
    text: str, source: str, definitions: Sequence[str] = (), qsub: Sequence[str] = ()
) -> submit.Description:
    """A submit file or a PBS script. With any of `qsub`'s options, it is taken for a script."""
    if qsub or pbs.is_script(text, source):
        from roostd.lang.pbs.job import describe

        return describe(text, source, qsub, definitions)
    return submit.parse(text, source, definitions)


def describe_command(
    argv: Sequence[str],
    commands: Mapping[str, object],
    *,
    name: str | None = None,
    count: int = 1,
    cwd: Path | None = None,
    environ: Mapping[str, str] | None = None,
) -> submit.Description:
    """Jobs that run `argv` as a shell would here. `commands` are submit commands, which come last."""
    cwd = Path(submit.working_folder(cwd))
    environ = os.environ if environ is None else environ
    if in_image := bool(commands.get("container_image") or commands.get("docker_image")):
        program, is_installed = argv[0], os.sep not in argv[0] or os.path.isabs(argv[0])
    else:
        program = argv[0] if os.sep in argv[0] else _find_on_path(argv[0], cwd, environ)
        is_installed = os.path.dirname(program) in os.get_exec_path(environ)
    stem = f"{_output_prefix(cwd)}roost-$(Cluster).$(Process)"
    lines = {
        "executable": submit.literal(program),
        "arguments": submit.arguments_value(argv[1:]),
        "transfer_executable": str(not is_installed),  # an installed program may not work once copied
        "getenv": str(not in_image).lower(),  # our PATH and HOME would be wrong inside one
        # Filled in at the match, so that the copies that wait share one environment.
        "environment": f'"ROOST_INDEX={"$$([ProcId])" if count > 1 else 0}"',
        "output": f"{stem}.out",
        "error": f"{stem}.err",
    }
    if name:
        lines["batch_name"] = submit.literal(name)
    for command, value in commands.items():
        if "\n" in f"{command}{value}":
            raise RoostError(f"The value of {command} must be on one line.")
        if value is not None:
            lines[command] = str(value)
    definitions = "".join(f"{command} = {value}\n" for command, value in lines.items())
    return submit.parse(f"{definitions}queue {count}\n", _NO_FILE, cwd=cwd, environ=environ)


def image_command(image: str, folder: Path) -> str:
    """The submit command for an image: a URL, a file or a folder, or else a name in a registry."""
    is_file = "://" in image or image.endswith(".sif") or os.path.exists(folder / image)
    return "container_image" if is_file else "docker_image"


def _find_on_path(program: str, cwd: Path, environ: Mapping[str, str]) -> str:
    for folder in os.get_exec_path(environ):
        path = cwd / folder / program
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return str(path)
    hint = ""
    if os.path.isfile(cwd / program):
        hint = f" For the file in this folder, write ./{program}"
    elif " " in program:
        hint = " Give the program and each argument as separate words, or run a shell: sh -c '…'"
    raise RoostError(f"There is no command {program!r} on your PATH.{hint}")


def _output_prefix(cwd: Path) -> str:
    if os.access(cwd, os.W_OK) or not cwd.is_dir():
        return ""
    folder = state_folder() / "output"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise RoostError(
            f"The job's output can go neither to {cwd} nor to {folder}: {error.strerror}. "
            "Change to a folder in which you can write."
        ) from None
    return f"{submit.literal(str(folder))}/"


async def submit_jobs(pool: Pool, description: submit.Description, warn: Callable[[str], None]) -> Submitted:
    """Queue the jobs, and pass on whatever looks like a slip, and what the submit filter says."""
    try:
        submitted = await pool.submit(description)
    except SourceError as error:
        raise RoostError(error.message) if error.source == _NO_FILE else error from None
    finally:
        for notice in description.warnings:
            warn(_worded(notice))
    for note in submitted.notes:
        warn(note)
    try:
        if misfit := await _first_misfit(pool, description, submitted.cluster):
            warn(_worded(misfit))
    except RoostError as error:  # the jobs are queued, so this must not look like a failed submit
        warn(f"Could not check that a machine fits these jobs: {error}")
    return submitted


def _worded(notice: submit.Notice) -> str:
    return f"warning: {notice.message}" if notice.source == _NO_FILE else str(notice)


async def _first_misfit(pool: Pool, description: submit.Description, cluster: int) -> submit.Notice | None:
    distinct: dict[str, Ad] = {}
    for job in islice(description.whole_ads(cluster), _JOBS_EXAMINED):
        if demands := _demands_of(job):
            distinct.setdefault(repr(demands), job)
    for job in islice(distinct.values(), _DEMANDS_EXAMINED):
        if notice := await _misfit(pool, description, job):
            return notice
    return None


def _demands_of(job: Ad) -> Ad:
    """What a job asks for beyond one core of any machine."""
    return {name: job[name] for name in _DEMANDS if job.get(name) not in (None, *_MET_ANYWHERE.get(name, ()))}


async def any_machine_checkpoints(pool: Pool) -> bool:
    return await _any_machine_has(pool, "HasCheckpointing")


async def _any_machine_has(pool: Pool, ability: str, among: str = "") -> bool:
    """Waits for machines that have just started, and do not know yet."""
    import asyncio

    for _ in range(_TRIAL_SECONDS * 10):
        machines = (await pool.query(Table.MACHINES, Query(constraint=among, attrs=(ability,)))).rows
        answers = {machine.get(ability) for machine in machines}
        if True in answers or None not in answers:
            return True in answers
        await asyncio.sleep(0.1)
    return False


async def _misfit(pool: Pool, description: submit.Description, planned: Ad) -> submit.Notice | None:
    demands = _demands_of(planned)
    if demands.get("JobUniverse") == STANDARD:
        await any_machine_checkpoints(pool)
    elif demands.get("JobUniverse") == JAVA or demands.keys() & {"ContainerImage", "DockerImage"}:
        await _any_machine_has(pool, "HasContainer", "RoostVersion =!= undefined")  # JVMs are tried with it
    # Requirements and the machines' policies may read what only the pool adds, such as Owner.
    job = await pool.job(JobId(integer_of(planned, "ClusterId"), integer_of(planned, "ProcId")))
    if job.get("NumShadowStarts"):
        return None
    from roost.why import count_machines

    job = {name: job[name] for name in job if name != "WaitingForJobs"}  # which HTCondor's jobs require gone
    machines = await count_machines(pool, job)
    if machines.ever or not machines.total:
        return None
    # Blame the first demand that, with those before it, leaves no machine.
    trial = {name: value for name, value in job.items() if name not in demands}
    for name, value in demands.items():
        trial[name] = value
        if not (await count_machines(pool, trial)).ever:
            break
    if name != "JobUniverse":
        way_out = "; `roost edit` changes it"
    else:
        way_out = "; without it, a job runs with no checkpoints" if demands[name] == STANDARD else ""
    return description.notice(
        _DEMANDS[name],
        f"no machine can meet this request: {machines.nearest_miss.rstrip('.')}. "
        f"Job {job['ClusterId']}.{job['ProcId']} waits until one can{way_out}.",
    )
