"""Finds and reads the TOML files that describe application forms."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Collection, Mapping
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from roost.files import read_toml
from roost.folders import settings_folder
from roost.forms.application import Application
from roost.forms.fields import FIELDS
from roost.forms.parameters import TYPES, Parameter
from roost.forms.placeholders import PLACEHOLDER
from roost.forms.shell import join_words, split_words
from roost.forms.sweep import RESERVED
from roostd.errors import RoostError, SourceError
from roostd.lang.text import read_text

VERSION = 1
SITE_FOLDER = Path("/etc/roost/forms")
_JOB_KEYS = [key for key in FIELDS if key not in ("command", "sweep")]
_FIELD_KEYS = ("name", "type", "label", "help", "default")


def form_folders(start: Path) -> list[Path]:
    return [start / "forms", settings_folder() / "forms", Path(os.environ.get("ROOST_FORMS") or SITE_FOLDER)]


def find_applications(start: Path) -> dict[str, Application | RoostError]:
    """By file name, each with what is wrong with it if it cannot be read. The nearest folder wins."""
    found: dict[str, Application | RoostError] = {}
    for folder in reversed(form_folders(start)):
        for path in folder.glob("[!.]*.[tT][oO][mM][lL]") if os.access(folder, os.R_OK | os.X_OK) else ():
            try:
                found[path.stem] = read_application(path)
            except RoostError as error:
                found[path.stem] = error
    return dict(sorted(found.items()))


def read_application(path: Path) -> Application:
    top = _Table(read_toml(path, version=VERSION), path, read_text(path).split("\n"))
    top.allow(("version", "title", "help", "command", "job", "field"))
    job = top.table("job")
    job.allow(_JOB_KEYS)
    typed = {key: job.text(key, numbers=True) for key in job.values} | {"command": _command(top)}
    parameters: dict[str, Parameter] = {}
    used = {name.lower() for text in typed.values() for _, name in PLACEHOLDER.findall(text) if name}
    used_by_macro = re.findall(r"\$\((\w+)\)", typed.get("other", "").lower())
    for table in top.tables("field"):
        parameter = _parameter(table)
        name = parameter.name.lower()
        if name in parameters:
            raise table.fault("name", f"two fields are called {parameter.name}.")
        if name not in (*used, *used_by_macro):
            raise table.fault("name", f"nothing uses this field. Write {{{parameter.name}}} in the command.")
        parameters[name] = parameter
    for name in sorted(used - {*parameters, *RESERVED}):
        raise top.fault("command", f"{{{name}}} has no field. Add a [[field]] with that name.")
    title = top.text("title") or path.stem
    return Application(path, title, top.text("help"), typed, tuple(parameters.values()))


def _command(top: _Table) -> str:
    try:
        words = split_words(top.text("command"))
    except SourceError:
        raise
    except RoostError as error:
        raise top.fault("command", str(error)) from None
    if not words:
        raise top.fault("command", 'there is no command. Write, for one, command = "./sim --size {size}".')
    beside = os.path.abspath(os.path.join(top.path.parent, words[0]))
    if "=" not in words[0] and ("/" in words[0] or os.path.isfile(beside)):
        words[0] = beside
    return join_words(words)


def _parameter(table: _Table) -> Parameter:
    name = table.text("name")
    if not re.fullmatch(r"[A-Za-z]\w*", name) or name.lower() in RESERVED:
        raise table.fault(
            "name", f"a field needs a name of letters, digits and _, but not {', '.join(RESERVED)}."
        )
    kind = table.text("type").lower() or ("choice" if "choices" in table.values else "text")
    if kind not in TYPES:
        raise table.fault("type", f"there is no type {kind}. Choose from {', '.join(TYPES)}.")
    table.allow((*_FIELD_KEYS, *TYPES[kind]), f" in a field of type {kind}")
    choices = table.values.get("choices", [])
    if kind == "choice" and not (isinstance(choices, list) and choices and all(map(_scalar, choices))):
        raise table.fault("choices", 'choices must be a list, such as ["fast", "exact"].')
    parameter = Parameter(
        name,
        kind,
        label=table.text("label") or name.replace("_", " ").capitalize(),
        help=table.text("help"),
        default=table.text("default", numbers=True) or ("no" if kind == "boolean" else ""),
        min=table.number("min"),
        max=table.number("max"),
        choices=tuple(map(_scalar, choices)),
        flag=table.text("flag"),
    )
    if parameter.min is not None and parameter.max is not None and parameter.min > parameter.max:
        raise table.fault("min", "min is above max.")
    if len(parameter.flag.split()) > 1:
        raise table.fault("flag", 'flag must be one word, such as "--verbose".')
    if parameter.default and kind != "file":
        try:
            parameter.parse(parameter.default, table.path.parent)
        except RoostError as error:
            raise table.fault("default", f"the default does not fit: {error}") from None
    return parameter


def _scalar(value: object) -> str:
    """As it would be typed; empty for a list or a table."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value) if isinstance(value, str | int | float) else ""


class _Table:
    """Part of a form file, which knows the lines that its keys are on."""

    def __init__(self, values: Mapping[str, Any], path: Path, lines: list[str], first: int = 0) -> None:
        self.values = {key.lower(): value for key, value in values.items()}
        self.path = path
        self._lines = lines
        self._first = first  # the line of its heading

    def fault(self, key: str, message: str) -> SourceError:
        for number, line in enumerate(self._lines[self._first :], self._first + 1):
            if line.partition("=")[0].strip(" \t[]\"'").lower() == key:
                return SourceError(message, str(self.path), number)
            if self._first and line.lstrip().startswith("["):
                break
        return SourceError(message, str(self.path), self._first)

    def allow(self, keys: Collection[str], where: str = "") -> None:
        for key in self.values:
            if key not in keys:
                close = get_close_matches(key, keys, 1, 0.7)
                advice = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(keys)}."
                raise self.fault(key, f"there is no key {key}{where}. {advice}")

    def text(self, key: str, *, numbers: bool = False) -> str:
        value = self.values.get(key, "")
        if not isinstance(value, str) and not (numbers and _scalar(value)):
            raise self.fault(key, f"{key} must be text in quotes{' or a number' * numbers}.")
        return _scalar(value).strip()

    def number(self, key: str) -> Decimal | None:
        value = self.values.get(key)
        if value is None:
            return None
        if type(value) is not int and not (type(value) is float and math.isfinite(value)):
            raise self.fault(key, f"{key} must be a number, without quotes.")
        return Decimal(str(value))

    def table(self, key: str) -> _Table:
        value = self.values.get(key, {})
        if not isinstance(value, dict):
            raise self.fault(key, f"write [{key}] on a line of its own, above its keys.")
        return _Table(value, self.path, self._lines, next(iter(self._headings(key)), 0))

    def tables(self, key: str) -> list[_Table]:
        values = self.values.get(key, [])
        if not isinstance(values, list) or not all(isinstance(value, dict) for value in values):
            raise self.fault(key, f"write [[{key}]], with two brackets, above each {key}.")
        headings = self._headings(key) or [0] * len(values)
        return [
            _Table(each, self.path, self._lines, line) for each, line in zip(values, headings, strict=False)
        ]

    def _headings(self, key: str) -> list[int]:
        heading = re.compile(rf"""\s*\[+[\s"']*{key}[\s"']*\]""", re.I)
        return [number for number, line in enumerate(self._lines, 1) if heading.match(line)]
