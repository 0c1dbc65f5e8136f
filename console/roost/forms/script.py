"""The form of a PBS script. The script stays in its file, and the fields hold what `roost submit` adds."""

from __future__ import annotations

import asyncio
import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from roost.forms.fields import Field, Kind, Problems, Typed
from roost.forms.form import PREVIEWED_JOBS, Form, Review, expanded
from roost.forms.recent import Recent
from roostd.errors import SourceError
from roostd.lang.pbs.job import QSUB_OPTIONS, describe
from roostd.lang.submit import Description
from roostd.lang.submit.reader import COMMAND_LINE
from roostd.lang.text import read_text

if TYPE_CHECKING:
    from roost.pools.base import Pool, Submitted

_FIELD_OF = {QSUB_OPTIONS: "qsub", COMMAND_LINE: "other"}  # by the source that a fault names


class ScriptForm(Form):
    """It starts from the script's folder, as if the script were submitted from there."""

    fields = (
        Field(
            "qsub",
            "qsub options",
            Kind.TEXT,
            "",
            "e.g. -l walltime=2:00:00 -W depend=afterok:12",
            "They win over the script's #PBS lines",
        ),
        Field("other", "Other lines", Kind.LINES, "", "e.g. max_retries = 3", "Commands of a submit file"),
    )

    def __init__(self, path: Path) -> None:
        super().__init__(path.parent)
        self.path = path
        self.title = path.name

    def as_recent(self, typed: Typed) -> Recent:
        label = f"{self.title} {typed['qsub']}".strip()
        return Recent(time.time(), label[:200], str(self.base), str(self.path), dict(typed))

    def review(self, typed: Typed) -> Review:
        text = ""
        try:
            with _blaming():
                description = self._describe(text := read_text(self.path), typed)
                jobs = list(itertools.islice(expanded(description), PREVIEWED_JOBS))
        except Problems as problems:
            return Review(dict(problems.by_field), {}, {}, text)
        notices = description.warnings
        warnings = {_FIELD_OF[each.source]: each.message for each in notices if each.source in _FIELD_OF}
        of_script = [str(each) for each in notices if each.source not in _FIELD_OF]
        return Review({}, warnings, {}, text, description.count, jobs, notices=of_script)

    async def send(self, pool: Pool, typed: Typed) -> Submitted:
        with _blaming():
            return await pool.submit(
                await asyncio.to_thread(lambda: self._describe(read_text(self.path), typed))
            )

    def _describe(self, text: str, typed: Typed) -> Description:
        lines = (line.strip() for line in typed.get("other", "").split("\n"))
        commands = [line for line in lines if line and not line.startswith("#")]
        return describe(text, self.path.name, [typed.get("qsub", "")], commands, cwd=self.base)


@contextmanager
def _blaming() -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        field = _FIELD_OF.get(error.source, "")
        raise Problems({field: error.message if field else str(error)}) from None
