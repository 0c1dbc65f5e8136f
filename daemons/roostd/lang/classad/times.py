"""The two kinds of time value, which exist only during an evaluation."""

from __future__ import annotations

import time
from typing import NamedTuple

from roostd.lang.classad.runtime import Datum
from roostd.lang.classad.values import ERROR

_LATEST = 253_402_128_000  # two days short of the year 10000
_EARLIEST = -62_135_424_000
_LONGEST = 1e15


class AbsTime(NamedTuple):
    seconds: int  # since 1970, UTC
    offset: int  # of its time zone, in seconds east

    def fields(self) -> time.struct_time:
        return time.gmtime(self.seconds + self.offset)

    def __str__(self) -> str:
        hours, minutes = divmod(abs(self.offset) // 60, 60)
        zone = f"{'+' if self.offset > 0 else '-'}{hours:02}:{minutes:02}"
        return time.strftime("%Y-%m-%dT%H:%M:%S", self.fields()) + zone

    def expression(self) -> str:
        return f'absTime("{self}")'


class RelTime(NamedTuple):
    seconds: float

    def __str__(self) -> str:
        whole, milliseconds = divmod(round(abs(self.seconds) * 1000), 1000)
        fraction = f".{milliseconds:03}".rstrip("0") if milliseconds else ""
        text = clock_text(whole)
        padding = "0" * (whole < 86400 and not fraction and len(text) % 3 == 1)
        return "-" * (self.seconds < 0) + padding + text + fraction

    def expression(self) -> str:
        return f'relTime("{self}")'


def abs_time(seconds: float, offset: float | None = None) -> Datum:
    """In the local time zone unless one is given."""
    if not _EARLIEST < seconds < _LATEST or not abs(offset or 0) <= 86400:
        return ERROR
    return AbsTime(int(seconds), time.localtime(seconds).tm_gmtoff if offset is None else int(offset))


def rel_time(seconds: float) -> Datum:
    return RelTime(float(seconds)) if abs(seconds) < _LONGEST else ERROR


def split_seconds(seconds: int) -> tuple[int, int, int, int]:
    """Days, hours, minutes and seconds."""
    return seconds // 86400, seconds // 3600 % 24, seconds // 60 % 60, seconds % 60


def clock_text(total: int) -> str:
    """`days+hh:mm:ss`, without the leading parts that are zero."""
    days, hours, minutes, seconds = split_seconds(total)
    return f"{days}+{hours:02}:{minutes:02}:{seconds:02}".lstrip("0+:") or "0"


def time_arithmetic(symbol: str, left: Datum, right: Datum) -> Datum:
    match left, symbol, right:
        case (AbsTime() as moment, "+", RelTime(span)) | (RelTime(span), "+", AbsTime() as moment):
            return abs_time(moment.seconds + int(span), moment.offset)
        case AbsTime(seconds, offset), "-", RelTime(span):
            return abs_time(seconds - int(span), offset)
        case (AbsTime(), "-", AbsTime()) | (RelTime(), "-", RelTime()):
            return rel_time(left.seconds - right.seconds)
        case RelTime(), "+", RelTime():
            return rel_time(left.seconds + right.seconds)
        case (RelTime(span), "*", int() | float() as factor) | (
            int() | float() as factor,
            "*",
            RelTime(span),
        ):
            return rel_time(span * factor)
        case RelTime(span), "/", int() | float() if right:
            return rel_time(span / right)
    return ERROR
