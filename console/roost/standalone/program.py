"""A program in a cell, and the signals that freeze it."""

from __future__ import annotations

import os
import shlex
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from roost.files import replacing
from roost.standalone.streams import Streams
from roostd.ckpt import archive
from roostd.errors import RoostError
from roostd.freezer import probe
from roostd.freezer.cell import Cell
from roostd.lang.units import format_size
from roostd.shell import processes
from roostd.shell.files import remove_tree
from roostd.wire.framing import Message

_FREEZE, _SAVE_AND_GO_ON = signal.SIGTSTP, signal.SIGUSR2
_PASSED_ON = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGWINCH)

Tell = Callable[[str], None]


def run(command: Sequence[str], program: str, image: Path, criu: str, tell: Tell) -> int:
    """Returns the program's exit status, or 0 if it was frozen."""
    with _signals() as signals, _cell(criu, after_trial=True) as cell:
        streams = Streams()

        def start() -> Message:
            try:
                return {
                    "pid": processes.spawn_leader(list(command), os.environ, streams.for_program(), program)
                }
            except OSError as error:
                return {"error": f"{command[0]}: {error.strerror}"}

        cell.start(start, streams.descriptors)
        tell(f"Ctrl-Z freezes it into {image}.")
        return _Watch(cell, streams, list(command), image, tell).to_the_end(signals)


def resume(image: Path, criu: str, tell: Tell) -> int:
    with _signals() as signals, _cell(criu, after_trial=False) as cell:
        try:
            _check(archive.read_header(str(image)))
            header = archive.unpack(str(image), cell.sections)
            streams = Streams(header.notes["streams"])
            cell.restore(header.notes["frozen"], streams.restore_options(), streams.descriptors)
        except RoostError as error:
            raise RoostError(f"Cannot go on from {image}: {error}.") from None
        cell.go_on()
        return _Watch(cell, streams, header.command, image, tell).to_the_end(signals)


def _check(header: archive.Header) -> None:
    if header.kind != archive.STANDALONE:
        raise RoostError("it is the image of a pool's job, and only that pool can resume it")
    if header.platform != (here := probe.platform()):
        raise RoostError(f"it was taken on {header.platform}, and this is {here}")


class _Watch:
    def __init__(self, cell: Cell, streams: Streams, command: list[str], image: Path, tell: Tell) -> None:
        self._cell, self._streams = cell, streams
        self._command, self._image, self._tell = command, image, tell

    def to_the_end(self, signals: int) -> int:
        cell = self._cell
        with self._streams.keys_passed_on():
            while cell.wait_status is None and cell.news():
                ready = self._streams.relay([signals, *cell.news()])
                cell.poll()
                for number in os.read(signals, 64) if signals in ready and cell.wait_status is None else b"":
                    if number == _FREEZE and self._save():
                        self._tell(f"To go on: roost checkpoint resume {shlex.quote(str(self._image))}")
                        return 0
                    self._take(number)
            self._streams.drain()
        code = os.waitstatus_to_exitcode(signal.SIGKILL if cell.wait_status is None else cell.wait_status)
        return code if code >= 0 else 128 - code

    def _take(self, number: int) -> None:
        if number == signal.SIGWINCH:
            self._streams.copy_size()
        if number in _PASSED_ON:
            processes.send(self._cell.members(), number)
            return
        if number == _SAVE_AND_GO_ON:
            self._save()
        self._cell.go_on()

    def _save(self) -> bool:
        """Leaves the program stopped."""
        try:
            self._cell.stop()
            notes = {"streams": self._streams.save(), "frozen": self._cell.dump(self._streams.dump_options())}
            header = archive.Header(archive.STANDALONE, probe.platform(), time.time(), self._command, notes)
            with replacing(self._image) as file:
                self._cell.pack(archive.Writer(file, header))
        except (OSError, RoostError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            self._tell(f"\nIt was not saved in {self._image}, and runs on: {cause}.")
            return False
        self._tell(f"\nSaved in {self._image} ({format_size(self._image.stat().st_size)}).")
        return True


@contextmanager
def _signals() -> Iterator[int]:
    """Yields a pipe that gets the number of each."""
    numbers, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (_FREEZE, _SAVE_AND_GO_ON, *_PASSED_ON):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as nohup leaves SIGHUP
            signal.signal(number, lambda *_: None)
    yield numbers


@contextmanager
def _cell(criu: str, after_trial: bool) -> Iterator[Cell]:
    processes.adopt_orphans()
    folder = tempfile.mkdtemp(prefix="roost-")
    try:
        if after_trial:
            _try(criu, folder)
        cell = Cell(criu, os.path.join(folder, "cell"), sandbox=None)
        try:
            yield cell
        finally:
            cell.close()
            with suppress(ChildProcessError):
                while True:
                    os.wait()
    finally:
        remove_tree(folder)


def _try(criu: str, folder: str) -> None:
    """Better to hear it now than at Ctrl-Z, hours later."""
    try:
        probe.round_trip(criu, folder)
    except RoostError as error:
        raise RoostError(f"Programs cannot be frozen here. A trial with {criu} failed: {error}.") from None
