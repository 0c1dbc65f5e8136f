"""How a function joins the language, and pays for its arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from roostd.lang.classad.limits import MAX_TOKENS
from roostd.lang.classad.runtime import Code, Datum, Run, Scope
from roostd.lang.classad.tree import Node
from roostd.lang.classad.values import Ad, unparse

Compile: TypeAlias = Callable[[Sequence[Node], Sequence[Code]], Code]
Function = TypeVar("Function", bound=Callable[..., Datum])
_CALL_STEPS = 5


class Form(NamedTuple):
    fewest: int  # arguments
    most: int
    compile: Compile


FORMS: dict[str, Form] = {}


def form(name: str, fewest: int, most: int) -> Callable[[Compile], Compile]:
    """Add a function that decides for itself when, and in which ad, its arguments are evaluated."""

    def add(compile_form: Compile) -> Compile:
        FORMS[name.lower()] = Form(fewest, most, compile_form)
        return compile_form

    return add


def builtin(*names: str) -> Callable[[Function], Function]:
    """Add a function of values. One whose work can outgrow its arguments takes `run` first, and spends."""

    def add(function: Function) -> Function:
        parameters = dict(inspect.signature(function).parameters)
        metered = parameters.pop("run", None) is not None
        fixed = [each for each in parameters.values() if each.kind is not each.VAR_POSITIONAL]
        fewest = sum(each.default is each.empty for each in fixed)
        most = len(fixed) if len(fixed) == len(parameters) else MAX_TOKENS
        for name in names:
            form(name, fewest, most)(lambda nodes, arguments: _call(function, arguments, metered))
        return function

    return add


def _call(function: Callable[..., Datum], arguments: Sequence[Code], metered: bool) -> Code:
    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        values = [argument(my, target, run) for argument in arguments]
        run.spend(_CALL_STEPS)
        _pay_for(values, run)
        return function(run, *values) if metered else function(*values)

    return code


def _pay_for(values: list[Datum], run: Run) -> None:
    characters = 0
    for value in values:
        if type(value) is str:
            characters += len(value)
        elif type(value) is list:
            run.spend(len(value))
            _pay_for(value, run)
        elif type(value) is Scope:
            run.spend(len(unparse(value.ad)) // 4)
    run.spend_on_text(characters)
