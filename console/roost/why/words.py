"""Phrases that several explanations share."""

from __future__ import annotations

import re
from collections.abc import Iterable

from roost.display import counted, safe
from roostd.lang.units import KB, MB, format_size

_NAMED = 3
_LONGEST = 100


def listed(names: Iterable[str]) -> str:
    """`a`, `a and b`, `a, b, c and 5 more`."""
    *first, last = [clipped(name) for name in names]
    if len(first) > _NAMED:
        first, last = first[:_NAMED], f"{len(first) + 1 - _NAMED:,} more"
    return f"{', '.join(first)} and {last}" if first else last


def clipped(text: str, longest: int = _LONGEST) -> str:
    return safe(text if len(text) <= longest else text[: longest - 1] + "…")


def megabytes(amount: float) -> str:
    return format_size(amount * MB)


def quantity(attribute: str, amount: float) -> str:
    """An amount of a slot's attribute, in its unit."""
    match attribute.lower().removeprefix("total"):
        case "memory":
            return megabytes(amount)
        case "disk":
            return format_size(amount * KB)
        case "cpus":
            return counted(int(amount), "core")
        case "gpus":
            return counted(int(amount), "GPU")
    return f"{amount:,}" if isinstance(amount, int) else f"{amount:g}"


def sentence(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:].rstrip(".") + "."


def by_whom(action: str, recorded: str) -> str:
    """`put on hold by mia: wrong data`, from the reason that a pool records for a person's action."""
    found = re.fullmatch(r"(?s)(?:via (?:roost |condor_)\w+|(.*)) \(by user (.+)\)", recorded)
    reason, user = found.groups("") if found else (recorded, "")
    return clipped(": ".join(filter(None, (f"{action} by {user}" if user else action, reason))), 300)
