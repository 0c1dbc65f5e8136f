"""The inputs of the forms. Each writes to the plan at once, and shows its own fault beneath it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container
from textual.events import Paste
from textual.widget import Widget
from textual.widgets import Input

from roost.install.plan_rules import Key
from roost.tui.screens.install.text import plain, remark, wrap
from roost.tui.screens.install.widgets import Lines
from roost.tui.view import Part
from roost.tui.widgets.canvas import clickable
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.tui.screens.install.page import Form


class Field(Part):
    SCOPED_CSS = False
    DEFAULT_CSS = """
    Field { height: auto; }
    Field .line { layout: horizontal; height: 1; }
    Field .label { width: 17; }
    Field .note { margin-left: 17; }
    Field .line Input { width: 1fr; max-width: 64; background: $surface; }
    Field .line Input:focus { background: $selection; background-tint: transparent; }
    """

    def __init__(self, form: Form, key: Key, control: Widget, when: Callable[[], bool] | None) -> None:
        super().__init__()
        self.form = form
        self.key = key
        self.control = control  # which takes the focus
        self.applies = when or (lambda: True)
        self.refusal = ""  # of what could not even be put in the plan

    @property
    def current(self) -> bool:
        return self.screen.focused is self.control

    def fault_lines(self, width: int) -> list[Text]:
        fault = self.form.fault_of(self)
        return remark("bad", fault, width) if fault else []


class _Line(Input):
    def do_up(self) -> None:
        self.screen.focus_previous()

    def do_down(self) -> None:
        self.screen.focus_next()

    def _on_paste(self, event: Paste) -> None:
        """Input would keep only the first line of a list of hosts."""
        event.stop()
        event.prevent_default()
        self.replace(" ".join(event.text.splitlines()).strip(), *self.selection)


class Entry(Field):
    """`store` may raise `RoostError`."""

    def __init__(
        self,
        form: Form,
        key: Key,
        label: str,
        text: str,
        store: Callable[[str], None],
        *,
        help: str,
        default: str = "",
        when: Callable[[], bool] | None = None,
    ) -> None:
        self.input = _Line(text, default, compact=True)
        self.input.cursor_blink = False
        super().__init__(form, key, self.input, when)
        self._label, self._help, self._store, self._stored = label, help, store, text

    def compose(self) -> ComposeResult:
        label = Lines(lambda _: [Text(self._label, "key" if self.current else "muted")], classes="label")
        yield Container(label, self.input, classes="line")
        yield Lines(self._note, classes="note")

    def _note(self, width: int) -> list[Text]:
        helping = self.current or self.form.roomy
        return self.fault_lines(width) or (wrap(plain(self._help, "muted"), width) if helping else [])

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value == self._stored:  # an input also announces its first text
            return
        self._stored, self.refusal = event.value, ""
        try:
            self._store(event.value.strip())
        except RoostError as error:
            self.refusal = str(error)
        self.form.edited()

    def on_input_submitted(self) -> None:
        self.form.advance(self)


class Option(NamedTuple):
    value: str
    label: str
    meaning: str


class _Buttons(Lines, can_focus=True):
    def __init__(self, options: Options) -> None:
        super().__init__(options.lines)
        self._options = options

    def do_up(self) -> None:
        self._options.step(-1)

    def do_down(self) -> None:
        self._options.step(1)

    def do_mark(self) -> None:
        self._options.step(0)

    def do_open(self) -> None:
        self._options.form.advance(self._options)


class Options(Field):
    """One of a few, chosen by the arrows. While the plan's value is not among them, none is chosen."""

    def __init__(
        self,
        form: Form,
        table: str,
        key: str,
        options: Sequence[Option],
        *,
        when: Callable[[], bool] | None = None,
    ) -> None:
        self._buttons = _Buttons(self)
        super().__init__(form, (table, key), self._buttons, when)
        self._place, self._options = (table, key), options

    def compose(self) -> ComposeResult:
        yield from (self._buttons, Lines(self.fault_lines))

    @property
    def _chosen(self) -> int | None:
        table, key = self._place
        value = getattr(getattr(self.form.plan, table), key)
        return next((n for n, option in enumerate(self._options) if option.value == value), None)

    def step(self, by: int) -> None:
        self._choose(0 if self._chosen is None else max(0, min(self._chosen + by, len(self._options) - 1)))

    def _choose(self, index: int) -> None:
        self.form.store(*self._place, self._options[index].value)
        self.form.edited()

    def lines(self, width: int) -> list[Text]:
        lines: list[Text] = []
        column = max(len(option.label) for option in self._options) + 2
        for index, option in enumerate(self._options):
            chosen = index == self._chosen
            bar = "▌" if self.current and index == (self._chosen or 0) else " "
            button = f"{'(•)' if chosen else '( )'} {option.label.ljust(column)}"
            lead = Text.assemble((bar, "accent"), (button, "key" if chosen else ""))
            for line in wrap(Text(option.meaning, "" if chosen else "muted"), width, lead):
                lines.append(clickable(line, partial(self._choose, index), self._buttons.targets))
        return lines
