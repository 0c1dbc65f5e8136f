"""Turns a filled-in form into a submit file."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from roost.forms.escapes import helpers_for
from roost.forms.fields import FIELDS, Field, Kind, Problems, Typed
from roost.forms.placeholders import PLACEHOLDER, Placeholders, macros_defined
from roost.forms.shell import shell_only, split_words
from roost.forms.sweep import Sweep
from roost.operations.submitting import image_command
from roostd.errors import RoostError
from roostd.lang import classad, units
from roostd.lang.submit.queue import MAX_JOBS

SWEEP_COMMENT = "# Sweep: "
QUEUE = re.compile(r"^[ \t]*queue\b(?![ \t]*=)", re.M | re.I)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_UNITS = {Kind.MEGABYTES: units.MB, Kind.KILOBYTES: units.KB}
_SIZES = (("GB", units.GB), ("MB", units.MB), ("KB", units.KB))


class Plan(NamedTuple):
    typed: Typed  # for `FIELDS`
    sweep: Sweep
    base: Path  # where relative paths start
    echoes: dict[str, str]  # how the sweep was understood, by field
    optional: frozenset[str] = frozenset()  # variables whose empty value is no argument at all


class SubmitFile(NamedTuple):
    text: str
    jobs: int | None  # of the whole file, even if `text` is cut short; None if the other lines queue them
    field_of_line: list[str]  # as far as the `queue` statement
    echoes: dict[str, str]  # how a field was understood
    warnings: dict[str, str]

    def field_at(self, line: int | None) -> str:
        return self.field_of_line[min(line, len(self.field_of_line)) - 1] if line else ""


def working_folder(typed: Typed, base: Path) -> Path:
    """Where the form's file names start, unless that differs from job to job."""
    folder = typed.get("folder", "").strip()
    return base if PLACEHOLDER.search(folder) else base / os.path.expanduser(folder)


def write(plan: Plan, rows: int | None = None) -> SubmitFile:
    """With `rows`, only so many of a sweep's are written. Raises `Problems`."""
    return _Writer(plan).write(rows)


class _Writer:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._typed = {key: plan.typed.get(key, "").strip() for key in FIELDS}
        self._other = self._typed["other"]
        self._set_elsewhere = macros_defined(self._other)
        self._names = Placeholders(plan.sweep, self._other, plan.optional)
        self._environment: list[str] = []  # typed before the program
        self._copies = 1
        self._echoes = dict(plan.echoes)
        self._warnings: dict[str, str] = {}

    def write(self, rows: int | None) -> SubmitFile:
        lines: list[tuple[str, str]] = []
        problems: dict[str, str] = {}
        for field in FIELDS.values():
            try:
                lines += [(field.key, line) for line in self._lines(field, self._typed[field.key])]
            except RoostError as error:
                problems[field.key] = str(error)
        if problems:
            raise Problems(problems)
        queue = "" if QUEUE.search(self._other) else self._queue(rows)
        lines[:0] = [("sweep", line) for line in self._names.constants()]
        lines[:0] = [("", line) for line in helpers_for("".join(line for _, line in lines) + queue)]
        if unused := self._names.unused():
            self._warnings["sweep"] = f"Nothing uses {unused[0]}. Write {{{unused[0]}}} in the command."
        fields = [key for key, line in lines for _ in line.split("\n")]
        text = "".join(f"{line}\n" for _, line in lines) + queue
        jobs = self._plan.sweep.count * self._copies if queue else None
        return SubmitFile(text, jobs, [*fields, "sweep" if queue else "other"], self._echoes, self._warnings)

    def _lines(self, field: Field, text: str) -> Iterator[str]:
        if field.kind not in (Kind.LINES, Kind.SWEEP, Kind.EXPRESSION) and (
            name := self._names.unknown(text)
        ):
            self._warnings[field.key] = f"{{{name[0]}}} is not a variable of the sweep, so it stays as it is."
        if field.key in ("sweep", "copies") and text and QUEUE.search(self._other):
            raise RoostError("Other lines has a queue statement. Delete that, or empty this field.")
        if field.kind is Kind.COMMAND:
            yield from self._command(text)
        elif field.kind is Kind.ENVIRONMENT:
            yield from self._variables([*split_words(text), *self._environment])
        elif field.kind is Kind.SWEEP:
            self._check_count()
        elif not text:
            return
        elif field.key == "copies":
            self._copies = _whole_number(text, least=1)
            self._check_count()
        elif field.kind is Kind.LINES:
            yield text
        elif field.kind is Kind.NODES:
            yield from self._nodes(field, text)
        elif field.kind is Kind.IMAGE:
            image = os.path.expanduser(text)
            command = image_command(image, working_folder(self._typed, self._plan.base))
            yield self._setting(command, self._names.value(image))
        else:
            yield self._setting(field.sets, self._value(field, text))

    def _setting(self, command: str, value: str) -> str:
        if command in self._set_elsewhere:
            raise RoostError(f"Other lines sets {command} too. Delete that, or empty this field.")
        return f"{command} = {value}"

    def _value(self, field: Field, text: str) -> str:
        if field.kind is Kind.PATH:
            text = os.path.expanduser(text)
        elif self._names.varies(text):
            pass  # each job's value is checked when the file is read
        elif field.kind is Kind.COUNT:
            text = str(_whole_number(text, least=int(field.example)))
        elif field.kind is Kind.EXPRESSION:
            classad.parse(text)
        elif unit := _UNITS.get(field.kind):
            size = units.parse_size(text, unit) * unit
            self._echoes[field.key] = units.format_size(size)
            name, unit = next((name, each) for name, each in _SIZES if size % each == 0)
            text = f"{size // unit}{name}"
        return self._names.value(text)

    def _nodes(self, field: Field, text: str) -> Iterator[str]:
        """Other lines may choose the universe, such as mpi. Else one node is an ordinary job."""
        if "universe" not in self._set_elsewhere:
            if text == field.example:
                return
            yield "universe = parallel"
        yield self._setting(field.sets, self._names.value(text))

    def _command(self, text: str) -> Iterator[str]:
        words = split_words(text)
        while words and _ASSIGNMENT.match(words[0]):
            self._environment.append(words.pop(0))
        if not text and (self._other or self._typed["image"]):
            return  # the submit language says so if they name no program either
        if not words or not words[0]:
            raise RoostError("Type a program and its arguments.")
        program, *arguments = words
        stem = re.sub(r"[^\w-]+", "_", PLACEHOLDER.sub("", Path(program).stem)).strip("_-")
        self._names.name_program(stem[:40] or "job")
        self._warn_of_shell_habits(text, words)
        found = self._installed(program)
        yield self._setting("executable", self._names.value(found or self._in_folder(program)))
        if arguments:
            yield self._setting("arguments", self._names.words(arguments))
        if found and "transfer_executable" not in self._set_elsewhere:
            yield "transfer_executable = false"  # an installed program may not work as a lone copy

    def _installed(self, program: str) -> str | None:
        if "/" in program:
            return None
        if self._typed["image"]:
            return program  # it is looked for on the image's PATH
        found = shutil.which(program)
        return found and os.path.abspath(found)

    def _in_folder(self, program: str) -> str:
        path = os.path.join(os.path.expanduser(self._typed["folder"]), program)
        if "/" not in program and not self._names.varies(path) and not os.path.exists(self._plan.base / path):
            raise RoostError(f"There is no program {program} on PATH or in this folder.")
        return path

    def _warn_of_shell_habits(self, text: str, words: list[str]) -> None:
        if habit := shell_only(text):
            advice = (
                "Write {job} for the job's number" if "(proc" in habit.lower() else "Use sh -c '…' for that"
            )
            self._warnings["command"] = f"{habit} is passed as it is, not expanded. {advice}."
        is_script = len(words) > 2 and words[0].endswith("sh") and words[1] == "-c"
        if is_script and (names := self._names.unsafe_in_a_script(words[2])):
            fix = f"""sh -c '… "$1" …' sh {{{names[0]}}}"""
            self._warnings["command"] = f"The shell would run a value of {names[0]} as code. Write {fix}"

    def _variables(self, words: list[str]) -> Iterator[str]:
        for word in words:
            if not _ASSIGNMENT.match(word):
                raise RoostError(f"{word} is not NAME=value. Put quotes around a value with spaces.")
        if words:
            yield self._setting("environment", self._names.words(words))

    def _check_count(self) -> None:
        if (jobs := self._plan.sweep.count * self._copies) > MAX_JOBS:
            raise RoostError(f"That makes {jobs:,} jobs, and the limit for one submit is {MAX_JOBS:,}.")

    def _queue(self, most: int | None) -> str:
        statement = "queue" if self._copies == 1 else f"queue {self._copies}"
        names, rows = self._names.table(most)
        sweep = " ".join(self._typed["sweep"].splitlines())
        comment = f"{SWEEP_COMMENT}{sweep}\n" if sweep and not sweep.endswith("\\") else ""
        if not names:
            return f"{comment}{statement}\n"
        return "".join(
            [f"{comment}{statement} {', '.join(names)} from (\n", *(f"  {r}\n" for r in rows), ")\n"]
        )


def _whole_number(text: str, least: int) -> int:
    if not re.fullmatch("[0-9]{1,12}", text) or int(text) < least:
        raise RoostError(f"Write a whole number, {least} or more.")
    return int(text)
