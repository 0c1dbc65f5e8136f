"""What a form would do, drawn as text."""

from __future__ import annotations

import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.cells import cell_len
from rich.text import Text

from roost.display import counted, safe
from roost.forms.escapes import as_received
from roost.forms.form import PREVIEWED_JOBS, Review
from roost.forms.shell import quote
from roost.tui.drawing import fitted, meter
from roost.why import Clause, MachineCount
from roostd.lang.arguments import split_arguments
from roostd.lang.classad import Ad

_LINES_SHOWN = 300
_WIDEST_ALIGNED = 24
_WIDEST_CLAUSE = 44
_METER = 20


def argv_of(job: Ad) -> list[str]:
    argv = [str(job.get("Cmd", "")), *split_arguments(str(job.get("Arguments", "")))]
    return list(map(as_received, argv))


def words(argv: Sequence[str]) -> Text:
    """Each in brackets, which show where an argument begins and ends."""
    return Text(" ").join(
        Text.assemble(("[", "muted"), (safe(word), "good"), ("]", "muted")) for word in argv
    )


def short_path(path: Path) -> str:
    return os.path.join("~", path.relative_to(Path.home())) if path.is_relative_to(Path.home()) else str(path)


def problem(message: str) -> Text:
    return Text.assemble(("✗ " + "\n  ".join(map(safe, message.split("\n"))), "bad"))


def warning(message: str) -> Text:
    return Text.assemble((f"! {safe(message)}", "warning"))


def submit_file(review: Review) -> list[Text]:
    if not review.text:
        return [Text.assemble(("The submit file appears here once the form is in order.", "muted"))]
    lines = review.text.splitlines()
    text = Text("\n".join(map(safe, lines[:_LINES_SHOWN])))
    if len(lines) > _LINES_SHOWN:
        text.append(f"\n… and {counted(len(lines) - _LINES_SHOWN, 'more line')}", "muted")
    elif review.cut_short:
        text = text[:-1].append(f"  … and the rest of the {review.jobs:,} jobs\n", "muted").append(")")
    text.highlight_regex(r"(?m)^[\w+.]+(?= *@?=)|^queue\b", "accent")
    text.highlight_regex(r"\$\w*\(\w+\)", "special")
    text.highlight_regex(r"(?m)^#.*", "muted")
    return list(text.split())


def job_list(review: Review) -> list[Text]:
    """The first jobs' command lines. What differs between them stands out."""
    if not review.first_jobs:
        return [Text.assemble(("The jobs appear here once the form is in order.", "muted"))]
    commands = [[os.path.basename(program), *rest] for program, *rest in map(argv_of, review.first_jobs)]
    lines = [Text.assemble((f"{number:>2}", "muted")) for number in range(len(commands))]
    for column in itertools.zip_longest(
        *([safe(quote(word)) for word in argv] for argv in commands), fillvalue=""
    ):
        width, varies = min(max(map(len, column)), _WIDEST_ALIGNED), len(set(column)) > 1
        for line, word in zip(lines, column, strict=True):
            line.append(f" {word:<{width}}", "key" if varies else None)
    if review.jobs > PREVIEWED_JOBS:
        lines.append(Text(f"   … and {review.jobs - PREVIEWED_JOBS:,} more", "muted"))
    return lines


def case_table(review: Review, labels: Mapping[str, str]) -> list[Text]:
    """The parameters of the first jobs, under their `labels`. Those that are swept come first."""
    if not review.first_jobs:
        return job_list(review)
    sweep = review.sweep
    copies = max(1, review.jobs // sweep.count)
    cases = sweep.first(PREVIEWED_JOBS)
    lines = [Text.assemble((" Job", "heading"))]
    lines += [Text.assemble((f"{number * copies:>4}", "muted")) for number in range(len(cases))]
    for name, values in sorted(sweep.variables.items(), key=lambda variable: len(variable[1]) == 1):
        heading, *cells = column = [safe(labels[name]), *(safe(case[name]) for case in cases)]
        width = min(max(map(cell_len, column)), _WIDEST_ALIGNED)
        lines[0].append("   ").append(fitted(Text.assemble((heading, "heading")), width))
        for line, cell in zip(lines[1:], cells, strict=True):
            line.append("   ").append(fitted(Text.assemble((cell, "key" if len(values) > 1 else "")), width))
    if (more := review.jobs - len(cases) * copies) > 0:
        lines.append(Text(f"   … and {more:,} more", "muted"))
    return lines


def conditions(clauses: Sequence[Clause]) -> list[Text]:
    """How many machines are left after each of the job's needs."""
    if not clauses:
        return [Text.assemble(("The job's needs appear here, with the machines that meet them.", "muted"))]
    total = clauses[0].remaining
    obstacle = next((clause for clause in clauses if not clause.remaining), None)
    width = min(max(cell_len(clause.text) for clause in clauses), _WIDEST_CLAUSE) + 2
    return [
        Text.assemble(
            ("✓ ", "good") if clause.remaining else ("✗ ", "bad") if clause is obstacle else "  ",
            fitted(Text(safe(clause.text)), width),
            (f"{clause.remaining:,} ".rjust(len(f"{total:,} ")), "bold"),
            meter(clause.remaining, total, _METER),
        )
        for clause in clauses
    ]


def verdict(review: Review, machines: MachineCount | None) -> Text:
    """How many jobs, and how many machines would take the first of them."""
    if not review.first_jobs:
        return Text()
    text = Text.assemble((counted(review.jobs, "job"), "bold"))
    if machines is None:
        return text
    text.append(" · ", "muted")
    if machines.now:
        return text.append(
            f"{machines.now:,} of {counted(machines.total, 'machine')} can start it now", "good"
        )
    if machines.ever:
        fit = f"{machines.ever:,} of {counted(machines.total, 'machine')}"
        return text.append(f"it will wait: {fit} can run it, but none now", "warning")
    return text.append_text(warning(f"No machine can run it: {machines.nearest_miss or 'the pool has none'}"))
