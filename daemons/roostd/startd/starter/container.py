"""What every container runtime is told of a job: its program, its folders and its environment.

A folder has the same path inside as outside, so the job's variables and `roost logs` need no translation.
"""

from __future__ import annotations

import os
import re
from abc import abstractmethod
from functools import partial

from roostd.ads import flag_of, text_of
from roostd.containers import NO_IMAGE, Image, ImageKind, image_of
from roostd.jobs import HoldCode
from roostd.lang.arguments import split_arguments, split_environment
from roostd.startd.engines import insist
from roostd.startd.errands import Answer
from roostd.startd.starter.launch import Paths, Trouble, Unfit, account, another_way
from roostd.startd.starter.wrapper import Command, Setting, Wrapper
from roostd.wire.runs import Refusal

ANSWER_SECONDS = 120
# In a runtime's words for why a container did not start. When in doubt the job is held, and so cannot loop.
_OF_THE_MACHINE = r"cgroup|setrlimit|user namespace|new[ug]idmap|/etc/sub[ug]id"
_OF_THE_JOB = r"executable|not found"


class Container(Wrapper):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._image = image_of(self._job) or Image(ImageKind.DOCKER, "")
        self._is_ready = False
        # The runtime's own, with the mark by which a sweep knows what a dead starter left.
        self._outside = {**account(), **self._tool["variables"], "_CONDOR_SCRATCH_DIR": self._scratch}

    def _command(self, paths: Paths, variables: dict[str, str]) -> Command:
        if not self._image.is_well_named:
            raise self._no_image("that is not the name of an image")
        if not self._is_ready:
            self._get_image(paths)
            self._is_ready = True
        words = [*self._program(paths), *split_arguments(text_of(self._job, "Arguments"))]
        # The image's PATH stands, and the owner's home is not there, unless the job says otherwise.
        asked = split_environment(text_of(self._job, "Environment"))
        inside = {name: value for name, value in variables.items() if name != "PATH" or name in asked}
        return self._enter(paths, words, inside | {"HOME": asked.get("HOME", self._scratch)})

    @abstractmethod
    def _get_image(self, paths: Paths) -> None: ...

    @abstractmethod
    def _enter(self, paths: Paths, words: list[str], inside: dict[str, str]) -> Command: ...

    def _program(self, paths: Paths) -> list[str]:
        """Nothing, for the image's own command."""
        if not (name := text_of(self._job, "Cmd")):
            return []
        if not self._brings_program(paths):
            return [name]
        try:
            with open(paths.program, "rb") as file:
                is_direct = file.read(2) in (b"#!", b"\x7fE") and os.access(paths.program, os.X_OK)
            return [paths.program] if is_direct else another_way(paths.program, self._scratch)
        except OSError as error:
            raise Trouble(f"Cannot run {name}: {error.strerror}.", HoldCode.CANNOT_START) from None

    def _brings_program(self, paths: Paths) -> bool:
        name = text_of(self._job, "Cmd")
        return bool(name) and flag_of(self._job, "TransferExecutable", default=True)

    def _mounts(self, paths: Paths) -> list[str]:
        folders = dict.fromkeys((self._scratch, paths.folder))
        options = [f"--mount={_bind(folder)}" for folder in folders]
        if self._brings_program(paths) and not paths.program.startswith(f"{paths.folder}/"):
            options.append(f"--mount={_bind(paths.program)},readonly")
        return options

    def _ask(self, *words: str, patience: float = ANSWER_SECONDS) -> Answer:
        run = partial(self._errands.run, variables=self._outside, patience=patience)
        return insist(run, [*self._tool["command"], *words])

    def _no_image(self, problem: str) -> Trouble:
        from roostd.mover import shown

        return Trouble(f"Cannot get the image {shown(self._image.name)}: {problem}.", NO_IMAGE)

    def _not_started(self, problem: str) -> Exception:
        if re.search(_OF_THE_MACHINE, problem) and not re.search(_OF_THE_JOB, problem):
            return self._unfit(problem)
        return Trouble(f"{self._tool['family'].capitalize()} says: {problem}.", HoldCode.CANNOT_START)

    def _unfit(self, problem: str) -> Unfit:
        return Unfit(f"the machine's container runtime does not work: {problem}", Refusal.CONTAINERS)


def _bind(path: str) -> str:
    """The fields are a line of CSV, so quotes keep a comma in the path from starting another."""
    quoted = path.replace('"', '""')
    return f'type=bind,"source={quoted}","destination={quoted}"'
