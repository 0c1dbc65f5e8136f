"""Sizes as people write them. As in HTCondor, every unit is a power of 1024."""

from __future__ import annotations

import re

from roostd.errors import RoostError

KB = 1024
MB = 1024 * KB
GB = 1024 * MB
TB = 1024 * GB

_UNITS = {"B": 1, "KB": KB, "MB": MB, "GB": GB, "TB": TB, "PB": 1024 * TB}
_SIZE = re.compile(r"\+?(?=\.?[0-9])([0-9]{0,18})(?:\.([0-9]{0,18}))?\s*(?:([KMGTP])(?:I?B|I)?|(B))?", re.I)


def parse_size(text: str, unit: int) -> int:
    """`2GB`, `1.5 GiB` or `512m` as a number of `unit` bytes, rounded up. A bare number is in `unit`."""
    size = size_or_none(text, unit)
    if size is None:
        raise RoostError(f'"{text}" is not a size. {size_hint(unit)}')
    return size


def size_or_none(text: str, unit: int) -> int | None:
    found = _SIZE.fullmatch(text.strip())
    if found is None:
        return None
    whole, fraction, prefix, in_bytes = found.groups("")
    scale = _UNITS[prefix.upper() + "B"] if prefix or in_bytes else unit
    divisor: int = unit * 10 ** len(fraction)
    return -(-int(whole + fraction) * scale // divisor)


def size_hint(unit: int) -> str:
    return f"Write 2GB or {2 * GB // unit} ({_unit_for(unit)})."


def format_size(size: float) -> str:
    """Bytes in the largest unit that fits, to one decimal: `1.5 GB`."""
    name = _unit_for(abs(size))
    return f"{size / _UNITS[name]:.1f}".removesuffix(".0") + f" {name}"


def _unit_for(size: float) -> str:
    return next((name for name, unit in reversed(_UNITS.items()) if size >= unit), "B")
