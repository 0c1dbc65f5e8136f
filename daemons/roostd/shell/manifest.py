"""What a transfer list means: the files and folders that it names, and what each is called on arrival."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from roostd.ads import items_of
from roostd.containers import travelling_image
from roostd.lang.classad import Ad

FOLDER = -1


class Entry(NamedTuple):
    name: str  # relative, at the receiving end
    path: str  # at the sending end
    mode: int
    size: int  # or FOLDER


def tool_inputs(job: Ad) -> list[str]:
    """What a JVM or a container runtime reads. These arrive at the top of a sandbox."""
    return [*items_of(job, "JarFiles"), *filter(None, [travelling_image(job)])]


def urls_of(job: Ad) -> list[str]:
    """The inputs that the execute machine fetches for itself."""
    return [listed for listed in items_of(job, "TransferInput") + tool_inputs(job) if "://" in listed]


def arrival_name(listed: str, keep_folders: bool) -> str:
    """`data/a.txt` arrives as `a.txt`, and `data/` as its contents, unless the folders are kept."""
    path = os.path.normpath(listed)
    if keep_folders and stays_inside(path):
        return path
    name = os.path.basename(path)
    return "" if listed.endswith("/") or name in (".", "..") else name


def stays_inside(name: str) -> bool:
    return not os.path.isabs(name) and not {"", ".", ".."} & set(name.split("/"))


def walk(path: str, name: str) -> Iterator[Entry]:
    """A file, or a folder followed by all that is in it. Links to files are followed."""
    pending = [(path, name, True)]
    while pending:
        path, name, listed = pending.pop()
        found = os.stat(path)
        mode = found.st_mode & 0o777
        if stat.S_ISREG(found.st_mode):
            yield Entry(name or os.path.basename(path), path, mode, found.st_size)
        elif not stat.S_ISDIR(found.st_mode):
            if listed:
                raise OSError(errno.EINVAL, "Not a regular file or a folder", path)
        elif not listed and os.path.islink(path):
            raise OSError(errno.ELOOP, "A link to a folder cannot be transferred", path)
        else:
            if name:
                yield Entry(name, path, mode, FOLDER)
            children = sorted(os.listdir(path), reverse=True)
            pending += [(os.path.join(path, child), os.path.join(name, child), False) for child in children]
