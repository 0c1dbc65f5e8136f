"""Words as a shell splits them. Quotes and `~` work; nothing else is expanded."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from roostd.errors import RoostError

_PIECE = re.compile(
    r"""(?P<space>\s+)
      | '(?P<single>[^']*)'
      | "(?P<double>(?:\\.|[^"\\])*)"
      | \$'(?P<escapes>(?:\\.|[^'\\])*)'
      | \\(?P<escaped>.)
      | (?P<operator>[|&;<>]+)
      | (?P<unclosed>['"\\])
      | (?P<plain>[^\s'"\\|&;<>$]+|\$)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", "'": "'", '"': '"'}
_INSTEAD = {">": "Use the Output field", "<": "Use the Input field"}


def split_words(line: str) -> list[str]:
    words: list[list[str]] = []
    between = True
    for piece in _PIECE.finditer(line):
        if piece.lastgroup == "space":
            between = True
            continue
        text = _text_of(piece)
        if between:
            words.append([os.path.expanduser(text) if piece.lastgroup == "plain" else text])
        else:
            words[-1].append(text)
        between = False
    return ["".join(word) for word in words]


def _text_of(piece: re.Match[str]) -> str:
    kind = piece.lastgroup
    text: str = piece[kind or 0]
    if kind == "operator":
        instead = _INSTEAD.get(text, "Put it in quotes")
        raise RoostError(f"{text} needs a shell. {instead}, or write sh -c {quote(piece.string.strip())}")
    if kind == "unclosed":
        if text == "\\":
            raise RoostError("A backslash ends the line. Write \\\\ for a backslash.")
        raise RoostError(f"The {text} is not closed. Write \\{text} for the character itself.")
    if kind == "double":
        return re.sub(r'\\(["\\$`])', r"\1", text)
    if kind == "escapes":
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), text)
    return text


def shell_only(line: str) -> str:
    """The first thing outside quotes that a shell would have expanded, if any."""
    bare = "".join(piece["plain"] or " " for piece in _PIECE.finditer(line))
    found = re.search(r"\$[({]?\w+[)}]?|\S*\*\S*|`", bare)
    return found[0] if found else ""


def last_word_start(line: str) -> int:
    """Where the word that is being typed begins."""
    start = 0
    for piece in _PIECE.finditer(line):
        if piece.lastgroup == "unclosed":
            break
        if piece.lastgroup == "space":
            start = piece.end()
    return start


def quote(word: str) -> str:
    if re.fullmatch(r"[\w@%+=:,./{}-]+", word):
        return word
    if "\n" in word or "\t" in word:
        spelt = {character: f"\\{letter}" for letter, character in _ESCAPES.items()}
        return "$'" + "".join(spelt.get(character, character) for character in word) + "'"
    if "'" not in word:
        return f"'{word}'"
    return '"' + re.sub(r'["\\$`]', r"\\\g<0>", word) + '"'


def join_words(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def one_line(script: str) -> str:
    """A pasted command with the same words. A line break between quotes is kept, spelt as `$'\\n'`."""

    def respell(piece: re.Match[str]) -> str:
        if "\n" not in piece[0]:
            return piece[0]
        return {"space": " ", "escaped": ""}.get(piece.lastgroup or "", quote(_text_of(piece)))

    return _PIECE.sub(respell, script)
