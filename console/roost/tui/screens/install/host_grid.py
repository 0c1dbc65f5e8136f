"""A table of the hosts as one field of a form."""

from __future__ import annotations

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult

from roost.install.plan import Host
from roost.tui.screens.install.fields import Field
from roost.tui.screens.install.page import Form
from roost.tui.screens.install.text import plain, wrap
from roost.tui.screens.install.widgets import Lines, Rows


class _GridRows(Rows):
    """The arrows go on to the fields above and below."""

    def do_up(self) -> None:
        if self.cursor:
            self.move(-1)
        else:
            self.screen.focus_previous()

    def do_down(self) -> None:
        if self.cursor < self.count - 1:
            self.move(1)
        else:
            self.screen.focus_next()


class HostGrid(Field):
    SCOPED_CSS = False
    DEFAULT_CSS = """
    HostGrid { margin-top: 1; }
    HostGrid Rows { max-width: 81; max-height: 7; }
    .roomy HostGrid Rows { max-height: 17; }
    """

    def __init__(self, form: Form, when: Callable[[], bool] | None = None) -> None:
        self.rows = _GridRows(lambda _: [], self.table, form.redraw)
        super().__init__(form, ("hosts",), self.rows, when)

    def compose(self) -> ComposeResult:
        yield from (self.rows, Lines(self._note))

    @property
    def host(self) -> Host:
        return self.form.plan.hosts[self.rows.cursor]

    def table(self, width: int) -> list[Text]:
        raise NotImplementedError

    def help(self) -> str:
        raise NotImplementedError

    def _note(self, width: int) -> list[Text]:
        count = len(self.form.plan.hosts)
        place = f"{self.rows.cursor + 1} of {count}. " if count >= self.rows.size.height > 0 else ""
        return self.fault_lines(width) or wrap(plain(place + self.help(), "muted"), width, " ")

    def do_open(self) -> None:
        self.form.advance(self)
