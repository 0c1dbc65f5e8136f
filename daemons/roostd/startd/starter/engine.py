"""Running a job through Podman or Docker, with the owner's own rights and store of images."""

from __future__ import annotations

import math
import os
import re
import secrets
from contextlib import suppress

from roostd.ads import flag_of
from roostd.lang.classad import Ad
from roostd.startd.engines import LOST_ITS_HELPERS, remove_container
from roostd.startd.errands import last_words
from roostd.startd.starter.container import Container
from roostd.startd.starter.guests import Guests
from roostd.startd.starter.launch import Paths, account
from roostd.startd.starter.run import Stopped
from roostd.startd.starter.tree import Tree
from roostd.startd.starter.wrapper import Command
from roostd.startd.sweep import forget_container, note_container

_NEVER = "0001-01-01"
_LONGEST_VALUE = 10_000  # in a file of variables, whose lines an engine limits
_CONFINED = ("--network=host", "--cap-drop=all", "--security-opt=no-new-privileges")


class Engine(Container):
    _name = ""  # of the container, once there may be one

    def _get_image(self, paths: Paths) -> None:
        name = self._image.name
        if self._ask("image", "inspect", "--format={{.Id}}", "--", name).succeeded:
            return
        if not (listing := self._ask("images", "--quiet")).succeeded:
            raise self._unfit(listing.last_words)
        if not (pulled := self._ask("pull", "--quiet", "--", name, patience=math.inf)).succeeded:
            raise self._no_image(f"{os.uname().nodename} lacks it, and cannot pull it: {pulled.last_words}")

    def _enter(self, paths: Paths, words: list[str], inside: dict[str, str]) -> Command:
        self._remove()  # that of the start before a checkpoint
        self._name = f"roost-{self._job['ClusterId']}.{self._job['ProcId']}-{secrets.token_hex(4)}"
        note_container(os.path.dirname(self._scratch), self._removal(), self._outside)
        is_podman = self._tool["family"] == "podman"
        options = [
            f"--name={self._name}",
            "--interactive",
            "--stop-timeout=0",
            "--log-driver=none",
            *_CONFINED,
        ]
        options += ["--security-opt=label=disable", f"--workdir={paths.folder}", *self._mounts(paths)]
        options += _podman_options() if is_podman else _docker_options()
        if self._share["gpus"]:  # CUDA_VISIBLE_DEVICES then chooses among them
            options.append("--device=nvidia.com/gpu=all" if is_podman else "--gpus=all")
        if flag_of(self._job, "DockerOverrideEntrypoint") and words:
            options.append(f"--entrypoint={words.pop(0)}")
        passing, passed = self._pass_on(inside)
        argv = [*self._tool["command"], "run", *options, *passing, "--", self._image.name, *words]
        return Command(argv, passed | self._outside)

    def _pass_on(self, variables: dict[str, str]) -> tuple[list[str], dict[str, str]]:
        """Never on the command line, which all can read. What a file cannot hold, the engine inherits."""
        named = {name: value for name, value in variables.items() if re.fullmatch(r"[^\s#*]+", name)}
        odd = {
            n: value for n, value in named.items() if not value.isprintable() or len(value) > _LONGEST_VALUE
        }
        with open(path := os.path.join(self._private, "environment"), "wb") as file:
            file.writelines(os.fsencode(f"{n}={value}\n") for n, value in named.items() if n not in odd)
        return [f"--env-file={path}", *(f"--env={name}" for name in odd)], odd

    def tree(self, leader: int) -> Tree:
        return Guests(leader, self._scratch)

    def judge(self, paths: Paths, code: int) -> Ad:
        """No exit code is the engine's alone, so it is asked whether the container started."""
        state = self._ask("container", "inspect", "--format={{.State.StartedAt}}", self._name)
        if state.succeeded and not state.output.startswith(_NEVER):
            return {}
        if LOST_ITS_HELPERS in (said := self._complaints()):
            raise Stopped("Podman's helper process ended just as the container was to start")
        raise self._not_started(last_words(said) or "the container did not start")

    def clear_away(self) -> None:
        self._remove()
        Tree(0).end()  # the engine's helpers
        super().clear_away()

    def _removal(self) -> list[str]:
        at_once = ["--time=0"] if self._tool["family"] == "podman" else []
        return [*self._tool["command"], "rm", "--force", "--volumes", *at_once, self._name]

    def _remove(self) -> None:
        if self._name:
            remove_container(self._removal(), self._outside)
            forget_container(os.path.dirname(self._scratch))


def _podman_options() -> list[str]:
    """It stays in the starter's cgroup. With no subordinate IDs, a user can only be its root."""
    identity = ["--userns=keep-id"] if os.geteuid() and _has_subordinate_ids() else []
    uid, gid = (os.geteuid(), os.getegid()) if identity else (0, 0)
    return ["--cgroups=disabled", *identity, f"--user={uid}:{gid}"]


def _docker_options() -> list[str]:
    return [f"--user={os.geteuid()}:{os.getegid()}", *(f"--group-add={group}" for group in os.getgroups())]


def _has_subordinate_ids() -> bool:
    with suppress(OSError), open("/etc/subuid", errors="replace") as file:
        return any(line.partition(":")[0] in (account()["USER"], str(os.geteuid())) for line in file)
    return False
