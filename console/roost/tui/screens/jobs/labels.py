"""The jobs of a sweep have nearly the same command. Their rows show the part that differs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest

from roost import display
from roost.identity import batch_of
from roost.tui.rows import Row
from roost.tui.screens.jobs.tree import is_batch
from roostd.ads import text_of

_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\S)+""")
_LONGEST_COMMAND = 2000


def label_siblings(rows: Sequence[Row]) -> None:
    families: defaultdict[object, list[Row]] = defaultdict(list)
    for row in rows:
        if not is_batch(row.ad):
            families[batch_of(row.ad)].append(row)
    for family in families.values():
        labels = differences([_words(text_of(row.ad, "Cmd"), text_of(row.ad, "Arguments")) for row in family])
        for row, label in zip(family, labels, strict=True):
            row.label = label


@lru_cache(maxsize=1024)
def _words(program: str, arguments: str) -> list[str]:
    return _WORD.findall(display.command_line({"Cmd": program, "Arguments": arguments})[:_LONGEST_COMMAND])


def differences(commands: Sequence[Sequence[str]]) -> list[str]:
    """Of each command, the words that not all share, with the options that they belong to."""
    places = [set(words) for words in zip_longest(*commands, fillvalue="")]
    kept = {index for index, words in enumerate(places) if len(words) > 1}
    kept |= {index - 1 for index in kept if index and _are_options(places[index - 1], places[index])}
    return [" ".join(word for index, word in enumerate(words) if index in kept) for words in commands]


def _are_options(words: set[str], following: set[str]) -> bool:
    takes_value = all(word.startswith("-") and "=" not in word for word in words)
    return takes_value and not any(word.startswith("--") for word in following)
