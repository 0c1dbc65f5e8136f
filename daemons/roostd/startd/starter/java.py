"""Running a job in the machine's JVM, and telling the program's failure from the JVM's."""

from __future__ import annotations

import os
import re

from roostd.ads import flag_of, items_of, text_of
from roostd.jobs import HoldCode
from roostd.lang.arguments import split_arguments
from roostd.lang.classad import Ad
from roostd.startd.starter.launch import Paths, Trouble, Unfit
from roostd.startd.starter.wrapper import Command, Wrapper, end_of
from roostd.wire.runs import Refusal

TRIAL_SECONDS = 60
_BESIDE_THE_HEAP = 64  # MB, at least: the JVM's own code, classes and stacks
_MESSAGE_LENGTH = 300
_THROWN = r"([\w$]+(?:\.[\w$]+)*)(?:: (.*))?$"
_UNCAUGHT = rf'(?m)Exception in thread "main" {_THROWN}'
_NOT_LOADED = rf"(?m)^Error: .*main class.*\n(?:Caused by: |\t){_THROWN}"
_NOT_STARTED = (
    r"(?m)^(.+)\nError: Could not create the Java V|^Error occurred during initialization of .*\n(.+)"
)


class Java(Wrapper):
    def _command(self, paths: Paths, variables: dict[str, str]) -> Command:
        job, program = self._job, paths.program
        if not os.path.isfile(program):
            raise Trouble(f"Cannot run {text_of(job, 'Cmd')}: No such file.", HoldCode.CANNOT_START, 2)
        is_source = program.endswith(".java")
        classes = [self._input(paths, jar) for jar in items_of(job, "JarFiles")]
        if not is_source:
            classes.insert(0, program if program.endswith(".jar") else os.path.dirname(program))
        classes += filter(None, [paths.folder, variables.get("CLASSPATH")])
        argv = [
            *self._tool["command"],
            *self._heap(),
            f"-Djava.io.tmpdir={self._scratch}",
            *("-classpath", ":".join(dict.fromkeys(classes))),
            *split_arguments(text_of(job, "JavaVMArguments")),  # last, so that they win
            *([program] if is_source else []),
            *split_arguments(text_of(job, "Arguments")),
        ]
        return Command(argv, variables)

    def _heap(self) -> list[str]:
        """So that a program that wants too much meets OutOfMemoryError before the machine stops it."""
        memory = self._share["memory"]
        if not memory or flag_of(self._job, "RequestMemoryIsDefault"):
            return []
        return [f"-Xmx{max(memory - max(memory // 5, _BESIDE_THE_HEAP), memory // 2)}m"]

    def judge(self, paths: Paths, code: int) -> Ad:
        # With nothing of the job's, so that no job can make a sound JVM seem broken.
        trial = self._errands.run([*self._tool["command"], "-version"], {"PATH": os.defpath}, TRIAL_SECONDS)
        if not trial.succeeded:
            said = trial.output + trial.complaint
            raise self._unfit(_why_not_started(said) or trial.last_words)
        if code != 1:  # which is how the JVM ends after either of these
            return {}
        said = self._complaints()
        if thrown := re.findall(_UNCAUGHT, said) or re.findall(_NOT_LOADED, said):
            name, message = (text.strip()[:_MESSAGE_LENGTH] for text in thrown[-1])
            return {"ExceptionOccurred": True, "ExceptionName": name, "ExceptionMessage": message}
        if problem := _why_not_started(said) or _why_not_started(end_of(paths.stdout)):
            raise Trouble(
                f"The JVM does not start with this job's options: {problem}.", HoldCode.CANNOT_START
            )
        return {}

    def _unfit(self, problem: str) -> Unfit:
        return Unfit(f"the machine's JVM is broken: {problem}", Refusal.JAVA)


def _why_not_started(said: str) -> str:
    """Only at the very start: a program that runs other JVMs may print the same."""
    found = re.search(_NOT_STARTED, "\n".join(said.splitlines()[:4]))
    return (found[1] or found[2]).rstrip(".")[:_MESSAGE_LENGTH] if found else ""
