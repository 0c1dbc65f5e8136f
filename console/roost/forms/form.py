"""A form, and the two things done with it: checking it as it is typed, and submitting it."""

from __future__ import annotations

import asyncio
import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from roost.display import counted
from roost.forms.fields import FIELDS, Field, Problems, Typed
from roost.forms.recent import Recent
from roost.forms.sweep import Sweep, parse_sweep
from roost.forms.writer import Plan, SubmitFile, working_folder, write
from roostd.errors import RoostError, SourceError
from roostd.lang import submit
from roostd.lang.classad import Ad

if TYPE_CHECKING:
    from roost.pools.base import Pool, Submitted

PREVIEWED_JOBS = 60
_SOURCE = "the form"


class Review(NamedTuple):
    """What a form would do. Its three sets of messages are by field."""

    problems: dict[str, str]
    warnings: dict[str, str]
    echoes: dict[str, str]
    text: str = ""  # of the submit file
    jobs: int = 0
    first_jobs: Sequence[Ad] = ()
    cut_short: bool = False  # `text` lacks some of a long sweep's rows
    sweep: Sweep = Sweep()
    notices: Sequence[str] = ()  # about lines that are in no field


class Form:
    """The general form: any command, with the fields of `FIELDS`."""

    title = "New job"
    fields: Sequence[Field] = tuple(FIELDS.values())

    def __init__(self, base: Path) -> None:
        self.base = base

    @property
    def defaults(self) -> dict[str, str]:
        return {field.key: field.default for field in self.fields}

    def folder(self, typed: Typed) -> Path:
        return working_folder(typed, self.base)

    def plan(self, typed: Typed) -> Plan:
        """Raises `Problems`."""
        try:
            sweep = parse_sweep(typed.get("sweep", ""), self.folder(typed))
        except RoostError as error:
            raise Problems({"sweep": str(error)}) from None
        echoes = {"sweep": f"{sweep} = {counted(sweep.count, 'job')}"} if sweep.axes else {}
        return Plan(typed, sweep, self.base, echoes)

    def field_for(self, key: str) -> str:
        """The field that answers for one of `FIELDS`."""
        return key

    def as_recent(self, typed: Typed) -> Recent:
        label = "; ".join(filter(None, (typed["command"], typed["sweep"]))) or typed["other"]
        return Recent(time.time(), label[:200], str(self.base), "", dict(typed))

    def review(self, typed: Typed) -> Review:
        """Reads files, but takes no longer for a million jobs than for a hundred."""
        plan = file = None
        try:
            plan = self.plan(typed)
            file = self._write(plan, PREVIEWED_JOBS)
            with self.blaming(file):
                try:
                    description = self.parse(file, run_programs=False)  # one may be half typed
                except submit.ProgramNeeded:
                    unchecked = {self.field_for("other"): "This runs a program, so it is checked at submit."}
                    return Review({}, unchecked, file.echoes, file.text)
                jobs = list(itertools.islice(expanded(description), PREVIEWED_JOBS))
        except Problems as problems:
            echoes, text = (file.echoes, file.text) if file else (plan.echoes if plan else {}, "")
            return Review(dict(problems.by_field), {}, echoes, text)
        notices = {file.field_at(each.line): each.message for each in reversed(description.warnings)}
        warnings = {self.field_for(key): text for key, text in (notices | file.warnings).items()}
        count = description.count if file.jobs is None else file.jobs
        return Review(
            {}, warnings, file.echoes, file.text, count, jobs, count > description.count, plan.sweep
        )

    async def send(self, pool: Pool, typed: Typed) -> Submitted:
        file = await asyncio.to_thread(self.submit_file, typed)
        with self.blaming(file):
            return await pool.submit(await asyncio.to_thread(self.parse, file))

    def submit_file(self, typed: Typed) -> SubmitFile:
        return self._write(self.plan(typed), None)

    def parse(self, file: SubmitFile, *, run_programs: bool = True) -> submit.Description:
        return submit.parse(file.text, _SOURCE, cwd=self.base, run_programs=run_programs)

    @contextmanager
    def blaming(self, file: SubmitFile) -> Iterator[None]:
        """Lays a fault in the submit file at the field that made the line."""
        try:
            yield
        except SourceError as error:
            if error.source != _SOURCE:
                raise Problems({self.field_for("other"): str(error)}) from None
            raise Problems({self.field_for(file.field_at(error.line)): error.message}) from None

    def _write(self, plan: Plan, rows: int | None) -> SubmitFile:
        try:
            return write(plan, rows)
        except Problems as problems:
            raise Problems({self.field_for(key): text for key, text in problems.by_field.items()}) from None


def expanded(description: submit.Description, *, check_files: bool = True) -> Iterator[Ad]:
    """Whole ads, as they would be in a pool's first cluster."""
    expansion = description.expand(1, check_files=check_files)
    return (expansion.shared | job for job in expansion.jobs)
