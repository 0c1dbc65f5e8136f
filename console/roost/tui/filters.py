"""What `/` makes of the text typed after it."""

from __future__ import annotations

import re

from roostd.lang.classad import parse
from roostd.query import Query

_LOOKS_LIKE_CLASSAD = re.compile(r"[=!]=|=[?!]=|[<>]|&&|\|\||^[!(]|\w\(|\s=\s|\sis(nt)?\s+undefined", re.I)


def read_filter(typed: str) -> Query:
    """A constraint if it has an operator or a call in it; else, or inside quotes, words to look for."""
    typed = typed.strip()
    if quoted := re.fullmatch(r'"([^"]*)"?', typed):
        return Query(text=quoted[1])
    if _LOOKS_LIKE_CLASSAD.search(typed):
        parse(typed)
        return Query(constraint=typed)
    return Query(text=typed)


def both(first: str, second: str) -> str:
    """A constraint that holds where two do. Either may be empty."""
    return f"({first}) && ({second})" if first and second else first or second
