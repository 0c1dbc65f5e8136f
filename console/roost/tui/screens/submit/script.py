"""A PBS script: what its directives ask for, and the jobs that it makes."""

from __future__ import annotations

from pathlib import Path

from rich.text import Text

from roost.display import counted, duration, safe
from roost.forms.fields import Typed
from roost.forms.form import PREVIEWED_JOBS
from roost.forms.script import ScriptForm
from roost.tui.screens.submit import previews
from roost.tui.screens.submit.form_view import FormView
from roost.tui.screens.submit.panels import Preview
from roostd.ads import integer_of, text_of
from roostd.lang.classad import Ad
from roostd.lang.dependencies import ASKED
from roostd.lang.units import MB, format_size

_LINES_SHOWN = 300


class ScriptView(FormView):
    def __init__(self, path: Path, typed: Typed) -> None:
        super().__init__(ScriptForm(path))
        self._recalled = typed
        self.previews = [
            Preview("Jobs", "jobs", self.describe_jobs, wrap=True),
            Preview("Script", "file", self._script),
        ]

    def on_mount(self) -> None:
        self.intro.display = False
        self.fields.border_title = Text(safe(f"{self.form.title} in {previews.short_path(self.form.base)}"))
        self.fill(self._recalled)
        self.kept = self.typed

    def describe_jobs(self) -> list[Text]:
        review = self.review
        if not review.first_jobs:
            return previews.job_list(review)
        lines = [_request(review.first_jobs[0]), *map(previews.warning, review.notices)]
        for number, job in enumerate(review.first_jobs):
            streams = " and ".join(dict.fromkeys((text_of(job, "Out"), text_of(job, "Err"))))
            lines.append(Text.assemble((f"{number:>2} writes ", "muted"), safe(streams)))
        if review.jobs > PREVIEWED_JOBS:
            lines.append(Text(f"   … and {review.jobs - PREVIEWED_JOBS:,} more", "muted"))
        return lines

    def do_clear_form(self) -> None:
        self.fill({})

    def _script(self) -> list[Text]:
        lines = self.review.text.splitlines()
        text = Text("\n".join(safe(line.expandtabs()) for line in lines[:_LINES_SHOWN]))
        text.highlight_regex(r"(?m)^ *#(?!PBS\b).*", "muted")
        text.highlight_regex(r"(?m)^ *#PBS\b", "accent")
        text.highlight_regex(r"\$\{?PBS_\w+\}?", "special")
        if len(lines) > _LINES_SHOWN:
            text.append(f"\n… and {len(lines) - _LINES_SHOWN:,} more", "muted")
        return list(text.split())


def _request(job: Ad) -> Text:
    nodes, cores = integer_of(job, "MinHosts", 1), integer_of(job, "RequestCpus", 1)
    memory, seconds = integer_of(job, "RequestMemory"), integer_of(job, "AllowedExecuteDuration")
    at_once = integer_of(job, "JobMaterializeLimit")
    parts = [
        f"{nodes:,} nodes of " * (nodes > 1) + counted(cores, "core"),
        format_size(memory * MB) if memory else "",
        f"for at most {duration(seconds)}" if seconds else "",
        f"{at_once:,} at a time" if at_once else "",
        text_of(job, ASKED),
        "held" if "HoldReason" in job else "",
    ]
    return Text.assemble(
        (safe(text_of(job, "JobBatchName")), "bold"), safe(f": {', '.join(filter(None, parts))}")
    )
