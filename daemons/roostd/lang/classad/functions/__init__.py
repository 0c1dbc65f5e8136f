"""The built-in functions. Each module here adds its own to the table as it is imported."""

from __future__ import annotations

from roostd.lang.classad import tree
from roostd.lang.classad.functions import dates, jobs, lists, numbers, patterns, scoped, strings
from roostd.lang.classad.functions.table import FORMS
from roostd.lang.classad.runtime import Code
from roostd.lang.classad.values import ERROR

__all__ = ["compile_call", "dates", "jobs", "lists", "numbers", "patterns", "scoped", "strings"]


def compile_call(call: tree.Call, arguments: list[Code]) -> Code:
    """An unknown function, or the wrong number of arguments, is ERROR."""
    form = FORMS.get(call.function.lower())
    if form is None or not form.fewest <= len(arguments) <= form.most:
        return lambda my, target, run: ERROR
    return form.compile(call.arguments, arguments)
