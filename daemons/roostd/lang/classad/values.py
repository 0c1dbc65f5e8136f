"""What an ad holds, and how that is written as ClassAd text and as JSON."""

from __future__ import annotations

import math
from enum import Enum
from typing import Any, Final, TypeAlias

from roostd.errors import RoostError
from roostd.lang.classad.names import is_name


class ExprError(RoostError):
    """An expression has a syntax error or is past a limit."""


class Error(Enum):
    """The type of the one value `ERROR`. Undefined is `None`."""

    ERROR = "error"

    def __repr__(self) -> str:
        return "ERROR"


ERROR: Final = Error.ERROR


class Expr:
    """An expression that has not been evaluated. Making one checks nothing; `parse` does."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return f"Expr({self.text!r})"

    def __str__(self) -> str:
        return self.text


Value: TypeAlias = bool | int | float | str | list[Any] | dict[str, Any] | Expr | Error | None
Ad: TypeAlias = dict[str, Value]

_TYPE_NAMES: dict[type, str] = {
    type(None): "undefined",
    Error: "error",
    bool: "boolean",
    int: "integer",
    float: "real",
    str: "string",
    list: "list",
    dict: "classad",
    Expr: "expression",
}


def type_name(value: Value) -> str:
    return next(name for kind, name in _TYPE_NAMES.items() if isinstance(value, kind))


def is_true(value: Value) -> bool:
    """True, or a number other than zero."""
    return value is True or (isinstance(value, (int, float)) and value != 0)


def quote(text: str) -> str:
    """An expression that is exactly this string, wherever in a larger one it is put."""
    escaped = text.replace('"', '\\"')
    if text.endswith("\\"):  # it would escape the closing quote, and has no escape of its own
        return f'substr("{escaped} ", 0, -1)'
    return f'"{escaped}"'


def quote_name(name: str) -> str:
    return name if is_name(name) else "'" + name.replace("'", "\\'") + "'"


def unparse(value: Value) -> str:
    """ClassAd text that means this value."""
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, Expr):
        return value.text
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return f"{value:d}"
    if isinstance(value, float):
        if math.isfinite(value):
            return repr(value)
        return 'real("NaN")' if math.isnan(value) else 'real("INF")' if value > 0 else 'real("-INF")'
    if isinstance(value, list):
        return "{" + ", ".join(map(unparse, value)) + "}"
    if isinstance(value, dict):
        return "[" + "; ".join(f"{quote_name(name)} = {unparse(item)}" for name, item in value.items()) + "]"
    return type_name(value)


def to_json(value: Value) -> Any:
    """As `condor_q -json` has it: what JSON cannot hold becomes "/Expr(…)/"."""
    if isinstance(value, (str, int)) or value is None:
        return value
    if isinstance(value, dict):
        return {name: to_json(item) for name, item in value.items()}
    if isinstance(value, list):
        return [to_json(item) for item in value]
    if isinstance(value, float) and math.isfinite(value):
        return value
    return f"/Expr({unparse(value)})/"
