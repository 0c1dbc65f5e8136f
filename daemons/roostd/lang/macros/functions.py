"""The `$FUNCTION(…)` macros, as functions of their expanded arguments."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from roostd.errors import RoostError
from roostd.lang import classad
from roostd.lang.macros.evaluation import integer_of, number_of, value_of
from roostd.lang.macros.table import shorten

_FORMAT = r"((?:[^%]|%%)*%[-+ #0]*[0-9]{{0,3}}(?:\.[0-9]{{0,3}})?)(l{{0,2}})([{}])((?:[^%]|%%)*)"


class Function(NamedTuple):
    apply: Callable[..., str]
    usage: str
    fewest: int
    most: int | None
    named: int  # this many leading arguments stand for a macro's value, when a macro has that name
    random: bool = False


def path_parts(modifiers: str, path: str, *folders: str) -> str:
    """`$F`: the parts of a path that the modifiers pick. `f` makes it absolute, from `folders`."""
    if len(path) > 1 and path[0] == path[-1] and path[0] in "\"'":
        path = path[1:-1]
    if "u" in modifiers:
        path = path.replace("\\", "/")
    if "f" in modifiers:
        path = os.path.join(*folders, path.removeprefix("./"))
    name = path.rpartition("/")[2]
    parents = path[: len(path) - len(name)]
    if "d" in modifiers:
        parents = "/".join(parents.split("/")[-modifiers.count("d") - 1 :])
    dot = name.rfind(".")
    stem, extension = (name[:dot], name[dot:]) if dot > 0 else (name, "")
    bare = "b" in modifiers
    if "p" in modifiers or "d" in modifiers:
        if "x" in modifiers or "n" in modifiers:
            path = parents + (name if "x" in modifiers else stem)
        else:
            path = parents.removesuffix("/") if bare else parents
    elif "n" in modifiers:
        path = name if "x" in modifiers else stem
    elif "x" in modifiers:
        path = extension[1:] if bare else extension
    if "w" in modifiers:
        path = path.replace("/", "\\")
    if "q" not in modifiers:
        return path
    return f"'{path}'" if "a" in modifiers else f'"{path}"'


def _basename(path: str, suffix: str = "") -> str:
    name, suffix = path_parts("nx", path), suffix.strip()
    return name[: -len(suffix)] if suffix and name.lower().endswith(suffix.lower()) else name


def _dirname(path: str) -> str:
    return path_parts("p", path)


def _whole(text: str) -> int:
    number = integer_of(text)
    if number is None:
        raise _not_a_number(text)
    return number


def _not_a_number(text: str) -> RoostError:
    return RoostError(f'"{shorten(text)}" is not a number. Inside a sum, write a macro as $(name).')


@lru_cache(maxsize=64)
def _printf(pattern: str, conversions: str) -> tuple[str, int]:
    """Python's spelling of a C format, and the mask that makes a number unsigned as the format asks."""
    found = re.fullmatch(_FORMAT.format(conversions), pattern)
    if found is None:
        raise RoostError(f'"{shorten(pattern)}" is not a format for it. Write one like %{conversions[0]}.')
    before, long, conversion, after = found.groups()
    mask = (1 << (64 if long else 32)) - 1 if conversion in "uxXo" else -1
    return before + conversion + after, mask


def _int(text: str, pattern: str = "") -> str:
    number = _whole(text)
    if not pattern:
        return str(number)
    pattern, mask = _printf(pattern, "diuxXo")
    return pattern % (number & mask if number < 0 else number)


def _real(text: str, pattern: str = "") -> str:
    number = number_of(text)
    if number is None:
        raise _not_a_number(text)
    if not pattern:
        return f"{number:.16G}"
    shown = _printf(pattern, "feEgG")[0] % number
    return shown if "." in shown else shown + ".0"


def _string(text: str, pattern: str = "") -> str:
    value = value_of(text)
    return _printf(pattern or "%s", "s")[0] % (value if isinstance(value, str) else text)


def _eval(text: str) -> str:
    value = value_of(text)
    if isinstance(value, float):
        return f"{value:.15E}" if value else "0.0"
    return value if isinstance(value, str) else classad.unparse(value)


def _substr(text: str, start: str, length: str | None = None) -> str:
    rest = text[_whole(start) :]
    return rest if length is None else rest[: _whole(length)]


@lru_cache(maxsize=16)
def _entries(lists: tuple[str, ...]) -> list[str]:
    return [entry for text in lists for entry in map(str.strip, text.split(",")) if entry]


def _choice(index: str, *lists: str) -> str:
    position, entries = _whole(index), _entries(lists)
    if not 0 <= position < len(entries):
        raise RoostError(f"there is no choice {position} in a list of {len(entries)}; the first is 0.")
    return entries[position]


def _random_choice(*lists: str) -> str:
    import random

    if not _entries(lists):
        raise RoostError("there is nothing to choose from.")
    return random.choice(_entries(lists))


def _random_integer(lowest: str, highest: str, step: str = "1") -> str:
    import random

    low, high, stride = _whole(lowest), _whole(highest), _whole(step)
    if low > high or stride < 1:
        raise RoostError("give the lowest number first, and a step of 1 or more.")
    return str(random.randrange(low, high + 1, stride))


FUNCTIONS = {
    "BASENAME": Function(_basename, "name[,suffix]", 1, 2, named=1),
    "CHOICE": Function(_choice, "index,list", 2, None, named=1),
    "DIRNAME": Function(_dirname, "name", 1, 1, named=1),
    "EVAL": Function(_eval, "name", 1, 1, named=1),
    "INT": Function(_int, "name[,format]", 1, 2, named=1),
    "RANDOM_CHOICE": Function(_random_choice, "a,b,c", 1, None, named=0, random=True),
    "RANDOM_INTEGER": Function(_random_integer, "lowest,highest[,step]", 2, 3, named=3, random=True),
    "REAL": Function(_real, "name[,format]", 1, 2, named=1),
    "STRING": Function(_string, "name[,format]", 1, 2, named=1),
    "SUBSTR": Function(_substr, "name,start[,length]", 2, 3, named=3),
}
