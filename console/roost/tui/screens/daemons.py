"""The daemons, and the end of the selected one's log."""

from __future__ import annotations

import time
from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult

from roost import display
from roost.tui.columns import Column, attribute_cell
from roost.tui.drawing import ago, roughly
from roost.tui.list_view import ListView
from roost.tui.output import screen_lines
from roost.tui.rows import PoolSource, Row, Source
from roost.tui.screens.describe import DescribeView
from roost.tui.screens.log import DaemonLogView
from roost.tui.widgets.canvas import Canvas
from roostd.ads import integer_of, number_of
from roostd.lang.units import KB, format_size
from roostd.query import Table

_TAIL_BYTES = 16 * KB


def _state(row: Row) -> Text:
    state = display.text_of(row.ad, "State")
    if state == "Running":
        return Text(f"● {state}", "good")
    restart = display.number(row.ad, "NextStart")
    return Text(f"○ {state} {display.duration(restart - time.time()) if restart else ''}", "warning")


def _uptime(row: Row) -> str:
    running = row.ad.get("State") == "Running"
    return roughly(time.time() - number_of(row.ad, "DaemonStartTime")) if running else ""


def _restarts(row: Row) -> Text:
    count = integer_of(row.ad, "Restarts")
    return Text(str(count), "warning" if count else "muted")


def _memory(row: Row) -> str:
    size = number_of(row.ad, "ResidentSetSize")
    return format_size(size * KB) if size else ""


def _last_exit(row: Row) -> Text:
    facts = (display.text_of(row.ad, "LastExit"), ago(number_of(row.ad, "LastExitTime")))
    return Text(", ".join(filter(None, facts)), "warning")


class DaemonsView(ListView):
    DEFAULT_CSS = """
    DaemonsView > RowList { height: 11; }
    .-tall DaemonsView > RowList { height: 14; }
    """
    SCOPED_CSS = False

    label = "Daemons"
    noun = "daemon"
    tables = frozenset({Table.DAEMONS})
    every = 2  # a log grows without the table changing
    example_filter = "Restarts > 0"
    known_columns = (
        Column("Name", "Daemon", attribute_cell("Name", "bold"), need=10),
        Column("Machine", "Machine", attribute_cell("Machine", "muted"), need=2),
        Column("State", "State", _state, need=9, ticks=True),
        Column("Pid", "PID", attribute_cell("Pid", "muted"), right=True, need=3),
        Column("DaemonStartTime", "Up", _uptime, right=True, ticks=True),
        Column("ResidentSetSize", "Memory", _memory, right=True, need=4),
        Column("Restarts", "Restarts", _restarts, right=True, need=8),
        Column("LastExitTime", "Last exit", _last_exit, widest=40, narrowest=16, need=6, ticks=True),
    )

    def __init__(self) -> None:
        super().__init__()
        self._log_end = Canvas("Log")
        self._logged = ""

    def make_source(self) -> Source:
        return PoolSource(self.pool, Table.DAEMONS)

    def when_empty(self) -> Text:
        return Text("This pool lists no daemons.", "muted")

    def compose(self) -> ComposeResult:
        yield from (self.list, self._log_end)

    def selection_changed(self, row: Row | None) -> None:
        if row and row.key != self._logged:
            self.reload()

    async def load(self) -> None:
        await super().load()
        if row := self.list.selected:
            self._logged = row.key
            chunk = await self.pool.daemon_log(row.key, -_TAIL_BYTES, _TAIL_BYTES)

            def tail(width: int, height: int) -> Sequence[Text]:
                lines = [Text(line.text) for line in screen_lines(chunk, width)[-height:]]
                return lines or [Text("Nothing has been logged.", "muted")]

            self._log_end.title(f"Log · {display.safe(row.key)}")
            self._log_end.show(tail)

    def suits(self, action: str) -> bool:
        return action != "open" and super().suits(action)

    def do_logs(self) -> None:
        if row := self.list.selected:
            self.app.open_page(DaemonLogView(row.key))

    do_open = do_logs

    def do_describe(self) -> None:
        if row := self.list.selected:
            self.app.open_page(
                DescribeView(f"Daemon {display.safe(row.key)}", row.ad, row.key, [Table.DAEMONS])
            )

    async def do_restart(self) -> None:
        names = [row.key for row in self.chosen_rows]
        question = f"Restart {display.counted(len(names), 'daemon')}?"
        detail = f"{', '.join(names)}. The queue is kept, but jobs that are running may have to start again."
        if names and await self.app.confirm(question, detail, "Restart"):
            for name in names:
                await self.pool.restart_daemon(name)
            self.clear_marks()
            self.app.notify(f"Restarting {', '.join(names)}.")
