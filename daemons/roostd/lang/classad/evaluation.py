"""The way in: check an expression's text, or evaluate it within a budget."""

from __future__ import annotations

from roostd.lang.classad.limits import MAX_STEPS, SUSPECT_STEPS, OverBudget
from roostd.lang.classad.names import lookup
from roostd.lang.classad.runtime import PROGRAMS, SCALARS, Datum, Program, Run, Scope, load
from roostd.lang.classad.suspects import Suspect, accuse, suspect_for
from roostd.lang.classad.values import ERROR, Ad, Expr, Value

_NO_AD: Ad = {}


def parse(text: str) -> Value:
    """A literal's plain value, or else an `Expr`. Raises `ExprError`."""
    if len(text) < 19 and text.isascii() and text.isdigit() and text[0] != "0":
        return int(text)
    from roostd.lang.classad.parser import constant, parse_tree

    try:
        return constant(parse_tree(text))
    except LookupError:
        return Expr(text.strip())


def evaluate(value: Value, my: Ad | None = None, target: Ad | None = None) -> Value:
    """Never raises: bad syntax and too much work are both ERROR. A time comes back as an `Expr`."""
    if type(value) is not Expr:
        return value
    if my is None:
        my = _NO_AD
    if target is None:
        target = _NO_AD
    run = Run()
    try:
        program = PROGRAMS[value.text]
        run.active = (value, my, None)
        if program.suspects and (suspect := suspect_for(program, my, target)):
            return _evaluate_suspect(suspect, program, my, target, run)
        result: Value = program.code(my, target, run)
        return result if type(result) in SCALARS else _export(result, run)
    except OverBudget:
        accuse(program, my, target)
    except RecursionError:  # the caller had used most of the stack
        pass
    return ERROR


def _evaluate_suspect(suspect: Suspect, program: Program, my: Ad, target: Ad, run: Run) -> Value:
    if suspect.is_on_probation():
        run.steps = SUSPECT_STEPS
        try:
            return _export(program.code(my, target, run), run)
        except OverBudget:
            return ERROR
    result = _export(program.code(my, target, run), run)
    if MAX_STEPS - run.steps > SUSPECT_STEPS:  # probation would have refused it wrongly
        suspect.acquit()
    return result


def attribute(ad: Ad, name: str, target: Ad | None = None) -> Value:
    """Look an attribute up in any letter case, and evaluate it."""
    return evaluate(lookup(ad, name), ad, target)


def _export(datum: Datum, run: Run) -> Value:
    if type(datum) in SCALARS:
        plain: Value = datum
        return plain
    run.descend(2)
    result: Value
    if isinstance(datum, list):
        result = [_export(item, run) for item in datum]
    elif isinstance(datum, Scope):
        run.spend(len(datum.ad))
        run.spend_on_text(sum(len(item) for item in datum.ad.values() if isinstance(item, str)))
        result = {
            name: _export(load(item, datum.inside, datum.target, run), run) for name, item in datum.ad.items()
        }
    else:
        result = Expr(datum.expression())
    run.depth -= 2
    return result
