"""The two kinds of page: a form that edits the plan, and a report of the pipeline's work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll

from roost.install.plan import Plan
from roost.install.plan_file import plan_text
from roost.install.plan_rules import Fault, Key, faults
from roost.tui.screens.install.edits import with_value
from roost.tui.screens.install.fields import Entry, Field
from roost.tui.screens.install.session import Session
from roost.tui.screens.install.text import plain, sentence, signed, wrap
from roost.tui.screens.install.widgets import Detail, Lines, Rows
from roost.tui.view import Part
from roost.tui.widgets.canvas import Canvas

_ROOMY_HEIGHT = 40


class Confirmation(NamedTuple):
    question: str
    detail: str
    verb: str


class Page(Part):
    """Made anew at each visit. All that lasts is in the session."""

    SCOPED_CSS = False
    DEFAULT_CSS = """
    Page { width: 1fr; height: 1fr; }
    .-wide Page { layout: horizontal; }
    """
    label: ClassVar[str]  # in the to-do list
    heading: ClassVar[str]
    onward: ClassVar[str] = "Next"
    detail: Detail

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session

    @property
    def plan(self) -> Plan:
        return self.session.plan

    @classmethod
    def summary(cls, session: Session) -> Text:
        """How the step ended. It begins with the sign that the to-do list shows."""
        raise NotImplementedError

    @classmethod
    def faults(cls, plan: Plan) -> list[Fault]:
        """No later step opens while there is one."""
        return []

    def status(self) -> Text:
        """Beside Back and Next."""
        return Text()

    @property
    def ready(self) -> bool:
        """Whether Next leads on."""
        return True

    def refuse(self) -> None:
        """Next was asked for too early."""

    def confirmation(self) -> Confirmation | None:
        return None

    def leave(self, first_time: bool) -> None:
        """Next leads on."""

    def suits(self, action: str) -> bool:
        return action not in ("mark", "open", "describe")

    def redraw(self) -> None:
        for canvas in self.query(Canvas):
            canvas.redraw()

    def key(self, action: str) -> str:
        return self.app.keymap.label(action)

    def do_page_up(self) -> None:
        self.detail.do_page_up()

    def do_page_down(self) -> None:
        self.detail.do_page_down()


class Form(Page):
    SCOPED_CSS = False
    DEFAULT_CSS = """
    Form > .main { width: 1fr; height: 1fr; }
    Form > .plan { display: none; width: 32%; }
    .-wide Form > .plan { display: block; }
    Form .gap { margin-top: 1; }
    Form.roomy Entry { margin-top: 1; }
    """
    owns: ClassVar[tuple[str, ...]] = ()  # the plan's tables

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.detail = Detail("The plan", self._plan_lines, classes="plan")
        self.insisted = False  # what is merely missing is no fault until Next is pressed
        self._faults: tuple[Plan, list[Fault]] | None = None

    def contents(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="main panel", can_focus=False) as panel:
            panel.border_title = Text(self.heading)
            yield from self.contents()
        yield self.detail

    @classmethod
    def faults(cls, plan: Plan) -> list[Fault]:
        return [fault for fault in faults(plan) if fault.key[0] in cls.owns]

    @property
    def roomy(self) -> bool:
        return self.app.size.height >= _ROOMY_HEIGHT

    @property
    def fields(self) -> list[Field]:
        return [field for field in self.query(Field) if self._shows(field)]

    def _shows(self, field: Field) -> bool:
        """A fault keeps a field in sight, where it can be put right."""
        return field.applies() or bool(self.fault_at(field.key))

    def prose(self, text: str, style: str = "", classes: str | None = None) -> Lines:
        return Lines(lambda width: wrap(plain(text, style), width), classes=classes)

    def entry(
        self,
        table: str,
        key: str,
        label: str,
        help: str,
        default: str = "",
        when: Callable[[], bool] | None = None,
    ) -> Entry:
        """For a key that holds text."""
        text, store = getattr(getattr(self.plan, table), key), partial(self.store, table, key)
        return Entry(self, (table, key), label, text, store, help=help, default=default, when=when)

    def store(self, table: str, key: str, value: object) -> None:
        self.session.edit(with_value(self.plan, table, key, value))

    def edited(self) -> None:
        self.redraw()
        self.session.changed()

    def fault_of(self, field: Field) -> str:
        return field.refusal or self.fault_at(field.key)

    def fault_at(self, key: Key) -> str:
        return next((sentence(fault.message) for fault in self._own_faults() if fault.key == key), "")

    def _own_faults(self) -> list[Fault]:
        if self._faults is None or self._faults[0] is not self.plan:
            self._faults = (self.plan, self.faults(self.plan))
        return self._faults[1]

    @property
    def ready(self) -> bool:
        return not self._own_faults() and not any(map(self.fault_of, self.fields))

    def refuse(self) -> None:
        self.insisted = True
        if faulty := next(filter(self.fault_of, self.fields), None):
            self.screen.set_focus(faulty.control)
        elif self._own_faults():
            self.app.notify(sentence(self._own_faults()[0].message), severity="warning")
        self.redraw()

    def advance(self, field: Field) -> None:
        """Enter leads to the next field, and from the last to the next step."""
        later = self.fields[self.fields.index(field) + 1 :]
        if later:
            self.screen.set_focus(later[0].control)
        else:
            self.app.keyboard.invoke("next_step")

    def status(self) -> Text:
        if any(map(self.fault_of, self.fields)):
            return signed("bad", "Put right what is marked.")
        return self.hint()

    def hint(self) -> Text:
        choosing = "↑↓ Choose · " if isinstance(self.screen.focused, Lines) else ""
        return Text(f"{choosing}{self.key('open')} Go on", "muted")

    def redraw(self) -> None:
        self.set_class(self.roomy, "roomy")
        for field in self.query(Field):
            field.display = self._shows(field)
        super().redraw()

    def on_descendant_focus(self) -> None:
        self.edited()
        if field := next((field for field in self.fields if field.current), None):
            self.call_after_refresh(field.scroll_visible, animate=False)

    def on_resize(self) -> None:
        self.redraw()

    def _plan_lines(self, width: int) -> list[Text]:
        lines = (
            plain(line, "accent" if line[:1] == "[" else "muted") for line in plan_text(self.plan).split("\n")
        )
        return [part for line in lines for part in wrap(line, width)]


class _Table(Rows):
    """PgUp and PgDn are for the details, which cannot take the focus."""

    do_page_up = do_page_down = None  # type: ignore[assignment]


class Report(Page):
    """A table, and all about the row under the cursor."""

    SCOPED_CSS = False
    DEFAULT_CSS = """
    Report > .main { max-height: 58%; }
    .-wide Report > .main { height: 1fr; max-height: 100%; }
    .-wide Report > .about { width: 44%; }
    .-narrow Report.enlarged > .main.panel { max-height: 4; }
    .-wide Report.enlarged > .about.panel { width: 72%; }
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.rows = _Table(self.above, self.table, self._moved, classes="main panel")
        self.rows.title(self.heading)
        self.detail = Detail("", self.about, classes="about")

    def compose(self) -> ComposeResult:
        yield from (self.rows, self.detail)

    def above(self, width: int) -> Sequence[Text]:
        return []

    def table(self, width: int) -> Sequence[Text]:
        raise NotImplementedError

    def about(self, width: int) -> Sequence[Text]:
        raise NotImplementedError

    @property
    def names(self) -> list[str]:
        """The hosts in the table."""
        return self.plan.names

    @property
    def selected(self) -> str:
        return self.names[min(self.rows.cursor, len(self.names) - 1)]

    def refuse(self) -> None:
        self.app.notify(self.status().plain[2:], severity="warning")

    def do_open(self) -> None:
        self.app.keyboard.invoke("next_step")

    def do_describe(self) -> None:
        """Gives the details most of the room, or takes it back."""
        self.toggle_class("enlarged")

    def _moved(self) -> None:
        self.detail.rewind()
        self.redraw()
