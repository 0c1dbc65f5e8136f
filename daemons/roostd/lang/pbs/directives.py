"""Finding a script's `#PBS` lines, and reading qsub's options from them or from a command line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from roostd.errors import SourceError
from roostd.lang.macros.table import Line, Notice, shorten

_FLAGS = "fGhInVXxz"
_WITH_VALUE = "aAbcCdDeFjJkKlLmMNopPqrRStTuvwW"
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_WORD = re.compile(rf"""\s*(?:(#.*|$)|((?:{_QUOTED}|\\.|[^\s"'])+))""", re.S)
_PASTED_DASHES = "\u2010\u2011\u2012\u2013\u2014\u2212"


class Option(NamedTuple):
    letter: str
    raw: str  # its value, with any quotes
    place: Line

    @property
    def value(self) -> str:
        return unquoted(self.raw)

    def items(self) -> list[str]:
        """Of a list with commas between. Quotes may stand around the list, an item or an item's value."""
        text = self.raw[1:-1] if re.fullmatch(_QUOTED, self.raw) else self.raw
        found = (item.strip() for item in re.findall(rf"(?:{_QUOTED}|\\.|[^,])+", text))
        return [item[1:-1] if re.fullmatch(_QUOTED, item) else item for item in found if item]

    def error(self, problem: str) -> SourceError:
        return self.place.error(f"{self} {problem}")

    def notice(self, problem: str) -> Notice:
        return self.place.notice(f"{self} {problem}")

    def __str__(self) -> str:
        gap = " " * (bool(self.raw) and self.letter != "-")
        return f"`-{self.letter}{gap}{shorten(self.raw, 60)}`"


def unquoted(word: str) -> str:
    return re.sub(rf"({_QUOTED})|\\([\s\"',\\#])", lambda found: found[2] or found[1][1:-1], word)


def directives_in(text: str, source: str, notices: list[Notice]) -> Iterator[Line]:
    """Those before the first command, each with the lines that it goes on over."""
    lines = enumerate(text.split("\n"), 1)
    first_command = 0
    for number, line in lines:
        line = line.strip()
        found = re.match(r"(?i)#PBS(?=[\s-]|$)", line)
        if not found:
            is_command = line and not line.startswith("#") and not (number == 1 and line.startswith(":"))
            first_command = first_command or number * bool(is_command)
        elif first_command:
            problem = f"comes after the first command, on line {first_command}, so it is only a comment"
            notices.append(Notice(f"this #PBS line {problem}, as are any below. Move it up.", source, number))
            return
        elif found[0] != "#PBS":
            notices.append(Notice(f"`{found[0]}` makes only a comment. Write #PBS.", source, number))
        else:
            rest = line[found.end() :]
            while rest.endswith("\\"):
                rest = rest[:-1] + next(lines, (0, ""))[1].strip().removeprefix("#PBS")
            yield Line(rest, source, number)


def options_in(line: Line) -> Iterator[Option]:
    words = _words(line)
    while words:
        word = words.pop(0)
        if word[0] in _PASTED_DASHES:
            raise line.error(f"`{shorten(word)}` begins with a dash that is not `-`, as pasted text does.")
        if not re.match(r"-[A-Za-z-]", word):
            fix = "Put quotes around a value with spaces, and none of them around `=`."
            raise line.error(f"`{shorten(word)}` is not one of qsub's options. {fix}")
        letter, rest = word[1], word[2:]
        if letter in _FLAGS:
            words[:0] = [f"-{rest}"] if rest else []
            yield Option(letter, "", line)
            continue
        if letter not in _WITH_VALUE:  # so there is no knowing where it ends
            while words and not words[0].startswith("-"):
                rest += f" {words.pop(0)}"
        elif not rest:
            if not words or re.fullmatch("-[A-Za-z]", words[0]):
                raise line.error(f"`{word}` needs a value.")
            rest = words.pop(0)
        while words and (words[0][0] == "," or (rest.endswith(",") and words[0][0] != "-")):
            rest += words.pop(0)
        yield Option(letter, rest.strip(), line)


def _words(line: Line) -> list[str]:
    words, start = [], 0
    while (found := _WORD.match(line.text, start)) and found[2]:
        words.append(found[2])
        start = found.end()
    if found is None:
        raise line.error(f"a quote is not closed in `{shorten(line.text.strip())}`.")
    return words
