"""One command on many hosts. Those that answer alike share a row."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult

from roost import display
from roost.admin.commands import PATIENCE, choose_hosts, grouped, run_everywhere
from roost.admin.host_names import in_ranges
from roost.admin.plans import plan_of
from roost.tui.columns import Column, attribute_cell
from roost.tui.dialogs import Ask
from roost.tui.rows import Row
from roost.tui.screens.admin.errand import ErrandView
from roost.tui.view import View
from roost.tui.widgets.canvas import Sheet
from roostd.ads import text_of
from roostd.lang.classad import Ad

_MOST_LINES = 2000
_LONGEST_LINE = 2000
_PATTERN = re.compile(r"(?:\[[^\]]*\]|[^\s,])+")  # a comma between brackets does not end one


class _Output(Sheet):
    def __init__(self) -> None:
        super().__init__("Output")
        self._output: list[str] = []

    def show_row(self, row: Row | None) -> None:
        lines = text_of(row.ad, "Output").split("\n") if row else []
        self._output = [display.safe(line[:_LONGEST_LINE]) for line in lines[:_MOST_LINES]]
        if more := len(lines[_MOST_LINES:]):
            self._output.append(f"… and {display.counted(more, 'more line')}, which `roost exec` prints.")
        self.title(f"Output · {row.key}" if row else "Output")
        self.redraw()

    def page(self, width: int) -> Sequence[Text]:
        step = max(width, 1)
        return [Text(line[at : at + step]) for line in self._output for at in range(0, len(line) or 1, step)]


class _OutputPage(View):
    needs_pool = False

    def __init__(self, row: Row) -> None:
        super().__init__()
        self._row, self._sheet = row, _Output()

    def compose(self) -> ComposeResult:
        yield self._sheet

    async def load(self) -> None:
        self._sheet.show_row(self._row)


def _result(row: Row) -> Text:
    return (
        Text(f"✓ {row.ad['Result']}", "good")
        if row.ad["Status"] == 0
        else Text(f"✗ {row.ad['Result']}", "bad")
    )


def _first_line(row: Row) -> str:
    return display.safe(text_of(row.ad, "Output").partition("\n")[0][:_LONGEST_LINE])


class ExecView(ErrandView):
    DEFAULT_CSS = "ExecView > RowList { height: 35%; }"
    SCOPED_CSS = False

    label = "Exec"
    noun = "answer"
    searched = ("Name", "Output")
    example_filter = "Status != 0"
    known_columns = (
        Column("Name", "Hosts", attribute_cell("Name", "bold"), widest=40, narrowest=14, need=10),
        Column("Count", "Count", attribute_cell("Count"), right=True),
        Column("Status", "Result", _result, need=9),
        Column("Output", "Output", _first_line, widest=150, narrowest=16, need=8),
    )
    do_mark = do_mark_all = None  # type: ignore[assignment]

    def __init__(self) -> None:
        super().__init__()
        self._output = _Output()
        self._output.can_focus = False
        self._output.more = f"{self.app.keymap.label('open')} shows all"
        self._command = self._hosts = ""

    def compose(self) -> ComposeResult:
        yield from (self.list, self._output)

    def heading(self) -> str:
        return display.safe(" · ".join(filter(None, (self.label, self._hosts or "all hosts", self._command))))

    def when_idle(self) -> Text:
        return self.hint("Press", "run_command", "to run a command as root.")

    def selection_changed(self, row: Row | None) -> None:
        self._output.show_row(row)

    def reveal(self, subject: str) -> None:
        if subject.startswith("/"):
            super().reveal(subject)
        else:
            self._aim_at(subject)

    def suits(self, action: str) -> bool:
        return action in ("run_command", "choose_hosts") or super().suits(action)

    def do_open(self) -> None:
        if row := self.list.selected:
            self.app.open_page(_OutputPage(row))

    async def do_choose_hosts(self) -> None:
        async def check(text: str) -> None:
            choose_hosts(plan_of(self.pool.name), _PATTERN.findall(text))

        note = "Names, or ranges such as lab[01-30]. Leave it empty for all."
        if (typed := await self.app.ask(Ask("Hosts", note, self._hosts, accept=check))) is not None:
            self._aim_at(typed)

    async def do_run_command(self) -> None:
        plan = plan_of(self.pool.name)
        hosts = choose_hosts(plan, _PATTERN.findall(self._hosts))
        title = f"Run as root on {display.counted(len(hosts), 'host')}"
        note = f"{in_ranges(hosts)}. A line for sh. It gets no input, and {PATIENCE} s to end."
        if not (command := (await self.app.ask(Ask(title, note, self._command)) or "").strip()):
            return

        async def errand() -> list[Ad]:
            self._command = command
            answers = await run_everywhere(plan, self.app.fleet, ("sh", "-c", command), hosts)
            return [
                {
                    "Name": in_ranges(names),
                    "Count": len(names),
                    "Status": answer.status,
                    "Result": answer.verdict,
                    "Output": "\n".join(answer.lines),
                }
                for names, answer in grouped(answers)
            ]

        self.send("Running…", errand)

    def _aim_at(self, hosts: str) -> None:
        self._hosts = hosts.strip()
        self.reload()
