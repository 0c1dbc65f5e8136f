"""Jobs that Roost has read and checked, written out in the few forms that every HTCondor reads alike.

Macros, includes and item lists are expanded already. What differs between the jobs becomes a table.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

from roost.pools.htcondor.dialect import plain
from roostd.errors import RoostError
from roostd.jobs import JAVA, MPI, STANDARD, WIDE, JobStatus
from roostd.lang.arguments import join_environment, split_environment
from roostd.lang.classad import Ad, Expr, Value, lookup, spelling, unparse

Commands = dict[str, str]

CUSTOM = "MY."
_UNIVERSES = {5: "vanilla", 7: "scheduler", 9: "grid", 10: "java", 11: "parallel"}
_UNIVERSES |= {12: "local", 13: "vm"}
_NOTIFICATIONS = ("Never", "Always", "Complete", "Error", "Start")
_MACRO_START = re.compile(r"(\$\$)|\$(?=[A-Za-z_]*\()")  # `$$(…)` is for the match, and stays
_NOTHING = "$(roost_nothing)"
# A table's cells end at a space or a comma. The spaces are made from a cell, because a schedd that makes
# jobs late is sent every other macro expanded and trimmed.
_CELL_MACROS = "roost_s = $(roost_xa) $(roost_xa)\nroost_t = $(roost_xa)\t$(roost_xa)\nroost_c = ,\n"
_IN_CELL = str.maketrans({" ": "$(roost_s)", "\t": "$(roost_t)", ",": "$(roost_c)"})


class CannotCarry(RoostError):
    """A command that has no equal in HTCondor."""

    def __init__(self, command: str, problem: str) -> None:
        super().__init__(problem)
        self.command = command


def _expression(value: Value) -> str:
    return plain(value.text) if isinstance(value, Expr) else unparse(value)


def _quoted(value: Value) -> str:
    return '"' + str(value).replace('"', '""') + '"'


@lru_cache(maxsize=1)
def _environment(value: str) -> str:
    """As in HTCondor's own `getenv`, a variable of several lines, such as a shell function, is left out."""
    variables = split_environment(value)
    return _quoted(join_environment({name: text for name, text in variables.items() if "\n" not in text}))


# The commands whose values Roost reads more freely than HTCondor, or that an upload changes.
_FROM_ATTRIBUTES: dict[str, tuple[str, Callable[[Value], str]]] = {
    "Cmd": ("executable", str),
    "TransferExecutable": ("transfer_executable", _expression),
    "Arguments": ("arguments", _quoted),
    "Environment": ("environment", lambda value: _environment(str(value))),
    "Iwd": ("initialdir", str),
    "In": ("input", str),
    "Out": ("output", str),
    "Err": ("error", str),
    "UserLog": ("log", str),
    "RequestCpus": ("request_cpus", _expression),
    "RequestMemory": ("request_memory", _expression),
    "RequestDisk": ("request_disk", _expression),
    "RequestGPUs": ("request_gpus", _expression),
    "Requirements": ("requirements", _expression),
    "Rank": ("rank", _expression),
    "JobPrio": ("priority", _expression),
    "JobBatchName": ("batch_name", str),
    "ShouldTransferFiles": ("should_transfer_files", str),
    "WhenToTransferOutput": ("when_to_transfer_output", str),
    "TransferInput": ("transfer_input_files", str),
    "TransferOutput": ("transfer_output_files", lambda value: str(value) or '""'),
    "TransferOutputRemaps": ("transfer_output_remaps", lambda value: f'"{value}"'),
    "PreserveRelativePaths": ("preserve_relative_paths", _expression),
    "StreamOut": ("stream_output", _expression),
    "StreamErr": ("stream_error", _expression),
    "NiceUser": ("nice_user", _expression),
    "CoreSize": ("coresize", _expression),
    "KillSig": ("kill_sig", str),
    "RemoveKillSig": ("remove_kill_sig", str),
    "HoldKillSig": ("hold_kill_sig", str),
    "JobMaterializeMaxIdle": ("max_idle", _expression),
    "JobMaterializeLimit": ("max_materialize", _expression),
    "JobNotification": (
        "notification",
        lambda value: _NOTIFICATIONS[value] if isinstance(value, int) and 0 <= value < 5 else "",
    ),
}
_ABSORBED = frozenset(
    (
        "universe",
        "hold",
        "shell",
        "getenv",
        "transfer_files",
        "machine_count",
        "whole_machines",
        "parallel_shutdown_policy",
        *(each[0] for each in _FROM_ATTRIBUTES.values()),
    )
)
ATTRIBUTES = frozenset(
    (*_FROM_ATTRIBUTES, "JobUniverse", "JobStatus", "WantDocker", "WantContainer", "MinHosts", "MaxHosts")
)


def commands_of(job: Ad, written: Mapping[str, str]) -> Commands:
    """`written` has the commands as the user gave them. Those that Roost does not read pass as they are."""
    commands = {
        "universe": _universe(job),
        "hold": str(job.get("JobStatus") == JobStatus.HELD),
        **{command: write(job[name]) for name, (command, write) in _FROM_ATTRIBUTES.items() if name in job},
    }
    if job.get("JobUniverse") in WIDE:
        commands |= _of_a_parallel_job(job)
    if "NotifyOnStart" in job and commands.get("notification") == "Start":  # a PBS script's `-m b`
        commands["notification"] = "Never"
    commands |= custom("RequiresWholeMachine", True) if job.get("RequiresWholeMachine") is True else {}
    for command, text in written.items():
        if command.startswith(CUSTOM.lower()):
            name = command[len(CUSTOM) :]
            spelt = next((each for each in job if each.lower() == name), spelling(name))
            commands |= custom(spelt, lookup(job, name)) if spelt in job else {}
        elif command not in _ABSORBED:
            commands[command] = text.strip()
    return commands


def custom(name: str, value: Value) -> Commands:
    return {CUSTOM + name: _expression(value)}


def _of_a_parallel_job(job: Ad) -> Commands:
    if job.get("MinHosts") != job.get("MaxHosts"):
        raise CannotCarry(
            "machine_count", "a range of machines does not carry over: HTCondor takes one number."
        )
    policy = job.get("ParallelShutdownPolicy")
    count = {"machine_count": _expression(job["MinHosts"])} if "MinHosts" in job else {}
    return count | (custom("ParallelShutdownPolicy", policy) if policy else {})


def _universe(job: Ad) -> str:
    number = job.get("JobUniverse")
    if number == STANDARD:
        raise CannotCarry(
            "universe",
            "universe = standard does not carry over: HTCondor no longer checkpoints unmodified programs. "
            "Leave it out, or let the job save its own state with checkpoint_exit_code.",
        )
    if number == MPI:  # as a parallel job, each node would run the program by itself
        raise CannotCarry(
            "universe",
            "universe = mpi does not carry over: HTCondor does not start mpiexec. "
            "Use universe = parallel, with a script that does, such as HTCondor's openmpiscript.",
        )
    if number == JAVA and str(job.get("Cmd")).endswith(".java"):
        raise CannotCarry(
            "executable",
            "executable does not carry over: HTCondor runs only compiled classes. "
            "Compile it with javac, and name the .class or .jar file.",
        )
    if job.get("WantDocker") or job.get("WantContainer"):
        return "docker" if job.get("WantDocker") else "container"
    return _UNIVERSES.get(number, "vanilla") if isinstance(number, int) else "vanilla"


def _column(place: int) -> str:
    """In letters, since the `queue` statement takes digits for a count."""
    return "roost_x" + "".join(chr(ord("a") + int(digit)) for digit in str(place))


class SubmitFile:
    """Has one `queue` statement, so that the jobs are one cluster and can be made late."""

    def __init__(self, cluster_stand_in: str = "") -> None:
        self.jobs = 0
        self.shared: Commands = {}
        self._columns: dict[str, list[str]] = {}
        self._stand_in = cluster_stand_in  # digits that stand where the cluster's number will

    def add(self, commands: Commands) -> None:
        if not self.jobs:
            self.shared = dict(commands)
        for command in {*commands, *self.shared}.difference(self._columns):
            if commands.get(command, "") != self.shared.get(command, ""):
                self._columns[command] = [self.shared.pop(command, "")] * self.jobs
        for command, values in self._columns.items():
            values.append(commands.get(command, ""))
        self.jobs += 1

    def text(self) -> str:
        return "".join(f"{line}\n" for line in self._lines())

    def _lines(self) -> Iterator[str]:
        yield from (f"{name} = {self._value(name, value)}" for name, value in self.shared.items() if value)
        if not self._columns:
            yield f"queue {self.jobs}"
            return
        yield _CELL_MACROS
        table = [[_NOTHING] * self.jobs]
        for command, values in self._columns.items():
            # A path that seems relative until its cell is filled in would be put under the current folder.
            root = "/" * all(value.startswith("/") for value in values)
            yield f"{command} = {root}$({_column(len(table))})"
            table.append([self._value(command, value[len(root) :]).translate(_IN_CELL) for value in values])
        yield f"queue {','.join(map(_column, range(len(table))))} from ("
        yield from map(",".join, zip(*table, strict=True))
        yield ")"

    def _value(self, command: str, value: str) -> str:
        if "\n" in value or "\r" in value or "\0" in value:
            name = command.replace(CUSTOM, "+")
            raise CannotCarry(
                name,
                f"{name} does not carry over: HTCondor cannot take a line break in it. "
                "Put that text in a file, and give the job the file.",
            )
        if "$" in value:
            value = _MACRO_START.sub(lambda found: found[1] or "$(DOLLAR)", value)
        if self._stand_in:
            value = value.replace(self._stand_in, "$(Cluster)")
        return value + _NOTHING if not value or value.endswith("\\") else value
