"""Warnings about what is allowed but probably not meant."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence

from roostd.lang.macros.lines import trailing_comment
from roostd.lang.macros.table import Line, Macro, Notice, shorten
from roostd.lang.submit.commands import CONSEQUENCES, SPELLINGS, command_for

MAX_WARNINGS = 100
_MAX_COMPARED = 2000  # names that a misspelling is compared with

_MENTION = r"\$[A-Za-z_]*\(\s*([\w.]*)(\$?)|defined\s+([\w.]+)"
_REFUSED_DEFAULT = r"(?a)(?<!\$)\$\(([\w.]+):[\w./ ,\\:]*([^\w./ ,\\:$()])[^()]*\)"
# What people write who know another batch system, or guess.
_GUESSES = {
    "memory": "request_memory",
    "mem": "request_memory",
    "request_mem": "request_memory",
    "request_ram": "request_memory",
    "cpus": "request_cpus",
    "cores": "request_cpus",
    "request_cores": "request_cpus",
    "disk": "request_disk",
    "gpus": "request_gpus",
    "out": "output",
    "err": "error",
    "in": "input",
    "exec": "executable",
    "name": "batch_name",
    "job_name": "batch_name",
    "walltime": "allowed_execute_duration",
    "email": "notify_user",
    "retries": "max_retries",
}


class Warnings:
    """Keeps the first warning for each cause, however many jobs share it."""

    def __init__(self) -> None:
        self.notices: list[Notice] = []
        self.ignored: set[str] = set()  # causes
        self._causes: set[tuple[str, str]] = set()

    def is_new(self, cause: str, subject: str) -> bool:
        is_told = cause in self.ignored or (cause, subject) in self._causes
        return not is_told and len(self.notices) <= MAX_WARNINGS

    def add(self, cause: str, subject: str, notice: Notice) -> None:
        if self.is_new(cause, subject):
            self._causes.add((cause, subject))
            if len(self.notices) == MAX_WARNINGS:
                notice = Notice(f"only the first {MAX_WARNINGS} warnings are shown.", notice.source)
            self.notices.append(notice)


def closest(word: str, candidates: Iterable[str], cutoff: float = 0.75) -> str | None:
    from difflib import get_close_matches
    from itertools import islice

    spelled = {each.lower(): each for each in islice(candidates, _MAX_COMPARED)}
    found = get_close_matches(word.lower()[:100], spelled, n=1, cutoff=cutoff)
    return spelled[found[0]] if found else None


def intended_command(name: str) -> str | None:
    return _GUESSES.get(name.lower()) or closest(name, [*SPELLINGS, *CONSEQUENCES], cutoff=0.8)


def check_definition(macro: Macro, warnings: Warnings) -> None:
    key = macro.name.lower()
    if "#" in macro.text and (problem := trailing_comment(macro.text)):
        warnings.add("comment", key, macro.value.notice(f"{macro.name}: {problem}"))
    if "$(" in macro.text and (found := re.search(_REFUSED_DEFAULT, macro.text)):
        message = (
            f"{shorten(found[0])} is left as it is, because a default cannot hold `{found[2]}`. "
            f"Put the default in a macro of its own, and write $({found[1]}:$(that_macro))."
        )
        warnings.add("default", key, macro.value.notice(message))


def undefined_macro(name: str, line: Line, known: Iterable[str], environ: Collection[str]) -> Notice:
    if name.startswith("$ENV("):
        return line.notice(f'{name} gives the word "UNDEFINED", because that variable is not set.')
    if name in environ:
        fix = f"For the environment variable, write $ENV({name})."
    elif similar := closest(name, known, cutoff=0.76):
        fix = f"Did you mean $({similar})?"
    else:
        fix = f"Define it, or write $({name}:) if it may be empty, or $(DOLLAR)({name}) for a shell."
    return line.notice(f"$({name}) is not defined. {fix}")


def unused_macros(macros: Iterable[Macro], used: Collection[str], texts: Sequence[str]) -> Iterable[Macro]:
    """Those that are not commands, were not used, and are not even mentioned in a branch that was skipped."""
    unused = [each for each in macros if each.name.lower() not in used and not command_for(each.name.lower())]
    if not unused:
        return []
    mentions = {found.groups("") for text in texts for found in re.finditer(_MENTION, text)}
    names = {(name or tested).lower() for name, _, tested in mentions}
    stems = tuple(name.lower() for name, goes_on, _ in mentions if name and goes_on)  # $(size_$(which))
    return (
        each for each in unused if each.name.lower() not in names and not each.name.lower().startswith(stems)
    )
