"""A submit file that has been read, and the jobs that it makes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from roostd.errors import RoostError, SourceError
from roostd.lang.classad import Ad
from roostd.lang.macros.table import Notice
from roostd.lang.submit import predefined
from roostd.lang.submit.commands import SPELLINGS, command_for
from roostd.lang.submit.job import Submission
from roostd.lang.submit.plan import Plan
from roostd.lang.submit.reader import SubmitReader
from roostd.lang.text import MAX_FILE_BYTES, read_text, tidy, too_large


class Expansion(NamedTuple):
    shared: Ad  # what all the jobs have alike, with ClusterId
    jobs: Iterator[Ad]  # the rest of each job, in order, without ProcId; may raise SourceError midway


class Description:
    def __init__(self, text: str, cwd: Path, reader: SubmitReader) -> None:
        self.text = text
        self.cwd = cwd
        self.source = reader.source
        self.count = reader.count
        self.warnings = reader.warnings.notices  # complete once an expansion's jobs have all been taken
        self._reader = reader

    def expand(self, cluster: int, *, check_files: bool = True) -> Expansion:
        try:
            plans = list(self._plans(cluster, check_files))
        except SourceError:
            self._reader.report_unused_macros()  # a misspelt command may be the cause
            raise
        shared = _alike([plan.constant for plan in plans])
        return Expansion({**shared, "ClusterId": cluster}, self._jobs(plans, shared))

    def whole_ads(self, cluster: int) -> Iterator[Ad]:
        """Each job's ad, made only when it is asked for, with no look at its files."""
        ads = (ad for plan in self._plans(cluster, check_files=False) for ad in plan.jobs(plan.constant))
        return ({"ClusterId": cluster, "ProcId": proc, **ad} for proc, ad in enumerate(ads))

    def as_written(self, cluster: int, *, check_files: bool = True) -> Iterator[tuple[Ad, dict[str, str]]]:
        """Each job's whole ad with its expanded commands, for an engine that reads submit files itself."""
        try:
            for plan in self._plans(cluster, check_files):
                yield from ((ad, dict(plan.texts)) for ad in plan.jobs(plan.constant))
        except SourceError:
            self._reader.report_unused_macros()
            raise
        self._reader.report_unused_macros()
        self._reader.report_unused_items()

    def ignore(self, *causes: str) -> None:
        """Give no warnings of these causes, which do not hold for the engine at hand."""
        self._reader.warnings.ignored.update(causes)

    def line_of(self, command: str) -> tuple[str, int | None] | None:
        """The file and line that last set a command or a `+Name`, under any of its spellings."""
        key = "my." + command[1:].lower() if command.startswith("+") else command.lower()
        for block in reversed(self._reader.blocks):
            for spelling in SPELLINGS.get(command_for(key) or key, (key,)):
                if spelling in map(str.lower, block.queue.names):
                    return block.queue.line.source, block.queue.line.line
                if macro := block.find(spelling):
                    return macro.source, macro.line
        return None

    def notice(self, command: str, message: str) -> Notice:
        """A warning that is placed at a command's line."""
        return Notice(message, *self.line_of(command) or (self.source, None))

    def _plans(self, cluster: int, check_files: bool) -> Iterator[Plan]:
        submission = Submission(self._reader, check_files=check_files)
        first = 0
        for block in self._reader.blocks:
            if block.queue.jobs:
                yield Plan(self._reader, block, submission, cluster, first)
                first += block.queue.jobs

    def _jobs(self, plans: Sequence[Plan], shared: Ad) -> Iterator[Ad]:
        for plan in plans:
            yield from plan.jobs({name: value for name, value in plan.constant.items() if name not in shared})
        if plans:
            self._reader.report_unused_macros()
            self._reader.report_unused_items()


def read(
    path: Path,
    definitions: Sequence[str] = (),
    *,
    cwd: Path | None = None,
    environ: Mapping[str, str] | None = None,
) -> Description:
    """`definitions` are `NAME=VALUE`, and come before the file. Relative paths start from `cwd`."""
    try:
        text = read_text(path if cwd is None else cwd / path)
    except SourceError as error:
        raise SourceError(error.message, str(path), error.line) from None
    return parse(text, str(path), definitions, cwd=cwd, environ=environ)


def parse(
    text: str,
    source: str = "job.sub",
    definitions: Sequence[str] = (),
    *,
    cwd: Path | None = None,
    environ: Mapping[str, str] | None = None,
    run_programs: bool = True,
) -> Description:
    """Without `run_programs`, as for a preview, a file that would run one raises `ProgramNeeded`."""
    if len(text) > MAX_FILE_BYTES:
        raise too_large(source)
    folder = working_folder(cwd)
    text = tidy(text, source)
    reader = SubmitReader(
        source, folder, os.environ if environ is None else environ, run_programs=run_programs
    )
    reader.read_all(text, definitions)
    return Description(text, Path(folder), reader)


def working_folder(cwd: Path | None) -> str:
    try:
        return os.path.abspath(cwd or ".")
    except FileNotFoundError:
        raise RoostError("The current folder has been deleted. Change to another.") from None


def is_reserved(name: str) -> bool:
    """Whether a name has a meaning of its own in a submit file, and so would make a poor variable."""
    key = name.lower()
    keywords = ("queue", "in", "from", "matching", "if", "elif", "else", "endif", "include", "use")
    return key in keywords or key in map(str.lower, predefined.NAMES) or command_for(key) is not None


def _alike(ads: Sequence[Ad]) -> Ad:
    alike = ads[0] if ads else {}
    for ad in ads[1:]:
        # To Python, 1, 1.0 and True are equal, but not their reprs.
        alike = {name: value for name, value in alike.items() if name in ad and repr(ad[name]) == repr(value)}
    return alike
