"""`universe = java`."""

from __future__ import annotations

import os
import re

from roostd.jobs import JAVA
from roostd.lang.arguments import split_arguments
from roostd.lang.macros.table import shorten
from roostd.lang.submit.job import Job, Rule
from roostd.lang.submit.rules import paths
from roostd.lang.submit.rules.arguments import either_style
from roostd.lang.submit.rules.universe import universe_of

_CLASS_NAME = r"(?!\d)[\w$]+([./][\w$]+)*"


def main_class(job: Job) -> None:
    """As in HTCondor, it is the first argument. A source file needs none."""
    if universe_of(job) != JAVA:
        return
    if job.word("shell"):
        raise job.error("shell", "cannot be, since a java job is run by the JVM. Give an executable.")
    stem, ending = os.path.splitext(os.path.basename(job.word("executable")))
    if ending == ".java":
        return
    first = next(iter(split_arguments(either_style(job, "arguments"))), "")
    example = shorten(stem) if ending == ".class" else "MAIN_CLASS"
    fix = f"Write arguments = {example}, and then the program's own."
    if not first:
        raise job.error("universe", f"needs the name of the main class. {fix}")
    if first.endswith((".class", ".jar")) or not (re.fullmatch(_CLASS_NAME, first) or "$$(" in first):
        raise job.error("arguments", f"does not start with the name of the main class. {fix}")


def _applies(job: Job, command: str) -> bool:
    if job.word(command) and universe_of(job) != JAVA:
        job.warn(command, "unused", "has no effect without universe = java.")
    return bool(job.word(command)) and universe_of(job) == JAVA


def _jar_files(job: Job) -> None:
    command = "jar_files"
    if not _applies(job, command):
        return
    names = job.unquoted(command).replace(",", " ").split()
    job.ad["JarFiles"] = ",".join(names)
    for name in names:
        (paths.require_fetchable if paths.is_url(name) else paths.require_input)(job, command, name)


def _options(job: Job) -> None:
    if _applies(job, "java_vm_args"):
        job.ad["JavaVMArguments"] = either_style(job, "java_vm_args")


RULES: dict[str, Rule] = {"jar_files": _jar_files, "java_vm_args": _options}
