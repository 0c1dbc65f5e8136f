"""The daemons, and the end of the selected one's log."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Sequence

from rich.text import Text
from textual.app import ComposeResult

from roost import display
from roost.admin import daemons, nodes
from roost.admin.host_names import in_ranges
from roost.admin.managers import part_in_managing
from roost.admin.nodes import is_master, problems_of
from roost.pools.base import Chunk
from roost.troubles import troubles_of
from roost.tui.columns import Column, attribute_cell
from roost.tui.drawing import ago, roughly
from roost.tui.list_view import ListView
from roost.tui.output import screen_lines
from roost.tui.rows import PoolSource, Row, Source
from roost.tui.screens.describe import DescribeView
from roost.tui.screens.log import DaemonLogView
from roost.tui.screens.machines import acting
from roost.tui.widgets.canvas import Canvas
from roostd.ads import integer_of, number_of
from roostd.errors import RoostError
from roostd.lang.classad import Ad
from roostd.lang.units import KB, format_size
from roostd.query import Table

_TAIL_BYTES = 16 * KB
_FEW = 11  # daemons; more get more of the screen
_WORDING = {
    "start": ("Starting", ""),
    "stop": ("Stopping", "Each stays off until it is started. Running jobs may have to start again."),
    "restart": ("Restarting", "The queue is kept, but jobs that are running may have to start again."),
}


def _state(row: Row) -> Text:
    state = display.text_of(row.ad, "State")
    if state == "Silent":
        return Text(f"✗ {state}", "bad")
    if state == "Running" and row.ad.get("Approved") is False:
        return Text("? Unapproved", "warning")
    if state == "Running" and (part := part_in_managing(row.ad)) and not problems_of(row.ad):
        is_well = row.ad.get("Leads") or row.ad.get("InStep")
        return Text(f"{'●' if is_well else '!'} {part.capitalize()}", "good" if is_well else "warning")
    if state == "Running":
        return Text("! Cut off", "bad") if problems_of(row.ad) else Text(f"● {state}", "good")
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
    if problems := [*problems_of(row.ad), *(each.text for each in troubles_of([row.ad]))]:
        return Text(display.safe(" ".join(problems)), "bad")
    facts = (display.text_of(row.ad, "LastExit"), ago(number_of(row.ad, "LastExitTime")))
    return Text(", ".join(filter(None, facts)), "warning")


class DaemonsView(ListView):
    DEFAULT_CSS = """
    DaemonsView > RowList { height: 11; }
    .-tall DaemonsView > RowList { height: 14; }
    DaemonsView > RowList.long, .-tall DaemonsView > RowList.long { height: 60%; }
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
        self.list.set_class(self.list.total > _FEW, "long")
        if row := self.list.selected:
            self._logged, instead = row.key, "Nothing has been logged."
            try:
                chunk = await self.pool.daemon_log(row.key, -_TAIL_BYTES, _TAIL_BYTES)
            except RoostError as error:  # its host is down, or logs are for administrators
                chunk, instead = Chunk(b"", 0, 0), display.safe(str(error))

            def tail(width: int, height: int) -> Sequence[Text]:
                lines = [Text(line.text) for line in screen_lines(chunk, width)[-height:]]
                return lines or self._log_end.wrapped(Text(instead, "muted"), width)

            self._log_end.title(f"Log · {display.safe(row.key)}")
            self._log_end.show(tail)

    def suits(self, action: str) -> bool:
        chosen = [row.ad for row in self.chosen_rows]
        if action == "approve":
            return any(daemon.get("Approved") is False for daemon in chosen)
        if action in ("start_daemon", "stop_daemon"):
            others = (daemon for daemon in chosen if not is_master(daemon))
            return any((daemon["State"] == "Off") == (action == "start_daemon") for daemon in others)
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

    def do_restart(self) -> Awaitable[None]:
        return self._order("restart")

    def do_start_daemon(self) -> Awaitable[None]:
        return self._order("start")

    def do_stop_daemon(self) -> Awaitable[None]:
        return self._order("stop")

    async def do_reconfigure(self) -> None:
        if hosts := await self._chosen_hosts():
            result = await daemons.reconfigure(self.pool, hosts if "Host" in self.chosen_rows[0].ad else ())
            self.clear_marks()
            self.app.report(f"Reconfigured {in_ranges(result.done) or 'nothing'}.", result.problems)

    async def do_approve(self) -> None:
        if await acting.order(self.app, nodes.Order.APPROVE, await self._chosen_hosts()):
            self.clear_marks()

    async def _order(self, order: daemons.Order) -> None:
        names, verb = [str(daemon["Name"]) for daemon in await self._chosen()], order.capitalize()
        doing, warning = _WORDING[order]
        question, detail = (
            f"{verb} {display.counted(len(names), 'daemon')}?",
            f"{in_ranges(names)}. {warning}",
        )
        if names and (not warning or await self.app.confirm(question, detail, verb)):
            result = await daemons.give_order(self.pool, order, names)
            self.clear_marks()
            self.app.report(f"{doing} {in_ranges(result.done) or 'nothing'}.", result.problems)

    async def _chosen(self) -> list[Ad]:
        if self.list.all_marked:  # more may pass the filter than the list holds
            return (await self.pool.query(Table.DAEMONS, self.filter)).rows
        return [row.ad for row in self.chosen_rows]

    async def _chosen_hosts(self) -> list[str]:
        return list(dict.fromkeys(map(daemons.host_of, await self._chosen())))
