"""The two ways to discover actions: the list of keys, and the finder."""

from __future__ import annotations

from itertools import groupby

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from roost.tui.actions import GROUP_OF, MOVING
from roost.tui.dialogs import Choice, Dialog, Pick
from roost.tui.keyboard import Offer
from roost.tui.keymap import Keymap, key_label

_TWO_COLUMNS = 124


class Help(Dialog[None]):
    def __init__(self, title: str, offers: list[Offer]) -> None:
        super().__init__(f"Keys · {title}", "↑↓ Scroll · esc Close")
        self._offers = offers

    def contents(self) -> ComposeResult:
        by_group = groupby(self._offers, lambda offer: GROUP_OF[offer.command.name])
        sections = [self._section(title, list(offers)) for title, offers in by_group]
        wide = self.app.size.width >= _TWO_COLUMNS
        self.set_class(wide, "wide")
        columns: list[list[Table]] = [[], []] if wide else [[]]
        total, placed = sum(each.row_count for each in sections), 0
        for section in sections:
            columns[-1 if placed + section.row_count / 2 > total / 2 else 0].append(section)
            placed += section.row_count
        page = Table.grid(expand=True, padding=(0, 2))
        page.add_row(*(Group(*column) for column in columns))
        yield VerticalScroll(Static(page))

    def _section(self, title: str, offers: list[Offer]) -> Table:
        table = Table.grid(padding=(0, 2))
        table.add_column(width=11, justify="right", style="key")
        table.add_row("", Text(title.upper(), "heading"))
        for command, owner, _, obstacle in offers:
            # A widget's `meanings` say what a key that all views share does there.
            words = getattr(owner, "meanings", {}).get(command.name, command.help)
            meaning = Text(f"{words}. {obstacle}", "muted") if obstacle else Text(words)
            table.add_row(Text(_keys(self.app.keymap, command.name)), meaning)
        table.add_row()
        return table

    do_help = do_quit = Dialog.do_back


def action_finder(offers: list[Offer], keymap: Keymap) -> Pick:
    choices = [
        Choice(command.name, command.help, obstacle or _keys(keymap, command.name), dim=bool(obstacle))
        for command, _, _, obstacle in offers
        if GROUP_OF[command.name] != MOVING and command.name != "find_action"
    ]
    return Pick("Actions", choices)


def _keys(keymap: Keymap, action: str) -> str:
    return " ".join(map(key_label, keymap.keys[action]))
