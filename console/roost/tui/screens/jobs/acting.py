"""Acting on jobs: count them, ask where that is due, act, and say what came of it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from roost import display
from roost.operations import work_at_risk
from roost.pools.base import Outcome
from roost.tui.dialogs import Ask, Choice, Pick
from roost.tui.filters import both
from roost.why import apply_remedy, explain
from roostd.editable import is_editable
from roostd.errors import RoostError
from roostd.jobs import ON_A_MACHINE, Action, JobId, JobStatus
from roostd.lang.classad import Ad, is_name, lookup, parse, spelling, unparse
from roostd.query import Query, Table

if TYPE_CHECKING:
    from roost.tui.app import ConsoleApp


class Verb(NamedTuple):
    done: str
    applies_to: tuple[JobStatus, ...]  # empty for any
    otherwise: str  # what to say when it applies to none
    warning: str = ""  # what is lost; with one, it always asks first


_FINISHED = (JobStatus.REMOVED, JobStatus.COMPLETED)
VERBS = {
    Action.HOLD: Verb(
        "Held",
        (JobStatus.UNEXPANDED, JobStatus.IDLE, *ON_A_MACHINE),
        "Only jobs that wait or run can be held.",
        "A job that is running stops until it is released.",
    ),
    Action.RELEASE: Verb("Released", (JobStatus.HELD,), "Only held jobs can be released."),
    Action.REMOVE: Verb(
        "Removed", (), "Only jobs in the queue can be removed.", "A job that is running is stopped for good."
    ),
    Action.SUSPEND: Verb("Suspended", (JobStatus.RUNNING,), "Only running jobs can be suspended."),
    Action.CONTINUE: Verb("Continued", (JobStatus.SUSPENDED,), "Only suspended jobs can be continued."),
    Action.VACATE: Verb(
        "Vacated",
        ON_A_MACHINE,
        "Only jobs that are on a machine can be vacated.",
        "Each leaves its machine and waits for another.",
    ),
    Action.RESUBMIT: Verb(
        "Resubmitted", (), "Those jobs are gone.", "The copies write to the same output files as before."
    ),
}
_OFTEN_EDITED = ("RequestMemory", "RequestCpus", "RequestDisk", "Requirements", "Rank", "Arguments")
_UNITS = {"RequestMemory": " In MB.", "RequestDisk": " In KB."}
_NAMED_AT_MOST = 6


class Selection(NamedTuple):
    """The jobs that an action is aimed at."""

    query: Query
    tables: tuple[Table, ...]  # where they may be
    sample: Ad
    unexpanded: int = 0  # jobs of the chosen batches that no table lists yet

    def __str__(self) -> str:
        names, query = self.query.names, self.query
        listed = ", ".join(names[:_NAMED_AT_MOST]) + (", …" if len(names) > _NAMED_AT_MOST else "")
        if len(names) == 1:
            kind = "Job" if "." in listed.partition("@")[0] else "Batch"
            listed = f"{kind} {listed}, {display.batch_name(self.sample)}"
        matching = query.constraint or query.text
        return (listed or "All") + (f" matching {matching}" if matching else "")


async def act(app: ConsoleApp, action: Action, selection: Selection) -> Outcome | None:
    verb, name = VERBS[action], action.value.capitalize()
    statuses = verb.applies_to
    if action is Action.RESUBMIT and len(selection.tables) == 1:  # a pool would look in both
        finished = selection.tables == (Table.HISTORY,)
        statuses = tuple(status for status in JobStatus if (status in _FINISHED) == finished)
    states = " || ".join(f"JobStatus == {status.value}" for status in statuses)
    jobs = replace(selection.query, constraint=both(selection.query.constraint, states))
    jobs, count = await _counted(app, jobs, selection.tables if action is Action.RESUBMIT else (Table.JOBS,))
    if action in (Action.HOLD, Action.REMOVE, Action.RESUBMIT):
        count += selection.unexpanded
    if not count:
        app.notify(verb.otherwise, severity="warning")
        return None
    question = f"{name} {display.counted(count, 'job')}?"
    detail = f"{selection}. {verb.warning}"
    if action in (Action.HOLD, Action.VACATE):
        detail = f"{detail} {await work_at_risk.of_jobs(app.pool, jobs)}".rstrip()
    if (verb.warning or count > 1) and not await app.confirm(question, detail, name):
        return None
    return report(app, verb.done, await app.pool.act(action, jobs))


async def set_priority(app: ConsoleApp, selection: Selection) -> Outcome | None:
    def check(text: str) -> None:
        if not re.fullmatch(r"\s*[-+]?[0-9]{1,9}\s*", text):
            raise RoostError("Write a whole number, such as 10 or -5.")

    note = "Among one user's jobs, the higher number goes first."
    return await _edit(app, selection, "JobPrio", "Priority", note, check)


async def edit_attribute(app: ConsoleApp, selection: Selection) -> Outcome | None:
    job = selection.sample
    names = dict.fromkeys([*_OFTEN_EDITED, *sorted(filter(is_editable, job), key=str.lower)])
    choices = [Choice(name, name, _written(job, name)) for name in names]

    def new(typed: str) -> Choice | None:
        name = spelling(typed)
        note = "new attribute" if is_editable(name) else "set by the pool"
        return Choice(name, name, note) if is_name(typed) else None

    if (name := await app.ask(Pick("Edit which attribute?", choices, other=new))) is None:
        return None
    note = f'A ClassAd expression; text goes in "quotes".{_UNITS.get(name, "")}'
    return await _edit(app, selection, name, name, note, parse)


async def fix(app: ConsoleApp, job: JobId) -> None:
    remedy = (await explain(app.pool, job)).remedy
    if remedy is None:
        app.notify(f"There is no remedy to apply to {job}.", severity="warning")
    else:
        report(app, "Fixed", await apply_remedy(app.pool, job, remedy))


async def _edit(
    app: ConsoleApp, selection: Selection, name: str, title: str, note: str, check: Callable[[str], object]
) -> Outcome | None:
    jobs, count = await _counted(app, selection.query, (Table.JOBS,))
    if not count:
        app.notify("Only jobs in the queue can be edited.", severity="warning")
        return None
    outcomes = []

    async def store(text: str) -> None:
        outcomes.append(await app.pool.edit(jobs, {name: text.strip()}))

    title = f"{title} of {display.counted(count + selection.unexpanded, 'job')}"
    await app.ask(
        Ask(title, f"{selection}. {note}", _written(selection.sample, name), check=check, accept=store)
    )
    return report(app, "Edited", outcomes[0]) if outcomes else None


async def _counted(app: ConsoleApp, jobs: Query, tables: tuple[Table, ...]) -> tuple[Query, int]:
    """How many jobs pass, and a query that leaves out any that are submitted while the user thinks."""
    if not jobs.names and Table.JOBS in tables:
        for name in ("ClusterId", "QDate"):  # each queue counts its own clusters, so the time is needed too
            latest = Query(sort=f"-{name}", attrs=(name,), limit=1)
            if newest := (await app.pool.query(Table.BATCHES, latest)).rows:
                jobs = replace(jobs, constraint=both(jobs.constraint, f"{name} <= {newest[0][name]}"))
    return jobs, sum([(await app.pool.query(table, replace(jobs, limit=0))).total for table in tables])


def _written(job: Ad, name: str) -> str:
    value = lookup(job, name)
    return "" if value is None else display.safe(unparse(value))


def report(app: ConsoleApp, done: str, outcome: Outcome) -> Outcome:
    lines = [f"{done} {display.counted(outcome.done, 'job')}.", *outcome.problems[:_NAMED_AT_MOST]]
    if outcome.skipped:
        lines.insert(1, f"It did not apply to {outcome.skipped:,} more.")
    app.notify(
        "\n".join(lines), severity="warning" if outcome.problems or not outcome.done else "information"
    )
    return outcome
