"""A view built around a list. Filtering, marking, sorting and choosing columns work alike in all of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.timer import Timer

from roost import display
from roost.tui.columns import Column, ColumnPicker, attribute_column, sort_picker
from roost.tui.filters import read_filter, with_quotes
from roost.tui.rows import Row, Source, Window
from roost.tui.view import View
from roost.tui.widgets.canvas import Canvas
from roost.tui.widgets.row_list import Layout, RowList
from roost.tui.widgets.table_layout import TableLayout
from roostd.errors import RoostError
from roostd.lang.classad import Ad, is_name
from roostd.query import Query

RESTING_SECONDS = 0.1  # a row that the cursor only passes over is not read
_TYPING_PAUSE = 0.12  # seconds after a key before the filter is tried
_READ_AHEAD = 8  # rows
_CHASES = 3  # a row may move again between being found and being read


class ListView(View):
    """A subclass names its columns and its source."""

    label: ClassVar[str]  # its title, and what its columns and order are remembered under
    noun: ClassVar[str]
    known_columns: ClassVar[Sequence[Column]]
    hidden_columns: ClassVar[Sequence[str]] = ()  # known, but shown only on request
    newest_first: ClassVar[bool] = False  # an untouched cursor stays at the top as rows arrive
    reverse_order: ClassVar[str] = "-Name"  # the opposite of the source's own order
    example_filter: ClassVar[str] = ""

    def __init__(self) -> None:
        super().__init__()
        self.list = RowList(self.label, self._cursor_moved)
        self.filter = Query()
        self.sort = self.app.preferences.get(self.remembered("sort"), "")
        self.source = self.make_source()
        self.sought: Row | None = None  # the cursor goes to this row at the next reading
        self._typed_filter = ""
        self._typing: Timer | None = None
        self._announced: Row | None = None
        self.lay_out()

    # For subclasses

    def make_source(self) -> Source:
        raise NotImplementedError

    def when_empty(self) -> Text:
        """What to do next, when there are no rows and no filter."""
        return Text()

    def selection_changed(self, row: Row | None) -> None:
        """The cursor is on another row, or on a fresh reading of the same one."""

    def make_layout(self) -> Layout:
        return TableLayout(self.columns, self.sort, self._sort_by)

    def counted(self) -> str:
        return display.counted(self.list.total, self.noun)

    def hint(self, before: str, action: str, after: str) -> Text:
        """A sentence around an action's key, whatever it has been mapped to."""
        return Text.assemble(
            (f"{before} ", "muted"), (self.app.keymap.label(action), "key"), (f" {after}", "muted")
        )

    @property
    def chosen_rows(self) -> list[Row]:
        """The marked rows, or else the one under the cursor. With all marked, only the rows that are held."""
        rows = self.list
        if rows.all_marked and rows.window:
            return list(rows.window.rows)
        return list(rows.marks.values()) or ([rows.selected] if rows.selected else [])

    @property
    def query_now(self) -> Query:
        return replace(self.filter, sort=self.sort)

    @property
    def columns(self) -> list[Column]:
        known = {column.name: column for column in self.known_columns}
        names = [name for name in self.app.preferences.get(self.remembered("columns"), []) if is_name(name)]
        names = names or [name for name in known if name not in self.hidden_columns]
        columns = [known.get(name) or attribute_column(name) for name in dict.fromkeys(names)]
        # What someone asked for, or sorted by, must not be the first thing that a narrow screen drops.
        asked_for = {*self.hidden_columns, self.sort.lstrip("-")}
        return [each._replace(need=max(each.need, 8)) if each.name in asked_for else each for each in columns]

    def lay_out(self) -> None:
        self.list.arrangement = self.make_layout()
        self.list.redraw()
        if self.list.window:
            self._caption()

    def set_filter(self, typed: str) -> None:
        wanted = read_filter(typed)
        self._typed_filter = typed.strip()
        if wanted != self.filter:
            self.filter = wanted
            self.list.clear_marks()  # or an action would reach rows that cannot be seen
            self.start_over()

    def set_sort(self, sort: str) -> None:
        if sort != self.sort:
            self.sort = sort
            self.app.preferences.set(self.remembered("sort"), sort)
            self.lay_out()
            self.start_over()

    def clear_marks(self) -> None:
        self.list.clear_marks()
        self._caption()

    def start_over(self) -> None:
        self.list.start_over()
        self.sought = Row("", {})
        self.reload()

    # The view

    def compose(self) -> ComposeResult:
        yield self.list

    def enter(self) -> None:
        self.screen.set_focus(self.list)

    def reveal(self, subject: str) -> None:
        """Go to a row by its name, or with `/…`, filter."""
        try:
            self.set_filter(subject[1:] if subject.startswith("/") else "")
        except RoostError as error:
            self.app.notify(str(error), title="Not a constraint", severity="warning")
        if not subject.startswith("/"):
            self.list.clear_marks()
            self.sought = Row(subject, {})

    def not_found(self, subject: str) -> None:
        self.set_filter(f'"{subject}"')

    def back(self) -> bool:
        if self.list.marks or self.list.all_marked:
            self.clear_marks()
        elif self._typed_filter:
            selected = self.list.selected
            self.set_filter("")
            self.sought = selected or self.sought
        else:
            return False
        return True

    @property
    def narrowed(self) -> bool:
        return bool(self._typed_filter or self.list.marks or self.list.all_marked)

    def suits(self, action: str) -> bool:
        return self.list.selected is not None or action in ("filter", "go", "find_action", "help", "quit")

    async def load(self) -> None:
        rows, query, source, sought = self.list, self.query_now, self.source, self.sought
        began_at = rows.cursor
        window, found = await self._read_around(self._anchor(), query)
        if (query, source) != (self.query_now, self.source) or sought is not self.sought:
            return  # overtaken by a key, which has asked for another reading
        anchor, self.sought = self._anchor(), None
        index = window.index_of(anchor.key) if anchor else None
        if index is None and (sought or rows.cursor == began_at):
            index = found
        elif index is None and window.at(rows.cursor) is None:
            self.reload()  # the cursor has run out of this window already
            return
        if sought and sought.key:
            rows.steered = index is not None
            if index is None and not sought.ad:
                self.not_found(sought.key)
        self.show_window(window, rows.cursor if index is None else index)

    async def _read_around(self, anchor: Row | None, query: Query) -> tuple[Window, int | None]:
        """The rows around `anchor` wherever it has gone, or else around the cursor."""
        window, found = await self._read(query, self.list.cursor), None
        for _ in range(_CHASES):
            if anchor is None or not anchor.key or window.index_of(anchor.key) is not None:
                break
            if (found := await self.source.locate(anchor, query)) is None:
                break
            window = await self._read(query, found)
        if not window.rows and window.total:
            window = await self._read(query, window.total - 1)
        return window, found

    def _anchor(self) -> Row | None:
        if self.sought is None and not self.list.steered and (self.newest_first or self.sort):
            return None
        return self.sought or self.list.selected

    async def _read(self, query: Query, around: int) -> Window:
        offset, limit = self.list.span_around(around)
        return await self.source.window(replace(query, offset=offset, limit=limit))

    def show_window(self, window: Window, cursor: int) -> None:
        self.list.when_empty = self._unmatched() if self._typed_filter else self.when_empty()
        self.list.show_window(window, cursor)
        self._announce()
        if self.list.lacks_rows() and window.rows:
            self.reload(urgent=False)

    def _unmatched(self) -> Text:
        meant = with_quotes(self.filter.constraint)
        advice = f"Text goes in quotes: {display.safe(meant)}\n" * (meant != self.filter.constraint)
        return self.hint(
            f"Nothing matches {display.safe(self._typed_filter)}.\n{advice}Press", "back", "to see all."
        )

    def _cursor_moved(self) -> None:
        if self.list.window is None:
            return
        if self.list.lacks_rows():
            self.reload_first()
        elif self.list.lacks_rows(_READ_AHEAD):
            self.call_after_refresh(self.reload)  # or its answer would be handled before the key is painted
        self._announce()

    def _announce(self) -> None:
        if self.list.selected is not self._announced or not self.list.total:
            self._announced = self.list.selected
            self.selection_changed(self._announced)
        self._caption()

    def _caption(self) -> None:
        rows = self.list
        marked = rows.total if rows.all_marked else len(rows.marks)
        sorted_by = self.sort.lstrip("-")
        unseen_sort = sorted_by and all(column.order != sorted_by for column in self.columns)
        notes = [
            self.counted(),
            f"/{display.safe(self._typed_filter)}" if self._typed_filter else "",
            f"by {display.safe(sorted_by)}{'▲' if sorted_by == self.sort else '▼'}" if unseen_sort else "",
            f"{marked:,} marked" if marked else "",
        ]
        rows.title(Text.assemble(self.heading(), *((f" · {note}", "not bold") for note in notes if note)))
        self.app.refresh_keys()

    def heading(self) -> str:
        return self.label

    def remembered(self, what: str) -> str:
        return f"{self.label.lower()}.{what}"

    # Keys

    def do_filter(self) -> None:
        before = self._typed_filter

        def finished(typed: str | None) -> None:
            self._stop_typing()
            try:
                self.set_filter(before if typed is None else typed)
            except RoostError as error:
                self.set_filter(before)
                self.app.notify(str(error), title="Not a constraint", severity="warning")
            self.reload_first()

        self.app.prompt.open("/", before, self._filter_edited, finished)

    def _filter_edited(self, typed: str) -> Text:
        self._stop_typing()
        try:
            wanted = read_filter(typed)
        except RoostError as error:
            return Text(f"✗ {display.safe(str(error))}", "warning")
        self._typing = self.set_timer(_TYPING_PAUSE, lambda: self.set_filter(typed))
        if not typed and self.example_filter:
            return Text(f"words, or a constraint: {self.example_filter}", "muted")
        return Text("constraint" if wanted.constraint else "text", "muted")

    def _stop_typing(self) -> None:
        if self._typing:
            self._typing.stop()

    def do_mark(self) -> None:
        self.list.toggle_mark()
        self.list.move_to(self.list.cursor + 1)

    def do_mark_all(self) -> None:
        wanted = not self.list.all_marked
        self.list.clear_marks()
        self.list.all_marked = wanted
        self.list.redraw()
        self._caption()

    async def do_sort(self) -> None:
        chosen = await self.app.ask(sort_picker(self.columns, self._sample(), self.sort))
        if chosen is not None:
            self._sort_by(chosen)

    def do_reverse(self) -> None:
        self._sort_by(self.sort.lstrip("-") or self.reverse_order)

    def _sort_by(self, attribute: str) -> None:
        """Choosing the present order again reverses it."""
        self.set_sort(f"-{attribute}" if attribute and attribute == self.sort else attribute)
        self.reload_first()

    async def do_columns(self) -> None:
        def changed(names: list[str]) -> list[str]:
            self.app.preferences.set(self.remembered("columns"), names)
            self.lay_out()
            return [column.name for column in self.columns]

        shown = [column.name for column in self.columns]
        await self.app.ask(ColumnPicker(self.known_columns, shown, self._sample(), changed))

    def _sample(self) -> Ad:
        return self.list.selected.ad if self.list.selected else {}


class NotedListView(ListView):
    """A list with a few lines under it about the selected row."""

    def __init__(self) -> None:
        super().__init__()
        self._note = Canvas(classes="panel footnote")

    def note(self, row: Row) -> Text:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield from (self.list, self._note)

    def selection_changed(self, row: Row | None) -> None:
        note = self.note(row) if row else Text()
        self._note.show(lambda width, _: self._note.wrapped(note, width))
