"""The files that hold the settings made by command rather than with an editor."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from roostd.errors import RoostError, SourceError
from roostd.lang.text import read_text
from roostd.layout import Layout
from roostd.settings import FORMAT, Settings, load_config

HEADER = f"# Written by Roost, and read after roost.conf.\nROOST_SETTINGS_FORMAT = {FORMAT}\n"
_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)


def store(layout: Layout, name: str, value: str | None, target: Path | None = None) -> Settings:
    """Set a name, or with None forget it, in one of the layout's files: by default this host's."""
    return store_all(layout, {name: value}, target)


def store_all(layout: Layout, changes: Mapping[str, str | None], target: Path | None = None) -> Settings:
    """The same for several names, which take effect together or not at all."""
    target = target or layout.set_file
    for name, value in changes.items():
        _check_form(name, value)
    # A value that builds on itself needs the earlier lines to stay.
    replaced = [name for name, value in changes.items() if f"$({name.lower()}" not in (value or "").lower()]
    added = [f"{name} = {value.strip()}" for name, value in changes.items() if value is not None]
    contents = {target: _without(target, replaced) + added}
    if target != layout.up_file and layout.up_file.exists():
        contents[layout.up_file] = _without(layout.up_file, changes)
    return replace_if_sound(layout, contents, changes)


def replace_if_sound(layout: Layout, contents: dict[Path, list[str]], names: Iterable[str] = ()) -> Settings:
    """Gives the files these lines only if the whole configuration, and `names` in it, can then be read."""
    drafts = {path: path.with_name(f".{path.name}.new") for path in contents}
    try:
        for path, draft in drafts.items():
            _write(draft, contents[path])
        config = Settings(load_config(layout, drafts)).check_every_daemon().config
        for name in names:
            config.get(name)
        for path, draft in drafts.items():
            draft.replace(path)
    except SourceError as error:
        drafted = error.source in map(str, drafts.values())
        raise RoostError(f"{error.message if drafted else error} Nothing was changed.") from None
    except OSError as error:
        raise RoostError(
            f"Cannot write {next(iter(contents))}: {error.strerror}. Nothing was changed."
        ) from None
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    return Settings.load(layout)


def _check_form(name: str, value: str | None) -> None:
    if not _NAME.fullmatch(name) or name.upper() == "ROOST_SETTINGS_FORMAT":
        raise RoostError(f"{name!r} is not a setting's name. Use letters, digits, _ and dots.")
    if value is not None and (len(value.strip().splitlines()) > 1 or value.rstrip().endswith("\\")):
        raise RoostError(f"The value of {name} must be one line, and must not end with a backslash.")


def _without(path: Path, names: Iterable[str]) -> list[str]:
    lines = read_text(path).splitlines() if path.exists() else HEADER.splitlines()
    unwanted = {name.lower() for name in names}
    return [line for line in lines if line.partition("=")[0].strip().lower() not in unwanted]


def _write(path: Path, lines: list[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", errors="surrogateescape") as file:
        file.writelines(f"{line}\n" for line in lines)
        file.flush()
        os.fsync(file.fileno())
