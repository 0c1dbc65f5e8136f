"""This computer's record of an upload. It, and not the host, decides where results may be written."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from roost.files import check_version, write_whole
from roost.folders import state_folder
from roostd.errors import RoostError, SourceError

KEEP_DAYS = 14  # after the last of an upload's results was fetched
_FORMAT = 1


@dataclass
class Receipt:
    """Paths are this computer's. The host has each of them under `root`."""

    name: str
    pool: str
    root: str
    places: list[str] = field(default_factory=list)  # results may land at or under these
    sent: dict[str, list[int]] = field(default_factory=dict)  # size and time on the host; [] of a folder
    fetched: dict[str, list[int]] = field(default_factory=dict)  # the same, of the results that are here
    logs: dict[str, int] = field(default_factory=dict)  # how many bytes of each event log are here already
    all_fetched: bool = False

    @classmethod
    def load(cls, name: str) -> Receipt | None:
        path = _path(name)
        if not re.fullmatch(r"[\w-]+", name) or not path.exists():
            return None
        try:
            fields = json.loads(path.read_bytes())
            check_version(fields.pop("version"), _FORMAT, path)
            return cls(**fields)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise SourceError("this record of an upload is damaged.", str(path)) from None

    def rename(self, old: str, new: str) -> None:
        """For a part of the results' names that was not known until the jobs were queued."""
        self.places = [place.replace(old, new) for place in self.places]
        self.logs = {name.replace(old, new): known for name, known in self.logs.items()}
        self.save()

    def save(self) -> None:
        write_whole(_path(self.name), json.dumps({"version": _FORMAT, **asdict(self)}))

    def delete(self) -> None:
        _path(self.name).unlink(missing_ok=True)


def expired(pool: str) -> Iterator[Receipt]:
    for path in _folder().glob("*.json"):
        with suppress(OSError, RoostError):  # another process's doing, or a newer Roost's
            old = time.time() - path.stat().st_mtime > KEEP_DAYS * 86400
            if old and (receipt := Receipt.load(path.stem)) and receipt.all_fetched and receipt.pool == pool:
                yield receipt


def _folder() -> Path:
    return state_folder() / "receipts"


def _path(name: str) -> Path:
    return _folder() / f"{name}.json"
