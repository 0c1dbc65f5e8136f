"""Functions that take expressions, not values."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from roostd.lang.classad import combinators, tree
from roostd.lang.classad.functions.conversions import written
from roostd.lang.classad.functions.patterns import regexp_member
from roostd.lang.classad.functions.table import form
from roostd.lang.classad.runtime import (
    MISSING,
    PROGRAMS,
    Code,
    Datum,
    Run,
    Scope,
    follow,
    outermost,
    paid_for,
    stored,
)
from roostd.lang.classad.tree import Node
from roostd.lang.classad.unparser import unparse_tree
from roostd.lang.classad.values import ERROR, Ad, Expr, is_true, unparse

_STEPS_TO_COMPILE_A_CHARACTER = 10


@form("ifThenElse", 3, 3)
def _if_then_else(nodes: Sequence[Node], arguments: Sequence[Code]) -> Code:
    test, then, otherwise = arguments
    return combinators.choice([(test, then)], otherwise)


@form("eval", 1, 1)
def _eval(nodes: Sequence[Node], arguments: Sequence[Code]) -> Code:
    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        text = arguments[0](my, target, run)
        if type(text) is not str:
            return ERROR if text is None else text
        run.spend(len(text) * _STEPS_TO_COMPILE_A_CHARACTER)
        return follow(Expr(text), my, target, run)

    return code


def _definition(node: Node, my: Ad | Scope, run: Run) -> Datum:
    """What the ad stores under the name that the node is, or MISSING. Reading through it is paid for."""
    value = stored(my, node.name, run) if isinstance(node, tree.Name) else MISSING
    if value is not MISSING:
        run.spend(len(unparse(value)))
    return value


@form("unparse", 1, 1)
def _unparse(nodes: Sequence[Node], arguments: Sequence[Code]) -> Code:
    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        if not isinstance(nodes[0], (tree.Name, tree.Select)):
            return ERROR
        value = _definition(nodes[0], my, run)
        return "" if value is MISSING else written(value)

    return code


@form("unresolved", 1, 2)
def _unresolved(nodes: Sequence[Node], arguments: Sequence[Code]) -> Code:
    """The names that an attribute needs from another ad, or whether one of them fits a pattern."""

    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        if not isinstance(nodes[0], (tree.Name, tree.Select)):
            return ERROR
        value = _definition(nodes[0], my, run)
        if value is MISSING:
            return None
        names = _foreign_names(value, my, run)
        if len(arguments) == 1:
            return ",".join(names)
        return regexp_member(run, arguments[1](my, target, run), names, "i")

    return code


def _foreign_names(value: Datum, my: Ad | Scope, run: Run) -> list[str]:
    foreign: dict[str, str] = {}
    followed: set[str] = set()
    pending = [PROGRAMS[value.text].tree] if isinstance(value, Expr) else []
    while pending:
        node = pending.pop()
        if name := tree.target_name(node):
            foreign[name.lower()] = name
        elif isinstance(node, tree.Select) and tree.scope_of(node.base):
            pending.append(tree.Name(node.name))
        elif not isinstance(node, tree.Name):
            pending += tree.children(node)
        elif node.name.lower() not in followed:
            followed.add(node.name.lower())
            value = _definition(node, my, run)
            if value is MISSING:
                foreign[node.name.lower()] = node.name
            elif isinstance(value, Expr):
                pending.append(PROGRAMS[value.text].tree)
    return [foreign[name] for name in sorted(foreign)]


@form("evalInEachContext", 2, 2)
def _eval_in_each_context(nodes: Sequence[Node], arguments: Sequence[Code]) -> Code:
    """An attribute's name stands for its definition, as in `countMatches(RequireGPUs, AvailableGPUs)`."""
    named = tree.Name(tree.own_name(nodes[0]))
    as_written = functools.cache(lambda: unparse_tree(nodes[0]))  # late, or nested calls each repeat the work

    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        contexts = arguments[1](my, target, run)
        if not isinstance(contexts, list):
            return None if contexts is None else ERROR
        definition = _definition(named, my, run)
        expr = Expr(as_written() if definition is MISSING else unparse(definition))
        return paid_for([_evaluate_inside(each, expr, my, target, run) for each in contexts], run)

    return code


def _evaluate_inside(context: Datum, expr: Expr, my: Ad | Scope, target: Ad, run: Run) -> Datum:
    """A name is looked for in the context, then in the ad that holds it, then in the caller's."""
    if not isinstance(context, Scope):
        return None if context is None else ERROR
    return follow(expr, Scope(context.ad, Scope(outermost(context), my, target), target), target, run)


@form("countMatches", 2, 2)
def _count_matches(nodes: Sequence[Node], arguments: Sequence[Code]) -> Code:
    in_each = _eval_in_each_context(nodes, arguments)

    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        results = in_each(my, target, run)
        return ERROR if results is ERROR else sum(map(is_true, results or ()))

    return code
