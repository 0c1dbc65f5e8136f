"""A folder of images: a checkpoint server's, or a schedd's spool.

FORMAT                    this layout's version
QUEUE/OWNER/NAME.LOCK     an image. LOCK is a digest of its job's key, so it is found only with the key
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import zlib
from collections import Counter
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from roostd.ckpt.images import Label
from roostd.errors import NewerFormat, RoostError
from roostd.lang.classad import Ad
from roostd.lang.units import MB
from roostd.shell.files import replace_file
from roostd.shell.room import sync_folder

FORMAT = 1
PARTIAL = ".part"
UNRECORDED_SECONDS = 3600  # in which an image that its queue does not list may be on its way there
_PATH_PART = re.compile(r"(?!\.)[^/\0\ud800-\udfff]{1,200}")


class Limits(NamedTuple):
    """In bytes. The first two are 0 for no limit."""

    space: int
    user_quota: int
    reserved_disk: int


class Held(NamedTuple):
    path: Path
    owner: str
    size: int
    stored_at: float


class Upload:
    """An image that is arriving. It gets its name only when it is whole, verified and on the disk."""

    def __init__(self, label: Label, path: Path, size: int) -> None:
        self.label, self.path, self.size = label, path, size
        self.written = self._checksum = 0
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._partial = path.with_name(path.name + PARTIAL)
        self._file = open(os.open(self._partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", 0)  # noqa: SIM115

    def write(self, data: bytes) -> None:
        if self.written + len(data) > self.size:
            raise RoostError("The image is bigger than was said.")
        self._checksum = zlib.crc32(data, self._checksum)
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]
        # On Linux this starts writing to the disk, so that little is left for the final sync.
        os.posix_fadvise(self._file.fileno(), self.written, len(data), os.POSIX_FADV_DONTNEED)
        self.written += len(data)

    def finish(self, checksum: int) -> None:
        if (self.written, self._checksum) != (self.size, checksum):
            raise RoostError("The image was damaged on its way.")
        os.fsync(self._file.fileno())
        self._partial.rename(self.path)
        for folder in self.path.parents[:3]:
            sync_folder(folder)

    def close(self) -> None:
        self._file.close()
        self._partial.unlink(missing_ok=True)


class ImageStore:
    def __init__(self, folder: Path, limits: Limits) -> None:
        self.limits = limits
        self._folder = folder
        self._held: dict[tuple[str, str], Held] = {}  # by queue and name
        self._used: Counter[str] = Counter()  # by owner
        self._arriving: set[Upload] = set()
        try:
            self._open()
        except OSError as error:
            raise RoostError(f"Cannot keep images in {folder}: {error.strerror}.") from None

    def ad(self) -> Ad:
        return {
            "Images": len(self._held),
            "Used": self._used.total(),
            "Free": self._free(),
            "UserQuota": self.limits.user_quota,
            "UsedBy": [{"Owner": owner, "Used": used} for owner, used in self._used.most_common() if used],
        }

    def begin(self, label: Label, size: int) -> Upload:
        owner, quota = label["owner"], self.limits.user_quota
        theirs = self._used[owner] + sum(each.size for each in self._arriving if each.label["owner"] == owner)
        if 0 < quota < theirs + size:
            raise RoostError(
                f"{owner}'s images would pass their quota of {quota // MB:,} MB (CKPT_USER_QUOTA)."
            )
        if size > (free := self._free()):
            raise RoostError(f"It has room for {free // MB:,} MB, and the image takes {-(-size // MB):,} MB.")
        upload = Upload(label, self._path(label), size)
        self._arriving.add(upload)
        return upload

    def end(self, upload: Upload) -> None:
        """After it is closed, finished or not."""
        self._arriving.discard(upload)
        if upload.path.exists():
            self._hold(upload.path)

    def read(self, label: Label, offset: int, most: int) -> bytes | None:
        """None if there is no such image, for this owner and this key."""
        try:
            with open(self._path(label), "rb", 0) as file:
                return os.pread(file.fileno(), most, offset)
        except FileNotFoundError:
            return None

    def drop(self, queue: str, names: list[str]) -> None:
        for name in names:
            if held := self._held.pop((queue, name), None):
                held.path.unlink(missing_ok=True)
                self._used[held.owner] -= held.size

    def keep_only(self, queue: str, names: Container[str], now: float) -> None:
        """Clears away what was dropped while we could not be told."""
        old = [key for key, held in self._held.items() if now - held.stored_at > UNRECORDED_SECONDS]
        self.drop(queue, [name for whose, name in old if whose == queue and name not in names])

    def _open(self) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        mark = self._folder / "FORMAT"
        if not mark.exists():
            replace_file(mark, f"{FORMAT}\n")
        if (found := mark.read_text(errors="replace").strip()) != str(FORMAT):
            raise NewerFormat(self._folder, found, FORMAT)
        for path in self._folder.glob("*/*/*"):
            path.unlink() if path.suffix == PARTIAL else self._hold(path)

    def _hold(self, path: Path) -> None:
        found, owner = path.stat(), path.parent.name
        self._held[path.parents[1].name, path.stem] = Held(path, owner, found.st_size, found.st_mtime)
        self._used[owner] += found.st_size

    def _free(self) -> int:
        still_to_come = sum(each.size - each.written for each in self._arriving)
        free = shutil.disk_usage(self._folder).free - self.limits.reserved_disk - still_to_come
        if self.limits.space:
            taken = self._used.total() + sum(each.size for each in self._arriving)
            free = min(free, self.limits.space - taken)
        return max(free, 0)

    def _path(self, label: Label) -> Path:
        lock = hashlib.sha256(label["key"].encode(errors="replace")).hexdigest()[:32]
        parts = label["queue"], label["owner"], f"{label['name']}.{lock}"
        if not all(map(_PATH_PART.fullmatch, parts)):
            raise RoostError("That is not the name of an image.")
        return self._folder.joinpath(*parts)
