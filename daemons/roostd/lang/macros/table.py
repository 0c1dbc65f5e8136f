"""Macros, and where they were defined."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple

from roostd.errors import SourceError


class Notice(NamedTuple):
    """A warning about a line that a person wrote."""

    message: str
    source: str
    line: int | None = None

    def __str__(self) -> str:
        place = f"{self.source}:{self.line}" if self.line else self.source
        return f"{place}: {self.message}"


class Line(NamedTuple):
    """A statement, with its continuation lines joined."""

    text: str
    source: str
    line: int | None = None

    def error(self, message: str) -> SourceError:
        return SourceError(message, self.source, self.line)

    def notice(self, message: str) -> Notice:
        return Notice(message, self.source, self.line)


class Macro(NamedTuple):
    """`name = text`, with `text` not yet expanded."""

    name: str
    text: str
    source: str
    line: int | None = None

    @property
    def value(self) -> Line:
        return Line(self.text, self.source, self.line)


Finder = Callable[[str], "Macro | None"]  # from a name in lower case


class Macros:
    """Keeps every definition, so that each `queue` statement can see the macros as they stood at its line."""

    def __init__(self) -> None:
        self.definitions: list[Macro] = []
        self._positions: dict[str, list[int]] = {}

    def define(self, macro: Macro) -> None:
        self._positions.setdefault(macro.name.lower(), []).append(len(self.definitions))
        self.definitions.append(macro)

    def find(self, key: str) -> Macro | None:
        positions = self._positions.get(key)
        return self.definitions[positions[-1]] if positions else None

    def snapshot(self) -> Finder:
        """A `find` that later definitions do not change."""
        end = len(self.definitions)

        def find(key: str) -> Macro | None:
            positions = self._positions.get(key)
            if not positions or positions[0] >= end:
                return None
            return self.definitions[positions[bisect_left(positions, end) - 1]]

        return find

    def __iter__(self) -> Iterator[Macro]:
        """The latest definition of each name."""
        return (self.definitions[positions[-1]] for positions in self._positions.values())


def shorten(text: str, width: int = 100) -> str:
    """A user's text, cut to fit in one line of a message."""
    shown = text if len(text) <= width else text[: width - 1] + "…"
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in shown)
