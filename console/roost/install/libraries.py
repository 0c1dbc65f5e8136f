"""The libraries that Roost needs on a host: our own copies where they fit it, and else wheels."""

from __future__ import annotations

import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from email import message_from_bytes, message_from_string
from email.message import Message
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from packaging import tags
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from roost.folders import state_folder
from roostd.errors import RoostError

_OLD_PLATFORM_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


class Member(NamedTuple):
    name: str  # its path in site-packages
    source: Path | bytes


class Library(NamedTuple):
    label: str  # tells it from every other build
    requires: list[str]
    members: Callable[[], Iterable[Member]]


class Target(NamedTuple):
    """A kind of host."""

    architecture: str
    glibc: tuple[int, ...]
    python: tuple[int, int]

    @property
    def version(self) -> str:
        return "{}.{}".format(*self.python)

    @property
    def platforms(self) -> list[str]:
        names = [] if self.glibc else ["musllinux_1_2", "musllinux_1_1"]
        for minor in range(self.glibc[1] if self.glibc else 0, 4, -1):
            names += filter(None, [f"manylinux_2_{minor}", _OLD_PLATFORM_NAMES.get(minor)])
        return [f"{name}_{self.architecture}" for name in names]

    @property
    def tags(self) -> set[tags.Tag]:
        interpreter, platforms = "cp{}{}".format(*self.python), self.platforms
        found = {*tags.cpython_tags(self.python, [interpreter], platforms)}
        return found | {*tags.compatible_tags(self.python, interpreter, platforms)}

    def runs(self, requires_python: Iterable[str] | None) -> bool:
        return SpecifierSet(",".join(requires_python or ())).contains(f"{self.version}.99")

    def wants(self, requirement: Requirement, extras: Iterable[str] = ()) -> bool:
        environment = {
            "python_version": self.version,
            "python_full_version": f"{self.version}.0",
            "platform_machine": self.architecture,
            "platform_python_implementation": "CPython",
            "implementation_name": "cpython",
            "platform_system": "Linux",
            "sys_platform": "linux",
            "os_name": "posix",
        }
        marker = requirement.marker
        return marker is None or any(marker.evaluate({**environment, "extra": e}) for e in ("", *extras))


class Shelf:
    """Finds libraries for one kind of host. `wheels` is a folder that the admin gave, or empty."""

    def __init__(self, target: Target, wheels: str) -> None:
        self._target = target
        self._tags = target.tags
        self._downloads = state_folder() / "wheels"
        self._folders = [Path(wheels), self._downloads] if wheels else [self._downloads]

    def gather(self, requirements: Iterable[str], *, deep: bool) -> list[Library]:
        """If `deep`, with all that they need in turn."""
        found: dict[str, Library] = {}
        seen = set()
        wanted = [each for each in map(Requirement, requirements) if self._target.wants(each)]
        for requirement in wanted:
            name = canonicalize_name(requirement.name)
            if name not in found:
                found[name] = (
                    self._installed(requirement) or self._wheel(requirement) or self._fetch(requirement)
                )
            if deep and (key := (name, *sorted(requirement.extras))) not in seen:
                seen.add(key)
                further = map(Requirement, found[name].requires)
                wanted += [each for each in further if self._target.wants(each, requirement.extras)]
        return [found[name] for name in sorted(found)]

    def _installed(self, requirement: Requirement) -> Library | None:
        try:
            own = metadata.distribution(requirement.name)
        except metadata.PackageNotFoundError:
            return None
        built_for = message_from_string(own.read_text("WHEEL") or "").get_all("Tag", [])
        fits = any(tags.parse_tag(each) & self._tags for each in built_for)
        about = own.metadata
        if not (fits and own.read_text("RECORD") and self._target.runs(about.get_all("Requires-Python"))):
            return None

        def members() -> Iterator[Member]:
            for file in own.files or ():
                if file.parts[0] != ".." and file.suffix != ".pyc" and file.name != "direct_url.json":
                    yield Member(file.as_posix(), Path(file.locate()))

        label = f"{about['Name']}-{about['Version']}-{built_for[0]}"
        return Library(label, about.get_all("Requires-Dist") or [], members)

    def _wheel(self, requirement: Requirement) -> Library | None:
        for folder in self._folders:
            fitting = []
            for path in folder.glob("*.whl"):
                with suppress(InvalidWheelFilename):
                    name, version, _, built_for = parse_wheel_filename(path.name)
                    is_it = name == canonicalize_name(requirement.name) and version in requirement.specifier
                    if is_it and built_for & self._tags:
                        fitting.append((version, path))
            for _, path in sorted(fitting, reverse=True):
                if self._target.runs((about := _about(path)).get_all("Requires-Python")):
                    return Library(path.stem, about.get_all("Requires-Dist", []), partial(_members, path))
        return None

    def _fetch(self, requirement: Requirement) -> Library:
        target, wanted = self._target, f"{requirement.name}{requirement.specifier}"
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
        command += ["--no-input", "--no-deps", "--only-binary=:all:", f"--dest={self._downloads}"]
        command += [
            f"--python-version={target.version}",
            *(f"--platform={each}" for each in target.platforms),
        ]
        done = subprocess.run([*command, wanted], stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if library := self._wheel(requirement):
            return library
        said = done.stderr.strip().rpartition("\n")[2]
        raise RoostError(
            f"It needs {wanted} for Python {target.version} on {target.architecture}, "
            f"which pip could not download here ({said}).\n"
            "Put such a wheel in a folder, and name that as `wheels` under [folders] in the plan."
        )


def _about(path: Path) -> Message:
    try:
        with zipfile.ZipFile(path) as wheel:
            name = next(name for name in wheel.namelist() if name.endswith(".dist-info/METADATA"))
            return message_from_bytes(wheel.read(name))
    except (OSError, zipfile.BadZipFile, StopIteration):
        raise RoostError(f"{path} is not a whole wheel. Delete it, or download it again.") from None


def _members(path: Path) -> Iterator[Member]:
    with zipfile.ZipFile(path) as wheel:
        yield from (Member(name, wheel.read(name)) for name in wheel.namelist() if not name.endswith("/"))
