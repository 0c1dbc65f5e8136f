"""Rough speeds, good only for ranking the machines of one pool against each other."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable
from time import thread_time

from roostd.lang.classad import Ad

_SECONDS = 0.2


def measure() -> Ad:
    """Both loops run in C, so the figures depend little on the version of Python."""
    data, point = bytes(range(256)) * 4096, tuple(map(float, range(4096)))
    integer_operations = 2 * len(data) * _rate(lambda: zlib.adler32(data))
    float_operations = 3 * len(point) * _rate(lambda: math.dist(point, point[::-1]))
    return {"Mips": int(integer_operations / 1e6), "KFlops": int(float_operations / 1e3)}


def _rate(work: Callable[[], object]) -> float:
    began, rounds = thread_time(), 0
    while (spent := thread_time() - began) < _SECONDS:
        work()
        rounds += 1
    return rounds / spent
