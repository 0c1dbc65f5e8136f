"""Reads the versioned TOML files that users write for the console."""

from __future__ import annotations

from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from roost.files import check_version, read_toml
from roostd.errors import SourceError
from roostd.lang.text import read_text

VERSION = 1


class TomlFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.values = _lower_keys(read_toml(path, version=VERSION))
        check_version(self.values.pop("version", VERSION), VERSION, path)

    def fault(self, name: str, message: str) -> SourceError:
        """An error at the line that sets `name`."""
        for number, line in enumerate(read_text(self._path).lower().split("\n"), 1):
            if line.partition("=")[0].strip(" \t[]\"'") == name:
                return SourceError(message, str(self._path), number)
        return SourceError(message, str(self._path))

    def table(self, name: str) -> dict[str, Any]:
        table = self.values.get(name, {})
        if not isinstance(table, dict):
            raise self.fault(name, f"{name} must be a table. Write [{name}] on a line of its own.")
        return table

    def check_name(self, name: str, known: Collection[str], kind: str) -> None:
        if name not in known:
            close = get_close_matches(name, known, 1)
            advice = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(list(known)[:12])}."
            raise self.fault(name, f"There is no {kind} called {name}. {advice}")


def _lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): _lower_keys(each) if isinstance(each, dict) else each for key, each in table.items()}
