"""What the console remembers between runs: the theme, and each table's columns and order."""

from __future__ import annotations

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from roost.files import check_version, write_whole
from roostd.errors import RoostError, SourceError
from roostd.lang.text import read_text

VERSION = 1
T = TypeVar("T", str, bool, list[str])


class Preferences:
    """A file that cannot be read is reported once and never overwritten."""

    def __init__(self, path: Path, complain: Callable[[str], None]) -> None:
        self._path = path
        self._complain = complain
        self._writer = ThreadPoolExecutor(1)  # a slow home folder must not hold up the screen
        self._usable = True
        self._values: dict[str, object] = {}
        try:
            self._values = self._read()
        except RoostError as error:
            self._give_up(error)

    def get(self, name: str, default: T) -> T:
        value = self._values.get(name)
        if isinstance(value, list) and not all(isinstance(each, str) for each in value):
            return default
        return value if isinstance(value, type(default)) else default

    def set(self, name: str, value: str | bool | list[str]) -> None:
        self._values[name] = value
        self._writer.submit(self._store, name, value)

    def flush(self) -> None:
        self._writer.submit(lambda: None).result()

    def _store(self, name: str, value: object) -> None:
        try:
            if self._usable:
                stored = self._read()  # another console may have saved since
                write_whole(self._path, json.dumps(stored | {name: value}, indent=2) + "\n")
        except RoostError as error:
            self._give_up(error)

    def _read(self) -> dict[str, object]:
        if not self._path.exists():
            return {"version": VERSION}
        try:
            values = json.loads(read_text(self._path))
        except (ValueError, RecursionError):
            values = None
        if not isinstance(values, dict):
            raise SourceError("this file is damaged. Mend or delete it.", str(self._path))
        check_version(values.get("version", VERSION), VERSION, self._path)
        return values

    def _give_up(self, error: RoostError) -> None:
        self._usable = False
        self._complain(f"{error} Until then, columns and the theme are not remembered.")
