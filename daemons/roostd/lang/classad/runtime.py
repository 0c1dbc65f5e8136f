"""What compiled code works with: the budget, scopes, and following one attribute to another."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from roostd.lang.classad.limits import CHARACTERS_PER_STEP, MAX_DEPTH, MAX_STEPS, OverBudget
from roostd.lang.classad.names import key_in, search
from roostd.lang.classad.values import ERROR, Ad, Error, Expr

if TYPE_CHECKING:
    from roostd.lang.classad.suspects import Suspect
    from roostd.lang.classad.tree import Node

# A value during evaluation: never an `Expr`, a `Scope` in place of a dict, and perhaps a time.
Datum: TypeAlias = Any
Code: TypeAlias = Callable[["Ad | Scope", Ad, "Run"], Datum]  # (my, target, run)

SCALARS = frozenset({int, float, str, bool, type(None), Error})
MISSING: Any = object()
_CACHE_STEPS = 200_000  # some tens of megabytes of trees and closures
_FOLLOW_STEPS = 5


class Program:
    """A compiled expression."""

    __slots__ = ("code", "depth", "names", "size", "suspects", "tree")

    def __init__(self, tree: Node, code: Code, size: int, depth: int, names: frozenset[str]) -> None:
        self.tree = tree
        self.code = code
        self.size = size  # in steps
        self.depth = depth  # in Python frames
        self.names = names  # in lower case; "*" if it may read any, "()" if it reads the clock or dice
        self.suspects: tuple[Suspect, ...] = ()


class _Programs(dict[str, Program]):
    """Programs by their text, compiled on first use."""

    _size = 0

    def __missing__(self, text: str) -> Program:
        from roostd.lang.classad.compiler import compile_text

        program = compile_text(text)
        if self._size > _CACHE_STEPS:
            self.clear()
            self._size = 0
        self._size += program.size + _FOLLOW_STEPS
        self[text] = program
        return program


PROGRAMS = _Programs()


class Run:
    """One evaluation. It has no `__init__`, as one is made for every ad that a constraint tests."""

    steps = MAX_STEPS
    depth = 0
    # The attributes being evaluated, innermost first: (expression, its ad, the rest).
    active: tuple[Expr, Ad, Any] | None = None

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise OverBudget

    def spend_on_text(self, characters: int) -> None:
        self.spend(characters // CHARACTERS_PER_STEP)

    def descend(self, frames: int) -> None:
        """The caller takes the frames off `depth` when it returns."""
        self.depth += frames
        if self.depth > MAX_DEPTH:
            raise OverBudget


class Scope:
    """An ad as a value, with what its expressions can see."""

    __slots__ = ("ad", "parent", "target")

    def __init__(self, ad: Ad, parent: Ad | Scope | None, target: Ad) -> None:
        self.ad = ad
        self.parent = parent  # None for the two ads that are being matched
        self.target = target

    @property
    def inside(self) -> Ad | Scope:
        """The `my` of its own expressions."""
        return self.ad if self.parent is None else self

    def get(self, name: str, default: Datum) -> Datum:
        """Lets code try an ad or a scope alike for an exact key."""
        return self.ad.get(name, default)


def as_scope(my: Ad | Scope, target: Ad) -> Scope:
    return my if isinstance(my, Scope) else Scope(my, None, target)


def outermost(my: Ad | Scope) -> Ad:
    while isinstance(my, Scope):
        my = my.ad if my.parent is None else my.parent
    return my


def clock(my: Ad | Scope) -> int:
    """The ad's own `CurrentTime` comes first, so that time can be simulated."""
    now = outermost(my).get("CurrentTime")
    return int(now if isinstance(now, (int, float)) and abs(now) < 1 << 63 else time.time())


def read_clock(my: Ad | Scope, target: Ad, run: Run) -> int:
    return clock(my)


def follow(expr: Expr, my: Ad | Scope, target: Ad, run: Run) -> Datum:
    """Evaluate an attribute of `my`. One that depends on itself is undefined."""
    ad = my.ad if isinstance(my, Scope) else my
    outer = link = run.active
    steps = _FOLLOW_STEPS
    while link:
        if link[0] is expr and link[1] is ad:
            return None
        link = link[2]
        steps += 1
    program = PROGRAMS[expr.text]
    depth = run.depth
    run.active = (expr, ad, outer)
    run.steps -= program.size + steps
    run.depth = depth + program.depth
    if run.steps < 0 or run.depth > MAX_DEPTH:
        raise OverBudget
    value = program.code(my, target, run)
    run.active = outer
    run.depth = depth
    return value


def load(value: Datum, my: Ad | Scope, target: Ad, run: Run) -> Datum:
    """What a value that is stored in `my` evaluates to."""
    if type(value) in SCALARS:
        return value
    if isinstance(value, Expr):
        return follow(value, my, target, run)
    if isinstance(value, dict):
        return Scope(value, my, target)
    if isinstance(value, list):
        run.descend(2)
        run.spend(len(value))
        items = paid_for([load(item, my, target, run) for item in value], run)
        run.depth -= 2
        return items
    if isinstance(value, int):  # an enumeration, such as `JobStatus`
        return int(value)
    return str.__str__(value) if isinstance(value, str) else ERROR


def paid_for(items: list[Datum], run: Run) -> list[Datum]:
    """Charge for a list's text, or many references to one long string would be a cheap, huge value."""
    run.spend_on_text(sum([len(item) for item in items if type(item) is str]))
    return items


def stored(scope: Ad | Scope, name: str, run: Run) -> Datum:
    """An attribute of this very ad, in any letter case and unevaluated, or MISSING."""
    ad = scope.ad if isinstance(scope, Scope) else scope
    if name in ad:
        return ad[name]
    run.spend(2 + len(ad) // 4)
    if isinstance(scope, Scope) and scope.parent is not None:  # a nested ad keeps its own spellings
        return ad.get(search(ad, name), MISSING)
    return ad.get(key_in(ad, name), MISSING)


def find(name: str, my: Ad | Scope, target: Ad, run: Run) -> Datum:
    """Evaluate an attribute of this ad or of one around it; MISSING if there is none."""
    scope: Ad | Scope | None = my
    while scope is not None:
        value = stored(scope, name, run)
        if value is not MISSING:
            return load(value, scope, target, run)
        scope = scope.parent if isinstance(scope, Scope) else None
    return MISSING


def find_anywhere(name: str, my: Ad | Scope, target: Ad, run: Run) -> Datum:
    """Evaluate a name that was written with no scope."""
    value = find(name, my, target, run)
    if value is MISSING and not isinstance(my, Scope):  # a nested ad sees the target only as TARGET
        value = find(name, target, my, run)
    return absent(name, my) if value is MISSING else value


def absent(name: str, my: Ad | Scope) -> int | None:
    """The value of an attribute that no ad has."""
    return clock(my) if name.lower() == "currenttime" else None
