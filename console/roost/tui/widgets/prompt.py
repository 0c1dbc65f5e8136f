"""The line at the bottom that `:` and `/` open."""

from __future__ import annotations

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Input, Static

from roost.tui.view import Part


class Prompt(Part):
    def __init__(self) -> None:
        super().__init__()
        self._sign = Static(id="sign")
        self._input = Input(compact=True, select_on_focus=False)
        self._hint = Static(id="hint")
        self._before: Widget | None = None
        self._changed: Callable[[str], Text] = Text
        self._finished: Callable[[str | None], None] | None = None

    def compose(self) -> ComposeResult:
        self._input.cursor_blink = False
        yield from (self._sign, self._input, self._hint)

    def open(
        self, sign: str, text: str, changed: Callable[[str], Text], finished: Callable[[str | None], None]
    ) -> None:
        """`changed` hears each edit and returns a hint. `finished` gets the text, or None if called off."""
        self._before, self._changed, self._finished = self.screen.focused, changed, finished
        self._sign.update(Text(sign))
        with self._input.prevent(Input.Changed):
            self._input.value = text
        self._input.cursor_position = len(text)
        self._hint.update(changed(text))
        self.display = True
        self.screen.set_focus(self._input)

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._finished:
            self._hint.update(self._changed(event.value))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._close(event.value)

    def on_input_blurred(self) -> None:
        if self.screen.focused is not self._input:
            self._before = self.screen.focused
            self.do_back()

    def do_back(self) -> None:
        self._close(None)

    def _close(self, text: str | None) -> None:
        finished, self._finished = self._finished, None
        if finished:
            self.screen.set_focus(self._before)
            self.display = False
            finished(text)
