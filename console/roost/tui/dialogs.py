"""Questions that the console asks. Show one with `await app.ask(dialog)`; Esc answers None."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.events import Click, Key
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList, Static
from textual.worker import Worker

from roost.display import safe
from roost.tui.drawing import spread
from roostd.errors import RoostError
from roostd.tables import has_words

if TYPE_CHECKING:
    from roost.tui.app import ConsoleApp

T = TypeVar("T")
_ANSWER_PATIENCE = 5.0  # seconds


class Dialog(ModalScreen[T | None]):
    """A titled box over the view. A subclass supplies `contents`."""

    if TYPE_CHECKING:

        @property
        def app(self) -> ConsoleApp: ...  # type: ignore[override]

    def __init__(self, title: str, hint: str = "") -> None:
        super().__init__()
        self._title, self._hint = title, hint

    def contents(self) -> ComposeResult:
        yield from ()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = Text(safe(self._title))
            box.border_subtitle = Text(self._hint)
            yield from self.contents()

    def answer(self, result: T | None) -> None:
        if self.is_active:
            self.app.keyboard.wait_for(self.dismiss(result))

    def do_back(self) -> None:
        self.answer(None)

    def on_click(self, event: Click) -> None:
        if event.widget is self:
            self.answer(None)


class Confirm(Dialog[bool]):
    AUTO_FOCUS = "#yes"

    def __init__(self, question: str, detail: str, verb: str) -> None:
        super().__init__(verb)
        self._question, self._detail, self._verb = question, detail, verb

    def contents(self) -> ComposeResult:
        yield Static(Text(safe(self._question), "bold"))
        yield Static(Text(safe(self._detail)), classes="note")
        with Horizontal(classes="buttons"):
            yield Button(f"y  {self._verb}", id="yes", compact=True)
            yield Button("n  Cancel", id="no", compact=True)

    def on_key(self, event: Key) -> None:
        if event.key.lower() in ("y", "n"):
            self.answer(event.key.lower() == "y")

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.answer(event.button.id == "yes")

    def do_left(self) -> None:
        self.focus_next()

    do_right = do_left


class Ask(Dialog[str]):
    """One line of text. It stays open, showing the error, while `check` or `accept` raises one."""

    def __init__(
        self,
        title: str,
        note: str,
        text: str = "",
        *,
        check: Callable[[str], object] | None = None,
        accept: Callable[[str], Awaitable[object]] | None = None,
        secret: bool = False,
    ) -> None:
        super().__init__(title, "enter OK · esc Cancel")
        self._note, self._check, self._accept = note, check, accept
        self._input = Input(text, password=secret, compact=True)
        self._error = Static(classes="error")
        self._accepting: Worker[None] | None = None

    def contents(self) -> ComposeResult:
        self._input.cursor_blink = False
        yield from (Static(Text(safe(self._note)), classes="note"), self._input, self._error)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._error.update("")
        if event.value.strip():
            self._passes(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._passes(event.value) and not (self._accepting and self._accepting.is_running):
            done = asyncio.Event()
            self._accepting = self.run_worker(self._finish(event.value, done))
            # The next key is meant for what follows the answer, be that the view or this dialog's error.
            self.app.keyboard.wait_until(done, _ANSWER_PATIENCE)

    def _passes(self, text: str) -> bool:
        try:
            if self._check:
                self._check(text)
        except RoostError as error:
            self._refuse(error)
            return False
        return True

    async def _finish(self, text: str, done: asyncio.Event) -> None:
        try:
            if self._accept:
                await self._accept(text)
        except RoostError as error:
            self._refuse(error)
        else:
            self.answer(text)
        finally:
            done.set()

    def _refuse(self, error: RoostError) -> None:
        self._error.update(Text(f"✗ {safe(str(error))}"))


class Choice(NamedTuple):
    value: str
    label: str
    note: str = ""  # at the right: a key, a sample value
    dim: bool = False


class Pick(Dialog[str]):
    """One of a list, narrowed by typing. `other` may turn what was typed into one more choice."""

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice],
        *,
        hint: str = "type to narrow · enter Choose · esc Cancel",
        other: Callable[[str], Choice | None] | None = None,
    ) -> None:
        super().__init__(title, hint)
        self.choices = choices
        self._other = other
        self._shown: list[Choice] = []
        self._input = Input(compact=True, placeholder="Search…")
        self._list = OptionList(compact=True)

    def contents(self) -> ComposeResult:
        self._input.cursor_blink = False
        self._list.can_focus = False
        yield from (self._input, self._list)

    def on_mount(self) -> None:
        self._narrow()

    def on_input_changed(self) -> None:
        self._narrow()

    def start_over(self, keep: str) -> None:
        """List every choice again, with the highlight on `keep`."""
        with self._input.prevent(Input.Changed):
            self._input.value = ""
        self._narrow(keep)

    def _narrow(self, keep: str | None = None) -> None:
        typed = self._input.value.strip()
        words = typed.lower().split()
        shown = [each for each in self.choices if has_words(words, f"{each.label} {each.value}")]
        if words:
            first = words[0]
            shown.sort(key=lambda each: (each.value.lower() != first, each.label.lower().find(first) != 0))
        other = self._other(typed) if self._other and typed else None
        if other and all(each.value.lower() != other.value.lower() for each in shown):
            shown.append(other)
        self._shown = shown
        self._list.set_options(self._row(each) for each in shown)
        self._list.highlighted = next((n for n, each in enumerate(shown) if each.value == keep), 0)

    def _row(self, choice: Choice) -> Text:
        width = min(self.app.size.width - 4, 72) - 8
        note = Text(f" {safe(choice.note)}", "muted")
        note.truncate(width // 2, overflow="ellipsis")
        return spread(Text(safe(choice.label), "muted" if choice.dim else ""), note, width)

    @property
    def highlighted(self) -> Choice | None:
        return self._shown[self._list.highlighted or 0] if self._shown else None

    def chosen(self, choice: Choice) -> None:
        self.answer(choice.value)

    def on_input_submitted(self) -> None:
        if self.highlighted:
            self.chosen(self.highlighted)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.chosen(self._shown[event.option_index])

    def do_up(self) -> None:
        self._list.action_cursor_up()

    def do_down(self) -> None:
        self._list.action_cursor_down()

    def do_page_up(self) -> None:
        self._turn_page(-1)

    def do_page_down(self) -> None:
        self._turn_page(1)

    def _turn_page(self, pages: int) -> None:
        self._list.highlighted = (self._list.highlighted or 0) + pages * self._list.size.height
