"""Answering a query from ads in memory."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from roostd.ads import text_of
from roostd.lang.classad import Ad, Value, attribute, evaluate, is_true, parse, spelling
from roostd.query import Query

Row = TypeVar("Row")

_DIGITS = re.compile(r"[0-9]+")


def select(ads: Iterable[Ad], query: Query, searched: Sequence[str]) -> list[Ad]:
    """The ads that pass, in the query's order. Its `text` is looked for in the `searched` attributes."""
    rows = list(ads)
    if names := {name.lower() for name in query.names}:
        rows = [ad for ad in rows if not names.isdisjoint(_names(ad))]
    if words := query.text.lower().split():
        rows = [ad for ad in rows if has_words(words, " ".join(str(ad.get(name, "")) for name in searched))]
    if query.constraint:
        constraint = parse(query.constraint)
        rows = [ad for ad in rows if is_true(evaluate(constraint, ad))]
    return sort_ads(rows, query.sort)


def _names(ad: Ad) -> set[str]:
    machine = text_of(ad, "Machine").lower()
    return {text_of(ad, "Name").lower(), machine, machine.partition(".")[0]}


def has_words(words: Sequence[str], text: str) -> bool:
    text = text.lower()
    return all(word in text for word in words)


def sort_ads(ads: list[Ad], sort: str) -> list[Ad]:
    if not sort:
        return ads
    return ordered(ads, [attribute(ad, sort.lstrip("-")) for ad in ads], sort.startswith("-"))


def ordered(rows: Sequence[Row], values: Sequence[Value], descending: bool) -> list[Row]:
    """Rows by their values: numbers, then texts, and last, whichever the direction, rows with neither."""
    keys: list[Any] = list(values)
    if {int, float}.issuperset(map(type, values)):
        return [rows[index] for index in sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)]
    numbers, texts, others = [], [], []
    for index, value in enumerate(values):
        if isinstance(value, (int, float)):
            numbers.append(index)
        elif isinstance(value, str):
            keys[index] = value.lower()
            texts.append(index)
        else:
            others.append(index)
    numbers.sort(key=keys.__getitem__, reverse=descending)
    texts.sort(key=keys.__getitem__, reverse=descending)
    return [rows[index] for index in numbers + texts + others]


@lru_cache(maxsize=1 << 16)
def natural(name: str) -> str:
    """A sort key that puts lab2 before lab10."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(12), name.lower())


def window(rows: Sequence[Row], query: Query) -> Sequence[Row]:
    start = max(query.offset, 0)
    return rows[start : None if query.limit is None else start + max(query.limit, 0)]


def projection(attrs: Sequence[str]) -> Callable[[Ad], Ad]:
    """Narrows an ad to those of `attrs` that it has, spelt as it spells them."""
    if not attrs:
        return lambda ad: ad
    names = [spelling(name) for name in attrs]
    wanted = {name.lower() for name in attrs}

    def project(ad: Ad) -> Ad:
        row = {name: ad[name] for name in names if name in ad}
        if len(row) < len(wanted):
            row.update((name, value) for name, value in ad.items() if name.lower() in wanted)
        return row

    return project


def page(ads: Sequence[Ad], query: Query) -> dict[str, Any]:
    return {"rows": list(map(projection(query.attrs), window(ads, query))), "total": len(ads)}
