"""The values of one swept variable: `1..10`, `0..1 step 0.1`, `red, green`, `data/*.txt`, or a mixture."""

from __future__ import annotations

import glob
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from roostd.errors import RoostError
from roostd.lang.submit.queue import MAX_JOBS

QUOTED = r""""(?:[^"]|"")*"|'(?:[^']|'')*'"""
_ITEM = re.compile(rf"\s*(?:({QUOTED})\s*|([^,]*))(,|$)")
_NUMBER = r"[-+]?(?:[0-9]{1,18}(?:\.[0-9]{1,18})?|\.[0-9]{1,18})(?:e[-+]?[0-9]{1,2})?"
_RANGE = re.compile(rf"({_NUMBER})\s*\.\.\s*({_NUMBER})(?:\s*(?:step|by)\s*({_NUMBER}))?", re.I)
_LIKE_A_RANGE = re.compile(r"[-+]?[0-9.]*[0-9]\s*\.\.[^/]*")
_OTHER_RANGE = re.compile(r"([0-9.]+)\s*(?:[-:\u2013…]|to)\s*([0-9.]+)")


@dataclass(frozen=True)
class _Range:
    """Counted in whole units of its last decimal place, so that no rounding error builds up."""

    units: range
    places: int
    digits: int  # the least before the point, for 001..100

    def __len__(self) -> int:
        return len(self.units)

    def __iter__(self) -> Iterator[str]:
        return map(self.text, self.units)

    def text(self, units: int) -> str:
        whole, fraction = divmod(abs(units), 10**self.places)
        decimals = f".{fraction:0{self.places}}".rstrip("0").rstrip(".") if self.places else ""
        return f"{'-' * (units < 0)}{whole:0{self.digits}}{decimals}"


class Values:
    """Ranges are not written out until they are read, so a million values cost nothing to check."""

    def __init__(self, *parts: list[str] | _Range) -> None:
        self._parts = parts
        self._found: dict[str, bool] = {}

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(self._parts)

    def any_has(self, pattern: str) -> bool:
        if pattern not in self._found:
            search = re.compile(pattern).search
            self._found[pattern] = any(search(value) for value in self.telling())
        return self._found[pattern]

    def telling(self) -> Iterator[str]:
        """Every value, except that a range is stood for by its first two and its last."""
        for part in self._parts:
            if isinstance(part, _Range):
                yield from map(part.text, (*part.units[:2], part.units[-1]))
            else:
                yield from part


def parse_values(text: str, folder: Path, *, phrases: bool = False, globs: bool = True) -> Values:
    """With `phrases`, a value may hold spaces without being quoted."""
    _refuse_decimal_commas(re.sub(QUOTED, "''", text))
    items = [(found[1], found[2]) for found in _items(text)]
    parts: list[list[str] | _Range] = []
    for quoted, bare in items:
        word = "" if quoted else bare.strip()
        if quoted:
            parts.append([unquote(quoted)])
        elif span := _RANGE.fullmatch(word):
            parts.append(_range(*span.groups()))
        elif globs and re.search(r"[*?]|\[.+\]", word):
            parts.append(_files(word, folder))
        else:
            _check_word(word, phrases=phrases, alone=len(items) == 1)
            parts.append([word])
    return Values(*parts)


def unquote(text: str) -> str:
    return text[1:-1].replace(text[0] * 2, text[0]) if re.fullmatch(QUOTED, text) else text


def list_values(values: Iterable[str]) -> str:
    """As `parse_values` reads them."""
    return ", ".join(
        value if re.fullmatch(r"-?[\w/]+(\.\w+)*", value) else '"' + value.replace('"', '""') + '"'
        for value in values
    )


def _items(text: str) -> Iterator[re.Match[str]]:
    for found in _ITEM.finditer(text.strip().removesuffix(",")):
        yield found
        if not found[3]:
            return


def _refuse_decimal_commas(text: str) -> None:
    """`1,2,3` is a list. `0,1..0,9` and `0,5, 0,7` are most likely not meant as one."""
    found = re.search(r"(?<![\w.])([0-9]+),([0-9]+)(?!\w|\.[0-9])", text)
    if found and re.search(r"\.\.|[0-9],?\s+[0-9]|(?<![\w.])[0-9]+,0[0-9]", text):
        raise decimal_comma(found[0])


def decimal_comma(text: str) -> RoostError:
    one, two = text.replace(",", "."), text.replace(",", ", ")
    return RoostError(f"Is {text} one number or two? Write {one} for one, or {two} for two.")


def _check_word(word: str, *, phrases: bool, alone: bool) -> None:
    if not word:
        raise RoostError('A value is missing. Write "" for an empty one.')
    if word[0] in "'\"":
        raise RoostError(f"The quote in {word} must close at the end of the value.")
    if _LIKE_A_RANGE.fullmatch(word):
        raise RoostError(f"{word} is not a range. Write 1..10, or 0..1 step 0.1.")
    if phrases:
        return
    if alone and (other := _OTHER_RANGE.fullmatch(word)):
        raise RoostError(f'Write {other[1]}..{other[2]} for a range, or "{word}" for that text.')
    if len(word.split()) > 1:
        raise RoostError(f'Write {", ".join(word.split())} for several values, or "{word}" for one.')


def _range(first: str, last: str, step: str | None) -> _Range:
    numbers = [Decimal(text) for text in (first, last, step or "1")]
    places = max(0, *(-int(number.as_tuple().exponent) for number in numbers))
    if places and step is None:
        raise RoostError(f"Give the step too: {first}..{last} step {Decimal(1).scaleb(-places):f}.")
    start, end, stride = (int(number.scaleb(places)) for number in numbers)
    if stride == 0 or (stride < 0 and end > start):
        raise RoostError(f"A step of {step} never gets from {first} to {last}.")
    if abs(end - start) // abs(stride) >= MAX_JOBS:
        raise RoostError(f"{first}..{last} has more values than the limit of {MAX_JOBS:,} jobs.")
    direction = 1 if end >= start else -1
    padded = [len(text) for text in (first, last) if re.fullmatch("0[0-9]+", text)]
    return _Range(range(start, end + direction, abs(stride) * direction), places, max(padded, default=1))


def _files(pattern: str, folder: Path) -> list[str]:
    matches = glob.iglob(os.path.expanduser(pattern), root_dir=folder)
    files = sorted(itertools.islice(matches, MAX_JOBS + 1), key=_by_number)
    if not files:
        raise RoostError(f'No file matches {pattern} in {folder}. Write "{pattern}" for that text.')
    return files


def _by_number(name: str) -> str:
    """Puts run2 before run10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name)
