"""Every setting, with its value, where that comes from, and what it is for."""

from __future__ import annotations

import os
import re

from rich.text import Text

from roost import display
from roost.admin.daemons import host_of, list_daemons
from roost.admin.nodes import is_master
from roost.pools.catalog import PERSONAL
from roost.tui.columns import Column, attribute_cell
from roost.tui.dialogs import Ask, Choice, Pick
from roost.tui.list_view import NotedListView
from roost.tui.rows import LocalSource, Row, Source
from roost.tui.screens.describe import DescribeView
from roostd.ads import text_of
from roostd.errors import RoostError
from roostd.lang.classad import Ad
from roostd.query import Table

_DEFAULT = "default"


def _value(row: Row) -> Text:
    return Text(display.text_of(row.ad, "Value"), "" if row.ad["Source"] == _DEFAULT else "key")


def _source(row: Row) -> Text:
    source = display.text_of(row.ad, "Source")
    return Text(os.path.basename(source), "muted" if source == _DEFAULT else "accent")


def _check_name(text: str) -> None:
    if not re.fullmatch(r"\s*[A-Za-z_][\w.]*\s*", text, re.ASCII):
        raise RoostError("A name has letters, digits, '_' and '.', such as NUM_CPUS.")


class SettingsView(NotedListView):
    label = "Settings"
    noun = "setting"
    tables = frozenset({Table.DAEMONS})
    every = 10
    example_filter = 'Source != "default"'
    known_columns = (
        Column("Name", "Setting", attribute_cell("Name"), widest=32, need=10),
        Column("Value", "Value", _value, widest=28, narrowest=16, need=9),
        Column("Source", "Source", _source, widest=18, need=8),
        Column("Help", "What it does", attribute_cell("Help", "muted"), widest=110, narrowest=30),
    )

    _host = ""  # whose settings are shown and changed; if none, the connected host's, and changed for all

    def heading(self) -> str:
        return f"{self.label} of {display.safe(self._host)}" if self._host else self.label

    def make_source(self) -> Source:
        return LocalSource(self._settings, ("Name", "Value", "Source", "Help"))

    async def _settings(self) -> list[Ad]:
        return [
            {
                "Name": each.name,
                "Value": each.value,
                "Written": each.raw,
                "Source": each.source,
                "Help": each.help,
            }
            for each in await self.pool.settings(self._host)
        ]

    def when_empty(self) -> Text:
        return Text("This pool shows no settings.", "muted")

    def note(self, row: Row) -> Text:
        name, written, source, purpose = (
            display.text_of(row.ad, each) for each in ("Name", "Written", "Source", "Help")
        )
        definition = Text.assemble((name, "accent"), f" = {written}", (f"  ({source})", "muted"))
        return Text.assemble(purpose or "A macro of this pool's own.", "\n", definition)

    def reveal(self, subject: str) -> None:
        super().reveal(subject if subject.startswith("/") else subject.upper())

    def suits(self, action: str) -> bool:
        if action == "setting_host":
            return self.pool.name != PERSONAL
        if action == "reset_setting":
            return any(row.ad["Source"] != _DEFAULT for row in self.chosen_rows)
        return action == "add_setting" or (action != "open" and super().suits(action))

    def do_open(self) -> None:
        self.app.keyboard.invoke("describe" if self.app.readonly else "edit_setting")

    def do_describe(self) -> None:
        if row := self.list.selected:
            self.app.open_page(DescribeView(f"Setting {display.safe(row.key)}", row.ad))

    async def do_setting_host(self) -> None:
        masters = filter(is_master, await list_daemons(self.pool))
        hosts = [Choice(host_of(ad), host_of(ad), "silent" * (ad["State"] == "Silent")) for ad in masters]
        everywhere = Choice("", "All hosts", "shows the connected one's")
        if (host := await self.app.ask(Pick("Whose settings?", [everywhere, *hosts]))) is not None:
            await self.pool.settings(host)  # one that does not answer is not turned to
            self._host = host
            self.clear_marks()
            self.reload_first()

    async def do_edit_setting(self) -> None:
        if row := self.list.selected:
            await self._change(row.key, text_of(row.ad, "Help"), text_of(row.ad, "Written"))

    async def do_add_setting(self) -> None:
        note = "The name of a setting, or of a macro of your own."
        if name := await self.app.ask(Ask("Add a setting", note, check=_check_name)):
            await self._change(name.strip().upper(), "Its value.", "")

    async def _change(self, name: str, purpose: str, written: str) -> None:
        missed: list[str] = []

        async def store(value: str) -> None:
            missed.extend(await self.pool.configure(name, value.strip(), self._host))

        title = f"{name} on {self._host}" if self._host else name
        if await self.app.ask(Ask(title, purpose, written, accept=store)) is not None:
            taken = (
                "but not taken up everywhere yet"
                if missed
                else f"and {self._host or 'the pool'} has taken it up"
            )
            self.app.report(f"{name} is set, {taken}.", missed)
            self.sought = Row(name, {"Name": name})
            self.reload()

    async def do_reset_setting(self) -> None:
        sources = {row.key: row.ad["Source"] for row in self.chosen_rows if row.ad["Source"] != _DEFAULT}
        if not sources:
            raise RoostError("There is nothing to reset: that is the default.")
        question = f"Reset {display.counted(len(sources), 'setting')}?"
        detail = f"{', '.join(sources)}. What was set here or by `roost config set` is taken back."
        if not await self.app.confirm(question, detail, "Reset"):
            return
        for name in sources:
            if missed := await self.pool.configure(name, None, self._host):
                self.app.report(f"{name} is reset, but not everywhere yet.", missed)
        self.clear_marks()
        self.reload()
        for setting in await self.pool.settings(self._host):
            if sources.get(setting.name) == setting.source:
                raise RoostError(f"{setting.name} is set in {setting.source}. {self._advice(setting.source)}")

    def _advice(self, source: str) -> str:
        key = self.app.keymap.label("setting_host")
        elsewhere = {"pool.conf": "all hosts", "set.conf": "the connected host"}
        scope = elsewhere.get(os.path.basename(source).partition(":")[0])
        return f"Press {key}, and reset it for {scope}." if scope else "Edit that file to take it out."
