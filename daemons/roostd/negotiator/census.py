"""Machines' ads by attribute, so that those which agree in some attributes can be dealt with as one."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain
from math import inf
from typing import Any, TypeVar

from roostd.lang.classad import Ad, Expr, Value, depends_on_time, references

Key = TypeVar("Key")
Item = TypeVar("Item")
Members = list[int]  # machines, by their numbers here

_PLAIN = ({str, int}, {str, bool}, {str, float})  # types among which equal values behave alike


class _Memo(dict[Key, Item]):
    def __init__(self, make: Callable[[Key], Item]) -> None:
        self._make = make

    def __missing__(self, key: Key) -> Item:
        return self.setdefault(key, self._make(key))


class Census:
    """Attributes are named in lower case, and each is gathered when it is first asked for."""

    def __init__(self, rooms: dict[str, Ad]) -> None:
        """Ads are replaced and never changed, so it keeps to the pool of this moment."""
        self.names, self.rooms = list(rooms), list(rooms.values())
        self._everyone = set(rooms)
        self.values = _Memo(self._values)
        self.expressions = _Memo(self._expressions)
        self.in_order = _Memo(self._in_order)
        self._types = _Memo(self._types_of)
        self._least = _Memo[str, float](lambda name: min(self.values[name]) if self._is_whole(name) else inf)
        self._labels = _Memo(self._labelled)
        self._classes = _Memo(self._classified)

    def present(self, names: Iterable[str]) -> frozenset[str]:
        """Those that some machine has."""
        return frozenset(name for name in names if name in self._spellings)

    def classes(self, names: Iterable[str]) -> list[Members]:
        return self._classes[self.present(names)]

    def named(self, classes: list[Members]) -> set[str]:
        if sum(map(len, classes)) == len(self.names):
            return self._everyone
        return set(map(self.names.__getitem__, chain.from_iterable(classes)))

    def with_less(self, name: str, wanted: int) -> set[str]:
        if wanted <= self._least[name]:
            return set()
        classes, amounts = self.in_order[name], self.values[name]
        return self.named(classes[: bisect_left(classes, wanted, key=lambda members: amounts[members[0]])])

    def read_by(self, value: Value, job: Ad) -> frozenset[str] | None:
        """Followed through the job and every machine. None if alike ads need not give it alike values."""
        names: set[str] = set()
        pending = [value]
        while pending:
            if depends_on_time(value := pending.pop(), job):
                return None
            for name in references(value, job) - names:
                names.add(name)
                pending += self.expressions[name]
        return frozenset(names)

    def _values(self, name: str) -> list[Any]:
        """Each machine's, or `...` if it has none."""
        first, *others = self._spellings.get(name, [name])
        values = [room.get(first, ...) for room in self.rooms]
        for key in others:
            values = [room.get(key, value) for room, value in zip(self.rooms, values, strict=True)]
        return values

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings = defaultdict(list)
        for key in set[str]().union(*self.rooms):
            spellings[key.lower()].append(key)
        return spellings

    def _types_of(self, name: str) -> set[type]:
        return set(map(type, self.values[name])) - {type(...)} if name in self._spellings else set()

    def _expressions(self, name: str) -> list[Value]:
        """Its distinct values that may read other attributes."""
        if not (deep := self._types[name] & {Expr, list, dict}):
            return []
        distinct = dict(zip(self._labels[name], self.values[name], strict=True))
        return [value for value in distinct.values() if type(value) in deep]

    def _in_order(self, name: str) -> list[Members]:
        """Its classes from the least, or none unless every machine has a whole number."""
        if not self._is_whole(name):
            return []
        values = self.values[name]
        return sorted(self.classes([name]), key=lambda members: values[members[0]])

    def _is_whole(self, name: str) -> bool:
        return self._types[name] == {int} and ... not in self.values[name]

    def _labelled(self, name: str) -> list[Any]:
        """Equal just where the values are. To Python, 1, 1.0 and true are the same."""
        if any(self._types[name] <= plain for plain in _PLAIN):
            return self.values[name]
        return [(value.text,) if type(value) is Expr else repr(value) for value in self.values[name]]

    def _classified(self, names: frozenset[str]) -> list[Members]:
        labels = [self._labels[name] for name in names] or [[None] * len(self.names)]
        classes = defaultdict(list)
        for number, label in enumerate(zip(*labels, strict=True) if labels[1:] else labels[0]):
            classes[label].append(number)
        return list(classes.values())
