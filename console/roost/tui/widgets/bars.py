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
from roost.tui.widgets.canvas import Canvas, clickable


class TopBar(Canvas):
    """The views, and the pool that they show."""

    def draw(self, width: int, height: int) -> Sequence[Text]:
        status = self._status()
        for letters in (None, 5, 4, 3, 0):
            tabs = self._tabs(letters)
            if tabs.cell_len + status.cell_len <= width:
                break
        brand = Text(" roost ", "key") if tabs.cell_len + status.cell_len + 7 <= width else Text()
        return [spread(Text.assemble(brand, tabs), status, width)]

    def _tabs(self, letters: int | None) -> Text:
        app, tabs = self.app, Text()
        for each in app.destinations():
            action = f"view_{each.name}"
            key = app.keymap.label(action) if app.keymap.keys[action] else ""
            if each.name == app.destination:
                tab = Text.assemble(" ", (f" {key} {each.title} ", "lit"))
            else:
                gap = "  " if letters is None else " "
                title = f" {each.title[:letters]}".rstrip()
                tab = Text.assemble(gap, (key, "key"), (title, "muted"))
            tabs.append(clickable(tab, partial(app.keyboard.invoke, action), self.targets))
        return tabs

    def _status(self) -> Text:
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

    def draw(self, width: int, height: int) -> Sequence[Text]:
        app = self.app
        if app.screen.is_modal:
            return self._lines
        hints = {
            offer.command.name: hint
            for offer in app.keyboard.offers()
            if offer.command.label and (app.view is None or app.view.suits(offer.command.name))
            if (hint := self._hint(offer))
        }
        general = [name for name in hints if GROUP_OF[name] == GENERAL]
        if sum(hint.cell_len for hint in hints.values()) > width:
            right = Text().join(hints[name] for name in general if name in ("help", "quit"))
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
                return clickable(hint, partial(self.app.keyboard.perform, offer), self.targets)
        return None
