"""A job's `Arguments` and `Environment`, in the form that HTCondor stores them.

Spaces separate words, single quotes group, and `''` inside them is one quote. Nothing else is special.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from roostd.errors import RoostError

_WORD = re.compile(r"(?:'[^']*'|[^ \t\r\n'])+")
_QUOTED = re.compile(r"'((?:[^']|'')*)'")
_NEEDS_QUOTES = re.compile(r"[ \t\r\n']")


def split_arguments(raw: str) -> list[str]:
    if raw.count("'") % 2:
        raise RoostError(f"a single quote is not closed in: {raw}")
    words: list[str] = _WORD.findall(raw)
    if "'" not in raw:
        return words
    return [_QUOTED.sub(lambda quoted: quoted[1].replace("''", "'"), word) for word in words]


def join_arguments(argv: Iterable[str]) -> str:
    return " ".join(map(_quote, argv))


def split_environment(raw: str) -> dict[str, str]:
    environment = {}
    for word in split_arguments(raw):
        name, equals, value = word.partition("=")
        if not (name and equals):
            raise RoostError(f'"{word}" is not NAME=value.')
        environment[name] = value
    return environment


def join_environment(environment: Mapping[str, str]) -> str:
    return " ".join(f"{_quote(name)}={value and _quote(value)}" for name, value in environment.items())


def _quote(word: str) -> str:
    if word and not _NEEDS_QUOTES.search(word):
        return word
    return "'" + word.replace("'", "''") + "'"
