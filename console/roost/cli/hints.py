"""Guesses at why a constraint selected nothing."""

from __future__ import annotations

from roost.cli.output import tell
from roost.cli.parser import did_you_mean
from roostd.lang.classad import Expr, spelling
from roostd.lang.classad.names import WELL_KNOWN


def point_out_unknown_name(constraint: str | None) -> None:
    """A name that no ad has is undefined rather than an error, so a slip only selects nothing."""
    if not constraint:
        return
    from roostd.lang.classad.clauses import foreign_names

    for name in foreign_names(Expr(constraint), {}):
        if spelling(name) not in WELL_KNOWN:
            fix = did_you_mean(name, WELL_KNOWN) or f' If it is text, put it in double quotes: "{name}".'
            tell(f"{name} is not one of the pool's own attributes.{fix}")
            return
