"""The lines above and below every view."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial

from rich.text import Text

from roost import display
from roost.tui.actions import GENERAL, GROUP_OF
from roost.tui.drawing import spread
from roost.tui.keyboard import Offer
from roost.tui.keymap import key_label
from roost.tui.registry import Destination
from roost.tui.widgets.canvas import Canvas, clickable

_WIDE = 120


class TopBar(Canvas):
    """The views, and the pool that they show."""

    def draw(self, width: int, height: int) -> Sequence[Text]:
        status = self._status()
        brand = Text(" roost " * (width >= _WIDE), "key")
        tabs = self._tabs_within(width - brand.cell_len - status.cell_len)
        return [spread(Text.assemble(brand, tabs), status, width)]

    def _tabs_within(self, room: int) -> Text:
        """Names are never cut short. Those that do not fit give way to the key that lists them all."""
        app = self.app
        listed = [each for each in app.destinations() if each.keys or each.name == app.destination]
        if (tabs := self._tabs(listed, "  ")).cell_len <= room:
            return tabs
        spare = [each for each in listed if each.name != app.destination]
        spare.sort(key=lambda each: each.needs is None)  # submitting is the last to go
        more = Text()
        while (tabs := self._tabs(listed, " ").append(more)).cell_len > room and spare:
            listed.remove(spare.pop())
            more = self._tab("go", "More", " ")
        return tabs

    def _tabs(self, listed: Sequence[Destination], gap: str) -> Text:
        return Text().join(self._tab(f"view_{each.name}", each.title, gap) for each in listed)

    def _tab(self, action: str, title: str, gap: str) -> Text:
        app = self.app
        key = app.keymap.label(action) if app.keymap.keys[action] else ""
        if action == f"view_{app.destination}":
            tab = Text.assemble(" ", (f" {key} {title} " if key else f" {title} ", "lit"))
        else:
            tab = Text.assemble(gap, (key, "key"), (f" {title}", "muted"))
        return clickable(tab, partial(app.keyboard.invoke, action), self.targets)

    def _status(self) -> Text:
        if self.app.alone:
            return Text()
        link = self.app.link
        light = ("✗ ", "bad") if link.outage else ("● ", "good") if link.reached else ("◌ ", "muted")
        name = Text(display.safe(link.pool.name), "bold")
        name.truncate(24, overflow="ellipsis")
        return Text.assemble(" ", ("read-only ", "warning") if self.app.readonly else "", light, name, " ")


class Banner(Canvas):
    """Says that the pool is out of reach, and how old the screen is."""

    def draw(self, width: int, height: int) -> Sequence[Text]:
        outage = self.app.link.outage
        if outage is None:
            return []
        if outage.data_from is None:
            headline = "Cannot reach the pool. Trying again…"
        else:
            age = display.duration(time.time() - outage.data_from)
            headline = f"Connection lost. What you see is {age} old. Reconnecting…"
        reason = Text(display.safe(" ".join(outage.reason.split())))
        return [Text(f"✗ {headline}", "bold"), *reason.wrap(self.app.console, width)]


class KeyBar(Canvas):
    """The keys that matter here, as many as fit."""

    _drawn_for: object = None

    def draw(self, width: int, height: int) -> Sequence[Text]:
        app = self.app
        if app.screen.is_modal:
            return self._lines
        offers = [
            each for each in app.keyboard.offers() if each.command.label and app.suits(each.command.name)
        ]
        situation = (width, app.focused, [(each.command.name, each.obstacle) for each in offers])
        if situation == self._drawn_for:  # as after most keys
            return self._lines
        self._drawn_for = situation
        hints = {offer.command.name: hint for offer in offers if (hint := self._hint(offer))}
        general = [name for name in hints if GROUP_OF[name] == GENERAL]
        if sum(hint.cell_len for hint in hints.values()) > width:
            right = Text().join(hints[name] for name in general if name in ("back", "help", "quit"))
        else:
            right = Text().join(hints[name] for name in general)
        left = Text()
        for name, hint in hints.items():
            if name not in general and left.cell_len + hint.cell_len + right.cell_len <= width:
                left.append(hint)
        return [spread(left, right, width)]

    def _hint(self, offer: Offer) -> Text | None:
        focused = self.screen.focused
        for key in self.app.keymap.keys[offer.command.name]:
            character = " " if key == "space" else key if len(key) == 1 else None
            if not (focused and focused.check_consume_key(key, character)):
                styles = ("border", "border") if offer.obstacle else ("key", "")
                hint = Text.assemble(
                    " ", (key_label(key), styles[0]), (f" {offer.command.label} ", styles[1])
                )
                return clickable(hint, partial(self.app.keyboard.invoke, offer.command.name), self.targets)
        return None
