"""What the value of an expression depends on, told without evaluating it."""

from __future__ import annotations

from roostd.lang.classad.runtime import PROGRAMS
from roostd.lang.classad.values import Ad, Expr, Value

ANY_NAME = "*"
CLOCK = "()"


def references(value: Value, ad: Ad | None = None) -> frozenset[str]:
    """The lower-case names that it may read in any scope, followed through `ad`. "*" stands for any name."""
    return frozenset(_inputs(value, ad) - {CLOCK})


def depends_on_time(value: Value, ad: Ad | None = None) -> bool:
    """Whether it may change while the ads do not."""
    return not _inputs(value, ad).isdisjoint((CLOCK, ANY_NAME, "currenttime"))


def _inputs(value: Value, ad: Ad | None) -> set[str]:
    found: set[str] = set()
    if not isinstance(value, (Expr, list, dict)):
        return found
    unvisited = {
        key.lower(): item for key, item in (ad or {}).items() if isinstance(item, (Expr, list, dict))
    }
    pending: list[Value] = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, Expr):
            names = PROGRAMS[item.text].names
            found |= names
            pending += [unvisited.pop(name) for name in names if name in unvisited]
        elif isinstance(item, (list, dict)):
            pending += item.values() if isinstance(item, dict) else item
    return found
