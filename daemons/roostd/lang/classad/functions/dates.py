"""The clock, dates and lengths of time."""

from __future__ import annotations

import calendar
import math
import re
import time
from collections.abc import Callable, Sequence

from roostd.lang.classad.functions.conversions import as_real, undefined_first
from roostd.lang.classad.functions.table import FORMS, builtin, form
from roostd.lang.classad.runtime import MISSING, Code, Datum, Run, Scope, clock, read_clock
from roostd.lang.classad.times import AbsTime, RelTime, abs_time, clock_text, rel_time, split_seconds
from roostd.lang.classad.tree import Node
from roostd.lang.classad.values import ERROR, Ad

_DATE = re.compile(
    r"\D?(\d{4})" + r"(?:\D?(\d\d))?" * 2 + r"(?:[^\d+-]?(\d\d))?" * 3 + r" ?(?:(z)|([-+])(\d\d):?(\d\d))?",
    re.IGNORECASE | re.ASCII,
)
_CLOCK_SPAN = re.compile(r"(?:(\d+)\+)?(?:(?:(\d+):)?(\d+):)?(\d+(?:\.\d*)?)", re.ASCII)
_UNIT_SPAN = re.compile(r"(?:(\d+)d)?(?:(\d+)h)?(?:(\d+)m)?(?:(\d+(?:\.\d*)?)s?)?", re.IGNORECASE | re.ASCII)
_LONGEST_TEXT = 1024


def _add_clock(name: str, read: Callable[[AbsTime], Datum]) -> None:
    def code(my: Ad | Scope, target: Ad, run: Run) -> Datum:
        now = abs_time(clock(my))
        return now if now is ERROR else read(now)

    form(name, 0, 0)(lambda nodes, arguments: code)


form("time", 0, 0)(lambda nodes, arguments: read_clock)
_add_clock("currentTime", lambda now: now)
_add_clock("timeZoneOffset", lambda now: rel_time(now.offset))
_add_clock("dayTime", lambda now: rel_time((now.seconds + now.offset) % 86400))


@builtin("absTime")
def _abs_time(when: Datum, offset: Datum = MISSING) -> Datum:
    zone = as_real(offset)
    if zone is None and offset is not MISSING:
        return undefined_first(offset)
    moment = _read_date(when) if type(when) is str else when
    if type(moment) is AbsTime:
        return abs_time(moment.seconds, moment.offset if zone is None else zone)
    seconds = None if type(moment) is bool else as_real(moment)
    return undefined_first(moment) if seconds is None else abs_time(seconds, zone)


def _read_date(text: str) -> Datum:
    found = _DATE.fullmatch(text.strip())
    if found is None:
        return ERROR
    year, month, day = (int(part or 1) for part in found.group(1, 2, 3))
    hours, minutes, seconds = (int(part or 0) for part in found.group(4, 5, 6))
    if not (year and 1 <= month <= 12 and 1 <= day <= 31 and hours < 24 and minutes < 60 and seconds < 62):
        return ERROR
    utc, sign, zone_hours, zone_minutes = found.group(7, 8, 9, 10)
    if not utc and not sign:
        return abs_time(time.mktime((year, month, day, hours, minutes, seconds, 0, 0, -1)))
    offset = 0 if utc else int(sign + "60") * (int(zone_hours) * 60 + int(zone_minutes))
    return abs_time(calendar.timegm((year, month, day, hours, minutes, seconds)) - offset, offset)


@builtin("relTime")
def _rel_time(length: Datum) -> Datum:
    if type(length) is str:
        text = "".join(length.split())
        unsigned = text.removeprefix("-")
        if not 0 < len(unsigned) <= _LONGEST_TEXT:
            return ERROR
        found = _CLOCK_SPAN.fullmatch(unsigned) or _UNIT_SPAN.fullmatch(unsigned)
        if found is None:
            return ERROR
        days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
        total = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
        return rel_time(total if text == unsigned else -total)
    number = None if type(length) is bool else as_real(length)
    return undefined_first(length) if number is None else rel_time(number)


@builtin("interval")
def _interval(seconds: Datum) -> Datum:
    number = as_real(seconds)
    if number is None or not math.isfinite(number):
        return ERROR
    return "-" * (number <= -1) + clock_text(int(abs(number)))


def _moment(when: Datum) -> Datum:
    """A number stands for that many seconds since 1970."""
    return abs_time(when) if type(when) in (int, float) else when


@builtin("formatTime")
def _format_time(run: Run, when: Datum, layout: Datum = "%c") -> Datum:
    moment = _moment(when)
    if type(moment) is not AbsTime or type(layout) is not str or len(layout) > _LONGEST_TEXT:
        return ERROR
    try:
        text = time.strftime(layout, moment.fields() if moment is when else time.localtime(moment.seconds))
    except ValueError:  # a character that the C library does not take
        return ERROR
    run.spend(len(text) + len(layout))
    return text


def _default_to_now(name: str) -> None:
    given = FORMS[name.lower()]

    @form(name, 0, given.most)
    def compile_call(nodes: Sequence[Node], arguments: Sequence[Code]) -> Code:
        return given.compile(nodes, arguments or [read_clock])


_default_to_now("absTime")
_default_to_now("formatTime")


def _parts(value: Datum) -> Ad:
    if type(value) is AbsTime:
        year, month, day, hours, minutes, seconds = value.fields()[:6]
        date: Ad = {"Type": "AbsoluteTime", "Year": year, "Month": month, "Day": day}
        return date | {"Hours": hours, "Minutes": minutes, "Seconds": seconds, "Offset": value.offset}
    *whole, _ = split_seconds(int(abs(value.seconds)))
    amounts = [*whole, abs(value.seconds) % 60]
    if value.seconds < 0:  # only the largest part carries the sign
        largest = next(index for index, amount in enumerate(amounts) if amount)
        amounts[largest] *= -1
    return {
        "Type": "RelativeTime",
        **dict(zip(("Days", "Hours", "Minutes", "Seconds"), amounts, strict=True)),
    }


@builtin("splitTime")
def _split_time(when: Datum) -> Datum:
    value = _moment(when)
    return Scope(_parts(value), {}, {}) if isinstance(value, (AbsTime, RelTime)) else undefined_first(value)


def _add_field(name: str, of_date: Callable[[time.struct_time], int] | None, of_length: int | None) -> None:
    @builtin(name)
    def field(value: Datum) -> Datum:
        if type(value) is AbsTime and of_date is not None:
            return of_date(time.localtime(value.seconds))
        if type(value) is RelTime and of_length is not None:
            return split_seconds(int(abs(value.seconds)))[of_length] * (-1 if value.seconds < 0 else 1)
        return ERROR


_add_field("getYear", lambda date: date.tm_year, None)
_add_field("getMonth", lambda date: date.tm_mon, None)
_add_field("getDayOfYear", lambda date: date.tm_yday - 1, None)
_add_field("getDayOfMonth", lambda date: date.tm_mday, None)
_add_field("getDayOfWeek", lambda date: (date.tm_wday + 1) % 7, None)
_add_field("getDays", None, 0)
_add_field("getHours", lambda date: date.tm_hour, 1)
_add_field("getMinutes", lambda date: date.tm_min, 2)
_add_field("getSeconds", lambda date: date.tm_sec, 3)
