"""Roost and its libraries as one archive, made once for each kind of host."""

from __future__ import annotations

import hashlib
import io
import marshal
import os
import sys
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata, util
from pathlib import Path
from threading import Lock

import roost
import roostd
from roost.folders import bundled
from roost.install.libraries import Library, Member, Shelf, Target
from roostd.errors import RoostError

# Enough for the daemons and for every verb but those that open the console or use SSH.
_ESSENTIALS = ("psutil>=6", "tomli>=2", "rich")
_UNCHECKED_HASH = (1).to_bytes(4, "little")  # a .pyc that holds whatever time its source is given
_TURN = Lock()


class Bundle:
    def __init__(self, target: Target, console: bool, wheels: str) -> None:
        ours = _roost()
        needs = ours.requires if console else _ESSENTIALS
        self._libraries = [ours, *Shelf(target, wheels).gather(needs, deep=console)]
        self._archive: tuple[bytes, str] | None = None
        self._turn = Lock()
        labels = " ".join([target.version, *(library.label for library in self._libraries)])
        self.name = f"{roostd.__version__}-{hashlib.sha256(labels.encode()).hexdigest()[:12]}"
        self.compiled = sys.implementation.cache_tag == "cpython-{}{}".format(*target.python)

    def archive(self) -> tuple[bytes, str]:
        """A zip of site-packages, and its SHA-256."""
        with self._turn:
            if self._archive is None:
                try:
                    data = self._pack()
                except (OSError, zipfile.BadZipFile) as error:
                    raise RoostError(f"Cannot pack the software on this computer: {error}.") from None
                self._archive = data, hashlib.sha256(data).hexdigest()
            return self._archive

    def _pack(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:

            def add(name: str, data: bytes, executable: bool = False) -> None:
                entry = zipfile.ZipInfo(name)
                entry.external_attr = (0o755 if executable else 0o644) << 16
                archive.writestr(entry, data, zipfile.ZIP_DEFLATED, compresslevel=1)

            for name, source in (member for library in self._libraries for member in library.members()):
                data = source if isinstance(source, bytes) else source.read_bytes()
                add(name, data, isinstance(source, Path) and os.access(source, os.X_OK))
                if self.compiled and name.endswith(".py") and (code := _bytecode(name, data, source)):
                    folder, _, file = name.removesuffix(".py").rpartition("/")
                    cached = f"{folder}/__pycache__/{file}.{sys.implementation.cache_tag}.pyc".lstrip("/")
                    add(cached, util.MAGIC_NUMBER + _UNCHECKED_HASH + util.source_hash(data) + code)
        return buffer.getvalue()


def bundle_for(target: Target, console: bool, wheels: str) -> Bundle:
    with _TURN:  # so that hosts side by side share one
        return _bundle(target, console, wheels)


_bundle = cache(Bundle)


@cache
def _roost() -> Library:
    """Named by its contents, so that any change to it is an upgrade."""
    folders = {package.__name__: Path(package.__path__[0]) for package in (roost, roostd)}
    folders |= {f"roost/data/{name}": bundled(name) for name in ("themes", "sample_pool")}
    files = {name: path for prefix, folder in folders.items() for name, path in _files(prefix, folder)}
    requires = [each for each in metadata.requires("roost") or [] if "extra ==" not in each]
    about = [f"Metadata-Version: 2.1\nName: roost\nVersion: {roostd.__version__}"]
    about += (f"Requires-Dist: {each}" for each in requires)
    members = [Member(name, files[name]) for name in sorted(files)]
    members.append(Member(f"roost-{roostd.__version__}.dist-info/METADATA", "\n".join(about).encode()))
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(os.fsencode(name) + hashlib.sha256(files[name].read_bytes()).digest())
    return Library(digest.hexdigest(), requires, lambda: members)


def _files(prefix: str, folder: Path) -> Iterator[tuple[str, Path]]:
    for entry in os.scandir(folder):
        if entry.name == "__pycache__" or entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _files(f"{prefix}/{entry.name}", Path(entry))
        else:
            yield f"{prefix}/{entry.name}", Path(entry)


def _bytecode(name: str, text: bytes, source: Path | bytes) -> bytes:
    """Compiled here once, or taken from our own cache, rather than compiled on every host."""
    if isinstance(source, Path):
        with suppress(OSError):
            cached = Path(util.cache_from_source(str(source), optimization="")).read_bytes()
            stamp = (0, int(source.stat().st_mtime), len(text))
            if cached.startswith(util.MAGIC_NUMBER + b"".join(n.to_bytes(4, "little") for n in stamp)):
                return cached[16:]
    with suppress(SyntaxError, ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return marshal.dumps(compile(text, name, "exec", dont_inherit=True, optimize=0))
    return b""
