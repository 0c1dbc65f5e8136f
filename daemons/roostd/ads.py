"""Typed readings of an ad. Users can set any attribute to anything, so a wrong type gives the default."""

from __future__ import annotations

import sys

from roostd.lang.classad import Ad, Expr, Value, evaluate, is_true

_HUGE = sys.float_info.max
_LARGEST = 2**63 - 1


def value_of(ad: Ad, name: str, target: Ad | None = None) -> Value:
    """`name` must be spelt as the ad spells it, as well-known attributes always are."""
    value = ad.get(name)
    return evaluate(value, ad, target) if isinstance(value, Expr) else value


def text_of(ad: Ad, name: str, default: str = "") -> str:
    value = value_of(ad, name)
    return value if isinstance(value, str) else default


def number_of(ad: Ad, name: str, default: float = 0) -> float:
    value = value_of(ad, name)
    return value if isinstance(value, (int, float)) and -_HUGE <= value <= _HUGE else default


def integer_of(ad: Ad, name: str, default: int = 0) -> int:
    """Within 64 bits, as the kernel and SQLite need."""
    value = ad.get(name)
    if type(value) is int and -_LARGEST <= value <= _LARGEST:
        return value
    return max(-_LARGEST, min(int(number_of(ad, name, default)), _LARGEST))


def flag_of(ad: Ad, name: str, default: bool = False) -> bool:
    value = value_of(ad, name)
    return is_true(value) if isinstance(value, (int, float)) else default


def items_of(ad: Ad, name: str) -> list[str]:
    """The items of a comma-separated string."""
    return [item for part in text_of(ad, name).split(",") if (item := part.strip())]
