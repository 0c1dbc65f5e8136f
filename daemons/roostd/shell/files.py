"""Reading and removing files that a job may have made strange."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from roostd.errors import RoostError

if TYPE_CHECKING:
    from pathlib import Path

CHUNK_BYTES = 1 << 20
MAX_CHUNK_BYTES = 16 << 20


def open_regular(path: str | os.PathLike[str], flags: int, mode: int = 0o666) -> int:
    """Never blocks on a named pipe."""
    descriptor = os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY, mode)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(0, "Not a regular file", os.fspath(path))
    return descriptor


def read_chunk(path: str | os.PathLike[str], offset: int, limit: int = CHUNK_BYTES) -> dict[str, Any]:
    """A negative offset counts from the end. What is missing, or not a file, reads as empty."""
    if not os.path.isfile(path):
        return {"data": b"", "offset": 0, "size": 0}
    try:
        with open(open_regular(path, os.O_RDONLY), "rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            start = max(size + offset, 0) if offset < 0 else min(offset, size)
            data = os.pread(file.fileno(), max(min(limit, MAX_CHUNK_BYTES, size - start), 0), start)
    except OSError as error:
        raise RoostError(f"Cannot read {path}: {error.strerror}.") from None
    return {"data": data, "offset": start, "size": size}


def remove_tree(top: str | os.PathLike[str]) -> None:
    """Removes what it can, read-only folders included, at any depth, and follows no link."""
    pending = [os.fspath(top)]
    emptied = set()
    while pending:
        path = pending[-1]
        try:
            os.rmdir(path)
        except NotADirectoryError:
            with suppress(OSError):
                os.unlink(path)
        except OSError:
            if path not in emptied:
                emptied.add(path)
                with suppress(OSError):
                    os.chmod(path, 0o700)
                    pending += [os.path.join(path, name) for name in os.listdir(path)]
                continue
        pending.pop()


def replace_file(path: Path, text: str, mode: int = 0o644, *, durable: bool = True) -> None:
    """Whole or not at all; if durable, even across a power cut."""
    draft = path.with_name(f".{path.name}.new")
    draft.unlink(missing_ok=True)
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(os.fsencode(text))
        if durable:
            file.flush()
            os.fsync(file.fileno())
    draft.replace(path)
