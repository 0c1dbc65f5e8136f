"""The columns of a table, and the dialogs that choose and sort them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.text import Text

from roost import display
from roost.tui.dialogs import Choice, Pick
from roost.tui.rows import Row
from roostd.lang.classad import Ad, attribute, is_name, spelling

_LONGEST_CELL = 400


class Column(NamedTuple):
    name: str  # as remembered; an attribute's name, wherever the column shows one
    title: str
    cell: Callable[[Row], Text | str]
    sort: str = ""  # the attribute that orders it, if not `name`; "-" if none can
    widest: int = 24  # it grows past this only into room that is left over
    narrowest: int = 0  # if given, it may be cut down to this to make room for others
    right: bool = False
    need: int = 5  # on a narrow screen, the least needed columns go first
    brief: Callable[[Row, int], Text] | None = None  # the cell for a column cut down to this width
    ticks: bool = False  # changes with the time, though the row does not

    @property
    def order(self) -> str:
        return "" if self.sort == "-" else self.sort or self.name

    def text(self, row: Row) -> Text:
        cell = self.cell(row)
        return Text(cell[:_LONGEST_CELL]) if isinstance(cell, str) else cell


def attribute_cell(name: str, style: str = "") -> Callable[[Row], Text]:
    return lambda row: Text(_shown(row.ad, name), style)


def attribute_column(name: str) -> Column:
    return Column(name, name, attribute_cell(name), widest=30, narrowest=8, need=8)


def _shown(ad: Ad, name: str) -> str:
    value = attribute(ad, name)
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else display.value_text(value)[:_LONGEST_CELL]


def _other_attribute(typed: str) -> Choice | None:
    return Choice(spelling(typed), spelling(typed), "any attribute") if is_name(typed) else None


def _attribute_choices(sample: Ad, taken: Sequence[str]) -> list[Choice]:
    lowered = {name.lower() for name in taken}
    names = sorted((name for name in sample if name.lower() not in lowered), key=str.lower)
    return [Choice(name, name, _shown(sample, name), dim=True) for name in names]


def sort_picker(columns: Sequence[Column], sample: Ad, sort: str) -> Pick:
    """Answers with an attribute, or with "" for the table's own order."""
    arrow = "▼" if sort.startswith("-") else "▲"
    shown = {each.order: each.title for each in columns if each.order}
    choices = [Choice(name, title, arrow * (name == sort.lstrip("-"))) for name, title in shown.items()]
    choices += [Choice("", "The usual order"), *_attribute_choices(sample, list(shown))]
    return Pick("Sort by", choices, other=_other_attribute)


class ColumnPicker(Pick):
    """Each choice takes effect at once, behind the dialog."""

    def __init__(
        self,
        known: Sequence[Column],
        shown: Sequence[str],
        sample: Ad,
        changed: Callable[[list[str]], Sequence[str]],
    ) -> None:
        self._titles = {each.name: each.title for each in known}
        self._names = list(dict.fromkeys([*shown, *self._titles]))
        self._ticked, self._sample, self._changed = list(shown), sample, changed
        hint = "type any attribute · enter Show/hide · esc Done"
        super().__init__("Columns", self._listing(), hint=hint, other=_other_attribute)

    def _listing(self) -> list[Choice]:
        listed = [Choice(name, self._titles.get(name, name), name) for name in self._names]
        choices = [*listed, *_attribute_choices(self._sample, self._names)]
        boxed = [c._replace(label=f"[{'x' if c.value in self._ticked else ' '}] {c.label}") for c in choices]
        return [*boxed, Choice("", "Back to the usual columns")]

    def chosen(self, choice: Choice) -> None:
        name = choice.value
        if name and name not in self._names:
            self._names.append(name)
        ticked = set(self._ticked) ^ {name} if name else set()
        self._ticked = list(self._changed([each for each in self._names if each in ticked]))
        self.choices = self._listing()
        self.start_over(keep=name)
