"""Taking a condition apart, to say which part of it fails."""

from __future__ import annotations

from typing import NamedTuple

from roostd.lang.classad import tree
from roostd.lang.classad.names import key_in, lookup
from roostd.lang.classad.operators import ORDERINGS
from roostd.lang.classad.runtime import PROGRAMS
from roostd.lang.classad.unparser import unparse_tree
from roostd.lang.classad.values import Ad, Expr, Value, unparse


class Comparison(NamedTuple):
    left: Expr
    operator: str
    right: Expr


def conjuncts(condition: Value, ad: Ad) -> list[Expr]:
    """The parts that must all hold. A name for an expression of `ad` is replaced by that one's parts."""
    parts: list[Expr] = []
    followed: set[Expr] = set()
    pending = [PROGRAMS[unparse(condition)].tree]
    while pending:
        node = tree.bare(pending.pop())
        definition = lookup(ad, name) if (name := tree.own_name(node)) else None
        if isinstance(node, tree.Chain) and node.operators[0] == "&&":
            pending += reversed(node.operands)
        elif isinstance(definition, Expr) and definition not in followed:
            followed.add(definition)
            pending.append(PROGRAMS[definition.text].tree)
        elif node != tree.Literal(True):
            parts.append(Expr(unparse_tree(node)))
    return list(dict.fromkeys(parts))


def comparison(clause: Expr) -> Comparison | None:
    match PROGRAMS[clause.text].tree:
        case tree.Chain((operator,), (left, right)) if operator in (*ORDERINGS, "=?=", "=!="):
            return Comparison(Expr(unparse_tree(left)), operator, Expr(unparse_tree(right)))
    return None


def foreign_names(clause: Expr, ad: Ad) -> list[str]:
    """The attributes that the clause itself asks of the other ad, as it spells them."""
    nodes = [node for level in tree.levels(PROGRAMS[clause.text].tree) for node in level]
    unscoped = [node.name for node in nodes if isinstance(node, tree.Name) and not tree.scope_of(node)]
    names = [*map(tree.target_name, nodes), *(name for name in unscoped if key_in(ad, name) not in ad)]
    return list({name.lower(): name for name in names if name.lower() not in ("", "currenttime")}.values())
