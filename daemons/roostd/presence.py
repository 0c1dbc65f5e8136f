"""What a machine's owner did, as the collector keeps it and a policy is replayed over it."""

from __future__ import annotations

from typing import NamedTuple

WEEK = 7 * 86400
_SUNDAY = 3 * 86400  # the first after the epoch


class Spell(NamedTuple):
    """Keys until `last_key`, if that is after `start`, and then silence, under one load throughout."""

    start: int
    end: int
    last_key: int | None  # None if the machine cannot sense keys
    last_console_key: int | None
    load: float  # the owner's own, on average
    clock: int  # seconds that the machine's local time is ahead of UTC, modulo a week


def clock_of(day: int, minute: int, now: float) -> int:
    """From `ClockDay` and `ClockMin`. Time zones differ by whole quarters of an hour."""
    ahead = day * 86400 + minute * 60 - (now - _SUNDAY)
    return round(ahead / 900) * 900 % WEEK


def day_and_minute(clock: int, when: float) -> tuple[int, int]:
    """`ClockDay` and `ClockMin`."""
    return divmod(int(when - _SUNDAY + clock) % WEEK // 60, 1440)
