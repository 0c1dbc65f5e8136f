"""A program in namespaces of its own, from where it can be dumped into an image or restored from one."""

from __future__ import annotations

import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn, TypedDict

from roostd.ckpt.archive import Writer
from roostd.errors import RoostError
from roostd.freezer import criu, walls
from roostd.freezer.keeper import LOG, Keeper, Start
from roostd.shell import processes
from roostd.shell.files import read_chunk, remove_tree
from roostd.wire.framing import Decoder, Message, encode

_SHARED_MEMORY, _SANDBOX = "shm", "sandbox"  # with `criu.STATE`, the sections of an image
_STOPPING_SECONDS = 10.0
_AT_REST = (b"T", b"Z", b"")  # stopped, dead or gone
_FAILED = 70


class Frozen(TypedDict):
    """What an image must hold beside its files."""

    leader: int
    clocks: list[int]


def _until_readable(descriptor: int) -> None:
    select.select([descriptor], [], [])


class Cell:
    """Its maker must be a subreaper with one thread. A program with no `sandbox` keeps the network."""

    def __init__(
        self, criu_path: str, work: str, sandbox: str | None, wait: Callable[[int], None] = _until_readable
    ) -> None:
        self.keeper = 0  # its pid, out here
        self.wait_status: int | None = None  # the program's
        self.is_busy = False  # CRIU is at work, and must not be taken for the program
        self.sections = {name: os.path.join(work, name) for name in (criu.STATE, _SHARED_MEMORY)}
        for folder in (work, *self.sections.values()):
            os.mkdir(folder, 0o700)
        if sandbox is not None:
            self.sections[_SANDBOX] = sandbox
        self._criu, self._work, self._wait = criu_path, work, wait
        self._link, self._keepers_end = socket.socketpair()
        self._decoder = Decoder()
        self._answer: Message | None = None
        self._is_gone = False
        self._leader = 0

    def news(self) -> list[int]:
        """What becomes readable when there is something to `poll`. Nothing, once the keeper has gone."""
        return [] if self._is_gone else [self._link.fileno()]

    def start(self, start: Start, descriptors: Sequence[int] = ()) -> Message:
        """Calls `start` inside the cell, where only these of our descriptors are open."""
        self._open(start, (), descriptors)
        answer = self._ask({"start": True})
        self._leader = answer.get("pid", 0)
        return answer

    def restore(self, frozen: Frozen, options: Sequence[str] = (), descriptors: Sequence[int] = ()) -> None:
        """From the `sections`, into which its image has been unpacked. The program is left stopped."""
        self._leader = frozen["leader"]
        self._open(dict, frozen["clocks"], descriptors)
        self._run_criu([*criu.restoring(self._criu), *options], descriptors)
        self._empty_state()

    def dump(self, options: Sequence[str] = ()) -> Frozen:
        """Stops the program, and leaves it stopped whether or not this works."""
        self.stop()
        self._empty_state()
        if len(processes.child_finder()(self.keeper)) > 1:
            raise RoostError("it has left a process in the background whose parent has ended")
        answer = self._run_criu([*criu.dumping(self._criu, self._leader), *options])
        criu.forget_sizes_of_outputs(self.sections[criu.STATE])
        return Frozen(leader=self._leader, clocks=answer["clocks"])

    def pack(self, image: Writer, then: Callable[[], None] = lambda: None) -> None:
        """After a dump. Calls `then` as soon as the program's own files are saved, and it may go on."""
        try:
            for name, folder in self.sections.items():
                if name != criu.STATE:
                    try:
                        image.add(name, folder)
                    finally:
                        _remove_spare_links(folder)
            then()
            image.add(criu.STATE, self.sections[criu.STATE])
            image.finish()
        finally:
            self._empty_state()

    def members(self) -> list[int]:
        return processes.descendants(self.keeper) if self.keeper else []

    def stop(self) -> None:
        """Returns when the kernel has stopped them all, or it is clear that one is stuck."""
        deadline = time.monotonic() + _STOPPING_SECONDS
        while time.monotonic() < deadline:
            processes.freeze(lambda: [pid for pid in self.members() if _state(pid) not in _AT_REST])
            time.sleep(0.002)
            states = {pid: _state(pid) for pid in self.members()}
            # CRIU fails on one that was told to stop twice. SIGCONT takes both orders back.
            twice = [pid for pid, state in states.items() if state == b"T" and _is_told_to_stop(pid)]
            if not twice and all(state in _AT_REST for state in states.values()):
                return
            # One that is in `vfork` cannot stop until its child has got further.
            waiting = [pid for pid, state in states.items() if state == b"D"]
            processes.send(twice + processes.descendants(*waiting), signal.SIGCONT)
            time.sleep(0.002)

    def go_on(self) -> None:
        processes.send(reversed(self.members()), signal.SIGCONT)

    def poll(self) -> None:
        while not self._is_gone:
            try:
                received = self._link.recv(1 << 16, socket.MSG_DONTWAIT)
            except BlockingIOError:
                return
            except OSError:
                received = b""
            self._is_gone = not received
            for news in self._decoder.feed(received):
                self.keeper = news.get("keeper", self.keeper)
                self.wait_status = news.get("ended", self.wait_status)
                self._answer = news.get("answer", self._answer)

    def close(self) -> None:
        """The keeper kills what is left, and ends. It is the caller's to collect."""
        self._is_gone = True
        self._link.close()
        self._keepers_end.close()

    def _open(self, start: Start, clocks: Sequence[int], descriptors: Sequence[int]) -> None:
        if not (builder := os.fork()):
            self._build(start, clocks, descriptors)
        self._keepers_end.close()
        os.waitpid(builder, 0)

    def _build(self, start: Start, clocks: Sequence[int], descriptors: Sequence[int]) -> NoReturn:
        """In a child, since only the child's own child is inside the new namespaces."""
        link, sandbox, status = self._keepers_end, self.sections.get(_SANDBOX), _FAILED
        try:
            _start_afresh(keep=[link.fileno(), *descriptors])
            walls.raise_walls(with_network=sandbox is None, clocks=clocks)
            if keeper := os.fork():
                link.sendall(encode({"keeper": keeper}))
            else:
                work = os.open(self._work, os.O_PATH)
                walls.furnish(self.sections[_SHARED_MEMORY], sandbox)
                Keeper(link, work, start).serve()
            status = 0
        except (OSError, RoostError) as error:
            link.sendall(encode({"answer": {"error": str(error)}}))
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(status)

    def _ask(self, order: Message) -> Message:
        with suppress(OSError):  # a keeper that is gone has left its reason
            self._link.sendall(encode(order))
        self.is_busy = True
        try:
            self.poll()
            while self._answer is None and not self._is_gone:
                self._wait(self._link.fileno())
                self.poll()
        finally:
            self.is_busy = False
        answer, self._answer = self._answer or {"error": "it has ended"}, None
        if "error" in answer:
            raise RoostError(answer["error"])
        return answer

    def _run_criu(self, argv: list[str], descriptors: Sequence[int] = ()) -> Message:
        answer = self._ask({"criu": argv, "leader": self._leader, "descriptors": list(descriptors)})
        if answer["wait_status"]:
            log = read_chunk(os.path.join(self._work, LOG), 0)["data"].decode(errors="replace")
            raise RoostError(criu.explain(log or f"it {processes.describe_exit(answer['wait_status'])}"))
        return answer

    def _empty_state(self) -> None:
        remove_tree(self.sections[criu.STATE])
        os.mkdir(self.sections[criu.STATE], 0o700)


def _start_afresh(keep: Sequence[int]) -> None:
    """Without a handler, the first process of a namespace gets no signal from inside it."""
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor not in (2, nothing, *keep):
            os.dup2(nothing, descriptor, inheritable=False)  # closed, it could be closed again by its object


def _state(pid: int) -> bytes:
    return processes.read_proc(pid, "stat").rpartition(b") ")[2][:1]


def _is_told_to_stop(pid: int) -> bool:
    return processes.has_signal(pid, signal.SIGSTOP, among=(b"SigPnd", b"ShdPnd"))


def _remove_spare_links(top: str) -> None:
    for folder, _, names in os.walk(top):
        for path in (os.path.join(folder, name) for name in names if criu.SPARE_LINK.fullmatch(name)):
            with suppress(OSError):
                os.unlink(path)
