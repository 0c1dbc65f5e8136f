"""Making a node's jobs, and running its scripts."""

from __future__ import annotations

import asyncio
import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack

from roostd import mover
from roostd.ads import integer_of, text_of
from roostd.dagman.launch import FILE, FORCED_RUN, Launch, Limits, runner_commands
from roostd.lang.arguments import split_environment
from roostd.lang.classad import Ad
from roostd.lang.dag import Inline, Kind, Node, Script, Transfer, scripts
from roostd.lang.dag.descriptions import describe, transfer_arguments, transfer_description
from roostd.lang.submit import Description, literal

CANNOT_RUN = 127  # as a shell says it


def launch_of(job: Ad) -> Launch:
    """Its environment is the submitter's, less what the pool adds for the runner itself."""
    given = split_environment(text_of(job, "Environment"))
    return Launch(
        text_of(job, FILE),
        text_of(job, "Iwd"),
        {name: os.environ[name] for name in given if name in os.environ},
        Limits.of(job),
        integer_of(job, "JobPrio"),
        text_of(job, "JobBatchName"),
        force=job.get(FORCED_RUN) == job["ClusterId"],
    )


def description_of(node: Node, launch: Launch, macros: Mapping[str, str]) -> Description:
    work, priority = node.work, launch.priority + node.priority
    if isinstance(work, Transfer):
        arguments = transfer_arguments(work, ["-I", mover.__file__])
        work = _in_place_of(node, transfer_description(literal(sys.executable), arguments))
    elif node.kind is Kind.SUBDAG and isinstance(work, str):
        # A retry goes on from the rescue file of the attempt before it.
        inner = launch._replace(file=work, priority=priority, force=launch.force and macros["RETRY"] == "0")
        work = _in_place_of(node, runner_commands(inner))
    defaults = {"batch_name": launch.batch_name} | ({"priority": str(priority)} if priority else {})
    return describe(node, work, launch.folder, {**macros, **defaults}, launch.environ)


def _in_place_of(node: Node, text: str) -> Inline:
    return Inline(text, f"{node.line.source}:{node.line.line}: the job of {node.name}", 0)


def obstacle_to(program: str, folder: str, error: OSError) -> str:
    """Why `start_script` failed. The file to blame may also be the folder, or that of `DEBUG`."""
    path = os.path.join(folder, program)
    if error.filename not in (None, path):
        return f"{error.filename}: {error.strerror}."
    cause = scripts.flaw(path, program) or scripts.missing_interpreter(path, program)
    return cause or f"{program}: {error.strerror}."


async def start_script(words: list[str], script: Script, folder: str) -> asyncio.subprocess.Process:
    """In a session of its own, so that one signal ends all that it has started. It prints to our log."""
    with ExitStack() as stack:
        file = stack.enter_context(open(os.path.join(folder, script.output), "ab")) if script.output else None
        return await asyncio.create_subprocess_exec(
            os.path.join(folder, words[0]),
            *words[1:],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=file if file and script.streams != "STDERR" else sys.stdout,
            stderr=file if file and script.streams != "STDOUT" else sys.stdout,
            start_new_session=True,
        )
