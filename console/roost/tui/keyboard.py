"""Takes keys strictly in turn and runs the actions that they stand for.

Textual hands each key to whatever has the focus when it arrives. Someone who types `:submit`, Enter and a
command in one burst means each key for what the keys before it opened, so here a key waits for those.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from textual.dom import DOMNode
from textual.events import Key, Paste
from textual.widgets import Input

from roost.tui.actions import COMMANDS, GROUP_OF, VIEWS, Command
from roostd.errors import RoostError

if TYPE_CHECKING:
    from roost.tui.app import ConsoleApp

_PATIENCE = 1.0  # seconds that a busy or vanished widget may keep the next key waiting
_QUESTION_PATIENCE = 2.0  # seconds that an action may take to read the pool before it asks something
_VERTICAL = ("up", "down", "page_up", "page_down")


class Offer(NamedTuple):
    """An action that applies where the focus is."""

    command: Command
    owner: DOMNode
    run: Callable[[], Awaitable[None] | None]
    obstacle: str  # why this pool cannot do it, if so


class Keyboard:
    def __init__(self, app: ConsoleApp, deliver: Callable[[Key | Paste], Awaitable[None]]) -> None:
        self._app = app
        self._deliver = deliver
        self._typed: asyncio.Queue[Key | Paste] = asyncio.Queue()
        self._openings: list[Awaitable[object]] = []
        self._handed_over = asyncio.Event()  # the latest change has ended, or opened something

    def press(self, event: Key | Paste) -> None:
        self._typed.put_nowait(event)

    def wait_for(self, opening: Awaitable[object]) -> None:
        """Keep further keys back until something that is being opened is ready for them."""
        self._openings.append(opening)
        self._handed_over.set()

    def wait_until(self, ready: asyncio.Event, patience: float) -> None:
        """The same, for something that a slow pool may hold up."""
        self.wait_for(asyncio.create_task(_within(patience, ready)))

    async def caught_up(self) -> None:
        await self._typed.join()

    async def run(self) -> None:
        while True:
            event = await self._typed.get()
            try:
                await self._take(event)
            finally:
                self._typed.task_done()

    async def _take(self, event: Key | Paste) -> None:
        await self._opened()
        if isinstance(event, Key) and (offer := self._offer_for(event)):
            self.perform(offer)
        else:
            await self._deliver(event)
        await self._settle()
        if isinstance(event, Key) and not event.is_printable:
            await self._settle()  # a widget's own binding answers with a message, which also bubbles
        await self._opened()

    def offers(self) -> list[Offer]:
        nodes = self._listeners()
        return [offer for name in COMMANDS if (offer := self._offer(name, nodes))]

    def invoke(self, action: str) -> None:
        if offer := self._offer(action, self._listeners()):
            self.perform(offer)

    def perform(self, offer: Offer) -> None:
        try:
            if offer.obstacle:
                raise RoostError(offer.obstacle)
            if (work := offer.run()) is not None:
                self._app.attempt(self._ahead_of_keys(work) if offer.command.changes_things else work)
        except RoostError as error:
            self._app.notify(str(error), severity="warning")

    def _ahead_of_keys(self, work: Awaitable[None]) -> Awaitable[None]:
        """A change may read the pool before it asks, and the next key may be the answer."""
        handed_over = asyncio.Event()
        self.wait_until(handed_over, _QUESTION_PATIENCE)
        self._handed_over = handed_over

        async def watched() -> None:
            try:
                await work
            finally:
                handed_over.set()

        return watched()

    def _listeners(self) -> list[DOMNode]:
        """From the focus outwards. A dialog shuts out what is behind it."""
        screen = self._app.screen
        if screen.is_modal:
            return (screen.focused or screen).ancestors_with_self[:-1]
        return (screen.focused or self._app.view or screen).ancestors_with_self

    def _offer(self, name: str, nodes: list[DOMNode]) -> Offer | None:
        app, command = self._app, COMMANDS[name]
        if app.readonly and command.changes_things:
            return None
        obstacle = app.pool.missing.get(command.needs, "") if command.needs else ""
        if GROUP_OF[name] == VIEWS and app in nodes:
            view = name.removeprefix("view_")
            return Offer(command, app, partial(app.go, view), obstacle) if app.alone in ("", view) else None
        for node in nodes:
            if handler := getattr(node, f"do_{name}", None):
                return Offer(command, node, handler, obstacle)
        return None

    def _offer_for(self, event: Key) -> Offer | None:
        nodes, focused = self._listeners(), self._app.screen.focused
        if focused and focused.check_consume_key(event.key, event.character):
            return None
        offers = [offer for name in self._app.keymap.actions(event) if (offer := self._offer(name, nodes))]
        if not offers:
            return None
        offer = min(offers, key=lambda each: nodes.index(each.owner))
        if offer.owner is not focused and offer.command.name != "quit":
            binding = self._app.screen.active_bindings.get(event.key)
            scrolls_one_line = isinstance(focused, Input) and offer.command.name in _VERTICAL
            if binding and binding.node is focused and not (scrolls_one_line or hasattr(focused, "do_down")):
                return None  # the widget has its own use for this key
        return offer

    async def _opened(self) -> None:
        while self._openings:
            await self._openings.pop(0)
            await self._settle()

    async def _settle(self) -> None:
        """Wait until what was sent to the focused widget has bubbled up to the app."""
        screen = self._app.screen
        for node in (screen.focused or screen).ancestors_with_self:
            reached = asyncio.Event()
            if node.call_later(reached.set):
                await _within(_PATIENCE, reached)


async def _within(seconds: float, event: asyncio.Event) -> None:
    with suppress(asyncio.TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
