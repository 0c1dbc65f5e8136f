"""An image as one file: a header, the files of each of its sections, and an end mark.

After the magic and the format's version come records. Each has a CRC-32 of itself and of all before it, so
one that is lost or out of place shows as surely as one that is changed. One chunk is in memory at a time.
"""

from __future__ import annotations

import errno
import json
import os
import stat
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from enum import IntEnum
from typing import Any, BinaryIO, NamedTuple

from roostd.errors import RoostError
from roostd.shell.files import CHUNK_BYTES, remove_tree
from roostd.shell.manifest import stays_inside

MAGIC, VERSION = b"\x89ROOST-IMAGE\r\n", 1
TRANSPARENT, SELF_MADE, STANDALONE = "transparent", "self-made", "standalone"

_START = struct.Struct(f"!{len(MAGIC)}sH")
_RECORD = struct.Struct("!BIQ")  # its type, its length, and where its data belongs in the current file
_CHECKSUM = struct.Struct("!I")
_MAX_RECORD_BYTES = 16 << 20
_NAME_BYTES, _PATH_BYTES = 255, 4095  # Linux's limits
_ZEROS = bytes(CHUNK_BYTES)

# zlib is slower than a network unless the data shrinks a lot. So it gets an allowance of chunks that shrink
# a little, which covers a small image, and after that only those on which it is quick.
_ALLOWANCE_BYTES = 8 << 20
_WORTHWHILE, _QUICK = 0.9, 0.125
_SAMPLES, _SAMPLE_BYTES = 4, 512

Pause = Callable[[], object]  # called between chunks, for the caller to attend to other things


class Damaged(RoostError):
    """The file is not the image that was written."""


class Header(NamedTuple):
    kind: str
    platform: str  # empty if any machine can go on from it
    taken: float
    command: list[str]
    notes: dict[str, Any]  # whatever else its maker needs in order to go on


class _Record(IntEnum):
    HEADER = 1
    ENTRY = 2
    DATA = 3
    DEFLATED = 4
    END = 5


class _Entry(NamedTuple):
    section: str
    name: str
    mode: int  # with the file's type
    modified_ns: int
    size: int
    target: str  # of a symbolic link; for a regular file, the earlier name of which this is a hard link


class Writer:
    """What it writes is no image until `finish`."""

    def __init__(self, file: BinaryIO, header: Header, pause: Pause = lambda: None) -> None:
        self._file, self._pause = file, pause
        self._checksum = 0
        self._allowance = _ALLOWANCE_BYTES
        self._buffer = memoryview(bytearray(CHUNK_BYTES))
        file.write(_START.pack(MAGIC, VERSION))
        self._write(_Record.HEADER, json.dumps(header._asdict()).encode())

    def add(self, section: str, folder: str, names: Iterable[str] | None = None) -> None:
        """All that is in a folder, or just these paths in it. It follows no link, and saves no socket."""
        first_names: dict[tuple[int, int], str] = {}
        for name, found in _walk(folder, os.listdir(folder) if names is None else names):
            path, target = os.path.join(folder, name), ""
            if stat.S_ISLNK(found.st_mode):
                target = os.readlink(path)
            elif stat.S_ISREG(found.st_mode) and found.st_nlink > 1:
                first = first_names.setdefault((found.st_dev, found.st_ino), name)
                target = "" if first == name else first
            entry = _Entry(section, name, found.st_mode, found.st_mtime_ns, found.st_size, target)
            self._write(_Record.ENTRY, json.dumps(entry).encode())
            if stat.S_ISREG(found.st_mode) and not target:
                with _permitted(path, found, stat.S_IRUSR):
                    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                try:
                    self._add_contents(descriptor, found.st_size)
                finally:
                    os.close(descriptor)

    def finish(self) -> None:
        self._write(_Record.END, b"")
        self._file.flush()

    def _add_contents(self, descriptor: int, size: int) -> None:
        for start, end in _extents(descriptor, size):
            for offset in range(start, end, CHUNK_BYTES):
                chunk = self._buffer[: os.preadv(descriptor, [self._buffer[: end - offset]], offset)]
                if _ZEROS.startswith(chunk):
                    self._pause()
                elif self._is_worth_deflating(chunk) and len(small := zlib.compress(chunk, 1)) < len(chunk):
                    self._write(_Record.DEFLATED, small, offset)
                else:
                    self._write(_Record.DATA, chunk, offset)

    def _is_worth_deflating(self, chunk: memoryview) -> bool:
        step = max(len(chunk) // _SAMPLES, _SAMPLE_BYTES)
        sample = b"".join(chunk[at : at + _SAMPLE_BYTES] for at in range(0, len(chunk), step))
        ratio = len(zlib.compress(sample, 1)) / len(sample)
        if _QUICK < ratio < _WORTHWHILE and self._allowance > 0:
            self._allowance -= len(chunk)
            return True
        return ratio <= _QUICK

    def _write(self, kind: _Record, body: bytes | memoryview, offset: int = 0) -> None:
        if len(body) > _MAX_RECORD_BYTES:
            raise OSError(errno.EFBIG, "Too many names for an image's header")
        head = _RECORD.pack(kind, len(body), offset)
        self._checksum = zlib.crc32(body, zlib.crc32(head, self._checksum))
        self._file.write(head + _CHECKSUM.pack(self._checksum))
        self._file.write(body)
        self._pause()


def _walk(folder: str, names: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Each of these once, after the folders that lead to it and before those that are in it."""
    tops = {os.path.normpath(name) for name in names}
    tops = {top for top in tops if tops.isdisjoint(_parents(top))}
    for parent in sorted({parent for top in tops for parent in _parents(top)}):
        yield parent, os.stat(os.path.join(folder, parent))
    pending = sorted(tops, reverse=True)
    with ExitStack() as opened:
        while pending:
            name = pending.pop()
            path = os.path.join(folder, name)
            found = os.lstat(path)
            if stat.S_IFMT(found.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK, stat.S_IFIFO):
                yield name, found
            if stat.S_ISDIR(found.st_mode):
                if not os.access(path, os.R_OK | os.X_OK):
                    opened.enter_context(_permitted(path, found, stat.S_IRUSR | stat.S_IXUSR))
                pending += [f"{name}/{child}" for child in sorted(os.listdir(path), reverse=True)]


def _parents(name: str) -> list[str]:
    return [name[:at] for at, letter in enumerate(name) if letter == "/"]


@contextmanager
def _permitted(path: str, found: os.stat_result, bits: int) -> Iterator[None]:
    """A job may shut even its owner out of its files."""
    if found.st_mode & bits == bits:
        yield
        return
    os.chmod(path, found.st_mode | bits)
    try:
        yield
    finally:
        os.chmod(path, found.st_mode)


def _extents(descriptor: int, size: int) -> Iterator[tuple[int, int]]:
    """The stretches of a file that are not holes."""
    end = 0
    while end < size:
        try:
            start = os.lseek(descriptor, end, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:
                return
            raise
        end = min(os.lseek(descriptor, start, os.SEEK_HOLE), size)
        yield start, end


def read_header(path: str) -> Header:
    with open(path, "rb") as file:
        return _header(_records(file))


def unpack(path: str, folders: Mapping[str, str], pause: Pause = lambda: None) -> Header:
    """Puts each section in its folder, in place of any files of the same names, and nothing anywhere else.

    Raises `Damaged` for a fault of the image, and `OSError` for one of this machine.
    """
    with open(path, "rb") as file, _Unpacker(folders) as unpacker:
        header = _header(records := _records(file))
        for kind, offset, body in records:
            if kind == _Record.ENTRY:
                unpacker.begin(_entry(body))
            else:
                unpacker.write(offset, _inflated(body) if kind == _Record.DEFLATED else body)
            pause()
        unpacker.finish()
    return header


_Records = Iterator[tuple[int, int, memoryview]]


def _records(file: BinaryIO) -> _Records:
    """Type, offset and body, up to the end mark. A body is good until the next is asked for."""
    start = file.read(_START.size)
    if len(start) < _START.size or not start.startswith(MAGIC):
        raise Damaged("it does not begin as an image does")
    if (version := _START.unpack(start)[1]) != VERSION:
        raise Damaged(f"it is in format {version}, and this release of Roost reads format {VERSION}")
    buffer, checksum = memoryview(bytearray(CHUNK_BYTES)), 0
    while True:
        at = file.tell()
        head = file.read(_RECORD.size + _CHECKSUM.size)
        if len(head) < _RECORD.size + _CHECKSUM.size:
            raise Damaged("it is cut short")
        kind, length, offset = _RECORD.unpack_from(head)
        if length > _MAX_RECORD_BYTES:
            raise Damaged(f"its record at byte {at:,} has an impossible length")
        body = buffer[:length] if length <= len(buffer) else memoryview(bytearray(length))
        if file.readinto(body) < length:  # type: ignore[attr-defined]
            raise Damaged("it is cut short")
        checksum = zlib.crc32(body, zlib.crc32(head[: _RECORD.size], checksum))
        if head[_RECORD.size :] != _CHECKSUM.pack(checksum):
            raise Damaged(f"its checksum is wrong at byte {at:,}")
        if kind == _Record.END:
            if file.read(1):
                raise Damaged("it goes on after its end")
            return
        yield kind, offset, body


def _header(records: _Records) -> Header:
    for _, _, body in records:
        with _readable("its header"):
            header = Header(**json.loads(bytes(body)))
            if list(map(type, header._replace(taken=float(header.taken)))) == [str, str, float, list, dict]:
                return header
        break
    raise Damaged("its header cannot be read")


def _entry(body: memoryview) -> _Entry:
    with _readable("a file's description"):
        entry = _Entry(*json.loads(bytes(body)))
        if list(map(type, entry)) != [str, str, int, int, int, str] or b"\0" in os.fsencode(
            entry.name + entry.target
        ):
            raise ValueError
        struct.pack("Hqq", entry.mode, entry.modified_ns, entry.size)  # each fits the kernel's field
        longest_name = max(map(len, os.fsencode(entry.name).split(b"/")))
        if entry.size < 0 or longest_name > _NAME_BYTES or len(os.fsencode(entry.target)) > _PATH_BYTES:
            raise ValueError
        if stat.S_ISLNK(entry.mode) and not entry.target:
            raise ValueError
    return entry


def _inflated(body: memoryview) -> bytes:
    with _readable("a compressed chunk"):
        inflater = zlib.decompressobj()
        data = inflater.decompress(body, CHUNK_BYTES + 1)
        if not inflater.eof:
            raise ValueError
    return data


@contextmanager
def _readable(what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, OverflowError, RecursionError, struct.error, zlib.error):
        raise Damaged(f"{what} cannot be read") from None


class _Unpacker:
    """A file goes only into a folder that the image itself has listed, so no path passes through a link."""

    def __init__(self, sections: Mapping[str, str]) -> None:
        self._sections = sections
        self._folders: dict[str, _Entry] = {}
        self._file: tuple[int, _Entry] | None = None  # that is being filled

    def __enter__(self) -> _Unpacker:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            os.close(self._file[0])

    def begin(self, entry: _Entry) -> None:
        self._end_file()
        path, kind = self._path(entry.section, entry.name), stat.S_IFMT(entry.mode)
        if path in self._folders:
            raise Damaged(f"it lists {entry.name!r} twice")
        if kind == stat.S_IFDIR:
            if os.path.islink(path) or not os.path.isdir(path):
                remove_tree(path)
                os.mkdir(path, 0o700)
            self._folders[path] = entry
            return
        if os.path.lexists(path):
            remove_tree(path)
        if kind == stat.S_IFREG and entry.target:
            original = self._path(entry.section, entry.target)
            if os.path.islink(original) or not os.path.isfile(original):
                raise Damaged(f"{entry.name!r} is another name for a file that it does not have")
            os.link(original, path, follow_symlinks=False)
        elif kind == stat.S_IFREG:
            self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), entry
        elif kind == stat.S_IFLNK:
            os.symlink(entry.target, path)
            os.utime(path, ns=(entry.modified_ns,) * 2, follow_symlinks=False)
        elif kind == stat.S_IFIFO:
            os.mkfifo(path)
            _stamp(path, entry)
        else:
            raise Damaged(f"{entry.name!r} is of a type that no image holds")

    def write(self, offset: int, data: bytes | memoryview) -> None:
        if not self._file or offset + len(data) > self._file[1].size:
            raise Damaged("it has data that belongs to no file")
        while data:
            written = os.pwrite(self._file[0], data, offset)
            data, offset = data[written:], offset + written

    def finish(self) -> None:
        self._end_file()
        for path, entry in reversed(self._folders.items()):
            _stamp(path, entry)

    def _end_file(self) -> None:
        if self._file:
            descriptor, entry = self._file
            os.ftruncate(descriptor, entry.size)
            _stamp(descriptor, entry)
            self._file = None
            os.close(descriptor)

    def _path(self, section: str, name: str) -> str:
        if section not in self._sections:
            raise Damaged(f"it has a section, {section!r}, that this kind of image does not")
        path = os.path.join(self._sections[section], name)
        if not stays_inside(name) or ("/" in name and os.path.dirname(path) not in self._folders):
            raise Damaged(f"{name!r} would be outside its folder")
        return path


def _stamp(file: str | int, entry: _Entry) -> None:
    os.chmod(file, stat.S_IMODE(entry.mode))
    os.utime(file, ns=(entry.modified_ns, entry.modified_ns))
