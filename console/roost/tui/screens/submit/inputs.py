"""One field on the screen: its label, its input, and what there is to say about it."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container
from textual.events import Paste
from textual.geometry import Size
from textual.message import Message
from textual.reactive import Reactive
from textual.widgets import Input, Static, TextArea

from roost.display import safe
from roost.forms.completion import complete
from roost.forms.fields import FIELDS, Field, Kind
from roost.forms.shell import one_line
from roost.tui.dialogs import Dialog
from roost.tui.screens.submit.panels import Note
from roost.tui.view import Part
from roostd.lang import pbs

_OPTIONS_SHOWN = 12
_SUBMIT_FILE = FIELDS["input"]._replace(
    example="job.sub", endings=(".sub", ".submit", ".condor", ".toml", *pbs.ENDINGS)
)


class FieldInput(Input, Part):
    """Tab completes what it can, and otherwise moves on."""

    virtual_size = Reactive(Size(0, 0))  # Textual's own lays out the whole screen again after each key

    class Ambiguous(Message):
        def __init__(self, options: list[str]) -> None:
            super().__init__()
            self.text = Text(safe("  ".join(options[:_OPTIONS_SHOWN])), "accent")
            if len(options) > _OPTIONS_SHOWN:
                self.text.append(f"  and {len(options) - _OPTIONS_SHOWN:,} more", "muted")

    def __init__(self, field: Field, folder: Callable[[], Path]) -> None:
        super().__init__(field.default, safe(field.example), compact=True)
        self.cursor_blink = False
        self._field = field
        self._folder = folder
        self._listed_for: str | None = None

    def do_up(self) -> None:
        self.screen.focus_previous()

    def do_down(self) -> None:
        self.screen.focus_next()

    def do_complete(self) -> None:
        self.app.keyboard.wait_for(asyncio.create_task(self._complete()))

    async def _complete(self) -> None:
        value, cursor = self.value, self.cursor_position
        if self.selection.is_empty and value != self._listed_for:
            text, options = await asyncio.to_thread(complete, self._field, value[:cursor], self._folder())
            if text != value[:cursor]:
                self.replace(text, 0, cursor)
                return
            if options:
                self._listed_for = value
                self.post_message(self.Ambiguous(options))
                return
        self.screen.focus_next()

    def _on_paste(self, event: Paste) -> None:
        """Input would keep only the first line."""
        event.stop()
        event.prevent_default()
        self.replace(_on_one_line(event.text, self._field), *self.selection)


class LinesInput(TextArea):
    """The arrows move through its lines, and then on to the next field."""

    def __init__(self, field: Field) -> None:
        super().__init__(compact=True, placeholder=field.example, highlight_cursor_line=False)
        self.cursor_blink = False

    def do_up(self) -> None:
        if self.navigator.is_first_wrapped_line(self.cursor_location):
            self.screen.focus_previous()
        else:
            self.action_cursor_up()

    def do_down(self) -> None:
        if self.navigator.is_last_wrapped_line(self.cursor_location):
            self.screen.focus_next()
        else:
            self.action_cursor_down()


def _on_one_line(pasted: str, field: Field) -> str:
    lines = pasted.replace("\r\n", "\n").replace("\r", "\n").strip("\n").split("\n")
    if field.kind is Kind.COMMAND:
        return one_line("\n".join(lines))
    return (", " if field.kind in (Kind.SWEEP, Kind.VALUES, Kind.FILES) else " ").join(lines)


class FieldRow(Part):
    SCOPED_CSS = False
    DEFAULT_CSS = """
    FieldRow {
        layout: horizontal;
        height: auto;
        .label { color: $muted; }
        .body { height: auto; }
        Input, TextArea { background: $background; }
        TextArea { height: auto; min-height: 2; max-height: 12; }
        .help { display: none; color: $muted; }
        .entry { height: auto; }
        &.beside .entry { layout: horizontal; }
        &.beside Input { width: 14; margin-right: 1; }
        &.beside.wider Input { width: 40%; }
        &.current .label { color: $accent; text-style: bold; }
    }
    .roomy FieldRow { margin-bottom: 1; }
    .roomy FieldRow:last-child { margin-bottom: 0; }
    .helped FieldRow .help { display: block; }
    .helped FieldRow Input, .helped FieldRow TextArea { background: $surface; }
    #fields FieldRow Input:focus, #fields FieldRow TextArea:focus {
        background: $selection;
        background-tint: transparent;
    }
    """

    def __init__(self, field: Field, label_width: int, folder: Callable[[], Path]) -> None:
        super().__init__()
        self.field = field
        self.input = LinesInput(field) if field.kind is Kind.LINES else FieldInput(field, folder)
        self._label = Static(Text(safe(field.label)), classes="label")
        self._label.styles.width = label_width
        self._note = Note(4)
        self.set_class(field.kind.short or field.kind is Kind.VALUES, "beside")
        self.set_class(field.kind is Kind.VALUES, "wider")
        self.say(Text())

    def compose(self) -> ComposeResult:
        yield self._label
        with Container(classes="body"):
            yield Container(self.input, self._note, classes="entry")
            if not self.field.kind.short:  # which has room for it beside the input
                yield Static(Text(safe(self.field.help)), classes="help")

    @property
    def text(self) -> str:
        return self.input.text if isinstance(self.input, TextArea) else self.input.value

    @text.setter
    def text(self, text: str) -> None:
        if isinstance(self.input, TextArea):
            self.input.text = text
        else:
            self.input.value = text
            self.input.cursor_position = len(text)

    def say(self, note: Text) -> None:
        self._note.say(note)
        # The command always has a line to itself, so that the form does not jump at the first key.
        self._note.display = bool(note) or self.field.kind is Kind.COMMAND

    def on_field_input_ambiguous(self, event: FieldInput.Ambiguous) -> None:
        self.say(event.text)

    def on_resize(self) -> None:
        if self.has_class("current"):  # a note that appears under the lowest row in view would be hidden
            self.scroll_visible(animate=False)


class AskPath(Dialog[Path]):
    def __init__(self, title: str, folder: Path, name: str = "") -> None:
        super().__init__(title, "tab Complete · enter OK · esc Cancel")
        self._folder = folder
        self._input = FieldInput(_SUBMIT_FILE._replace(default=name), lambda: folder)
        self._options = Static()

    def contents(self) -> ComposeResult:
        yield from (Static(Text(safe(f"In {self._folder}")), classes="note"), self._input, self._options)

    def on_field_input_ambiguous(self, event: FieldInput.Ambiguous) -> None:
        self._options.update(event.text)

    def on_input_changed(self) -> None:
        self._options.update("")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if name := event.value.strip():
            self.answer(self._folder / os.path.expanduser(name))
