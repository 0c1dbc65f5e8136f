"""What `/` makes of the text typed after it."""

from __future__ import annotations

import re

from roostd.errors import RoostError
from roostd.lang.classad import ExprError, parse
from roostd.query import Query

_LOOKS_LIKE_CLASSAD = re.compile(r"[=!]=|=[?!]=|[<>]|&&|\|\||^[!(]|\w\(|\s=\s|\sis(nt)?\s+undefined", re.I)
_ONE_EQUALS = re.compile(r"\s=\s")
_BARE_WORD = re.compile(r"([=!]=\s*)(?!(?:true|false|undefined)\b)([a-z_][\w-]*)(?=\s*(?:$|[)&|]))", re.I)


def read_filter(typed: str) -> Query:
    """A constraint if it has an operator or a call in it; else, or inside quotes, words to look for."""
    typed = typed.strip()
    if quoted := re.fullmatch(r'"([^"]*)"?', typed):
        return Query(text=quoted[1])
    if _LOOKS_LIKE_CLASSAD.search(typed):
        try:
            parse(typed)
        except ExprError:
            if _ONE_EQUALS.search(typed):
                raise RoostError("Write == to compare.") from None
            raise
        return Query(constraint=typed)
    return Query(text=typed)


def with_quotes(constraint: str) -> str:
    """`Owner == mia` compares two attributes, and quietly matches nothing. This is what was meant."""
    return _BARE_WORD.sub(r'\1"\2"', constraint)


def both(first: str, second: str) -> str:
    """A constraint that holds where two do. Either may be empty."""
    return f"({first}) && ({second})" if first and second else first or second
