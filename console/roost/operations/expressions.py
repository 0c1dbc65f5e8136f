"""Ads and expressions as the world outside sees them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from roostd.errors import RoostError
from roostd.lang.classad import ERROR, evaluate, is_name, parse, put, spelling, to_json
from roostd.lang.units import KB, MB, size_or_none

if TYPE_CHECKING:
    from roostd.lang.classad import Ad, Value

Definitions = Iterable[tuple[str, str]]  # names and their expressions


def evaluate_text(expression: str, my: Definitions, target: Definitions) -> Value:
    return evaluate(parse(expression), _ad_of(my), _ad_of(target))


def _ad_of(definitions: Definitions) -> Ad:
    ad: Ad = {}
    for name, expression in definitions:
        if not is_name(name):
            raise RoostError(f"{name!r} cannot name an attribute. Use letters, digits and underscores.")
        put(ad, name, parse(expression))
    return ad


def edited_attribute(name: str, value: str) -> tuple[str, str]:
    """Lets an edit name a request and give its size as a submit file does: `request_memory 4GB`."""
    if name.lower() in ("request_cpus", "request_gpus", "request_memory", "request_disk"):
        name = name.replace("_", "")
    name = spelling(name)
    unit = {"RequestMemory": MB, "RequestDisk": KB}.get(name)
    size = size_or_none(value, unit) if unit else None
    return name, value if size is None else str(size)


def plain_value(value: Value) -> Any:
    """An evaluated value in JSON's types. Undefined and error are both None, at any depth."""
    if isinstance(value, list):
        return [plain_value(item) for item in value]
    if isinstance(value, dict):
        return {name: plain_value(item) for name, item in value.items()}
    return None if value is ERROR else to_json(value)
