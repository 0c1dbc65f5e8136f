"""The submit form for any command, and the ways from it to files, recent jobs and application forms."""

from __future__ import annotations

import os
import time
from pathlib import Path

from rich.text import Text
from textual.events import Click

from roost.display import safe, timestamp
from roost.forms.application import Application
from roost.forms.documents import open_file, save_file
from roost.forms.fields import Typed
from roost.forms.form import Form
from roost.forms.form_files import find_applications, form_folders, read_application
from roost.forms.recent import Recent, recall, remember
from roost.tui.dialogs import Choice, Pick
from roost.tui.screens.submit import previews
from roost.tui.screens.submit.application import ApplicationView
from roost.tui.screens.submit.form_view import FormView
from roost.tui.screens.submit.inputs import AskPath
from roost.tui.screens.submit.panels import Preview
from roost.tui.screens.submit.script import ScriptView
from roostd.errors import RoostError
from roostd.lang import pbs
from roostd.lang.text import read_text


class SubmitView(FormView):
    SCOPED_CSS = False
    DEFAULT_CSS = """
    SubmitView #jobs { display: none; }
    .-wide SubmitView #jobs { display: block; }
    SubmitView #intro { max-height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
    """

    def __init__(self) -> None:
        super().__init__(Form(Path()))
        self._file: Path | None = None
        self.previews.append(
            Preview("Submit file", "file", lambda: previews.submit_file(self.review), wrap=True)
        )

    def on_mount(self) -> None:
        self.intro.display = False
        self._start(Form(self.app.folder), {})

    def enter(self) -> None:
        super().enter()
        self.app.attempt(self._offer_applications())

    def reveal(self, subject: str) -> None:
        self.app.attempt(self._reveal(subject))

    def on_click(self, event: Click) -> None:
        if event.widget is self.intro:
            self.app.keyboard.invoke("application_forms")

    def submitted(self) -> None:
        self._start(Form(self.app.folder), {})

    async def do_clear_form(self) -> None:
        await self._replace(Form(self.app.folder), {})

    async def do_open_file(self) -> None:
        if path := await self.app.ask(AskPath("Open a submit file or a PBS script", self.form.base)):
            await self._open(path)

    async def do_save_file(self) -> None:
        form, typed = self.form, self.typed
        await self.from_disk(form.submit_file, typed)  # a fault is told before a name is asked for
        name = os.path.relpath(self._file, form.base) if self._file else "job.sub"
        path = await self.app.ask(AskPath("Save as a submit file", form.base, name))
        if path is None:
            return
        if os.path.lexists(path) and not await self.app.confirm(
            f"Replace {path.name}?", str(path), "Replace"
        ):
            return
        await self.from_disk(save_file, form, typed, path)
        self._file, self.kept = path, typed
        self._show_title()
        self.app.notify(f"Saved {path}.")
        await self.from_disk(remember, _recent_file(path))

    async def _offer_applications(self) -> None:
        found = await self.from_disk(find_applications, self.app.folder)
        titles = Text(safe(" · ".join(_title(name, each) for name, each in found.items())), "bold")
        key = self.app.keymap.label("application_forms")
        self.intro.update(Text.assemble((key, "key"), (" Application forms: ", "muted"), titles))
        self.intro.display = bool(found)

    async def _reveal(self, subject: str) -> None:
        path = self.app.folder / os.path.expanduser(subject)
        found = await self.from_disk(find_applications, self.app.folder)
        if subject in found and not os.path.isfile(path):
            self._open_application(found[subject])
        else:
            await self._open(path)

    async def do_application_forms(self) -> None:
        found = await self.from_disk(find_applications, self.app.folder)
        if not found:
            folders = "\n".join(map(str, form_folders(self.app.folder)))
            raise RoostError(f"There are no application forms. Put one in any of:\n{folders}")
        choices = [
            Choice(name, _title(name, each), each.help if isinstance(each, Application) else "enter says why")
            for name, each in found.items()
        ]
        if name := await self.app.ask(Pick("Application forms", choices)):
            self._open_application(found[name])

    async def do_recent_jobs(self) -> None:
        recent = await self.from_disk(recall)
        if not recent:
            self.app.notify("Nothing yet. Jobs that you submit here, and files that you open, are recalled.")
            return
        choices = [Choice(f"#{index}", each.label, timestamp(each.time)) for index, each in enumerate(recent)]
        if not (choice := await self.app.ask(Pick("Recent", choices))):
            return
        chosen = recent[int(choice[1:])]
        if not chosen.file:
            await self._replace(Form(Path(chosen.folder)), chosen.typed)
        elif not (chosen.typed and chosen.file.lower().endswith(".toml")):
            await self._open(Path(chosen.file), chosen.typed)
        else:
            application = await self.from_disk(read_application, Path(chosen.file))
            self.app.open_page(ApplicationView(application, Path(chosen.folder), chosen.typed))

    async def _open(self, path: Path, recalled: Typed | None = None) -> None:
        path = Path(os.path.abspath(path))
        if path.suffix.lower() == ".toml":
            self._open_application(await self.from_disk(read_application, path))
            return
        if await self.from_disk(_is_script, path):
            self.app.open_page(ScriptView(path, recalled or {}))
        else:
            await self._replace(*await self.from_disk(open_file, path), path)
        await self.from_disk(remember, _recent_file(path))

    def _open_application(self, application: Application | RoostError) -> None:
        if isinstance(application, RoostError):
            raise application
        self.app.open_page(ApplicationView(application, self.app.folder, {}))

    async def _replace(self, form: Form, typed: Typed, file: Path | None = None) -> None:
        unsaved = self.unsaved
        self._start(form, typed, file)
        super().enter()
        if unsaved:
            await self.from_disk(remember, unsaved)

    def _start(self, form: Form, typed: Typed, file: Path | None = None) -> None:
        self.form, self._file = form, file
        self.fill(typed)
        self.kept = self.typed
        self._show_title()

    def _show_title(self) -> None:
        title = self._file.name if self._file else self.form.title
        self.fields.border_title = Text(safe(f"{title} in {previews.short_path(self.form.base)}"))


def _is_script(path: Path) -> bool:
    return pbs.is_script(read_text(path), path.name)


def _recent_file(path: Path) -> Recent:
    return Recent(time.time(), previews.short_path(path), str(path.parent), str(path), {})


def _title(name: str, application: Application | RoostError) -> str:
    return application.title if isinstance(application, Application) else f"{name} (broken)"
