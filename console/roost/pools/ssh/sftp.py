"""The host's files. Every call here blocks."""

from __future__ import annotations

import os
import posixpath
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, NamedTuple

from paramiko import Channel, SFTPAttributes, SFTPClient, SFTPError, SSHException

from roost.pools.ssh.connection import LINK_ERRORS, Connection
from roost.pools.ssh.threads import CHUNK_BYTES
from roostd.errors import RoostError


class Entry(NamedTuple):
    path: str
    mode: int
    size: int
    modified: int

    @classmethod
    def of(cls, path: str, found: SFTPAttributes) -> Entry:
        return cls(path, found.st_mode or 0, found.st_size or 0, found.st_mtime or 0)

    @property
    def edition(self) -> list[int]:
        return [self.size, self.modified]


class HostFiles:
    def __init__(self, connection: Connection, channel: Channel) -> None:
        self._connection = connection
        self._channel = channel
        self._folders = {"/"}  # known to exist
        self.host = connection.host.name
        try:
            channel.invoke_subsystem("sftp")
            self._sftp = SFTPClient(_Stream(channel))  # type: ignore[arg-type]
        except (SSHException, SFTPError):
            if not connection.alive:
                raise
            raise RoostError(
                f"{self.host} does not offer SFTP, which Roost needs for a job's files. "
                "Its sshd_config needs the line `Subsystem sftp internal-sftp`."
            ) from None

    def find(self, path: str) -> Entry | None:
        """Follows links."""
        with self._trying("look at", path), suppress(FileNotFoundError, PermissionError):
            return Entry.of(path, self._sftp.stat(path))
        return None

    def make_folder(self, path: str, mode: int = 0o777) -> None:
        """With its parents."""
        if path not in self._folders:
            parent = posixpath.dirname(path)
            if parent in self._folders or self.find(parent) is None:
                self.make_folder(parent, mode)
            with self._trying("make the folder", path):
                try:
                    self._sftp.mkdir(path, mode)
                except OSError:
                    if self.find(path) is None:
                        raise
            self._folders.add(path)

    @contextmanager
    def passing_file(self, path: str) -> Iterator[None]:
        """An empty file for a moment, if the host can make one there."""
        with self._trying("write", path), ExitStack() as undo:
            with suppress(OSError):
                self._sftp.open(path, "wx").close()
                undo.callback(self._sftp.remove, path)
            yield

    def put(self, source: IO[bytes], entry: Entry) -> None:
        self.make_folder(posixpath.dirname(entry.path))
        with self._trying("write", entry.path):
            self._sftp.putfo(source, entry.path)
            self._sftp.chmod(entry.path, stat.S_IMODE(entry.mode) & 0o777)
            self._sftp.utime(entry.path, (entry.modified, entry.modified))

    def read(self, entry: Entry, start: int = 0) -> Iterator[bytes]:
        """From `start` to the size that the entry gives."""
        with self._trying("read", entry.path), self._sftp.open(entry.path, "rb") as file:
            file.seek(start)
            file.prefetch(entry.size)
            left = entry.size - start
            while left > 0:
                if not (data := file.read(min(left, CHUNK_BYTES))):
                    raise OSError("it was cut short meanwhile")
                left -= len(data)
                yield data

    def walk(self, folder: str) -> Iterator[Entry]:
        """All that is under a folder, with each folder after its contents. Links are not followed."""
        with self._trying("list", folder):
            children = self._sftp.listdir_attr(folder)
        for child in children:
            entry = Entry.of(f"{folder}/{child.filename}", child)
            if stat.S_ISDIR(entry.mode):
                yield from self.walk(entry.path)
            yield entry

    def remove_tree(self, folder: str) -> None:
        if self.find(folder) is None:
            return
        with self._trying("remove", folder):
            for entry in self.walk(folder):
                (self._sftp.rmdir if stat.S_ISDIR(entry.mode) else self._sftp.remove)(entry.path)
            self._sftp.rmdir(folder)

    @contextmanager
    def _trying(self, deed: str, path: str) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise RoostError(f"Cannot {deed} {path} on {self.host}: a file's name is not UTF-8.") from None
        except (SFTPError, *LINK_ERRORS) as error:
            if self._channel.closed or not isinstance(error, OSError):
                raise self._connection.failure() from None
            cause = os.strerror(error.errno) if error.errno else str(error)
            # SFTP has no word for a full disk.
            if cause == "Failure" or cause.startswith("size mismatch"):
                cause = "the host refused. Its disk may be full, or your quota spent"
            raise RoostError(f"Cannot {deed} {path} on {self.host}: {cause}.") from None


class _Stream:
    """A channel as paramiko's SFTP client needs it on real hosts."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._begun = False

    def recv(self, size: int) -> bytes:
        if self._begun:
            return self._channel.recv(size)
        # sshd starts sftp-server through the user's shell, whose start-up files may print. Text has no
        # NUL, and the first packet begins with one.
        while (byte := self._channel.recv(1)) not in (b"\0", b""):
            pass
        self._begun = True
        return byte

    def send(self, data: bytes) -> int:
        # The prefetching thread would die with a traceback. The next read reports the loss.
        with suppress(*LINK_ERRORS):
            self._channel.sendall(data)
        return len(data)

    def recv_ready(self) -> bool:
        return self._channel.recv_ready() or self._channel.closed

    def __getattr__(self, name: str) -> Any:
        return getattr(self._channel, name)
