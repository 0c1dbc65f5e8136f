"""The built-in functions."""

from __future__ import annotations

from roostd.lang.classad import combinators, tree
from roostd.lang.classad.runtime import Code
from roostd.lang.classad.values import ERROR


def compile_call(call: tree.Call, arguments: list[Code]) -> Code:
    if call.function.lower() == "ifthenelse" and len(arguments) == 3:
        return combinators.choice([(arguments[0], arguments[1])], arguments[2])
    return lambda my, target, run: ERROR
