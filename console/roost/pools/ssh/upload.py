"""Sending jobs' files to a host that does not share our folder. Every call here blocks.

Each file keeps its whole path, under the upload's root. So relative names mean there what they mean here.
"""

from __future__ import annotations

import glob
import os
import re
import secrets
import stat
import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

from roost.pools.ssh.receipts import Receipt
from roost.pools.ssh.sftp import Entry, HostFiles
from roostd.containers import image_of, travelling_image
from roostd.errors import RoostError
from roostd.lang.arguments import join_environment, split_arguments, split_environment
from roostd.lang.classad import Ad

UPLOAD = "RoostUpload"  # the job attribute that names its upload
_FROM_MACHINE = re.compile(r"\$\$\((?:\[.*?\]|[^)]*)\)")
_USUAL_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_OF_THIS_COMPUTER = re.compile(r"HOME|USER|LOGNAME|PATH|PWD|SHELL|TMPDIR|ROOST_HOME|XDG_\w+")
_REMAP_TARGET = re.compile(r"(?<=[^\\]=)(?:\\.|[^;\\])+")


def shares_folder(files: HostFiles, folder: Path) -> bool:
    """Whether we see a file that the host makes. Its folder of that name may be another, or read-only."""
    probe = str(folder / f".roost-{secrets.token_hex(8)}")
    with files.passing_file(probe):
        return os.path.exists(probe)


def not_shared(folder: str, where: str) -> RoostError:
    return RoostError(
        f"The folder {folder} is not {where}, and only a workflow's own steps know which files it needs. "
        "Add --upload to copy the whole folder there and bring the results back, or submit it on that host."
    )


def lineage(path: str) -> Iterator[str]:
    """An absolute path, and then each folder above it."""
    yield path
    while path != (path := os.path.dirname(path)):
        yield path


def text(job: Ad, attribute: str) -> str:
    value = job.get(attribute)
    return value if isinstance(value, str) else ""


def rename_outputs(job: Ad, rename: Callable[[str], str]) -> Ad:
    """The attributes that say where results go, with `rename` applied to each path in them."""

    def remapped(target: re.Match[str]) -> str:
        return re.sub(r"[;=\\]", r"\\\g<0>", rename(re.sub(r"\\(.)", r"\1", target[0].strip())))

    renamed: Ad = {name: rename(text(job, name)) for name in ("Out", "Err") if text(job, name)}
    if remaps := text(job, "TransferOutputRemaps"):
        renamed["TransferOutputRemaps"] = _REMAP_TARGET.sub(remapped, remaps)
    return renamed


def split_list(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()]


class Upload:
    def __init__(self, files: HostFiles, pool: str, uploads: str, cwd: Path) -> None:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}"
        self.receipt = Receipt(name, pool, f"{uploads}/{name}")
        self._files = files
        self._cwd = os.path.realpath(cwd)
        self._places = {self._cwd}
        self._handled: set[str] = set()
        self._on_host: dict[str, bool] = {}
        self._real_folders: dict[str, str] = {}
        self._environment = lru_cache(maxsize=1)(_without_our_own)  # a sweep's jobs mostly have one
        self._shared: Ad | None = None
        self._iwd = self._cwd  # of the job at hand

    def send(self, shared: Ad, jobs: list[Ad]) -> tuple[Ad, list[Ad]]:
        """Uploads what these jobs need, and gives their ads with the host's paths."""
        self._files.make_folder(self.receipt.root, 0o700)
        moved = [self._send_job(shared | job) for job in jobs]
        if self._shared is None:
            first = moved[0] if moved else {}
            self._shared = {name: first.get(name, value) for name, value in shared.items()}
            self._shared[UPLOAD] = self.receipt.name
        common = self._shared
        return common, [
            job | {name: value for name, value in paths.items() if name in job or common.get(name) != value}
            for job, paths in zip(jobs, moved, strict=True)
        ]

    def finish(self) -> None:
        self.receipt.places = sorted(self._places)
        self.receipt.save()

    def _send_job(self, job: Ad) -> Ad:
        iwd = text(job, "Iwd") or self._cwd
        self._iwd = self._real_folders.get(iwd) or self._real_folders.setdefault(iwd, os.path.realpath(iwd))
        self._expect(self._iwd)
        self._make_folder(self._iwd)
        moved: Ad = {"Iwd": self._there(self._iwd), **rename_outputs(job, self._output)}
        installed = job.get("TransferExecutable") is False
        if (program := text(job, "Cmd")) and not (installed and image_of(job)):  # else a path in the image
            moved["Cmd"] = self._program(program, installed=installed)
        if environment := text(job, "Environment"):
            moved["Environment"] = self._environment(environment)
        if stdin := text(job, "In"):
            moved["In"] = self._input(stdin)
        if inputs := text(job, "TransferInput"):
            moved["TransferInput"] = ",".join(map(self._input, split_list(inputs)))
        if jars := text(job, "JarFiles"):
            moved["JarFiles"] = ",".join(map(self._input, split_list(jars)))
        if image := travelling_image(job):
            moved["ContainerImage"] = self._input(image)
        if (log := text(job, "UserLog")) and _is_plain(log):
            moved["UserLog"] = self._output(log)
            self.receipt.logs[self._here(log)] = 0
        for argument in split_arguments(text(job, "Arguments")):
            for word in {argument, *argument.split()}:  # as in `python3 train.py` and `sh -c "./a && ./b"`
                if not os.path.isabs(word) and os.path.isfile(os.path.join(self._iwd, word)):
                    self._input(word)
        return moved

    def _program(self, name: str, *, installed: bool) -> str:
        """The host's own, such as /bin/sh, or else ours. `installed` is `transfer_executable = false`."""
        if os.path.isabs(name) and self._host_has(name) and (installed or not self._is_users(name)):
            return name
        if installed and os.path.isabs(name):  # found on our PATH, perhaps in a place that only we have
            usual = (f"{folder}/{os.path.basename(name)}" for folder in _USUAL_PATH)
            if namesake := next(filter(self._host_has, usual), None):
                return namesake
        return name if installed and not os.path.isfile(self._here(name)) else self._input(name)

    def _host_has(self, program: str) -> bool:
        if program not in self._on_host:
            found = self._files.find(program)
            self._on_host[program] = found is not None and stat.S_ISREG(found.mode)
        return self._on_host[program]

    def _is_users(self, program: str) -> bool:
        """In the submit folder, or near it as `../bin/sim` is. A link out of it is to installed software."""
        common = os.path.commonpath([os.path.realpath(program), self._cwd])
        return common == self._cwd != "/" or (common.count("/") > 1 and not os.path.islink(program))

    def _input(self, name: str) -> str:
        if not _is_plain(name):
            return name
        path = self._here(name)
        if path not in self._handled:
            pattern = "*".join(map(glob.escape, _FROM_MACHINE.split(path)))  # any machine may be the match
            for each in glob.glob(pattern) if _FROM_MACHINE.search(path) else [path]:
                self._send(each, frozenset())
            self._handled.add(path)
        return self._renamed(name, path)

    def _output(self, name: str) -> str:
        if not _is_plain(name):
            return name
        path = self._here(name)
        certain = next(each for each in lineage(path) if not _FROM_MACHINE.search(each))
        self._expect(certain)
        folder = certain if certain != path or os.path.isdir(path) else os.path.dirname(path)
        self._make_folder(folder)
        return self._renamed(name, path)

    def _make_folder(self, path: str) -> None:
        """It is noted as sent, so that a fetch does not take it for a result."""
        if path not in self.receipt.sent:
            self._files.make_folder(self._there(path))
            self.receipt.sent |= {each: [] for each in lineage(path)}

    def _expect(self, path: str) -> None:
        if self._places.isdisjoint(lineage(path)):
            self._places.add(path)

    def _send(self, path: str, above: frozenset[str]) -> None:
        try:
            found = os.stat(path)
            if stat.S_ISDIR(found.st_mode):
                if (real := os.path.realpath(path)) in above:
                    raise RoostError(f"Cannot upload {path}: it is a link to a folder that holds it.")
                self._make_folder(path)
                for name in os.listdir(path):
                    self._send(os.path.join(path, name), above | {real})
            elif not stat.S_ISREG(found.st_mode):
                raise RoostError(f"Cannot upload {path}: it is neither a file nor a folder.")
            elif path not in self.receipt.sent:
                # SFTP tells time in seconds. Dated back, a file that the job changes at once still shows it.
                modified = max(0, int(min(found.st_mtime, time.time() - 60)))
                with open(path, "rb") as source:
                    self._files.put(source, Entry(self._there(path), found.st_mode, found.st_size, modified))
                    self.receipt.sent[path] = [source.tell(), modified]
        except OSError as error:
            raise RoostError(f"Cannot upload {path}: {error.strerror}. Nothing was submitted.") from None

    def _here(self, name: str) -> str:
        return "/" + os.path.normpath(os.path.join(self._iwd, name)).lstrip("/")

    def _there(self, path: str) -> str:
        return self.receipt.root + path.rstrip("/")

    def _renamed(self, name: str, path: str) -> str:
        renamed = self._there(path) if os.path.isabs(name) else os.path.relpath(path, self._iwd)
        return renamed + "/" * name.endswith("/")  # which means a folder's contents


def _without_our_own(environment: str) -> str:
    """`getenv` copies our HOME and the like, which would be wrong on the host. The pool gives its own."""
    return join_environment(
        {
            name: value
            for name, value in split_environment(environment).items()
            if not (_OF_THIS_COMPUTER.fullmatch(name) and os.environ.get(name) == value)
        }
    )


def _is_plain(name: str) -> bool:
    """Neither a device nor a URL."""
    return "://" not in name and (not name.startswith("/dev/") or name.startswith("/dev/shm/"))
