"""Configuration files: one root file, the local files that it names, and macros that are expanded late."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from roostd.lang.config.local import LocalFiles
from roostd.lang.macros import computer
from roostd.lang.macros.expander import Expander, Scope
from roostd.lang.macros.lines import trailing_comment
from roostd.lang.macros.reader import Reader
from roostd.lang.macros.table import Macro as Definition
from roostd.lang.macros.table import Macros, Notice
from roostd.lang.macros.varying import render
from roostd.lang.text import read_text

if TYPE_CHECKING:
    from pathlib import Path

__all__ = ["DEFAULT_SOURCE", "Config", "Definition"]

DEFAULT_SOURCE = "default"
# HTCondor's own, which the policies of its manual and of sites are written with.
_PREDEFINED = {
    "minute": "60",
    "hour": "3600",
    "statetimer": "(time() - EnteredCurrentState)",
    "activitytimer": "(time() - EnteredCurrentActivity)",
    "iswindows": "false",
}


class Config:
    def __init__(self, macros: Macros, scope: Scope, warnings: Sequence[Notice]) -> None:
        self._macros = macros
        self._scope = scope
        self.warnings = warnings  # `warning :` statements, and comments that became part of a value

    @classmethod
    def load(
        cls,
        path: Path,
        *,
        defaults: Mapping[str, str] = {},
        overrides: Sequence[Path] = (),
        environ: Mapping[str, str] | None = None,
    ) -> Config:
        """Reads `path`, then the local files that it names, then those of `overrides` that exist."""
        root = os.path.dirname(os.path.abspath(path))
        macros, scope = _defined(defaults, root, os.environ if environ is None else environ)
        reader = Reader(macros, scope)
        local_files = LocalFiles(reader)
        for file in (path, *filter(os.path.exists, overrides)):
            reader.read(read_text(file), str(file))
            local_files.read_new()
        for macro in macros:
            if problem := trailing_comment(macro.text):
                reader.notices.append(macro.value.notice(f"{macro.name}: {problem}"))
        return cls(macros, scope, reader.notices)

    @classmethod
    def of(cls, definitions: Mapping[str, str]) -> Config:
        """For another host's settings. The files and commands that they name are not this computer's."""
        return cls(*_defined(definitions, "", {}), [])

    def get(self, name: str, prefixes: Sequence[str] = ()) -> str | None:
        """The expanded value, or None if it is undefined or empty. `PREFIX.NAME` wins over `NAME`."""
        return render(self._expander(prefixes).value(name) or "", ()) or None

    def definition(self, name: str, prefixes: Sequence[str] = ()) -> Definition | None:
        return self._expander(prefixes).resolve(name)

    def names(self) -> list[str]:
        return [macro.name for macro in self._macros]

    def _expander(self, prefixes: Sequence[str]) -> Expander:
        return Expander(self._scope._replace(prefixes=[prefix.lower() for prefix in prefixes]))


def _defined(definitions: Mapping[str, str], root: str, environ: Mapping[str, str]) -> tuple[Macros, Scope]:
    macros = Macros()
    for name, text in definitions.items():
        macros.define(Definition(name, text, DEFAULT_SOURCE))
    predefined = {**_PREDEFINED, "config_root": root}

    def find(key: str) -> Definition | None:
        if macro := macros.find(key):
            return macro
        text = predefined.get(key) or computer.describe(key)
        return Definition(key.upper(), text, DEFAULT_SOURCE) if text else None

    return macros, Scope(find, environ)
