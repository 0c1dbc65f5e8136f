"""A job's private folder, and the transfers into and out of it. One chunk is in memory at a time."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from roostd.ads import flag_of, items_of
from roostd.errors import RoostError
from roostd.jobs import HoldCode
from roostd.lang.classad import Ad
from roostd.shell.files import CHUNK_BYTES, open_regular, read_chunk
from roostd.shell.manifest import FOLDER, Entry, arrival_name, stays_inside, urls_of, walk
from roostd.startd.errands import Errands
from roostd.startd.starter.launch import Paths, Trouble, in_place
from roostd.wire.framing import Message
from roostd.wire.runs import OUTPUT_LOST, STREAM_FILES

SENDING_ATTEMPTS = 5

Stamp = tuple[int, int, int]


class Sandbox:
    def __init__(self, job: Ad, folder: str, call_schedd: Callable[..., Message], errands: Errands) -> None:
        self._job, self._folder, self._call, self._errands = job, folder, call_schedd, errands
        self.traffic = {"BytesRecvd": 0, "BytesSent": 0}
        self._as_received: dict[str, Stamp] = {}
        home = in_place(job)
        self._streams = {  # by attribute; one that is thrown away, or shares the other's file, has no entry
            attribute: os.path.join(folder, STREAM_FILES[attribute])
            for attribute, path in (("Out", home.stdout), ("Err", home.stderr))
            if path != os.devnull and (attribute == "Out" or path != home.stdout)
        }
        stdout = self._streams.get("Out", os.devnull)
        stderr = stdout if home.stderr == home.stdout else self._streams.get("Err", os.devnull)
        self.paths = Paths(folder, home.program, os.devnull, stdout, stderr)
        self._streamed = {name: -1 for name in self._streams if flag_of(job, f"Stream{name}")}  # bytes sent

    def receive(self) -> None:
        with _holding("Cannot transfer the job's input", HoldCode.INPUT_TRANSFER):
            listing = self._call(step="list_inputs")
            for index, (name, mode, size) in enumerate(listing["entries"]):
                self._receive(index, name, mode, size)
            for url in urls_of(self._job):
                self._fetch(url)
            self.take_as_received(os.listdir(self._folder))
        if listing["program"]:
            self.paths = self.paths._replace(program=self._inside(listing["program"]))
        if listing["stdin"]:
            self.paths = self.paths._replace(stdin=self._inside(listing["stdin"]))

    def _receive(self, index: int, name: str, mode: int, size: int) -> None:
        path = self._inside(name)
        os.makedirs(path if size == FOLDER else os.path.dirname(path), exist_ok=True)
        if size == FOLDER:
            return
        with open(path, "wb") as file:
            while file.tell() < size:
                data = self._call(step="read_input", index=index, offset=file.tell())["data"]
                if not data:
                    raise RoostError(f"{name} shrank while it was being sent.")
                self.traffic["BytesRecvd"] += file.write(data)
        os.chmod(path, mode | 0o400)
        _backdate(path)

    def _fetch(self, url: str) -> None:
        from roostd.startd.starter import urls

        path = self._inside(urls.file_name(url))
        urls.fetch(self._job, url, path, self._errands)
        self.traffic["BytesRecvd"] += os.path.getsize(path)
        _backdate(path)

    def stream(self) -> None:
        """Send what has been added to the streams that the job wants to see live."""
        with _holding("Cannot stream the job's output", HoldCode.OUTPUT_TRANSFER):
            for attribute, sent in self._streamed.items():
                size = read_chunk(self._streams[attribute], 0, 0)["size"]
                while sent < size:
                    offset = max(sent, 0)
                    data = read_chunk(self._streams[attribute], offset)["data"]
                    self._call(step="stream_output", attribute=attribute, offset=offset, data=data)
                    sent = self._streamed[attribute] = offset + len(data) if data else size

    def send_results(self, with_files: bool) -> list[str]:
        """Returns those that the job promised and did not make."""
        self.stream()
        with _holding("Cannot transfer the job's output", HoldCode.OUTPUT_TRANSFER):
            entries = self._stream_entries()
            missing = missing_outputs(self._job, self._folder) if with_files else []
            if with_files:
                entries += self._listed_files(missing) if "TransferOutput" in self._job else self._new_files()
            self._send(entries)
        return missing

    def progress(self) -> list[str]:
        """The names that a self-made checkpoint holds, the job's streams among them."""
        names = items_of(self._job, "TransferCheckpoint") or [
            name for name in os.listdir(self._folder) if self._is_new(name, folders=True)
        ]
        return [*names, *map(os.path.basename, self._streams.values())]

    def untouched(self) -> list[str]:
        """The inputs that are still as they came, and so are no results."""
        return [name for name in self._as_received if not self._is_new(name, folders=True)]

    def take_as_received(self, names: Iterable[str]) -> None:
        for name in names:
            with suppress(OSError):
                self._as_received[name] = _stamp(os.stat(self._inside(name)))

    def _stream_entries(self) -> list[Entry]:
        paths = [path for name, path in self._streams.items() if name not in self._streamed]
        return [
            entry for path in filter(os.path.isfile, paths) for entry in walk(path, os.path.basename(path))
        ]

    def _listed_files(self, missing: list[str]) -> list[Entry]:
        keep_folders = flag_of(self._job, "PreserveRelativePaths")
        return [
            entry
            for listed in items_of(self._job, "TransferOutput")
            if listed not in missing
            for entry in walk(os.path.join(self._folder, listed), arrival_name(listed, keep_folders))
            if entry.name not in STREAM_FILES.values()
        ]

    def _new_files(self) -> list[Entry]:
        """As in HTCondor: new and changed files at the top of the sandbox, and no folders."""
        names = [name for name in sorted(os.listdir(self._folder)) if self._is_new(name, folders=False)]
        return [entry for name in names for entry in walk(self._inside(name), name)]

    def _is_new(self, name: str, folders: bool) -> bool:
        with suppress(OSError):
            found = os.stat(self._inside(name))
            wanted = stat.S_ISREG(found.st_mode) or (folders and stat.S_ISDIR(found.st_mode))
            return (
                wanted and name not in STREAM_FILES.values() and _stamp(found) != self._as_received.get(name)
            )
        return False

    def _send(self, entries: list[Entry]) -> None:
        entries = list({entry.name: entry for entry in entries}.values())
        for attempts_left in reversed(range(SENDING_ATTEMPTS if entries else 0)):
            try:
                staged = [(each.name, each.mode, self._stage(n, each)) for n, each in enumerate(entries)]
                self._call(step="commit_outputs", entries=staged)
                return
            except RoostError as error:
                if str(error) != OUTPUT_LOST or not attempts_left:
                    raise

    def _stage(self, index: int, entry: Entry) -> int:
        """Returns the size of what was sent."""
        if entry.size == FOLDER:
            return FOLDER
        with open(open_regular(entry.path, os.O_RDONLY), "rb") as file:
            while True:
                offset = file.tell()
                data = file.read(min(CHUNK_BYTES, entry.size - offset))
                self._call(step="stage_output", index=index, offset=offset, data=data)
                self.traffic["BytesSent"] += len(data)
                if not data or file.tell() >= entry.size:
                    return file.tell()

    def _inside(self, name: str) -> str:
        if not stays_inside(name):
            raise RoostError(f"{name} would be outside the sandbox.")
        return os.path.join(self._folder, name)


def missing_outputs(job: Ad, folder: str) -> list[str]:
    return [
        name for name in items_of(job, "TransferOutput") if not os.path.exists(os.path.join(folder, name))
    ]


def disk_usage_kb(folder: str) -> int:
    total, pending = 0, [folder]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                total += entry.stat(follow_symlinks=False).st_size
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
    return -(-total // 1024)


def _backdate(path: str) -> None:
    """File times tick coarsely, so a job that rewrites an input at once could otherwise leave no trace."""
    os.utime(path, (a_second_ago := time.time() - 1, a_second_ago))


def _stamp(found: os.stat_result) -> Stamp:
    return found.st_ino, found.st_size, found.st_mtime_ns


@contextmanager
def _holding(what: str, code: HoldCode) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = f"{os.path.basename(error.filename)}: " if error.filename else ""
        raise Trouble(f"{what}. {name}{error.strerror}.", code, error.errno or 0) from None
    except RoostError as error:
        raise Trouble(f"{what}. {error}", code) from None
