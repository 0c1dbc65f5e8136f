"""The submit form's fields. A line here makes the input, its check, and its line of the submit file."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from roostd.errors import RoostError

Typed = Mapping[str, str]  # what is in each field, by its key


class Kind(Enum):
    COMMAND = auto()
    SWEEP = auto()
    COUNT = auto()
    MEGABYTES = auto()
    KILOBYTES = auto()
    NODES = auto()
    IMAGE = auto()
    TEXT = auto()
    PATH = auto()
    ENVIRONMENT = auto()
    EXPRESSION = auto()
    LINES = auto()
    VALUES = auto()  # an application's parameter
    FILES = auto()  # one whose values are files

    @property
    def short(self) -> bool:
        return self in (Kind.COUNT, Kind.MEGABYTES, Kind.KILOBYTES, Kind.NODES)


class Field(NamedTuple):
    key: str  # public: application forms and the list of recent jobs use it
    label: str
    kind: Kind
    sets: str  # the submit command, if it is just one
    example: str  # shown while the field is empty
    help: str
    default: str = ""
    choices: tuple[str, ...] = ()
    endings: tuple[str, ...] = ()  # of the files that completion prefers


class Problems(RoostError):
    """What is wrong, by the key of the field at fault. The key "" stands for the whole form."""

    def __init__(self, by_field: Mapping[str, str]) -> None:
        super().__init__(next(iter(by_field.values())))
        self.by_field = by_field


_NAMES = "{job} numbers the jobs, and {unique} is new for each submit"

# fmt: off
FIELDS = {field.key: field for field in (
    Field("command", "Command", Kind.COMMAND, "", "a program and its arguments, as in a shell",
          "Tab completes a path. {name} stands for a variable of the sweep"),
    Field("sweep", "Sweep", Kind.SWEEP, "", "e.g. n = 1..10; file = *.dat; cases.csv",
          "Ranges (0..1 step 0.1), lists (a, b), files, or a CSV's rows"),
    Field("copies", "Copies", Kind.COUNT, "", "1", "Runs of each job"),
    Field("cores", "Cores", Kind.COUNT, "request_cpus", "1", "For each job"),
    Field("memory", "Memory", Kind.MEGABYTES, "request_memory", "e.g. 2GB", "A job using more is held"),
    Field("disk", "Disk", Kind.KILOBYTES, "request_disk", "e.g. 10GB", "Scratch space for a job"),
    Field("gpus", "GPUs", Kind.COUNT, "request_gpus", "0", "For each job"),
    Field("name", "Name", Kind.TEXT, "batch_name", "the program's", "What the queue calls this batch"),
    Field("folder", "Folder", Kind.PATH, "initialdir", "this one", "Where jobs run and file names start"),
    Field("input", "Input", Kind.PATH, "input", "none", "A file for the job to read as standard input"),
    Field("output", "Output", Kind.PATH, "output", "thrown away", _NAMES, "{unique}.{job}.out"),
    Field("error", "Error", Kind.PATH, "error", "thrown away", _NAMES, "{unique}.{job}.err"),
    Field("log", "Log", Kind.PATH, "log", "none", "Records when each job starts and ends", "{unique}.log"),
    Field("environment", "Environment", Kind.ENVIRONMENT, "environment", "e.g. A=1 B='two words'",
          "Variables for the job, beside HOME, USER and PATH"),
    Field("requirements", "Requirements", Kind.EXPRESSION, "requirements", 'e.g. Machine != "node3"',
          "A ClassAd expression that a machine must meet"),
    Field("nodes", "Nodes", Kind.NODES, "machine_count", "1", "Slots at once: 4, or 2..8"),
    Field("image", "Image", Kind.IMAGE, "", "e.g. python:3.12, or tool.sif", "A container to run in"),
    Field("other", "Other lines", Kind.LINES, "", "e.g. max_retries = 3",
          "Any lines of a submit file, kept as they are"),
)}
# fmt: on
