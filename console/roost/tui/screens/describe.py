"""Every attribute of one ad, kept up to date."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text

from roost import display
from roost.tui.columns import Column, attribute_cell
from roost.tui.list_view import NotedListView
from roost.tui.rows import LocalSource, Row, Source
from roostd.lang.classad import Ad, Expr, Value, evaluate, unparse
from roostd.lang.units import KB, MB, format_size
from roostd.query import Query, Table

_UNITS = {
    **dict.fromkeys(("RequestMemory", "MemoryUsage", "Memory", "TotalMemory", "MemoryAvailable"), MB),
    **dict.fromkeys(("RequestDisk", "DiskUsage", "Disk", "TotalDisk", "ResidentSetSize"), KB),
}
_MOMENTS = ("Date", "StartTime", "ExitTime", "JobStart", "NextStart", "LastHeardFrom")


class DescribeView(NotedListView):
    label = "Describe"
    noun = "attribute"
    tables = frozenset(Table)
    known_columns = (
        Column("Name", "Attribute", attribute_cell("Name", "accent"), widest=32, need=10),
        Column("Value", "Value", attribute_cell("Value"), widest=60, narrowest=20, need=9),
        Column("Meaning", "Which is", attribute_cell("Meaning", "muted"), widest=16),
    )

    def __init__(self, title: str, ad: Ad, name: str = "", tables: Sequence[Table] = ()) -> None:
        """The ad is read again, as `name`, from the first of `tables` that has it."""
        self._title, self._ad, self._key, self._tables = title, ad, name, tables
        super().__init__()

    def make_source(self) -> Source:
        return LocalSource(self._attributes, ("Name", "Value"))

    def heading(self) -> str:
        return self._title

    def note(self, row: Row) -> Text:
        return Text.assemble(
            (display.text_of(row.ad, "Name"), "accent"), " = ", display.text_of(row.ad, "Value")
        )

    async def _attributes(self) -> list[Ad]:
        for table in self._tables:
            found = (await self.pool.query(table, Query(names=(self._key,)))).rows
            if same := [ad for ad in found if ad.get("Name") == self._ad.get("Name")]:
                self._ad = same[0]
                break
        return [
            {"Name": name, "Value": unparse(value), "Meaning": self._meaning(name, value)}
            for name, value in sorted(self._ad.items(), key=lambda item: item[0].lower())
        ]

    def _meaning(self, name: str, value: Value) -> str:
        if isinstance(value, Expr):
            result = evaluate(value, self._ad)
            return "" if result is None else unparse(result)
        if (amount := display.number(self._ad, name)) is None:
            return ""
        if name in _UNITS:
            return format_size(amount * _UNITS[name])
        if name.startswith("Entered") or name.endswith(_MOMENTS):
            return display.timestamp(amount)
        return display.status_label(self._ad) if name == "JobStatus" else ""
