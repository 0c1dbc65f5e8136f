"""An application form. It shows the program's parameters and the jobs that they make, never a submit file."""

from __future__ import annotations

from pathlib import Path

from rich.text import Text

from roost.display import safe
from roost.forms.application import Application, ApplicationForm
from roost.forms.fields import Typed
from roost.tui.screens.submit import previews
from roost.tui.screens.submit.form_view import FormView

_SWEEPING = "Sweep any field with a list (2, 4, 8), a range (1..5, 0..1 step 0.1) or all."


class ApplicationView(FormView):
    def __init__(self, application: Application, folder: Path, typed: Typed) -> None:
        super().__init__(ApplicationForm(application, folder))
        self._application = application
        self._recalled = typed

    def on_mount(self) -> None:
        self.fields.border_title = Text(safe(self.form.title))
        about = safe(" ".join(self._application.help.split()))
        self.intro.update(Text.assemble(about and f"{about}\n", (_SWEEPING, "muted")))
        self.fill(self._recalled)
        self.kept = self.typed

    def describe_jobs(self) -> list[Text]:
        return previews.case_table(self.review, {each.key: each.label for each in self.form.fields})

    def do_clear_form(self) -> None:
        self.fill({})
