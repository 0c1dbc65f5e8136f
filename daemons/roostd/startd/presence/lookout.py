"""Choosing the sources that can see this machine's owner, and reckoning how long they have been away."""

from __future__ import annotations

import glob
import os
import stat
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from roostd.lang.classad import Ad
from roostd.shell.clock import uptime
from roostd.shell.sessions import sessions
from roostd.startd.presence.devices import INPUT_MAJOR, Device, EventFiles, keyboards_and_mice, ps2_interrupts
from roostd.startd.presence.logind import Hints
from roostd.startd.presence.terminals import Key, Terminals, ptys_held_by

_CONSOLES, _PTYS = ("tty[0-9]*", "console"), "pts/[0-9]*"
_DISPLAYS = ("tmp/.X11-unix/X*", "run/seatd.sock")  # the signs of a desktop on a host without logind
_AT_CONSOLE_NOW = Key(0, at_console=True)


class Watchlist(NamedTuple):
    """Names under /dev, or paths. They may have wildcards."""

    only: Sequence[str] = ()
    also: Sequence[str] = ()


class Lookout:
    def __init__(
        self, watchlist: Watchlist, jobs: Callable[[], Iterable[int]], root: Path = Path("/")
    ) -> None:
        """`jobs` lists the processes whose terminals are not a person's."""
        self.watchlist, self._root = watchlist, root
        self._terminals = Terminals(lambda: ptys_held_by(jobs()))
        self._events = EventFiles()
        self._hints = Hints(root)
        self._consoles = [] if watchlist.only else self._paths(_CONSOLES)
        self._plugged_in = self._devices()
        self._interrupts: int | None = None
        self._desktops: list[str] = []  # the sessions that are on show at the seat
        self._remote_desktops: list[str] = []
        self._has_desktop = False
        self._sources: list[str] = []
        self._problem = ""
        self._keyboard_at = self._console_at = 0.0  # by the clock that begins at boot
        self.survey()
        if self._has_desktop:  # nothing remembers what its devices did before we watched them
            self._note([_AT_CONSOLE_NOW])

    @property
    def unsettled(self) -> bool:
        return self._terminals.unsettled

    def readings(self) -> Ad:
        now = uptime()
        ad: Ad = {
            "KeyboardIdle": int(now - self._keyboard_at),
            "ConsoleIdle": int(now - self._console_at),
            "KeyboardSource": "" if self._problem else ", ".join(self._sources),
        }
        if self._problem:  # so any policy that waits for the owner to leave goes on waiting
            ad.update(KeyboardProblem=self._problem, KeyboardIdle=0, ConsoleIdle=0)
        return ad

    def survey(self) -> None:
        """A look, after learning who is logged in and how."""
        if not self.watchlist.only:
            logins = sessions(self._root)
            desktops = [login for login in logins or () if login.graphical and login.active]
            self._desktops = [login.id for login in desktops if login.at_seat]
            self._remote_desktops = [login.id for login in desktops if not login.at_seat]
            self._has_desktop = bool(self._desktops) or (logins is None and self._shows_a_display())
        self.look()
        self._hints.follow(self._remote_desktops + ([] if self._sees_the_seat() else self._desktops))

    def look(self) -> bool:
        """Cheap enough for several times a second. True if someone has been here since the last."""
        named = self._paths(self.watchlist.only or [_PTYS, *self.watchlist.also])
        files = _statuses(self._consoles + named)
        event_files = [path for path, status in files.items() if _is_event_file(status)]
        terminals = {path: status for path, status in files.items() if path not in event_files}
        keys = self._terminals.look(terminals, time.time())
        keys += self._look_at_devices(event_files) + self._look_at_hints()
        was_blind, self._problem = self._problem, self._why_blind(has_terminals=bool(terminals))
        if was_blind or self._problem:
            keys.append(_AT_CONSOLE_NOW)
        working = {
            "terminals": terminals or not self.watchlist.only,
            "input devices": self._events or self._can_open_any_device(),
            "interrupts": self._interrupts is not None,
            "logind": self._hints.by_session,
        }
        self._sources = [source for source, works in working.items() if works]
        return self._note(keys)

    def close(self) -> None:
        self._terminals.close()
        self._events.close()
        self._hints.follow(())

    def _look_at_devices(self, named: list[str]) -> list[Key]:
        before, self._plugged_in = self._plugged_in, self._devices()
        touched = self._events.look([*named, *(device.path for device in self._plugged_in if device.path)])
        touched |= not set(self._plugged_in) <= set(before)  # somebody plugged it in
        counted, self._interrupts = self._interrupts, None
        if any(device.is_ps2 and device.path not in self._events for device in self._plugged_in):
            self._interrupts = ps2_interrupts(self._root)
            touched |= counted not in (None, self._interrupts)
        return [_AT_CONSOLE_NOW] if touched else []

    def _look_at_hints(self) -> list[Key]:
        return [
            Key(max(time.time() - hint.since, 0) if hint.idle else 0, at_console=session in self._desktops)
            for session, hint in self._hints.by_session.items()
        ]

    def _note(self, keys: Iterable[Key]) -> bool:
        now, before = uptime(), self._keyboard_at
        for key in keys:
            self._keyboard_at = max(self._keyboard_at, now - key.age)
            if key.at_console:
                self._console_at = max(self._console_at, now - key.age)
        return self._keyboard_at > before + 0.01  # a hint that stands still wavers with the two clocks

    def _why_blind(self, has_terminals: bool) -> str:
        if self.watchlist.only:
            if has_terminals or self._events:
                return ""
            refusals = "; ".join(f"{path}: {why}" for path, why in self._events.refusals.items())
            why = refusals or f"there is no {' or '.join(self.watchlist.only)}"
            return f"Nothing that the setting KEYBOARD_DEVICES names can be watched: {why}."
        hinted = self._desktops and all(session in self._hints.by_session for session in self._desktops)
        if not self._has_desktop or self._sees_the_seat() or hinted:
            return ""
        if unseen := self._unseen():
            why = self._events.refusals.get(unseen[0].path, "the kernel's module evdev is not loaded")
            lack = f"{unseen[0].name} cannot be watched ({why})"
        else:
            lack = "no keyboard or mouse can be watched"
        remedy = "" if os.geteuid() == 0 else " Run the daemons as root, or as a member of the group input."
        return f"A desktop is open, but {lack}, and the desktop has given logind no idle hint.{remedy}"

    def _sees_the_seat(self) -> bool:
        return not self._unseen() and bool(self._plugged_in or self._events or self._can_open_any_device())

    def _unseen(self) -> list[Device]:
        return [
            device
            for device in self._plugged_in
            if device.path not in self._events and not (device.is_ps2 and self._interrupts is not None)
        ]

    def _can_open_any_device(self) -> bool:
        """A wireless keyboard is not there while it sleeps, but will be seen when it wakes."""
        is_able = os.geteuid() == 0 and not self.watchlist.only and not self._plugged_in
        return is_able and (self._root / "dev/input").is_dir()

    def _devices(self) -> list[Device]:
        return [] if self.watchlist.only else keyboards_and_mice(self._root)

    def _shows_a_display(self) -> bool:
        """With no keyboard or mouse at all, it is a virtual one."""
        return bool(self._devices()) and any(glob.glob(sign, root_dir=self._root) for sign in _DISPLAYS)

    def _paths(self, names: Iterable[str]) -> list[str]:
        folder = glob.escape(str(self._root / "dev"))
        return [path for name in names for path in glob.glob(os.path.join(folder, name))]


def _statuses(paths: Iterable[str]) -> dict[str, os.stat_result]:
    found = {}
    for path in paths:
        with suppress(OSError):
            found[path] = os.stat(path)
    return found


def _is_event_file(status: os.stat_result) -> bool:
    return stat.S_ISCHR(status.st_mode) and os.major(status.st_rdev) == INPUT_MAJOR
