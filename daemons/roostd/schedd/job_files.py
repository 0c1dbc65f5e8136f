"""The submit side of a sandbox's transfers.

Outputs are staged in a hidden folder and then renamed into place, so each appears whole or not at all.
Every step can be repeated, and none needs anything remembered from before a restart. A step that does not
find what the earlier ones left asks for everything again.
"""

from __future__ import annotations

import errno
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from roostd.ads import flag_of, items_of, text_of
from roostd.errors import RoostError
from roostd.lang.classad import Ad
from roostd.shell.files import CHUNK_BYTES, open_regular, remove_tree
from roostd.shell.manifest import FOLDER, Entry, arrival_name, stays_inside, tool_inputs, walk
from roostd.shell.room import sync_folder
from roostd.wire.framing import Message
from roostd.wire.runs import OUTPUT_LOST, STREAM_FILES

ATTRIBUTES = (  # all that is read of a job
    *("QDate", "Iwd", "Cmd", "In", "Out", "Err", "TransferExecutable", "PreserveRelativePaths"),
    *("TransferInput", "TransferOutput", "TransferOutputRemaps"),
    *("JarFiles", "ContainerImage", "DockerImage", "TransferContainer"),
)
_UNESCAPED = r"(?<!\\){}"


class Move(NamedTuple):
    staged: str
    destination: str


class JobFiles:
    """Where the files of one run of a job are on this host."""

    def __init__(self, job: Ad, run: str, spool: Path) -> None:
        self._job = job
        self._folder = text_of(job, "Iwd", "/")
        self._run, self._spool = run, spool
        self._staging, self._spooled_staging = self._stagings(run)
        self._copies: set[str] = set()  # beside destinations on other file systems
        self._remaps = _remaps(job)
        self._inputs: list[Entry] | None = None

    def stream_path(self, attribute: str) -> str:
        return os.path.join(self._folder, text_of(self._job, attribute) or os.devnull)

    def list_inputs(self) -> Message:
        job = self._job
        entries: list[Entry] = []
        program = text_of(job, "Cmd") if flag_of(job, "TransferExecutable", default=True) else ""
        stdin = "" if self.stream_path("In") == os.devnull else text_of(job, "In")
        keep_folders = flag_of(job, "PreserveRelativePaths")
        for listed in items_of(job, "TransferInput"):
            if "://" not in listed:
                entries += walk(os.path.join(self._folder, listed), arrival_name(listed, keep_folders))
        for listed in tool_inputs(job):
            if "://" not in listed:
                entries += walk(os.path.join(self._folder, listed), os.path.basename(listed.rstrip("/")))
        if stdin:
            entries += walk(os.path.join(self._folder, stdin), os.path.basename(stdin))
        if program:
            found = next(walk(os.path.join(self._folder, program), os.path.basename(program)))
            entries.append(found._replace(mode=found.mode | 0o700))
        self._inputs = list({entry.name: entry for entry in entries}.values())
        return {
            "entries": [(entry.name, entry.mode, entry.size) for entry in self._inputs],
            "program": os.path.basename(program),
            "stdin": os.path.basename(stdin),
        }

    def read_input(self, index: int, offset: int) -> Message:
        if self._inputs is None:
            self.list_inputs()
        entry = (self._inputs or [])[index]
        with open(open_regular(entry.path, os.O_RDONLY), "rb", buffering=0) as file:
            return {"data": os.pread(file.fileno(), min(CHUNK_BYTES, entry.size - offset), offset)}

    def stream_output(self, attribute: str, offset: int, data: bytes) -> None:
        _write(self.stream_path("Err" if attribute == "Err" else "Out"), offset, data)

    def stage_output(self, index: int, offset: int, data: bytes) -> None:
        staged = self._staged(index)
        if not offset:
            os.makedirs(os.path.dirname(staged), exist_ok=True)
        elif _size(staged) < offset:
            raise RoostError(OUTPUT_LOST)
        _write(staged, offset, data)

    def prepare(self, entries: list[tuple[str, int, int]]) -> Message:
        """Do all that is slow or may fail, so that only renames are left."""
        moves = []
        for index, (name, mode, size) in enumerate(entries):
            if not stays_inside(name):
                raise RoostError(f"{name} is outside the sandbox.")
            staged, destination = self._staged(index), self._destination(name, size)
            if size == FOLDER:
                os.makedirs(destination, exist_ok=True)
            elif _size(staged) != size:
                raise RoostError(OUTPUT_LOST)
            elif os.path.isdir(destination):
                raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), destination)
            elif os.path.isfile(destination) or not os.path.exists(destination):  # never replace /dev/null
                moves.append(self._ready(index, destination, mode))
        return {"moves": moves}

    def place(self, moves: list[Move]) -> None:
        if any(_size(staged) < 0 for staged, _ in moves):
            raise RoostError(OUTPUT_LOST)
        for staged, destination in moves:
            os.replace(staged, destination)
        for folder in {os.path.dirname(destination) for _, destination in moves}:
            with suppress(OSError):  # not every file system can, and a folder need not be readable
                sync_folder(folder)  # or a power cut could leave a job that has completed with no results
        self._copies.clear()
        self.clean_up()

    def clean_up(self) -> None:
        """Also after the run before, whose own clean-up a crash may have cut off."""
        before = re.sub(r"(?<=#)\d+", lambda number: str(int(number[0]) - 1), self._run)
        earlier = () if "#0" in before else self._stagings(before)
        for path in (self._staging, self._spooled_staging, *self._copies, *earlier):
            remove_tree(path)

    def _stagings(self, run: str) -> tuple[str, str]:
        beside = os.path.join(self._folder, f".roost-{run}-{self._job['QDate']}.part")
        return beside, str(self._spool / f"{run}.part")

    def _staged(self, index: int) -> str:
        """Chunks are not synced, so those from before a power cut are not to be trusted."""
        folder = self._staging if os.access(self._folder, os.W_OK) else self._spooled_staging
        return os.path.join(folder, f"{int(index)}.{_boot()}")

    def _ready(self, index: int, destination: str, mode: int) -> Move:
        staged, folder = self._staged(index), os.path.dirname(destination)
        os.makedirs(folder, exist_ok=True)
        if os.stat(staged).st_dev != os.stat(folder).st_dev:
            import shutil

            copy = os.path.join(folder, f"{os.path.basename(self._staging)}{index}")
            self._copies.add(copy)
            try:
                staged = shutil.copyfile(staged, copy)
            except OSError:
                remove_tree(copy)  # it would keep a full disk full
                raise
        with open(staged, "rb") as file:
            os.fchmod(file.fileno(), mode & 0o777)
            os.fsync(file.fileno())
        return Move(staged, destination)

    def _destination(self, name: str, size: int) -> str:
        for attribute, stream_name in STREAM_FILES.items():
            if name == stream_name:
                return os.path.realpath(self.stream_path(attribute))
        source = next((p for p in (name, *map(str, Path(name).parents)) if p in self._remaps), None)
        if source is None:
            return os.path.realpath(os.path.join(self._folder, name))
        target = os.path.join(self._folder, self._remaps[source])
        if source == name and size != FOLDER and (target.endswith("/") or os.path.isdir(target)):
            return os.path.realpath(os.path.join(target, os.path.basename(name)))
        return os.path.realpath(os.path.join(target, os.path.relpath(name, source)))


def _write(path: str, offset: int, data: bytes) -> None:
    with open(open_regular(path, os.O_WRONLY | os.O_CREAT | (0 if offset else os.O_TRUNC)), "wb") as file:
        file.seek(offset)
        file.write(data)


def _size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except FileNotFoundError:
        return -1


@cache
def _boot() -> str:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    return ""


def _remaps(job: Ad) -> dict[str, str]:
    """From `"a = b; c = d"`, in which a backslash escapes either sign."""
    remaps = {}
    for pair in re.split(_UNESCAPED.format(";"), text_of(job, "TransferOutputRemaps")):
        sides = [
            re.sub(r"\\([;=])", r"\1", side.strip())
            for side in re.split(_UNESCAPED.format("="), pair, maxsplit=1)
        ]
        if len(sides) == 2:
            remaps[os.path.normpath(sides[0])] = sides[1]
    # A remap may name a file as it is in the sandbox, or as it arrives.
    keep_folders = flag_of(job, "PreserveRelativePaths")
    for listed in items_of(job, "TransferOutput"):
        if (target := remaps.get(os.path.normpath(listed))) is not None:
            remaps.setdefault(arrival_name(listed, keep_folders), target)
    return remaps
