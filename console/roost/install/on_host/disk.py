"""Reading and writing files, on a host where a mount may hang and the power may fail."""

import contextlib
import errno
import os
import shutil
import stat
import tempfile
import threading
import time
from typing import Any, Callable  # noqa: UP035 - that of collections.abc takes no arguments in 3.6

from roost.install.on_host.programs import PATH, execute

_PATIENCE = 5
_MOST_TEXT = 16 << 20
_MOST_NAMES = 10000


def unless_hung(work: Callable[[str], Any], items: "list[str]", otherwise: object) -> "list[Any]":
    """Does the work on all items at once. One that fails, or takes seconds, gives `otherwise`."""
    results = [otherwise] * len(items)

    def one(index: int) -> None:
        with contextlib.suppress(OSError, ValueError):
            results[index] = work(items[index])

    threads = [threading.Thread(target=one, args=(index,), daemon=True) for index in range(len(items))]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + _PATIENCE
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return list(results)


def describe(path: str) -> "list[object]":
    """The fields of a `step.File`."""
    link = os.readlink(path) if os.path.islink(path) else ""
    try:
        mode = os.stat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return ["missing", "", 0, link, []]
    text, names = "", []
    with contextlib.suppress(PermissionError):  # root is nobody on NFS
        if stat.S_ISDIR(mode):
            names = sorted(os.listdir(path))[:_MOST_NAMES]
        elif stat.S_ISREG(mode) and os.path.getsize(path) <= _MOST_TEXT:
            text = read(path)
    return ["folder" if stat.S_ISDIR(mode) else "file", text, stat.S_IMODE(mode), link, names]


def read(path: str) -> str:
    """A file that is not there is empty."""
    try:
        with open(path, "rb") as file:
            return file.read().decode("utf-8", "surrogateescape")
    except FileNotFoundError:
        return ""


def write(path: str, text: str, mode: int) -> None:
    """Whole or not at all. A file that is there keeps its owner."""
    data = text.encode("utf-8", "surrogateescape")
    handle, draft = tempfile.mkstemp(prefix=".roost-", dir=os.path.dirname(path))
    try:
        with open(handle, "wb") as file:
            file.write(data)
            file.flush()
            with contextlib.suppress(FileNotFoundError):
                former = os.stat(path)
                os.fchown(handle, former.st_uid, former.st_gid)
            os.fchmod(handle, mode)
            os.fsync(handle)
        os.replace(draft, path)
    except OSError as error:
        os.unlink(draft)
        if error.errno != errno.EBUSY:
            raise OSError(error.errno, error.strerror, path) from None
        with open(path, "wb") as file:  # a file that is itself a mount, as in a container
            file.write(data)
    if os.path.exists("/sys/fs/selinux/enforce") and shutil.which("restorecon", path=PATH):
        execute(["restorecon", path])


def link(path: str, target: str) -> None:
    draft = os.path.join(os.path.dirname(path), f".roost-link-{os.getpid()}")
    os.symlink(target, draft)
    try:
        os.replace(draft, path)
    except OSError as error:
        os.unlink(draft)
        raise OSError(error.errno, error.strerror, path) from None


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


def missing_folders(path: str) -> "list[str]":
    """Those to be made for `path` to be one, outermost first."""
    return [] if os.path.lexists(path) else [*missing_folders(os.path.dirname(path)), path]
