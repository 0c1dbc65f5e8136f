"""Where a script's output goes, and which files it reads."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from roostd.lang.macros.table import Line
from roostd.lang.pbs.directives import Option
from roostd.lang.pbs.launcher import SERVER
from roostd.lang.pbs.lists import Array
from roostd.lang.submit import literal
from roostd.lang.units import MB

MOST_INPUTS, LARGEST_INPUT = 100, 256 * MB
INDEX_MACRO = "pbs_index"

# Stand for what differs from job to job, while the rest of a path is worked out. No text has a NUL.
_CLUSTER, _INDEX = "\0c", "\0i"
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|([A-Za-z_]\w*))")


def path_in(option: Option, variables: Mapping[str, str]) -> str:
    """With `~` and variables filled in, as Torque does."""

    def value(found: re.Match[str]) -> str:
        if (name := found[1] or found[2]) not in variables:
            raise option.error(f"uses ${name}, which has no value when the job is submitted.")
        return variables[name]

    if not option.value:
        raise option.error("needs a path.")
    path = option.value
    if on_a_host := re.fullmatch(r"[\w.-]+:(.+)", path):
        path = on_a_host[1] if on_a_host[1][0] in "/~$" else f"~/{on_a_host[1]}"
    return os.path.expanduser(_VARIABLE.sub(value, re.sub(r"^~(?=/|$)", "$HOME", path)))


class Streams(NamedTuple):
    options: Mapping[str, Option]  # the last of each letter
    name: str
    array: Array | None
    folder: str  # of the submit
    environ: Mapping[str, str]

    def commands(self, whole: Line) -> Iterator[tuple[str, Line]]:
        join = self.options.get("j")
        letters = {"n": "oe", "oe": "oo", "eo": "ee"}.get(join.value.lower() if join else "n")
        if letters is None:
            raise self.options["j"].error("is not a way to join the streams. Write oe, eo or n.")
        for command, letter in zip(("output", "error"), letters, strict=True):
            text = literal(self._path(letter))
            text = text.replace(_CLUSTER, "$(Cluster)").replace(_INDEX, f"$({INDEX_MACRO})")
            place = self.options[letter].place if letter in self.options else whole
            yield command, place._replace(text=text)

    def _path(self, letter: str) -> str:
        path = path_in(self.options[letter], self._variables()) if letter in self.options else ""
        if self.array:
            path = path.replace("^array_index^", _INDEX)
        if not os.path.basename(path) or os.path.isdir(os.path.join(self.folder, path)):
            path = os.path.join(path, f"{self.name}.{letter}{_CLUSTER}")
        if self.array and _INDEX not in path and not path.startswith("/dev/"):
            path += ("-" if self.array.is_torques else ".") + _INDEX
        return os.path.join(self.folder, path) if "d" in self.options else path

    def _variables(self) -> dict[str, str]:
        of_arrays = {"PBS_ARRAYID": _INDEX, "PBS_ARRAY_INDEX": _INDEX} if self.array else {}
        return {
            **self.environ,
            **of_arrays,
            "PBS_JOBID": f"{_CLUSTER}{f'[{_INDEX}]' if self.array else ''}.{SERVER}",
            "PBS_JOBNAME": self.name,
            "PBS_O_WORKDIR": self.folder,
            "PBS_O_HOME": self.environ.get("HOME", ""),
        }


def named_in(script: str, folder: str) -> list[str]:
    """The files under `folder` that the script's commands name in full, other than to overwrite them."""
    commands = re.sub(r"(?m)(^|\s)#.*|(?<!>)>\s*[^\s>]\S*", " ", script)
    commands = re.sub(r'\$\{?PBS_O_WORKDIR\}?"?/', " ", commands)
    words = dict.fromkeys(map(os.path.normpath, re.findall(r"(?<![\w$./+}-])[\w.][\w./+-]*", commands)))
    inside = (word for word in words if not word.startswith(".."))
    return [word for word in inside if _is_input(os.path.join(folder, word))][:MOST_INPUTS]


def _is_input(path: str) -> bool:
    try:
        found = os.stat(path)
    except OSError:
        return False
    return stat.S_ISREG(found.st_mode) and found.st_size <= LARGEST_INPUT and os.access(path, os.R_OK)
