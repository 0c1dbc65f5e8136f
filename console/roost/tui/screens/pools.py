"""The saved pools."""

from __future__ import annotations

import asyncio
from urllib.parse import urlsplit

from rich.text import Text

from roost import display
from roost.pools import catalog
from roost.tui.columns import Column, attribute_cell
from roost.tui.dialogs import Ask
from roost.tui.list_view import NotedListView
from roost.tui.rows import LocalSource, Row, Source
from roost.tui.screens.describe import DescribeView
from roostd.errors import RoostError
from roostd.lang.classad import Ad

_STATES = {"connected": "● connected", "lost": "✗ out of reach"}


def _state(row: Row) -> Text:
    state = str(row.ad["State"])
    return Text(_STATES.get(state, ""), "good" if state == "connected" else "bad")


def _address(row: Row) -> Text:
    address = display.text_of(row.ad, "Address")
    return Text("this computer", "muted") if address == catalog.PERSONAL else Text(address)


class PoolsView(NotedListView):
    label = "Pools"
    noun = "pool"
    every = 2
    needs_pool = False
    known_columns = (
        Column("Name", "Pool", attribute_cell("Name", "bold"), need=10),
        Column("Address", "Address", _address, widest=48, narrowest=16),
        Column("State", "State", _state, need=9),
    )

    def make_source(self) -> Source:
        return LocalSource(self._pools, ("Name", "Address"))

    async def _pools(self) -> list[Ad]:
        addresses = dict(await asyncio.to_thread(catalog.saved_pools))
        addresses.setdefault(self.app.first_pool.name, "(opened from the command line)")
        state = "lost" if self.app.link.outage else "connected"
        return [
            {"Name": name, "Address": address, "State": state if name == self.pool.name else ""}
            for name, address in addresses.items()
        ]

    def note(self, row: Row) -> Text:
        if row.ad["State"]:
            switching = Text("The console shows this pool now.", "muted")
        else:
            switching = self.hint("Press", "open", "to switch to this pool. Jobs in the other go on.")
        adding = self.hint(
            "Press", "add_pool", "to save a pool on another host, as ssh://[user@]host[:port]."
        )
        return switching if self.app.readonly else Text("\n").join([switching, adding])

    def do_describe(self) -> None:
        if row := self.list.selected:
            self.app.open_page(DescribeView(f"Pool {display.safe(row.key)}", row.ad))

    async def do_open(self) -> None:
        row, app = self.list.selected, self.app
        if row is None or row.key == self.pool.name:
            app.go("overview")
        elif row.key == app.first_pool.name:
            await app.switch_pool(app.first_pool)
        else:
            await app.switch_pool(await asyncio.to_thread(catalog.open_pool, row.key, app.ssh_config))

    async def do_add_pool(self) -> None:
        async def check(address: str) -> None:
            await (await asyncio.to_thread(catalog.open_pool, address, self.app.ssh_config)).close()

        def is_address(text: str) -> None:
            if not text.strip():
                raise RoostError("Write ssh://[user@]host[:port].")

        note = "Its address: ssh://[user@]host[:port]. The host needs Roost installed."
        address = await self.app.ask(
            Ask("Add a pool", note, check=is_address, accept=lambda t: check(_url(t)))
        )
        if address is None:
            return
        url, taken = _url(address), {each["Name"] for each in await self._pools()}

        async def save(name: str) -> None:
            if name.strip() in taken:
                raise RoostError(f"There is a pool called {name.strip()} already.")
            await asyncio.to_thread(catalog.save_pool, name.strip(), url)

        suggestion = (urlsplit(url).hostname or "").partition(".")[0]
        if name := await self.app.ask(Ask("Add a pool", f"A name for {url}.", suggestion, accept=save)):
            self.reveal(name.strip())
            self.reload()

    async def do_forget_pool(self) -> None:
        names = [row.key for row in self.chosen_rows]
        question = f"Forget {display.counted(len(names), 'pool')}?"
        if names and await self.app.confirm(question, f"{', '.join(names)}. Its jobs go on.", "Forget"):
            for name in names:
                await asyncio.to_thread(catalog.forget_pool, name)
            self.clear_marks()
            self.reload()


def _url(typed: str) -> str:
    """A bare host name is taken to be reached by SSH."""
    return typed.strip() if "://" in typed else f"ssh://{typed.strip()}"
