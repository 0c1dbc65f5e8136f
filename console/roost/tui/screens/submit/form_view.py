"""What the submit form and the application forms share: fields, checks as you type, and submitting."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, ParamSpec, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, VerticalScroll
from textual.events import DescendantFocus
from textual.widgets import Static

from roost.display import counted, safe
from roost.forms.fields import Kind, Problems, Typed
from roost.forms.form import Form, Review
from roost.forms.recent import Recent, remember
from roost.tui.reloader import Reloader
from roost.tui.screens.submit import previews
from roost.tui.screens.submit.inputs import FieldRow
from roost.tui.screens.submit.panels import Note, Preview
from roost.tui.view import View
from roost.why import Clause, MachineCount, weigh_machines
from roostd.errors import RoostError

_KEYS_WAIT = 1.0  # seconds, after which slow work goes on in the background
_NOTE_SECONDS = 20.0  # for which the submit filter's words stay on the screen
P = ParamSpec("P")
T = TypeVar("T")


class FormView(View):
    SCOPED_CSS = False
    DEFAULT_CSS = """
    FormView {
        #intro { height: auto; max-height: 3; }
        #intro, #verdict { padding: 0 2; }
        #entry { height: auto; max-height: 60%; }
        #fields { height: auto; max-height: 100%; }
        #previews { height: 1fr; }
        #machines { display: none; height: 9; }
    }
    .-wide FormView {
        #panels { layout: horizontal; }
        #entry, #fields, #previews { width: 1fr; height: 1fr; max-height: 100%; }
    }
    .-wide.-tall FormView #machines { display: block; }
    """
    every: ClassVar[float | None] = 5

    def __init__(self, form: Form) -> None:
        super().__init__()
        self.form = form
        self.review = Review({}, {}, {})
        width = min(max(len(field.label) for field in form.fields), 24) + 2
        self._rows = {field.key: FieldRow(field, width, self._folder) for field in form.fields}
        self.fields = VerticalScroll(*self._rows.values(), id="fields", classes="panel", can_focus=False)
        self.intro, self._verdict = Static(id="intro"), Note(6, id="verdict")
        self.previews = [Preview("Jobs", "jobs", self.describe_jobs)]  # the keys scroll the last
        self.kept: Typed = form.defaults  # what can be had again, from a file or from the recent jobs
        self._conditions = Preview("A machine that…", "machines", lambda: previews.conditions(self._clauses))
        self._clauses: Sequence[Clause] = ()
        self._checker = Reloader(self, self._check, self.load_failed)
        self._machines: MachineCount | None = None
        self._refused: tuple[Typed, Problems] | None = None  # by the pool, which checks more than `review`
        self._submitting = False

    def compose(self) -> ComposeResult:
        yield self.intro
        with Container(id="panels"):
            yield Container(self.fields, self._conditions, id="entry")
            yield Container(*self.previews, id="previews")
        yield self._verdict

    @property
    def typed(self) -> dict[str, str]:
        return {key: row.text for key, row in self._rows.items()}

    @property
    def unsaved(self) -> Recent | None:
        """What was typed, if it would be lost unless it went among the recent jobs."""
        return self.form.as_recent(self.typed) if self.typed not in (self.kept, self.form.defaults) else None

    def fill(self, typed: Typed) -> None:
        for key, row in self._rows.items():
            row.text = typed.get(key, row.field.default)
        self._checker.request()

    def submitted(self) -> None:
        """What is in the fields has been queued."""

    def enter(self) -> None:
        super().enter()
        self.previews[-1].more = f"{self.app.keymap.label('page_down')} More"
        self._checker.request()

    async def load(self) -> None:
        if self.review.first_jobs:
            self._machines, self._clauses = await weigh_machines(self.pool, self.review.first_jobs[0])
            self._conditions.redraw()
            self._show_verdict()
        elif self.typed != self.form.defaults:
            self._checker.request(urgent=False)  # a missing file may be there by now

    def on_resize(self) -> None:
        height = self.size.height - 9 if self.screen.has_class("-wide") else self.size.height * 0.6
        with_help = sum(1 if row.field.kind.short else 2 for row in self._rows.values()) + 4
        self.fields.set_class(height >= with_help, "helped")
        self.fields.set_class(height >= with_help + len(self._rows), "roomy")
        self._follow_focus()

    def on_unmount(self) -> None:
        if unsaved := self.unsaved:
            with suppress(RoostError):  # nothing is left to show it on
                remember(unsaved)

    def on_descendant_focus(self, _: DescendantFocus) -> None:
        self._follow_focus()

    def on_input_changed(self) -> None:
        self._checker.request()

    on_text_area_changed = on_input_changed

    def on_input_submitted(self) -> None:
        self.screen.focus_next()

    def do_page_up(self) -> None:
        self.previews[-1].do_page_up()

    def do_page_down(self) -> None:
        self.previews[-1].do_page_down()

    def do_submit(self) -> None:
        if not self._submitting:
            self._submitting = True
            self._show_verdict()
            self.app.attempt(self._before_next_key(self._submit(self.typed)))

    async def from_disk(self, read: Callable[P, T], *args: P.args, **options: P.kwargs) -> T:
        """Runs off the interface's thread."""
        return await self._before_next_key(asyncio.to_thread(read, *args, **options))

    def _before_next_key(self, work: Coroutine[None, None, T]) -> asyncio.Task[T]:
        """Keys typed ahead are meant for whatever the work leads to."""
        task = asyncio.create_task(work)
        self.app.keyboard.wait_for(asyncio.create_task(asyncio.wait([task], timeout=_KEYS_WAIT)))
        return task

    async def _submit(self, typed: Typed) -> None:
        form, app = self.form, self.app
        try:
            done = await form.send(app.pool, typed)
        except RoostError as error:
            self._refuse(typed, error if isinstance(error, Problems) else Problems({"": str(error)}))
            return
        finally:
            self._submitting = False
        app.notify(f"Submitted {counted(done.jobs, 'job')} as batch {done.cluster}.")
        for note in done.notes:
            app.notify(note, severity="warning", timeout=_NOTE_SECONDS)
        self.kept = typed
        if self.typed == typed:
            self.submitted()
        if app.view is self:
            app.go("queue", f"{done.cluster}.0")
        await asyncio.to_thread(remember, form.as_recent(typed))

    def _refuse(self, typed: Typed, problems: Problems) -> None:
        self._refused = (typed, problems)
        row = next((row for key, row in self._rows.items() if key in problems.by_field), None)
        if self.app.view is not self:
            self.app.notify(str(problems), title="Not submitted", severity="error")
        elif row:
            self.screen.set_focus(row.input)
        self._checker.request()

    async def _check(self) -> None:
        typed = self.typed
        review = await asyncio.to_thread(self.form.review, typed)
        if self._refused and self._refused[0] != typed:
            self._refused = None
        if self._refused:
            review = review._replace(problems={**self._refused[1].by_field, **review.problems})
        elif typed == self.form.defaults:  # an empty field is not a fault before anything is typed
            review = review._replace(problems={k: v for k, v in review.problems.items() if typed.get(k, "?")})
        before, self.review = self.review, review
        self.show_review()
        if review.first_jobs and _needs(review) != _needs(
            before
        ):  # weighing a large pool would slow the keys
            self.reload(urgent=False)

    def show_review(self) -> None:
        for row in self._rows.values():
            row.say(self._note_for(row))
        if not self.review.first_jobs:
            self._clauses = ()
        for preview in (*self.previews, self._conditions):
            preview.redraw()
        self._show_verdict()

    def describe_jobs(self) -> list[Text]:
        return previews.job_list(self.review)

    def _note_for(self, row: FieldRow) -> Text:
        review, field = self.review, row.field
        if field.key in review.problems:
            return previews.problem(review.problems[field.key])
        lines = []
        if field.kind is Kind.COMMAND and review.first_jobs:
            lines.append(previews.words(previews.argv_of(review.first_jobs[0])))
        if field.key in review.echoes:
            lines.append(Text.assemble((safe(review.echoes[field.key]), "good")))
        elif field.kind is Kind.VALUES and row.text:
            lines.append(Text.assemble((safe(field.example), "muted")))
        elif field.kind.short:
            lines.append(Text.assemble((field.help, "muted")))
        if field.key in review.warnings:
            lines.append(previews.warning(review.warnings[field.key]))
        return Text("\n").join(lines)

    def _show_verdict(self) -> None:
        problems, warnings = self.review.problems, self.review.warnings
        if self._submitting:
            text = Text("Submitting…", "accent")
        elif problems:
            faulty = [self._rows[key] for key in problems if key]
            reason = problems.get("") or f"Check {', '.join(row.field.label for row in faulty)}."
            if "" not in problems and not self.fields.region.overlaps(faulty[0].region):  # scrolled away
                reason += f" {problems[faulty[0].field.key]}"
            text = previews.problem(f"Not submitted. {reason}" if self._refused else reason)
        else:
            text = previews.verdict(self.review, self._machines)
            if "" in warnings:
                text.append("\n").append_text(previews.warning(warnings[""]))
        self._verdict.say(text)

    def _follow_focus(self) -> None:
        row = next((row for row in self._rows.values() if row.input is self.screen.focused), None)
        for each in self._rows.values():
            each.set_class(each is row, "current")
        hint = row.field.help if row and not (row.field.kind.short or self.fields.has_class("helped")) else ""
        self.fields.border_subtitle = Text(safe(hint))

    def _folder(self) -> Path:
        return self.form.folder(self.typed)


def _needs(review: Review) -> list[object]:
    """What decides which machines suit the first job, as a rule. The timer catches the exceptions."""
    job = review.first_jobs[0] if review.first_jobs else {}
    return [item for item in job.items() if item[0].lower().startswith(("request", "requirements"))]
