"""A backup's file: a ZIP archive of `backup.json` and a member PART/NAME for each file."""

from __future__ import annotations

import json
import shutil
import time
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from roostd import __version__
from roostd.backup.parts import PARTS, automatic_backups, backup_folder
from roostd.errors import RoostError
from roostd.layout import Layout
from roostd.settings import Settings

FORMAT = 1
_MANIFEST = "backup.json"
_MOST_MANIFEST_BYTES = 1 << 16
_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError)


class Backup(NamedTuple):
    path: Path
    host: str
    made: float
    members: list[str]

    @property
    def parts(self) -> list[str]:
        return [part for part in PARTS if any(name.startswith(f"{part}/") for name in self.members)]

    @property
    def when(self) -> str:
        return time.strftime("%F %H:%M", time.localtime(self.made))

    def extract(self, member: str, to: IO[bytes]) -> None:
        with _opened(self.path) as archive, archive.open(member) as source:
            shutil.copyfileobj(source, to)


def write(file: IO[bytes], host: str, made: float, members: Mapping[str, Path]) -> None:
    manifest = {"version": FORMAT, "release": __version__, "host": host, "made": made, "files": [*members]}
    with zipfile.ZipFile(
        file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=2))
        for name, path in members.items():
            archive.write(path, name)


def read(path: Path) -> Backup:
    try:
        with _opened(path) as archive, archive.open(_MANIFEST) as file:
            manifest = json.loads(file.read(_MOST_MANIFEST_BYTES))
            if manifest["version"] > FORMAT:
                raise RoostError(
                    f"{path} is a backup in format {manifest['version']}, and this Roost reads up to "
                    f"{FORMAT}. Upgrade Roost."
                )
            members = [archive.getinfo(name).filename for name in manifest["files"]]
            return Backup(path, str(manifest["host"]), float(manifest["made"]), members)
    except OSError as error:
        raise RoostError(f"Cannot read {path}: {error.strerror}.") from None


def readable_backups(folder: Path) -> Iterator[Backup]:
    """Of the automatic ones, the newest first."""
    for path in automatic_backups(folder):
        with suppress(RoostError):
            yield read(path)


def newest_with(folder: Path, part: str) -> Backup | None:
    return next((backup for backup in readable_backups(folder) if part in backup.parts), None)


def way_back(layout: Layout, settings: Settings, part: str) -> str:
    """What to do about a damaged database."""
    where = f" as root on {settings.host}" if layout.is_shared else ""
    command = f"roost restore --only {part}"
    if backup := newest_with(backup_folder(layout, settings), part):
        return f"To go back to the backup of {backup.when}, {backup.path}, run `{command}`{where}."
    return (
        f"No automatic backup was found. Run `{command} FILE`{where} with a backup of your own, "
        f"or `{command} --empty` to go on without what it held."
    )


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except _FAULTS as error:
        raise RoostError(f"{path} is damaged, or is not a backup of Roost's: {error}.") from None
