"""A program's standard streams. They pass through us, so that it can go on with others than it began with."""

from __future__ import annotations

import fcntl
import os
import select
import stat
import termios
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypedDict

_TERMINAL, _PIPE = "terminal", "pipe"
_FILE = "file"  # an input that the program opens itself, so that its place in it is saved
_AS_STDOUT = "stdout"  # `2>&1`: through one pipe, the two keep their order
_CHUNK = 1 << 16
_INPUT_MODES, _OUTPUT_MODES, _LOCAL_MODES, _KEYS = 0, 1, 3, 6  # places in what `tcgetattr` returns


class Saved(TypedDict):
    kinds: list[str]
    names: list[str]  # by which CRIU knows them
    unread: str  # input that was taken for the program, in Latin-1
    input_has_ended: bool
    modes: list[Any]  # of its terminal, as `tcgetattr` gives them but for the special keys


def _kinds_of_ours() -> list[str]:
    kinds = [_TERMINAL if os.isatty(number) else _PIPE for number in range(3)]
    mode = os.fstat(0).st_mode
    if kinds[0] == _PIPE and (stat.S_ISREG(mode) or stat.S_ISCHR(mode)) and os.access(_input_path(), os.R_OK):
        kinds[0] = _FILE
    if kinds[2] == _PIPE and os.path.sameopenfile(1, 2):
        kinds[2] = _AS_STDOUT
    return kinds


def _input_path() -> str:
    return os.readlink("/proc/self/fd/0")


class Streams:
    def __init__(self, saved: Saved | None = None) -> None:
        self._saved = saved
        self._kinds = saved["kinds"] if saved else _kinds_of_ours()
        self._unread = saved["unread"].encode("latin-1") if saved else b""
        self._input_has_ended = bool(saved and saved["input_has_ended"])
        self._input_file = ("", 0)
        self._theirs: dict[int, int] = {}  # the program's ends, by the number of the stream
        self._outputs: dict[int, int] = {}  # our ends, and which of our own streams each is copied to
        self._input: int | None = None
        self._terminal: int | None = None
        if _TERMINAL in self._kinds:
            self._open_terminal()
        for number, kind in enumerate(self._kinds):
            if kind == _PIPE and number:
                ours, self._theirs[number] = os.pipe()
                self._outputs[ours] = number
            elif kind == _PIPE:
                self._theirs[number], self._input = os.pipe()
            elif kind == _AS_STDOUT:
                self._theirs[number] = self._theirs[1]
            elif kind == _FILE and not saved:
                self._input_file = _input_path(), os.lseek(0, 0, os.SEEK_CUR)
        for end in (*self._outputs, self._input):
            if end is not None:
                os.set_blocking(end, False)

    def _open_terminal(self) -> None:
        ours, theirs = os.openpty()
        self._terminal = theirs
        self._theirs = {number: theirs for number, kind in enumerate(self._kinds) if kind == _TERMINAL}
        self._outputs[ours] = 1 if 1 in self._theirs else 2
        self._input = ours if 0 in self._theirs else None
        modes = termios.tcgetattr(theirs)
        modes[_OUTPUT_MODES] &= ~termios.OPOST  # the real terminal adds the carriage returns
        if self._saved:
            modes[:_KEYS] = self._saved["modes"]
        termios.tcsetattr(theirs, termios.TCSANOW, modes)
        self.copy_size()

    def copy_size(self) -> None:
        real = next(filter(os.isatty, range(3)), None)
        if self._terminal and real is not None:
            fcntl.ioctl(self._terminal, termios.TIOCSWINSZ, fcntl.ioctl(real, termios.TIOCGWINSZ, bytes(8)))

    @property
    def descriptors(self) -> list[int]:
        """Those that must be open in the cell."""
        return sorted(set(self._theirs.values()))

    def for_program(self) -> list[int]:
        """To be called in the cell."""
        path, offset = self._input_file
        if path:
            self._theirs[0] = os.open(path, os.O_RDONLY)
            os.lseek(self._theirs[0], offset, os.SEEK_SET)
        return [self._theirs[number] for number in range(3)]

    # CRIU

    def _names(self) -> list[str]:
        return [_name(self._theirs[number]) if number in self._theirs else "" for number in range(3)]

    def dump_options(self) -> list[str]:
        return ["--external", _name(self._terminal)] if self._terminal else []

    def restore_options(self) -> list[str]:
        assert self._saved
        pairs = {f"fd[{theirs}]:{self._saved['names'][number]}" for number, theirs in self._theirs.items()}
        return [word for pair in sorted(pairs) for word in ("--inherit-fd", pair)]

    def save(self) -> Saved:
        """While the program is stopped. Its output is passed on, and input that it has not read is kept."""
        self.drain()
        if self._kinds[0] == _PIPE:
            self._take_back_input()
        return Saved(
            kinds=self._kinds,
            names=self._names(),
            unread=self._unread.decode("latin-1"),
            input_has_ended=self._input_has_ended and self._kinds[0] == _PIPE,
            modes=termios.tcgetattr(self._terminal)[:_KEYS] if self._terminal else [],
        )

    def _take_back_input(self) -> None:
        pipe = self._theirs[0]
        waiting = os.read(pipe, 1 << 20) if select.select([pipe], [], [], 0)[0] else b""
        self._unread = waiting + self._unread
        if self._input is None:  # a reader of a pipe can open it for writing again
            self._input = os.open(f"/proc/self/fd/{pipe}", os.O_WRONLY | os.O_NONBLOCK)

    # Passing bytes on

    def relay(self, others: Sequence[int]) -> Collection[int]:
        """Waits until something can be passed on, or one of the others is readable. Returns those."""
        self._end_input()
        wants_input = self._input is not None and not (self._unread or self._input_has_ended)
        sources = [*others, *self._outputs, *([0] if wants_input and not _is_behind() else [])]
        sinks = [self._input] if self._unread and self._input is not None else []
        readable, writable, _ = select.select(sources, sinks, [])
        for sink in writable:
            with suppress(BlockingIOError):
                self._unread = self._unread[os.write(sink, self._unread) :]
        if 0 in readable:
            self._read_input()
        for source in self._outputs.keys() & readable:
            self._pass_on(source)
        return set(others).intersection(readable)

    def drain(self) -> None:
        for source in list(self._outputs):
            while self._pass_on(source):
                pass

    def _read_input(self) -> None:
        with suppress(OSError):  # as under nohup, or once the terminal has hung up
            self._unread = os.read(0, _CHUNK)
        self._input_has_ended = not self._unread
        if self._input_has_ended and self._kinds[0] == _TERMINAL:
            self._unread = b"\x04\x04"  # Ctrl-D. The first may only end a line

    def _end_input(self) -> None:
        if self._input_has_ended and not self._unread and self._input is not None and self._kinds[0] == _PIPE:
            os.close(self._input)
            self._input = None

    def _pass_on(self, source: int) -> bool:
        try:
            data = os.read(source, _CHUNK)
        except BlockingIOError:
            return False
        try:
            while data:
                select.select([], [self._outputs[source]], [])
                data = data[os.write(self._outputs[source], data) :]
        except OSError:  # nobody is reading, and so the program must find
            del self._outputs[source]
            os.close(source)
            self._input = None if self._input == source else self._input
            return False
        return True

    @contextmanager
    def keys_passed_on(self) -> Iterator[None]:
        """The program's terminal edits and echoes. Ctrl-C and Ctrl-Z still come to us as signals."""
        if self._kinds[0] != _TERMINAL or not os.isatty(0) or _is_behind():
            yield
            return
        usual, raw = termios.tcgetattr(0), termios.tcgetattr(0)
        raw[_INPUT_MODES] &= ~termios.ICRNL
        raw[_LOCAL_MODES] &= ~(termios.ICANON | termios.ECHO | termios.IEXTEN)
        raw[_LOCAL_MODES] |= termios.NOFLSH  # else Ctrl-Z would drop output that is on its way
        raw[_KEYS][termios.VMIN], raw[_KEYS][termios.VTIME] = 1, 0
        termios.tcsetattr(0, termios.TCSANOW, raw)
        try:
            yield
        finally:
            with suppress(termios.error):
                termios.tcsetattr(0, termios.TCSADRAIN, usual)


def _is_behind() -> bool:
    """A job that the shell runs with `&` is stopped if it reads the terminal."""
    try:
        return os.tcgetpgrp(0) != os.getpgrp()
    except OSError:
        return False


def _name(descriptor: int) -> str:
    found = os.fstat(descriptor)
    if stat.S_ISFIFO(found.st_mode):
        return f"pipe:[{found.st_ino}]"
    return f"tty[{found.st_rdev:x}:{found.st_dev:x}]"
