"""Keyboards, mice and touch screens, below whatever X11 or Wayland makes of them."""

from __future__ import annotations

import fcntl
import os
import re
import select
import struct
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

INPUT_MAJOR = 13
# Enter, the left button and a touch. Lids, power buttons, sensors and drifting joysticks have none of them.
_HUMAN_KEYS = 1 << 28 | 1 << 0x110 | 1 << 0x14A
_WORD_BITS = 8 * struct.calcsize("l")
_PS2_BUS = "0011"
_EVIOCSCLOCKID = 0x400445A0


class Device(NamedTuple):
    name: str
    path: str  # empty if the kernel offers no event file for it
    is_ps2: bool  # so it has an interrupt of its own


def keyboards_and_mice(root: Path) -> list[Device]:
    """As the kernel lists them to anyone."""
    found = []
    for entry in _text(root / "proc/bus/input/devices").split("\n\n"):
        keys = 0
        for word in _field(entry, r"B: KEY=([0-9a-f ]+)").split():
            keys = keys << _WORD_BITS | int(word, 16)
        if keys & _HUMAN_KEYS:
            event = _field(entry, r"H: Handlers=.*\b(event[0-9]+)")
            path = str(root / "dev/input" / event) if event else ""
            found.append(
                Device(_field(entry, r'N: Name="(.*)"'), path, _field(entry, r"I: Bus=(\w+)") == _PS2_BUS)
            )
    return found


def ps2_interrupts(root: Path) -> int | None:
    """How many there have been, or None if the machine has no such controller."""
    lines = [line.split() for line in _text(root / "proc/interrupts").splitlines() if "i8042" in line]
    return sum(int(word) for words in lines for word in words if word.isdecimal()) if lines else None


class EventFiles:
    """They are held open and never read. That one has become readable is all that we learn."""

    def __init__(self) -> None:
        self._poller = select.epoll()
        self._open: dict[str, int] = {}
        self.refusals: dict[str, str] = {}  # by path, why it cannot be opened

    def __contains__(self, path: str) -> bool:
        return path in self._open

    def __bool__(self) -> bool:
        return bool(self._open)

    def look(self, paths: Collection[str]) -> bool:
        """Whether any was touched since the last look. From now on these are watched."""
        events = dict(self._poller.poll(0))
        touched = False
        for path, descriptor in list(self._open.items()):
            event = events.get(descriptor, 0)
            if event & select.EPOLLIN:
                touched = True
                _discard_events(descriptor)
            if event & (select.EPOLLHUP | select.EPOLLERR) or path not in paths:  # it was unplugged
                self._poller.unregister(descriptor)
                os.close(self._open.pop(path))
        self.refusals = {}
        for path in paths:
            if path not in self._open:
                self._watch(path)
        return touched

    def close(self) -> None:
        self.look(())
        self._poller.close()

    def _watch(self, path: str) -> None:
        descriptor = -1
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
            self._poller.register(descriptor, select.EPOLLIN | select.EPOLLET)  # each event, though unread
        except OSError as error:
            self.refusals[path] = error.strerror or str(error)
            if descriptor >= 0:
                os.close(descriptor)
        else:
            self._open[path] = descriptor


def _discard_events(descriptor: int) -> None:
    """The kernel empties a reader's queue when the reader changes its clock."""
    with suppress(OSError):
        for clock in (time.CLOCK_MONOTONIC, time.CLOCK_REALTIME):
            fcntl.ioctl(descriptor, _EVIOCSCLOCKID, struct.pack("i", clock))


def _field(entry: str, pattern: str) -> str:
    found = re.search(f"^{pattern}", entry, re.MULTILINE)
    return found[1] if found else ""


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
