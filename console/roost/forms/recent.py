"""The jobs and submit files that a user had in a form lately, newest first."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

from roost.files import check_version, write_whole
from roost.folders import state_folder
from roostd.errors import SourceError
from roostd.lang.text import read_text

VERSION = 1
KEPT = 30


class Recent(NamedTuple):
    time: float
    label: str
    folder: str  # where its relative paths start
    file: str  # a submit file or an application form; empty for a job typed into the general form
    typed: dict[str, str]  # empty for a submit file, which is read anew


def recall() -> list[Recent]:
    path = _path()
    if not path.exists():
        return []
    try:
        stored = json.loads(read_text(path))
        check_version(stored["version"], VERSION, path)
        return [
            Recent(
                float(entry["time"]),
                str(entry["label"]),
                str(entry["folder"]),
                str(entry["file"]),
                {key: str(text) for key, text in entry["typed"].items()},
            )
            for entry in stored["recent"]
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise SourceError("the list of recent jobs is damaged. Delete it.", str(path)) from None


def remember(new: Recent) -> None:
    others = (old for old in recall() if old._replace(time=new.time) != new)
    entries = [entry._asdict() for entry in (new, *others)][:KEPT]
    write_whole(_path(), json.dumps({"version": VERSION, "recent": entries}, indent=1) + "\n")


def _path() -> Path:
    return state_folder() / "recent.json"
