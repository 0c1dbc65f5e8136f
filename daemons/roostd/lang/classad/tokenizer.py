"""Text to tokens."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

from roostd.lang.classad.limits import MAX_CHARACTERS, MAX_TOKENS
from roostd.lang.classad.values import ERROR, ExprError, Value


class Token(NamedTuple):
    kind: str  # "literal", "name", "end", or the operator itself
    value: Value
    start: int
    end: int


_TOKEN = re.compile(
    r"""
      (?P<space>   [\s\ufeff\u200b]+ | //[^\n]* | /\*.*?\*/ )
    | (?P<name>    [A-Za-z_][A-Za-z0-9_]* )
    | (?P<real>    [0-9]*\.[0-9]+ (?: [eE][-+]?[0-9]+ )? | [0-9]+[eE][-+]?[0-9]+ )
    | (?P<integer> [0-9]+ )
    | (?P<quote>   ["'] )
    | (?P<symbol>  =\?= | =!= | >>> | << | >> | [<>=!]= | && | \|\| | \?: | /(?!\*)
                   | [-+*%<>=!~&|^?:;,.(){}\[\]] )
    """,
    re.VERBOSE | re.DOTALL,
)
# A backslash escapes only a quote, and not the quote that ends the whole text: "C:\data\" is a string.
_CLOSING = {mark: re.compile(rf"(?<!\\){mark}|{mark}(?=\s*\Z)") for mark in "\"'"}
_CONSTANTS: dict[str, Value] = {"true": True, "false": False, "undefined": None, "error": ERROR}
_WORD_OPERATORS = {"is": "=?=", "isnt": "=!="}
_LOOKALIKES = {
    **dict.fromkeys("\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb`", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"),
    "\u2264": "<=",
    "\u2265": ">=",
    "\u2260": "!=",
    "\u00d7": "*",
}
_EXCERPT = 30


def syntax_error(text: str, position: int, problem: str) -> ExprError:
    start, end = max(0, position - _EXCERPT), position + _EXCERPT
    excerpt = "".join(c if c.isprintable() else " " for c in text[start:end]).strip()
    excerpt = ("…" if start else "") + excerpt + ("…" if end < len(text) else "")
    where = "at the end" if position >= len(text.rstrip()) else f"at character {position + 1}"
    return ExprError(f"Syntax error {where} of `{excerpt}`: {problem}")


def tokenize(text: str) -> list[Token]:
    if len(text) > MAX_CHARACTERS:
        raise ExprError(f"The expression has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    tokens: list[Token] = []
    position = comments = 0
    while position < len(text):
        found = _TOKEN.match(text, position)
        if found is None:
            raise syntax_error(text, position, _stray(text[position:]))
        if found.lastgroup == "space":
            position = found.end()
            comments += found[0][0] == "/"
        else:
            tokens.append(_token(text, found))
            position = tokens[-1].end
        if len(tokens) + comments > MAX_TOKENS:
            raise ExprError(
                f"The expression has over {MAX_TOKENS:,} names, values and operators. "
                'Write a long choice as stringListMember(Machine, "a,b,c").'
            )
    tokens.append(Token("end", None, position, position))
    return tokens


def _token(text: str, found: re.Match[str]) -> Token:
    word, kind = found[0], found.lastgroup
    start, end = found.span()
    if kind == "symbol":
        return Token(word, None, start, end)
    if kind == "name":
        lower = word.lower()
        if lower in _CONSTANTS:
            return Token("literal", _CONSTANTS[lower], start, end)
        return Token(_WORD_OPERATORS.get(lower, "name"), word, start, end)
    if kind in ("real", "integer") and text.startswith(".", end):
        raise syntax_error(
            text, start, 'this is not a number. Write 1.0, or put a version in quotes: "8.9.1".'
        )
    if kind == "real":
        return Token("literal", float(word), start, end)
    if kind == "integer":
        if word[0] == "0" and len(word) > 1:
            raise syntax_error(text, start, "a number cannot start with 0. Drop the 0, or put it in quotes.")
        if len(word) > 19 or int(word) > 1 << 63:
            raise syntax_error(
                text, start, "the number is too large for an integer. Add .0 to make it a real."
            )
        return Token("literal", int(word), start, end)
    closing = _CLOSING[word].search(text, end)
    if closing is None:
        raise syntax_error(text, start, f"this {word} is never closed.")
    content = text[end : closing.start()].replace("\\" + word, word)
    return Token("literal" if word == '"' else "name", content, start, closing.end())


def _stray(rest: str) -> str:
    character = rest[0]
    if rest.startswith("/*"):
        return "the comment has no closing */."
    if character == "#":
        return "# does not start a comment here. Put the comment on a line of its own."
    name = unicodedata.name(character, f"U+{ord(character):04X}").lower()
    shown = f"{character} ({name})" if character.isprintable() else f"the character {name}"
    if character in _LOOKALIKES:
        return f"{shown} is not part of the language. Write {_LOOKALIKES[character]} instead."
    return f'{shown} is not part of the language. Text goes in "double quotes".'
