"""What Tab adds to a field: the rest of a path, a program's name or a choice."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from roost.forms.fields import Field, Kind
from roost.forms.shell import last_word_start, quote, split_words
from roostd.errors import RoostError


class Completion(NamedTuple):
    text: str  # in place of what was typed
    options: list[str]  # if it could go on in several ways


def complete(field: Field, typed: str, folder: Path) -> Completion:
    """`typed` is the text before the cursor."""
    if field.kind is Kind.COMMAND:
        return _command(typed, folder)
    if field.kind is Kind.PATH:
        start = 0
    elif field.choices or field.kind in (Kind.SWEEP, Kind.FILES):
        start = len(typed) - len(re.split("[=,;]", typed)[-1].lstrip())
    else:
        return Completion(typed, [])
    word = typed[start:]
    choices = [choice for choice in field.choices if choice.startswith(word)]
    candidates = choices if field.choices else list(_paths(word, folder))
    if any(each.endswith(field.endings) for each in candidates):
        candidates = [each for each in candidates if each.endswith((*field.endings, "/"))]
    longer, options = _extend(word, candidates)
    return Completion(typed[:start] + longer, options)


def _command(typed: str, folder: Path) -> Completion:
    start = last_word_start(typed)
    word = _unquoted(typed[start:])
    is_program = not typed[:start].strip()
    option, equals, path = ("", "", word) if is_program else word.rpartition("=")
    candidates = list(_paths(path, folder))
    if is_program and path and "/" not in path:
        on_path = (name for each in os.get_exec_path() for name in _paths(path, Path(each)))
        candidates += [name for name in on_path if not name.endswith("/")]
    longer, options = _extend(path, candidates)
    return Completion(typed if longer == path else typed[:start] + quote(option + equals + longer), options)


def _unquoted(word: str) -> str:
    """Its quote may still be open."""
    for closing in ("", "'", '"'):
        try:
            return "".join(split_words(word + closing))
        except RoostError:
            continue
    return ""


def _extend(word: str, candidates: list[str]) -> tuple[str, list[str]]:
    if not word or not candidates or word in candidates:
        return word, []
    options = sorted({each[word.rfind("/") + 1 :] for each in candidates})
    return os.path.commonprefix(candidates), options if len(options) > 1 else []  # noqa: RUF071


def _paths(word: str, folder: Path) -> Iterator[str]:
    parent, slash, start = word.rpartition("/")
    if not word:
        return
    try:
        with os.scandir(folder / os.path.expanduser(parent + slash)) as entries:
            for entry in entries:
                if entry.name.startswith(start) and (start or not entry.name.startswith(".")):
                    yield parent + slash + entry.name + "/" * os.path.isdir(entry)
    except (OSError, ValueError):
        return
