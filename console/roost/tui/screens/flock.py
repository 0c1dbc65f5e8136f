"""Friendly pools, and the jobs that run in each other's."""

from __future__ import annotations

import asyncio

from rich.text import Text

from roost import display
from roost.operations.flocking import befriend, direction, friends, link_text, part_from
from roost.pools import catalog
from roost.tui.columns import Column, attribute_cell
from roost.tui.dialogs import Ask
from roost.tui.list_view import NotedListView
from roost.tui.rows import LocalSource, Row, Source
from roost.tui.screens.describe import DescribeView
from roostd.lang.classad import quote


def _link(row: Row) -> Text:
    if "Connected" not in row.ad:
        return Text()
    return Text("● connected", "good") if row.ad["Connected"] else Text("✗ out of reach", "bad")


class FlockView(NotedListView):
    label = "Flock"
    noun = "friendly pool"
    every = 2
    known_columns = (
        Column("Name", "Pool", attribute_cell("Name", "bold"), need=10),
        Column("FlockTo", "Jobs", lambda row: Text(direction(row.ad)), need=8),
        Column("JobsRunningThere", "Running there", attribute_cell("JobsRunningThere"), need=7),
        Column("GuestCpus", "Guests' cores", attribute_cell("GuestCpus"), need=6),
        Column("Connected", "Link", _link, need=9),
        Column("Address", "Manager", attribute_cell("Address", "muted"), widest=40, narrowest=12),
    )

    def make_source(self) -> Source:
        return LocalSource(lambda: friends(self.pool), ("Name", "Address"))

    def when_empty(self) -> Text:
        if self.app.readonly:
            return Text("This pool has no friends.", "muted")
        return self.hint("No friends yet. Press", "add_friend", "to let waiting jobs run in another pool.")

    def suits(self, action: str) -> bool:
        return action == "add_friend" or super().suits(action)

    def note(self, row: Row) -> Text:
        if "Problem" in row.ad:
            return Text(display.safe(link_text(row.ad)), "bad")
        if row.ad["FlockTo"]:
            return self.hint("Press", "open", "for our jobs that run there.")
        return Text(
            f"Its users show as {display.safe(row.key)}/USER among the machines' and in :users.", "muted"
        )

    def do_describe(self) -> None:
        if row := self.list.selected:
            self.app.open_page(DescribeView(f"Pool {display.safe(row.key)}", row.ad))

    def do_open(self) -> None:
        if row := self.list.selected:
            self.app.go("queue", f"/RemotePool == {quote(row.key)}")

    async def do_add_friend(self) -> None:
        async def add(typed: str) -> None:
            async with await asyncio.to_thread(
                catalog.open_pool, typed.strip(), self.app.ssh_config
            ) as other:
                self.reveal((await befriend(self.pool, other)).theirs)

        note = "A saved pool, or ssh://[user@]host. You must be an admin of both."
        if await self.app.ask(Ask("Flock to a pool", note, accept=add)):
            self.reload()

    async def do_remove_friend(self) -> None:
        names = [row.key for row in self.chosen_rows]
        question = f"Stop flocking with {display.safe(', '.join(names))}?"
        if names and await self.app.confirm(
            question, "Jobs in each other's pool start again at home.", "Stop"
        ):
            for name in names:
                await part_from(self.pool, name)
            self.clear_marks()
            self.reload()
