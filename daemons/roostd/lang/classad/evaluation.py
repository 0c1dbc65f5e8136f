"""The way in: check an expression's text, or evaluate it within a budget."""

from __future__ import annotations

from roostd.lang.classad.limits import SUSPECT_STEPS, OverBudget
from roostd.lang.classad.names import lookup
from roostd.lang.classad.runtime import PROGRAMS, SCALARS, Datum, Program, Run, Scope, load
from roostd.lang.classad.values import ERROR, Ad, Expr, Value

_NO_AD: Ad = {}
_LONG_TEXT = 64
_SUSPECTS_KEPT = 8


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
        suspected = program.suspects and _is_suspect(program, my, target)
        if suspected:
            run.steps = SUSPECT_STEPS - program.size
            if run.steps < 0:
                return ERROR
        run.active = (value, my, None)
        result: Value = program.code(my, target, run)
        return result if type(result) in SCALARS else _export(result, run)
    except OverBudget:
        if not suspected:
            program.suspects = (_bulky_inputs(my, target, run), *program.suspects[: _SUSPECTS_KEPT - 1])
    except RecursionError:  # the caller had used most of the stack
        pass
    return ERROR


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


def _bulky_inputs(my: Ad, target: Ad, run: Run) -> Ad:
    """What made an evaluation costly, if its own text did not: the expressions, lists and long strings read.

    The same text is often honest with other ads, as a machine's `Start` is with other users' jobs.
    """
    names: set[str] = set()
    link = run.active
    while link:
        names |= PROGRAMS[link[0].text].names
        link = link[2]
    return {
        f"{side}{key}": value
        for side, ad in enumerate((my, target))
        for key, value in ad.items()
        if ("*" in names or key.lower() in names) and _is_bulky(value)
    }


def _is_bulky(value: Value) -> bool:
    return isinstance(value, (Expr, list, dict)) or (isinstance(value, str) and len(value) > _LONG_TEXT)


def _is_suspect(program: Program, my: Ad, target: Ad) -> bool:
    return any(
        all((my if key[0] == "0" else target).get(key[1:]) == value for key, value in inputs.items())
        for inputs in program.suspects
    )
