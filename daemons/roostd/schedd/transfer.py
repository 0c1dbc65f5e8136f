"""The submit side of a sandbox's transfers.

Outputs are staged in a hidden folder and then renamed into place, so each appears whole or not at all.
Every step can be repeated, and none needs anything remembered from before a restart.
"""

from __future__ import annotations

import asyncio
import errno
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from roostd.ads import flag_of, items_of, text_of
from roostd.errors import RoostError
from roostd.lang.classad import Ad
from roostd.schedd.jobs import Job
from roostd.shell.files import CHUNK_BYTES, open_regular, remove_tree
from roostd.shell.manifest import FOLDER, Entry, arrival_name, stays_inside, walk
from roostd.wire.framing import Message
from roostd.wire.link import Link
from roostd.wire.runs import STREAM_FILES

Result = TypeVar("Result")

_UNESCAPED = r"(?<!\\){}"


class Move(NamedTuple):
    staged: str
    destination: str


class JobFiles:
    """Where one job's files are on this host."""

    def __init__(self, job: Ad, spool: Path) -> None:
        self._job = job
        self._folder = text_of(job, "Iwd", "/")
        name = f"{job['ClusterId']}.{job['ProcId']}"
        self.saved = str(spool / "jobs" / name)  # what an evicted run left for the next
        self._spooled_staging = f"{self.saved}.part"
        self._staging = os.path.join(self._folder, f".roost-{name}-{job['QDate']}.part")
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
            if "://" in listed:
                raise RoostError(f"{listed} is a URL, and this pool transfers only files.")
            entries += walk(os.path.join(self._folder, listed), arrival_name(listed, keep_folders))
        if stdin:
            entries += walk(os.path.join(self._folder, stdin), os.path.basename(stdin))
        if program:
            found = next(walk(os.path.join(self._folder, program), os.path.basename(program)))
            entries.append(found._replace(mode=found.mode | 0o700))
        saved = list(walk(self.saved, "")) if os.path.isdir(self.saved) else []
        self._inputs = list({entry.name: entry for entry in entries + saved}.values())
        return {
            "entries": [(entry.name, entry.mode, entry.size) for entry in self._inputs],
            "saved": [entry.name for entry in saved],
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
        _write(self.stream_path(attribute), offset, data)

    def stage_output(self, index: int, offset: int, final: bool, data: bytes) -> None:
        os.makedirs(self._staging_folder(final), exist_ok=True)
        _write(os.path.join(self._staging_folder(final), str(int(index))), offset, data)

    def prepare(self, entries: list[tuple[str, int, int]], final: bool) -> list[Move]:
        """Do all that is slow or may fail, so that only renames are left."""
        moves = []
        for index, (name, mode, size) in enumerate(entries):
            if not stays_inside(name):
                raise RoostError(f"{name} is outside the sandbox.")
            staged = os.path.join(self._staging_folder(final), str(index))
            destination = self._destination(name, size) if final else os.path.join(self.saved, name)
            if size == FOLDER:
                os.makedirs(destination, exist_ok=True)
            elif os.path.exists(staged):
                if os.path.isdir(destination):
                    raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), destination)
                if os.path.isfile(destination) or not os.path.exists(destination):  # never replace /dev/null
                    moves.append(_ready(staged, destination, mode))
            elif not os.path.exists(destination):  # else it was renamed just before a restart
                raise RoostError(f"{name} was lost on its way to {destination}.")
        return moves

    def clean_up(self, saved_too: bool) -> None:
        for folder in (self._staging, self._spooled_staging, *([self.saved] if saved_too else [])):
            remove_tree(folder)

    def _staging_folder(self, final: bool) -> str:
        return self._staging if final and os.access(self._folder, os.W_OK) else self._spooled_staging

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


class Transfers:
    """The requests of starters. Disks are slow, so the work is done in threads."""

    def __init__(self, spool: Path, current_job: Callable[[str], Job | None]) -> None:
        self._spool, self._current_job = spool, current_job
        self._open: dict[Job, JobFiles] = {}

    async def list_inputs(self, _: Link, run: str) -> Message:
        return await self._do(self._files(run).list_inputs)

    async def read_input(self, _: Link, run: str, index: int, offset: int) -> Message:
        return await self._do(self._files(run).read_input, index, offset)

    async def stream_output(self, _: Link, run: str, attribute: str, offset: int, data: bytes) -> None:
        if attribute in STREAM_FILES:
            await self._do(self._files(run).stream_output, attribute, offset, data)

    async def stage_output(
        self, _: Link, run: str, index: int, offset: int, final: bool, data: bytes
    ) -> None:
        await self._do(self._files(run).stage_output, index, offset, final, data)

    async def commit_outputs(
        self, _: Link, run: str, entries: list[tuple[str, int, int]], final: bool
    ) -> None:
        moves = await self._do(self._files(run).prepare, entries, final)
        self._files(run)  # a run that was superseded meanwhile must not overwrite anything
        with _reporting():
            for move in moves:
                os.replace(*move)

    def close(self, job: Job, for_good: bool) -> None:
        (self._open.pop(job, None) or JobFiles(job.matched_ad(), self._spool)).clean_up(saved_too=for_good)

    def _files(self, run: str) -> JobFiles:
        if (job := self._current_job(run)) is None:
            raise RoostError("This run has been given up.")
        if job not in self._open:
            self._open[job] = JobFiles(job.matched_ad(), self._spool)
        return self._open[job]

    async def _do(self, work: Callable[..., Result], *arguments: object) -> Result:
        with _reporting():
            return await asyncio.to_thread(work, *arguments)


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RoostError(
            f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
        ) from None


def _write(path: str, offset: int, data: bytes) -> None:
    with open(open_regular(path, os.O_WRONLY | os.O_CREAT | (0 if offset else os.O_TRUNC)), "wb") as file:
        file.seek(offset)
        file.write(data)


def _ready(staged: str, destination: str, mode: int) -> Move:
    folder, name = os.path.split(destination)
    os.makedirs(folder, exist_ok=True)
    if os.stat(staged).st_dev != os.stat(folder).st_dev:
        import shutil

        staged = shutil.copyfile(staged, os.path.join(folder, f".{name}.roost-part"))
    with open(staged, "rb") as file:
        os.fchmod(file.fileno(), mode & 0o777)
        os.fsync(file.fileno())
    return Move(staged, destination)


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
