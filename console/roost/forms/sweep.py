"""A sweep: variables, each with its values, and one job for every combination."""

from __future__ import annotations

import functools
import itertools
import math
import os
import re
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from roost.forms.spreadsheet import Reading, read_columns
from roost.forms.values import QUOTED, Values, parse_values, unquote
from roostd.errors import RoostError

NAME = r"[^\W\d]\w*"
RESERVED = ("job", "cluster", "unique")  # placeholders that every form has

Axis = Mapping[str, Values]  # variables that change together, as the columns of a table do

# Parts are parted by semicolons, or by the next `NAME =`.
_BOUNDARY = re.compile(rf"(?<![^\s=,;])(?:{QUOTED})|(;|(?<=[^\s,=])\s+(?={NAME}\s*=))")
_VARIABLE = re.compile(rf"({NAME})\s*=(.*)", re.DOTALL)
_TABLE = re.compile(rf"(.+?)(?:\s+({'|'.join(reading.value for reading in Reading)}))?", re.I | re.DOTALL)


@dataclass(frozen=True)
class Sweep:
    axes: tuple[Axis, ...] = ()

    def __post_init__(self) -> None:
        seen: set[str] = set()
        for name in (name for axis in self.axes for name in axis):
            if name.lower() in RESERVED:
                raise RoostError(f"{{{name}}} has a meaning already. Give the variable another name.")
            if name.lower() in seen:
                raise RoostError(f"{name} is swept twice.")
            seen.add(name.lower())

    @property
    def variables(self) -> dict[str, Values]:
        return {name: values for axis in self.axes for name, values in axis.items()}

    @property
    def count(self) -> int:
        return math.prod(map(length, self.axes))

    def first(self, most: int) -> list[dict[str, str]]:
        """The first combinations, in the order of their jobs."""
        heads = (
            [
                dict(zip(axis, row, strict=True))
                for row in itertools.islice(zip(*axis.values(), strict=True), most)
            ]
            for axis in self.axes
        )
        return [
            {name: value for row in rows for name, value in row.items()}
            for rows in itertools.islice(itertools.product(*heads), most)
        ]

    def __str__(self) -> str:
        return " \u00d7 ".join(f"{', '.join(axis)} ({length(axis):,})" for axis in self.axes)


def length(axis: Axis) -> int:
    return len(next(iter(axis.values())))


def parse_sweep(text: str, folder: Path) -> Sweep:
    """`n = 1..10; colour = red, green; file = data/*.txt; cases.csv`"""
    return Sweep(tuple(_axis(part, folder) for part in map(str.strip, _parts(text)) if part))


def parse_table(text: str, folder: Path) -> Axis:
    """A spreadsheet's file name, perhaps followed by how to read its numbers."""
    found = _TABLE.fullmatch(text)
    assert found
    path = folder / os.path.expanduser(unquote(found[1]))
    reading = Reading(found[2].lower()) if found[2] else None
    try:
        status = path.stat()
    except (OSError, ValueError):
        raise RoostError(f"There is no such file as {path}.") from None
    if not stat.S_ISREG(status.st_mode):
        raise RoostError(f"{path} is not a file.")
    return _table(path, reading, (status.st_mtime_ns, status.st_size))


@functools.lru_cache(maxsize=2)  # a form is checked after every key
def _table(path: Path, reading: Reading | None, _edition: object) -> Axis:
    return {name: Values(cells) for name, cells in read_columns(path, reading).items()}


def _parts(text: str) -> Iterator[str]:
    cuts = [found.span(1) for found in _BOUNDARY.finditer(text) if found[1]]
    for before, after in itertools.pairwise([(0, 0), *cuts, (len(text), len(text))]):
        yield text[before[1] : after[0]]


def _axis(part: str, folder: Path) -> Axis:
    if variable := _VARIABLE.fullmatch(part):
        name, values = variable.groups()
        if not values.strip():
            raise RoostError(f"Give {name} its values, as in {name} = 1..10.")
        return {name: parse_values(values, folder)}
    if re.search(r"\.[A-Za-z]{3,4}\b", part) and "*" not in part:
        return parse_table(part, folder)
    if "=" in part:
        raise RoostError(f"{part.partition('=')[0].strip()!r} cannot be a name. Use letters, digits and _.")
    if re.fullmatch(NAME, part):
        raise RoostError(f"Write {part} = VALUES, or the name of a CSV file.")
    raise RoostError(f"Give these values a name: x = {part}")
