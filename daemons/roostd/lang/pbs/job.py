"""From qsub's options to the commands of a submit file, each with the line that it came from."""

from __future__ import annotations

import os
import re
import shlex
import socket
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from roostd.errors import SourceError
from roostd.jobs import HoldCode, JobStatus
from roostd.lang import dependencies
from roostd.lang.macros.table import Line, Notice, shorten
from roostd.lang.pbs import launcher
from roostd.lang.pbs.directives import Option, directives_in, options_in, unquoted
from roostd.lang.pbs.files import INDEX_MACRO, Streams, named_in, path_in
from roostd.lang.pbs.lists import Array, array_of, dependencies_in, variables_in
from roostd.lang.pbs.resources import Resources
from roostd.lang.submit import Description, arguments_value, literal, working_folder
from roostd.lang.submit.commands import command_for
from roostd.lang.submit.reader import COMMAND_LINE, SubmitReader
from roostd.lang.submit.writing import quoted_arguments
from roostd.lang.text import tidy, too_large

QSUB_OPTIONS = "qsub options"  # the source of those that are not in the script

_HONOURED = "deFhjJlmMNopStvVW"
_CONSEQUENCES = {
    "a": "the job starts as soon as it can",
    "A": "the job's use counts as its owner's",
    "P": "the job's use counts as its owner's",
    "u": "the job runs as whoever submits it",
    "c": "the job takes no checkpoints",
    "C": "only #PBS lines are read",
    "k": "output goes where -o and -e say",
    "q": "a pool has no named queues",
    "r": "a job that loses its machine starts again",
    "z": "the job's ID is printed",
    "stagein": "name the files in transfer_input_files=… after the script's name",
    "stageout": "name the files in transfer_output_files=… after the script's name",
    "block": "`roost submit --wait` waits for the job",
}
_PRIORITIES = range(-1024, 1024)
_OF_THE_SUBMITTER = ("HOME", "LANG", "LOGNAME", "PATH", "MAIL", "SHELL", "TZ")
# A script that is submitted from within a job must not take itself for that job.
_ALL_VARIABLES = "!PBS_*, !_CONDOR_*, !ROOST_PBS*, !ROOST_NODEFILE, !TMPDIR, !TMP, !TEMP, !NCPUS"
_SLIPS_OF_SUBMIT_FILES = ("variable", "shell", "pasted")  # here a shell does read the text
# HTCondor 23 does not always hold a job at its allowed_execute_duration, so the time is looked at too.
_OVER_WALLTIME = (
    f"HoldReasonCode =?= {HoldCode.EXECUTE_DURATION:d} || (JobStatus == {JobStatus.RUNNING:d} && "
    "(JobCurrentStartExecutingDate >= JobCurrentStartDate && "
    "time() - JobCurrentStartExecutingDate > AllowedExecuteDuration) =?= true)"
)


def describe(
    text: str,
    source: str,
    options: Sequence[str] = (),
    definitions: Sequence[str] = (),
    *,
    cwd: Path | None = None,
    environ: Mapping[str, str] | None = None,
) -> Description:
    """`options` are qsub's, and win over the script's. `definitions`, submit commands, win over both."""
    folder, text = working_folder(cwd), tidy(text, source)
    if len(text.encode(errors="replace")) > launcher.MOST_SCRIPT_BYTES:
        raise too_large(source, launcher.MOST_SCRIPT_BYTES)
    if not re.search(r"(?m)^\s*[^\s#]", text):
        raise SourceError("the script has no commands." if text.strip() else "the file is empty.", source)
    job = _Job(text, source, options, folder, os.environ if environ is None else environ)
    reader = SubmitReader(source, folder, job.environ, run_programs=False)
    reader.warnings.ignored.update(_SLIPS_OF_SUBMIT_FILES)
    given = dict(map(_definition, definitions))
    transfers = given.get("should_transfer_files", Line("", source)).text.lower()
    commands = job.commands(may_transfer=transfers not in ("no", "never", "false"))
    for name, value in (*commands, *given.items()):
        reader.define(name, value)
    for notice in sorted(job.notices, key=lambda notice: notice.line or 0):
        reader.warnings.add("pbs", str(notice), notice)
    indexes = "".join(f"{index}\n" for index in job.array.indexes) if job.array else ""
    reader.read_all(f"queue {INDEX_MACRO} from (\n{indexes})" if indexes else "queue", ())
    return Description(text, Path(folder), reader)


def _definition(text: str) -> tuple[str, Line]:
    name, equals, value = text.partition("=")
    if not equals:
        raise SourceError(f"`{shorten(text)}` is not of the form NAME=VALUE.", COMMAND_LINE)
    name = name.strip()
    command = "" if "." in name else command_for(name.lower())  # `MY.Name` keeps its letter case
    if command in ("executable", "arguments", "environment", "shell"):
        fix = "Give it variables with -v, and arguments with -F."
        raise SourceError(f"a PBS script has its own {command}. {fix}", COMMAND_LINE)
    return command or name, Line(value.strip(), COMMAND_LINE)


class _Job:
    def __init__(
        self, text: str, source: str, given: Sequence[str], folder: str, environ: Mapping[str, str]
    ) -> None:
        self.notices: list[Notice] = []
        self.environ = environ
        self._text, self._folder, self._whole = text, folder, Line("", source)
        lines = [*directives_in(text, source, self.notices), *(Line(each, QSUB_OPTIONS) for each in given)]
        self._options = [option for line in lines for option in options_in(line)]
        self._last = {option.letter: option for option in self._options}
        for option in self._options:
            if option.letter == "I":
                raise option.error("asks for a terminal. Submit a job, and open one with `roost shell`.")
            if option.letter not in _HONOURED and (option.letter, option.value) != ("r", "y"):
                self._pass_over(option, option.letter)
        self._file = "STDIN" if source == "<stdin>" else os.path.basename(source)
        self._name = self._job_name()
        self._resources = Resources(self._all("l"), self.notices)
        self.array: Array | None = array_of(arrays[-1]) if (arrays := self._all("tJ")) else None
        if self.array and self._resources.nodes > 1:
            raise self.array.option.error("makes an array, whose jobs cannot each have several nodes.")

    def commands(self, *, may_transfer: bool) -> Iterator[tuple[str, Line]]:
        whole, index = self._whole, f"$({INDEX_MACRO})" if self.array else ""
        start = self._starting_folder()
        streams = Streams(self._last, self._name, self.array, self._folder, self.environ)
        words = (*map(literal, (*launcher.ARGUMENTS, self._file)), "$$([ClusterId])", "$$([ProcId])", index)
        plain = {
            "executable": "/bin/sh",
            "transfer_executable": "false",
            "arguments": quoted_arguments(words),
            "environment": arguments_value(
                f"{name}={value}" for name, value in self._variables(start).items()
            ),
            "batch_name": f'"{literal(self._name)}"',
            "description": literal(self._file) + (index and f" [{index}]"),
        }
        # PBS counts on a shared folder. Where there is none, the files that the script names go with it.
        if may_transfer and (inputs := named_in(self._text, start)):
            plain |= {"transfer_input_files": ",".join(inputs), "preserve_relative_paths": "true"}
        yield from ((name, whole._replace(text=value)) for name, value in plain.items())
        yield from streams.commands(whole)
        yield from self._resources.commands.items()
        if self._resources.walltime:  # PBS ends such a job, and whatever depends on it counts on that
            yield "+IsOverWalltime", whole._replace(text=_OVER_WALLTIME)
            yield "periodic_remove", whole._replace(text="IsOverWalltime")
        if self.array:
            yield "+PbsArrayIndex", whole._replace(text=index)
        for name, value, option in self._settings(start):
            yield name, option.place._replace(text=value)

    def _settings(self, start: str) -> Iterator[tuple[str, str, Option]]:
        last = self._last
        if "d" in last:
            yield "initialdir", literal(start), last["d"]
        if "V" in last:
            yield "getenv", _ALL_VARIABLES, last["V"]
        if "h" in last:
            yield "hold", "true", last["h"]
        if priority := last.get("p"):
            if not (re.fullmatch("[-+]?[0-9]{1,4}", priority.value) and int(priority.value) in _PRIORITIES):
                raise priority.error("is not a priority. Write a whole number from -1024 to 1023.")
            yield "priority", str(int(priority.value)), priority
        if self.array and self.array.limit:
            yield "max_materialize", str(self.array.limit), self.array.option
        yield from self._mail()
        yield from self._attributes()

    def _mail(self) -> Iterator[tuple[str, str, Option]]:
        if not (option := self._last.get("m") or self._last.get("M")):
            return
        events = set(option.value.lower().replace(",", "") if option.letter == "m" else "a") - {"j"}
        if events not in ({"n"}, {"p"}) and not (events and events <= set("abef")):
            raise option.error(
                "is not a choice of mail. Write n, or any of a (abort), b (begin) and e (end)."
            )
        troubles, end = bool(events & {"a", "f"}), "e" in events
        choices = {"Always": troubles and end, "Complete": end, "Error": troubles, "Start": "b" in events}
        yield "notification", next((name for name, fits in choices.items() if fits), "Never"), option
        if "b" in events:
            yield "+NotifyOnStart", "true", option
        if addresses := self._last.get("M"):
            if not all(re.fullmatch(r"[\w.+%=-]+(@[\w.-]+)?", each) for each in addresses.items() or [""]):
                raise addresses.error("is not a list of addresses. Write ana@example.org,ben.")
            yield "notify_user", ",".join(addresses.items()), addresses

    def _attributes(self) -> Iterator[tuple[str, str, Option]]:
        wanted: list[dependencies.Dependency] = []
        for option in self._all("W"):
            # Commas separate both the attributes and the parts of one.
            for item in re.split(r",(?=\s*\w+=)", option.value):
                name, _, value = item.partition("=")
                name = name.strip().lower()
                if name == "depend":
                    wanted += dependencies_in(value, option)  # each adds to those before it
                    yield f"+{dependencies.ASKED}", f'"{dependencies.written(wanted)}"', option
                elif name == "max_run_subjobs" and value.isdecimal():
                    yield "max_materialize", value, option
                elif name.startswith(("dep", "after")):  # to pass it over would start the job too soon
                    raise option.error("is not a dependency. Write -W depend=afterok:12.")
                else:
                    self._pass_over(option._replace(raw=item), name)

    def _variables(self, start: str) -> dict[str, str]:
        environ, resources = self.environ, self._resources
        queue = self._last["q"].value.partition("@")[0] if "q" in self._last else ""
        try:
            arguments = shlex.split(self._last["F"].value) if "F" in self._last else []
        except ValueError:
            raise self._last["F"].error("has a quote that is not closed.") from None
        is_torques = self.array is not None and self.array.is_torques
        variables = {
            **({"OMP_NUM_THREADS": resources.threads} if resources.threads else {}),
            **{name: value for each in self._all("v") for name, value in self._listed_variables(each)},
            **{f"PBS_O_{name}": environ[name] for name in _OF_THE_SUBMITTER if name in environ},
            **({"PBS_O_INITDIR": start} if "d" in self._last else {}),
            **({"PBS_WALLTIME": resources.walltime} if resources.walltime else {}),
            **dict.fromkeys(("PBS_QUEUE", "PBS_O_QUEUE"), queue or "batch"),
            **dict.fromkeys(("PBS_NUM_PPN", "NCPUS"), resources.cores),
            "PBS_O_HOST": socket.gethostname(),
            "PBS_O_WORKDIR": self._folder,
            "PBS_SERVER": launcher.SERVER,
            "PBS_ENVIRONMENT": "PBS_BATCH",
            "PBS_JOBNAME": self._name,
            "PBS_NUM_NODES": resources.nodes,
            "PBS_NP": resources.nodes * resources.cores,
            "PBS_NODENUM": 0,
            "PBS_TASKNUM": 1,
            **launcher.variables_to_run(self._text, self._interpreter(), arguments, indexed_name=is_torques),
        }
        return {name: str(value) for name, value in variables.items()}

    def _listed_variables(self, option: Option) -> Iterator[tuple[str, str]]:
        for name, value in variables_in(option):
            if value is not None or name in self.environ:
                yield name, self.environ[name] if value is None else value
            else:
                fix = "Put quotes around a value that has commas."
                self.notices.append(option.notice(f"names {name}, which is not set here. {fix}"))

    def _interpreter(self) -> list[str]:
        if shells := self._last.get("S"):
            anywhere = [each for each in shells.items() if "@" not in each] or shells.items() or [""]
            if not (shell := unquoted(anywhere[0]).partition("@")[0]).startswith("/"):
                raise shells.error("is not the whole path of a shell. Write -S /bin/bash.")
            return [shell]
        first = self._text.lstrip().partition("\n")[0]
        return first[2:].strip().split(maxsplit=1) if first.startswith("#!") else []

    def _starting_folder(self) -> str:
        if "d" not in self._last:
            return self._folder
        known = {**self.environ, "PBS_O_WORKDIR": self._folder}
        return os.path.normpath(os.path.join(self._folder, path_in(self._last["d"], known)))

    def _job_name(self) -> str:
        if "N" not in self._last:
            return self._file
        option = self._last["N"]
        if not option.value or "/" in option.value or not option.value.isprintable():
            raise option.error("cannot begin a file's name. Use letters, digits, `_`, `-` and `.`.")
        return option.value

    def _all(self, letters: str) -> list[Option]:
        return [option for option in self._options if option.letter in letters]

    def _pass_over(self, option: Option, name: str) -> None:
        self.notices.append(option.notice(f"is not honoured: {_CONSEQUENCES.get(name, 'it has no effect')}."))
