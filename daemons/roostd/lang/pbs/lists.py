"""The options whose values are lists: an array's indexes, dependencies and variables."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from roostd.jobs import JobId
from roostd.lang.dependencies import KINDS, Dependency
from roostd.lang.macros.table import shorten
from roostd.lang.pbs.directives import Option, unquoted
from roostd.lang.submit.queue import MAX_JOBS

_NUMBER = "[0-9]{1,15}"
_RANGE = re.compile(rf"({_NUMBER})(?:-({_NUMBER})(?::({_NUMBER}))?)?")
# Roost's 12 and 12.3, and PBS's 12.server, 12[].server and 12[3].server.
_ID = re.compile(rf"({_NUMBER})(?:\.({_NUMBER})|(?:\[([0-9]*)\])?(?:\.[A-Za-z][\w.-]*)?)")


class Array(NamedTuple):
    indexes: list[int]
    limit: int  # of those that run at once; 0 for none
    option: Option

    @property
    def is_torques(self) -> bool:
        return self.option.letter == "t"


def array_of(option: Option) -> Array:
    listed, percent, limit = option.value.partition("%")
    found = [_RANGE.fullmatch(part.strip()) for part in listed.split(",")]
    if not all(found) or (percent and not (re.fullmatch(_NUMBER, limit) and int(limit))):
        raise option.error("is not a list of indexes. Write 1-10, 1,5,7-9, 0-90:10 or 1-100%5.")
    ranges = []
    for first, last, step in (each.groups() for each in found if each):
        if int(last or first) < int(first) or not int(step or 1):
            raise option.error("must count upwards, in steps of 1 or more.")
        ranges.append(range(int(first), int(last or first) + 1, int(step or 1)))
    if sum(map(len, ranges)) > MAX_JOBS:
        raise option.error(f"is over the limit of {MAX_JOBS:,} jobs in one submit. Split it up.")
    return Array(list(dict.fromkeys(chain(*ranges))), int(limit or 0), option)


def dependencies_in(text: str, option: Option) -> Iterator[Dependency]:
    for term in text.split(","):
        kind, *names = term.strip().split(":")
        if (kind := kind.lower().removesuffix("array")) not in KINDS:
            raise option.error(f"is not a dependency that Roost has. Write one of: {', '.join(KINDS)}.")
        for name in names or [""]:
            yield Dependency(kind, _job(name.strip(), option))


def _job(name: str, option: Option) -> JobId:
    if (found := _ID.fullmatch(name)) is None:
        if name.startswith("$") and option.place.line:
            raise option.error("has a variable, and no shell reads a #PBS line. Give it with --qsub.")
        problem = f"has `{shorten(name)}` where a job's ID should be" if name else "lacks a job's ID"
        raise option.error(f"{problem}. `roost submit --id` prints one.")
    cluster, proc, index = found.groups()
    if index:
        search = f"roost q {cluster} --constraint 'PbsArrayIndex == {index}'"
        raise option.error(f"names one job of an array by its index. Give the ID that `{search}` shows.")
    return JobId(int(cluster), None if proc is None else int(proc))


def variables_in(option: Option) -> Iterator[tuple[str, str | None]]:
    """A name with no value takes the one that it has at submit."""
    for item in option.items():
        name, equals, value = item.partition("=")
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            fix = "Write A=1,B=2, with quotes around a value that has commas."
            raise option.error(f"has `{shorten(name, 40)}` where a variable's name should be. {fix}")
        yield name, unquoted(value) if equals else None
