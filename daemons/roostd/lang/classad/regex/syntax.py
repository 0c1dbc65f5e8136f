"""A pattern's text to its parts. The syntax is PCRE's, less recursion, conditions and Unicode properties."""

from __future__ import annotations

import functools
import re
import string

from roostd.lang.classad.regex import nodes
from roostd.lang.classad.regex.nodes import Part

_MAX_NESTING = 30
_MAX_GROUPS = 100
_MAX_COUNT = 65535
_MAX_BEHIND = 255


class BadPattern(Exception):
    pass


def _set(characters: str) -> frozenset[int]:
    return frozenset(map(ord, characters))


ANY = frozenset(range(256))
_WORD = _set(string.ascii_letters + string.digits + "_")
_NOT_NEWLINE = ANY - _set("\n")
_POSIX = {
    "alnum": _WORD - _set("_"),
    "alpha": _set(string.ascii_letters),
    "ascii": frozenset(range(128)),
    "blank": _set(" \t"),
    "cntrl": frozenset([*range(32), 127]),
    "digit": _set(string.digits),
    "graph": frozenset(range(33, 127)),
    "lower": _set(string.ascii_lowercase),
    "print": frozenset(range(32, 127)),
    "punct": _set(string.punctuation),
    "space": _set(string.whitespace),
    "upper": _set(string.ascii_uppercase),
    "word": _WORD,
    "xdigit": _set(string.hexdigits),
}
_CLASSES = {
    "d": _POSIX["digit"],
    "s": _POSIX["space"],
    "w": _WORD,
    "h": _set(" \t\xa0"),
    "v": _set("\n\v\f\r\x85"),
}
_CLASSES |= {letter.upper(): ANY - members for letter, members in _CLASSES.items()} | {"N": _NOT_NEWLINE}
_CONTROLS = {"a": 7, "b": 8, "t": 9, "n": 10, "f": 12, "r": 13, "e": 27}
_ANCHORS = {"A": rb"\A", "z": rb"\Z", "Z": rb"$", "b": rb"\b", "B": rb"(?!\b)"}
START = nodes.Anchor(_ANCHORS["A"])

_QUOTED = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\E|(\\.)", re.DOTALL)
_COMMENT = re.compile(r"(?:\(\?#[^)]*\))+")
_COMMENT_OR_SPACE = re.compile(r"(?:\(\?#[^)]*\)|\s|#.*)+", re.ASCII)
_QUANTIFIER = re.compile(r"(?:([*+?])|\{(?=,?[0-9])([0-9]{0,9})(,?)([0-9]{0,9})\})([?+]?)")
_OPTIONS = re.compile(r"\?([imsxU]*)(?:-([imsxU]*))?([:)])")
_LOOK = re.compile(r"\?(<?)([=!])")
_ATOMIC = re.compile(r"\?>")
_GROUP_NAME = re.compile(r"\?(?:P?<(\w+)>|'(\w+)')", re.ASCII)
_REFERENCE = re.compile(
    r"\\([1-9][0-9]?)(?![0-9])|\\g([0-9]{1,3})|\\[gk][{<'](\w{1,32})[}>']|\(\?P=(\w{1,32})\)", re.ASCII
)
_ANCHOR = re.compile(r"\\([AzZbB])")
_BYTE_CODE = re.compile(r"x\{([0-9a-fA-F]{1,2})\}|x([0-9a-fA-F]{1,2})|([0-3][0-7]{2}|0[0-7]?)|c([ -~])")
_POSIX_CLASS = re.compile(r"\[:(\^?)([a-z]{1,16}):\]")
_RANGE_DASH = re.compile(r"-(?!\])")


@functools.lru_cache(maxsize=512)
def _byte(code: int, any_case: bool) -> nodes.OneOf:
    return nodes.OneOf(_in_both_cases(frozenset([code])) if any_case else frozenset([code]))


def _in_both_cases(members: frozenset[int]) -> frozenset[int]:
    return members | frozenset(bytes(members).swapcase())


class Reader:
    def __init__(self, pattern: bytes, options: str) -> None:
        self._text = _QUOTED.sub(
            lambda found: found[2] or re.escape(found[1] or ""), pattern.decode("latin-1")
        )
        self._position = 0
        self._options = set(options)
        self._nesting = 0
        self._numbers: dict[str, int] = {}
        self.groups = 0
        self.referenced: set[int] = set()

    def whole(self) -> Part:
        part = self._alternatives()
        if self._position < len(self._text) or max(self.referenced, default=0) > self.groups:
            raise BadPattern
        return part

    def _alternatives(self) -> Part:
        choices = [self._series()]
        while self._accept("|"):
            choices.append(self._series())
        return choices[0] if len(choices) == 1 else nodes.Either(tuple(choices))

    def _series(self) -> Part:
        parts = []
        self._skip_comments()
        while self._text[self._position : self._position + 1] not in ("", "|", ")"):
            atom = self._atom()
            self._skip_comments()
            parts.append(self._repeated(atom))
            self._skip_comments()
        return nodes.Series(tuple(parts))

    def _repeated(self, body: Part) -> Part:
        found = self._read(_QUANTIFIER)
        if found is None:
            return body
        symbol, low, comma, high, manner = found.groups()
        if symbol:
            least, most = int(symbol == "+"), 1 if symbol == "?" else None
        else:
            least = int(low or 0)
            most = int(high) if high else None if comma else least
        if (
            isinstance(body, nodes.Anchor)
            or not least <= (_MAX_COUNT if most is None else most) <= _MAX_COUNT
        ):
            raise BadPattern
        if manner == "+":
            return nodes.Atomic(nodes.Repeat(body, least, most, greedy=True))
        return nodes.Repeat(body, least, most, greedy=(manner == "?") == ("U" in self._options))

    def _atom(self) -> Part:
        if self._read(_QUANTIFIER) or self._read(_POSIX_CLASS):
            raise BadPattern
        if found := self._read(_REFERENCE):
            return self._backreference(found[found.lastindex or 0])
        if found := self._read(_ANCHOR):
            return nodes.Anchor(_ANCHORS[found[1]])
        character = self._take()
        if character == "(":
            return self._group()
        if character == "[":
            return self._class()
        if character == ".":
            return nodes.OneOf(ANY if "s" in self._options else _NOT_NEWLINE)
        if character == "^":
            return nodes.Anchor(rb"\A|(?<=\n)(?!\Z)") if "m" in self._options else START
        if character == "$":
            return nodes.Anchor(rb"(?m)$" if "m" in self._options else rb"$")
        meant = self._escape() if character == "\\" else ord(character)
        return _byte(meant, "i" in self._options) if isinstance(meant, int) else nodes.OneOf(meant)

    def _backreference(self, name: str) -> Part:
        number = int(name) if name.isdigit() else self._numbers.get(name, 0)
        if not number:
            raise BadPattern
        self.referenced.add(number)
        return nodes.Backreference(number, "i" in self._options)

    def _group(self) -> Part:
        outer_options = self._options
        if found := self._read(_OPTIONS):
            self._options = (outer_options | set(found[1])) - set(found[2] or "")
            return nodes.Series(()) if found[3] == ")" else self._enclosed(outer_options)
        if self._read(_ATOMIC):
            return nodes.Atomic(self._enclosed(outer_options))
        if found := self._read(_LOOK):
            look = nodes.Look(self._enclosed(outer_options), behind=bool(found[1]), wanted=found[2] == "=")
            if look.behind and nodes.widths(look.body)[1] > _MAX_BEHIND:
                raise BadPattern
            return look
        number = self.groups = self.groups + 1
        if found := self._read(_GROUP_NAME):
            self._numbers[found[1] or found[2]] = number
        return nodes.Group(self._enclosed(outer_options), number)

    def _enclosed(self, outer_options: set[str]) -> Part:
        self._nesting += 1
        if self._nesting > _MAX_NESTING or self.groups > _MAX_GROUPS:
            raise BadPattern
        body = self._alternatives()
        self._take()
        self._nesting -= 1
        self._options = outer_options
        return body

    def _class(self) -> Part:
        negated = self._accept("^")
        members: set[int] = set()
        while not (members and self._accept("]")):
            first = self._class_member()
            if self._read(_RANGE_DASH):
                last = self._class_member()
                if not (isinstance(first, int) and isinstance(last, int) and first <= last):
                    raise BadPattern
                members.update(range(first, last + 1))
            else:
                members.update([first] if isinstance(first, int) else first)
        chosen = _in_both_cases(frozenset(members)) if "i" in self._options else frozenset(members)
        return nodes.OneOf(ANY - chosen if negated else chosen)

    def _class_member(self) -> int | frozenset[int]:
        if found := self._read(_POSIX_CLASS):
            if found[2] not in _POSIX:
                raise BadPattern
            return ANY - _POSIX[found[2]] if found[1] else _POSIX[found[2]]
        return self._escape() if self._accept("\\") else ord(self._take())

    def _escape(self) -> int | frozenset[int]:
        if found := self._read(_BYTE_CODE):
            braced, hexadecimal, octal, control = found.groups()
            if control:
                return ord(control.upper()) ^ 64
            return int(octal, 8) if octal else int(braced or hexadecimal, 16)
        character = self._take()
        if character in _CLASSES:
            return _CLASSES[character]
        if character not in _CONTROLS and ord(character) in _POSIX["alnum"]:
            raise BadPattern
        return _CONTROLS.get(character, ord(character))

    def _skip_comments(self) -> None:
        self._read(_COMMENT_OR_SPACE if "x" in self._options else _COMMENT)

    def _read(self, wanted: re.Pattern[str]) -> re.Match[str] | None:
        found = wanted.match(self._text, self._position)
        if found:
            self._position = found.end()
        return found

    def _accept(self, character: str) -> bool:
        found = self._text.startswith(character, self._position)
        self._position += found
        return found

    def _take(self) -> str:
        if self._position == len(self._text):
            raise BadPattern
        self._position += 1
        return self._text[self._position - 1]
