"""The startd's links to the pool's schedds: one to each, so that each hears at once of a restart here."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import Any

from roostd.flocking import pool_of
from roostd.shell.network import Network
from roostd.shell.uplink import Uplink
from roostd.wire.link import Handler, Streams

PATIENCE = 10.0  # for a schedd that is restarting


class Queues:
    def __init__(
        self,
        network: Network,
        handlers: Mapping[str, Handler],
        on_open: Callable[[str], None],
        on_close: Callable[[str], None],
    ) -> None:
        """Each handler is given the schedd's name in place of the link."""
        self._network, self._handlers = network, handlers
        self._on_open, self._on_close = on_open, on_close
        self._addresses: dict[str, str] = {}
        self._listed: Container[str] = ()
        self._missed_since: dict[str, float] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self.uplinks: dict[str, Uplink] = {}

    def update(self, addresses: Mapping[str, str], needed: Container[str]) -> None:
        """One that the collector no longer lists is kept while it is `needed`, or is ours and answers."""
        self._addresses.update(addresses)
        self._listed = addresses
        for name in addresses.keys() - self.uplinks.keys():
            handlers = {op: partial(_by_schedd, handler, name) for op, handler in self._handlers.items()}
            events = partial(self._on_open, name), partial(self._on_close, name)
            self.uplinks[name] = Uplink(f"the schedd of {name}", partial(self.dial, name), handlers, *events)
            self._tasks[name] = asyncio.create_task(self.uplinks[name].maintain())
        for name in self.uplinks.keys() - addresses.keys():
            if name not in needed and (pool_of(name) or not self.uplinks[name].connected):
                self._tasks.pop(name).cancel()
                del self.uplinks[name], self._addresses[name]

    def unreachable(self) -> dict[str, str]:
        """Those that the collector hears from, and that every call for a while has found out of our reach."""
        now = time.monotonic()
        self._missed_since = {
            name: self._missed_since.get(name, now)
            for name, uplink in self.uplinks.items()
            if name in self._listed and not uplink.connected
        }
        missed = self._missed_since.items()
        return {name: self.uplinks[name].problem for name, since in missed if now - since >= PATIENCE}

    def is_here(self, schedd: str) -> bool:
        return not self._network.shared or schedd == self._network.settings.host

    def notify(self, schedd: str, op: str, arguments: Mapping[str, Any]) -> None:
        if uplink := self.uplinks.get(schedd):
            uplink.notify(op, **arguments)

    def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    async def dial(self, name: str) -> Streams:
        return await self._network.dial_schedd(name, self._addresses[name])


def _by_schedd(handler: Handler, schedd: str, _: object, /, **arguments: Any) -> Any:
    return handler(schedd, **arguments)
