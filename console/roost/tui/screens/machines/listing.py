"""All the machines, as a table or a grid."""

from __future__ import annotations

from dataclasses import replace

from rich.text import Text
from textual.app import ComposeResult

from roost import display
from roost.tui.list_view import RESTING_SECONDS, ListView
from roost.tui.reloader import Reloader
from roost.tui.rows import PoolSource, Row, Source, Window
from roost.tui.screens.machines import cells
from roost.tui.screens.machines.detail import MachineSheet, MachineView
from roost.tui.screens.machines.keys import MachineActions
from roost.tui.widgets.row_list import Layout
from roostd.lang.classad import Ad
from roostd.query import Query, Table

_ROOM_FOR_BOTH = 160  # columns, for the list and the selected machine
_LEAST_SHEET_LINES = 14
_FRAME_LINES = 3


class MachinesView(ListView, MachineActions):
    DEFAULT_CSS = """
    MachinesView.beside { layout: horizontal; }
    MachinesView.beside > MachineSheet { width: 80; }
    """

    label = "Machines"
    noun = "machine"
    tables = frozenset({Table.MACHINES})
    every = 10
    known_columns = cells.COLUMNS
    hidden_columns = ("MemoryAvailable", "Disk")
    example_filter = 'State == "Unclaimed"'

    def __init__(self) -> None:
        super().__init__()
        self._sheet = MachineSheet()
        self._sheet.can_focus = self._sheet.display = False
        self._sheet.more = f"{self.app.keymap.label('open')} shows all"
        self._sheet_reloader = Reloader(self, self._read_selected, self.load_failed)

    @property
    def _as_grid(self) -> bool:
        return self.app.preferences.get(self.remembered("grid"), False)

    @property
    def query_now(self) -> Query:
        return replace(super().query_now, attrs=cells.GridLayout.attributes if self._as_grid else ())

    def make_source(self) -> Source:
        return PoolSource(self.pool, Table.MACHINES)

    def make_layout(self) -> Layout:
        return cells.GridLayout() if self._as_grid else super().make_layout()

    def when_empty(self) -> Text:
        return self.hint(
            "No machine has reported yet.\nPress", "view_daemons", "to see whether a startd runs."
        )

    def machine(self) -> Ad | None:
        return self.list.selected.ad if self.list.selected else None

    def chosen_names(self) -> list[str]:
        return [row.key for row in self.chosen_rows]

    async def take_names(self) -> list[str]:
        names = self.chosen_names()
        if self.list.all_marked:  # more may pass the filter than the list holds
            page = await self.pool.query(Table.MACHINES, replace(self.filter, attrs=("Name",)))
            names = [str(machine["Name"]) for machine in page.rows]
        return names

    def acted(self) -> None:
        self.clear_marks()

    def suits(self, action: str) -> bool:
        return self.suits_machines(action, [row.ad for row in self.chosen_rows]) and (
            action == "add_node" or super().suits(action)
        )

    def compose(self) -> ComposeResult:
        yield from (self.list, self._sheet)

    def on_resize(self) -> None:
        self._arrange()
        self._sheet_reloader.request()

    def _arrange(self) -> None:
        """The selected machine shows under a short list, or else beside a long one if there is room."""
        lines, (width, height) = self.list.total + _FRAME_LINES, self.size
        below = self.list.total > 0 and lines <= min(height - _LEAST_SHEET_LINES, height // 2)
        beside = not below and self.list.total > 0 and width >= _ROOM_FOR_BOTH
        self.list.styles.height = lines if below else "1fr"
        self.set_class(beside, "beside")
        self._sheet.display = below or beside

    def show_window(self, window: Window, cursor: int) -> None:
        if isinstance(self.list.arrangement, cells.GridLayout):
            self.list.arrangement.measure(window.rows)
        super().show_window(window, cursor)
        self._arrange()

    def selection_changed(self, row: Row | None) -> None:
        self._sheet_reloader.request(urgent=False)
        self.list.subtitle(self._legend(row) if self._as_grid and row else "")

    def _legend(self, selected: Row) -> Text:
        """The selected machine in words, and what each sign in view means."""
        looks = {cells.sign_of(row.ad) for row in self.list.rows_on_screen}
        legend = [Text(f"{sign} {cells.meaning(style)}", style) for sign, style in sorted(looks)]
        state = f"{display.machine_state(selected.ad)}/{display.text_of(selected.ad, 'Activity')}"
        return Text("  ").join([Text.assemble((display.safe(selected.key), "key"), f" {state} │"), *legend])

    async def _read_selected(self) -> None:
        await self.list.at_rest(RESTING_SECONDS)
        if self._sheet.display and (row := self.list.selected):
            await self._sheet.read(row.key)

    def do_open(self) -> None:
        if machine := self.machine():
            self.app.open_page(MachineView(machine))

    def do_grid(self) -> None:
        self.app.preferences.set(self.remembered("grid"), not self._as_grid)
        self.lay_out()
        self.reload_first()

    def do_left(self) -> None:
        self.list.move_to(self.list.cursor - self._as_grid)

    def do_right(self) -> None:
        self.list.move_to(self.list.cursor + self._as_grid)
