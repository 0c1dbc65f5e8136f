"""This process's terminal: questions for the person at it, and its modes."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from roost.display import safe
from roost.pools.ssh.threads import write_all

if sys.platform != "win32":
    import termios
    import tty

_TERMINAL = "/dev/tty"
_LOCAL_MODES = 3  # in the list that termios gives


class Asker:
    """Asks on the terminal itself, so that stdin and stdout may be pipes."""

    def __init__(self) -> None:
        self._echo_is_off = False

    @property
    def can_ask(self) -> bool:
        """Not in the background, and not while a full-screen program such as the console has the keyboard."""
        try:
            with _terminal() as terminal:
                by_lines = termios.tcgetattr(terminal)[_LOCAL_MODES] & termios.ICANON
                return bool(by_lines) and os.tcgetpgrp(terminal) == os.getpgrp()
        except OSError:
            return False

    def ask(self, question: str, *, secret: bool = False) -> str:
        """The line typed, which is empty at Ctrl-D. The question may be a server's words."""
        with _terminal() as terminal:
            if secret:
                self._echo_is_off = True
                _set_echo(terminal, False)
            try:
                write_all(terminal, "\n".join(map(safe, question.split("\n"))).encode())
                return os.read(terminal, 4096).decode(errors="replace").removesuffix("\n")
            finally:
                self.restore_echo()

    def restore_echo(self) -> None:
        """Also for whoever gives up on a question that another thread is asking."""
        if self._echo_is_off:
            self._echo_is_off = False
            with suppress(OSError, termios.error), _terminal() as terminal:
                _set_echo(terminal, True)
                write_all(terminal, b"\n")


@contextmanager
def raw_input_mode() -> Iterator[None]:
    """If stdin is a terminal, every byte typed reaches us as it is, with no echo."""
    if not os.isatty(0):
        yield
        return
    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        with suppress(termios.error):  # it may have hung up
            termios.tcsetattr(0, termios.TCSANOW, before)


@contextmanager
def _terminal() -> Iterator[int]:
    descriptor = os.open(_TERMINAL, os.O_RDWR)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _set_echo(terminal: int, on: bool) -> None:
    modes = termios.tcgetattr(terminal)
    modes[_LOCAL_MODES] = modes[_LOCAL_MODES] & ~termios.ECHO | (termios.ECHO if on else 0)
    termios.tcsetattr(terminal, termios.TCSANOW, modes)
