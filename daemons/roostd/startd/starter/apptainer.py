"""Running a job through Apptainer or Singularity, whose containers are plain children of the starter."""

from __future__ import annotations

import math
import os
import re

from roostd.ads import text_of
from roostd.containers import DOCKER_SCHEME, ImageKind, travelling_image
from roostd.lang.classad import Ad
from roostd.startd.starter.container import Container
from roostd.startd.starter.launch import Paths
from roostd.startd.starter.wrapper import Command

_OWN_FAILURE = 255


class Apptainer(Container):
    _path = ""

    @property
    def _prefix(self) -> str:
        return self._tool["family"].upper()

    def _get_image(self, paths: Paths) -> None:
        image = self._image
        self._outside[f"{self._prefix}_TMPDIR"] = self._private  # so that what it unpacks goes with the run
        if image.is_pulled:
            self._path = os.path.join(self._private, "image.sif")
            source = DOCKER_SCHEME + image.name if image.kind is ImageKind.DOCKER else image.name
            if not (pulled := self._ask("--silent", "pull", self._path, source, patience=math.inf)).succeeded:
                raise self._no_image(pulled.last_words.removeprefix("FATAL: "))
            return
        in_place = os.path.join(text_of(self._job, "Iwd", "/"), image.name)
        self._path = self._input(paths, image.name) if travelling_image(self._job) else in_place
        if not os.path.exists(self._path):
            raise self._no_image(f"{os.uname().nodename} has no {self._path}")

    def _enter(self, paths: Paths, words: list[str], inside: dict[str, str]) -> Command:
        options = ["--cleanenv", "--no-eval", f"--home={self._scratch}:{inside.pop('HOME')}"]
        options += [f"--pwd={paths.folder}", *self._mounts(paths)]
        if self._share["gpus"]:
            options.append("--nv")
        if self._must_unpack():
            options.append("--unsquash")
        verb = "exec" if text_of(self._job, "Cmd") else "run"
        argv = [*self._tool["command"], "--silent", verb, *options, self._path, *words]
        return Command(argv, self._outside | {f"{self._prefix}ENV_{n}": value for n, value in inside.items()})

    def _must_unpack(self) -> bool:
        """Without FUSE, a user cannot mount an image file."""
        can_mount = os.access("/dev/fuse", os.R_OK | os.W_OK)
        return self._tool["family"] == "apptainer" and os.path.isfile(self._path) and not can_mount

    def judge(self, paths: Paths, code: int) -> Ad:
        if code == _OWN_FAILURE and (fatal := re.search(r"(?m)^FATAL:   (.+)\s*\Z", self._complaints())):
            raise self._not_started(fatal[1].rstrip(".")[:400])
        return {}
