"""Code for names, `ad.name` and `list[index]`. Each first tries for an exact key and a plain value."""

from __future__ import annotations

from roostd.lang.classad.names import WELL_KNOWN, spelling
from roostd.lang.classad.runtime import (
    MISSING,
    SCALARS,
    Code,
    Datum,
    Run,
    Scope,
    absent,
    as_scope,
    find,
    find_anywhere,
    follow,
    load,
    outermost,
    paid_for,
    stored,
)
from roostd.lang.classad.tree import OTHER_SCOPES, OWN_SCOPES, SCOPES
from roostd.lang.classad.values import ERROR, Ad, Expr


def unscoped(name: str) -> Code:
    key = spelling(name)
    one_spelling = key in WELL_KNOWN and key != "CurrentTime"

    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        value = my.get(key, MISSING)
        if type(value) in SCALARS:
            return value
        if type(value) is Expr:
            return follow(value, my, target, run)
        if value is MISSING and one_spelling and type(my) is dict:
            value = target.get(key)
            if type(value) in SCALARS:
                return value
        return find_anywhere(key, my, target, run)

    return code


def in_my(name: str) -> Code:
    key = spelling(name)

    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        value = my.get(key, MISSING)
        return value if type(value) in SCALARS else select(as_scope(my, target), key, run)

    return code


def in_target(name: str) -> Code:
    key = spelling(name)
    default = None if key in WELL_KNOWN and key != "CurrentTime" else MISSING

    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        value = target.get(key, default)
        if type(value) in SCALARS:
            return value
        value = find(key, target, outermost(my), run)
        return absent(key, my) if value is MISSING else value

    return code


def _scope_named(name: str, scope: Scope) -> Scope | None:
    if name in OWN_SCOPES:
        return scope
    if name in OTHER_SCOPES:
        return Scope(scope.target, None, outermost(scope)) if scope.target else None
    if name == "parent":
        return None if scope.parent is None else as_scope(scope.parent, scope.target)
    # The root of a matched pair is the match itself, which has no attributes.
    return None if scope.target else Scope(outermost(scope), None, scope.target)


def select(base: Datum, name: str, run: Run) -> Datum:
    """`base.name`. On a list of ads, it is the list of their attributes."""
    if isinstance(base, Scope):
        value = find(name, base.inside, base.target, run)
        if value is not MISSING:
            return value
        return _scope_named(name.lower(), base) if name.lower() in SCOPES else absent(name, base)
    if isinstance(base, list):
        run.spend(5 * len(base))
        return paid_for([select(item, name, run) for item in base], run)
    return None if base is None else ERROR


def subscript(base: Datum, key: Datum, run: Run) -> Datum:
    if base is ERROR or key is ERROR:
        return ERROR
    if base is None or key is None:
        return None
    if isinstance(base, list) and type(key) is int:
        return base[key] if 0 <= key < len(base) else ERROR
    if isinstance(base, Scope) and type(key) is str:
        run.spend_on_text(len(key))
        value = stored(base, key, run)
        return None if value is MISSING else load(value, base.inside, base.target, run)
    return ERROR
