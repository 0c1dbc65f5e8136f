"""What is asked of one run of a workflow, and the job that carries it to the runner."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from roostd.ads import integer_of, text_of
from roostd.errors import RoostError
from roostd.jobs import SCHEDULER
from roostd.lang import submit
from roostd.lang.arguments import split_arguments
from roostd.lang.classad import Ad, quote

FILE = "DAG_File"
FORCED_RUN = "DAG_ForcedRun"  # a cluster's number, so that a copy of the job is not forced too
RETRIES_ASKED = "DAG_RetriesAsked"  # to raise it is to ask that the failed nodes run again
RETRIES_HEEDED = "DAG_RetriesHeeded"  # the runner's answer, unless it is ending
JOURNAL, LOG, COMPLAINT = ".roost.journal", ".roost.out", ".roost.err"  # after the DAG file's name
REMOVAL_SECONDS = 300  # for a removed workflow to end its jobs and run its FINAL node
# Isolated, since the user's folder or PYTHONPATH may have a module with a name that the runner needs.
# A removal's signal is ignored until the runner can run the FINAL node. The queue tells it what it missed.
_START = 'trap "" USR1; exec "$ROOST_PYTHON" -I "$ROOST_PYTHONPATH/roostd/__main__.py" dagman'


class Limits(NamedTuple):
    """0 is no limit."""

    jobs: int = 0  # nodes that have jobs in the queue
    idle: int = 1000  # jobs in the queue that do not run
    pre: int = 20
    post: int = 20

    @classmethod
    def of(cls, job: Ad) -> Limits:
        usual = cls()
        return cls(*(max(integer_of(job, *each), 0) for each in zip(LIMITS, usual, strict=True)))


LIMITS = ("DAGMan_MaxJobs", "DAGMan_MaxIdle", "DAGMan_MaxPreScripts", "DAGMan_MaxPostScripts")


class Launch(NamedTuple):
    file: str  # from the folder
    folder: str
    environ: Mapping[str, str]
    limits: Limits = Limits()
    priority: int = 0  # added to each node's
    name: str = ""  # of the batch; by default the file's
    force: bool = False  # run every node, whatever the rescue files say
    upload: bool = False  # the folder may be copied to a host that does not share it
    on_note: Callable[[str], object] = lambda note: None  # is given what the pool's submit filter says

    @property
    def batch_name(self) -> str:
        return self.name or os.path.basename(self.file)


def runner_commands(launch: Launch) -> str:
    commands = {
        "universe": "scheduler",
        "executable": "/bin/sh",
        "transfer_executable": "false",
        "arguments": submit.arguments_value(["-c", _START]),
        "getenv": "true",
        "output": submit.literal(launch.file + LOG),
        "error": submit.literal(launch.file + COMPLAINT),
        "batch_name": submit.literal(launch.batch_name),
        "description": submit.literal(f"workflow {launch.file}"),
        "priority": launch.priority,
        "remove_kill_sig": "SIGUSR1",
        "job_max_vacate_time": REMOVAL_SECONDS,
        "on_exit_remove": "ExitBySignal =?= false",  # a runner that is killed starts again
        f"+{FILE}": submit.literal(quote(launch.file)),
        **{f"+{name}": limit for name, limit in zip(LIMITS, launch.limits, strict=True)},
        **({f"+{FORCED_RUN}": "$(Cluster)"} if launch.force else {}),
    }
    return "".join(f"{command} = {value}\n" for command, value in commands.items())


def runner_description(launch: Launch, more_commands: str = "") -> submit.Description:
    text = f"{runner_commands(launch)}{more_commands}queue\n"
    return submit.parse(text, launch.file, cwd=Path(launch.folder), environ=launch.environ)


def file_of(job: Ad) -> str:
    """The DAG file of a runner's job or of DAGMan's, from the job's folder. Empty for any other job."""
    if job.get("JobUniverse") != SCHEDULER:
        return ""
    if file := text_of(job, FILE):
        return file
    try:
        words = split_arguments(text_of(job, "Arguments"))
    except RoostError:
        return ""
    return next((word for option, word in pairwise(words) if option.lower() == "-dag"), "")
