"""Roost itself. Each release has a folder of its own, so an upgrade is the turn of one link."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from roost.install import places
from roost.install.bundle import Bundle, bundle_for
from roost.install.changes import Call, Change, Folder, Link, State, Write
from roost.install.facts import Problem, Python
from roost.install.libraries import Target
from roost.install.on_host.release import COMPLETE
from roost.install.plan import MANAGER, STANDBY, SUBMIT
from roost.install.step import Site, Step
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.install.remote import Remote

_ON_EVERY_PATH = ("/usr/local/bin", "/usr/bin", "/bin")


class Software(Step):
    name = "software"
    files = ("/usr/local/bin/roost",)

    def packages(self, site: Site) -> list[str]:
        return [package] if (package := _python(site).package) else []

    def problems(self, site: Site) -> Iterator[Problem]:
        try:
            _bundle(site)
        except RoostError as error:
            yield site.problem("python", str(error), blocks=True)

    def changes(self, site: Site) -> Iterator[Change]:
        folders, bundle, python = site.plan.folders, _bundle(site), _python(site)
        folder, current = release_folder(site), f"{folders.software}/current"
        former = posixpath.basename(site.read.file(current).link)

        def send(everyone: Mapping[str, Remote]) -> None:
            host, (archive, sha256) = everyone[site.name], bundle.archive()
            host.ask(
                "unpack",
                archive=host.upload(archive),
                sha256=sha256,
                folder=folder,
                python=python.path,
                version=python.version,
                compiled=bundle.compiled,
            )
            host.ask("prune", releases=posixpath.dirname(folder), keep=[bundle.name, former])

        if not site.read.file(f"{folder}/{COMPLETE}").exists:
            what = "with" if _has_console(site) else "without"
            yield Change(
                f"Send Roost {bundle.name}, {what} the console, to {folders.software}",
                [Folder(folders.software, ours=True), Folder(folder, ours=True), Call(send)],
            )
        launcher = f'#!/bin/sh\nexec {shlex.join(places.roost(site.plan))} "$@"\n'
        states: list[State] = [
            Link(current, f"releases/{bundle.name}"),
            Write(f"{folders.commands}/roost", launcher, 0o755),
        ]
        if folders.commands not in _ON_EVERY_PATH:
            states.append(Write("/etc/profile.d/roost.sh", f'PATH="$PATH":{shlex.quote(folders.commands)}\n'))
        yield from site.ensure("Put `roost` on every user's PATH", *states)


def release_folder(site: Site) -> str:
    return f"{site.plan.folders.software}/releases/{_bundle(site).name}"


def _has_console(site: Site) -> bool:
    return bool({MANAGER, STANDBY, SUBMIT} & set(site.host.roles))


def _python(site: Site) -> Python:
    assert site.facts.python, "a host with no Python for Roost is blocked before any step sees it"
    return site.facts.python


def _bundle(site: Site) -> Bundle:
    target = Target(site.facts.architecture, site.facts.glibc, _python(site).version)
    return bundle_for(target, _has_console(site), site.plan.folders.wheels)
