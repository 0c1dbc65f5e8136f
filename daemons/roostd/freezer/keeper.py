"""The first process in a cell. It starts the program and CRIU, and collects the dead.

When it ends, the kernel kills all that is left in the cell. It ends as soon as its link closes.
"""

from __future__ import annotations

import os
import select
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

from roostd.freezer import walls
from roostd.shell import powers
from roostd.wire.framing import Decoder, Message, encode

# Lower numbers are left to the CRIU that will restore the program. The kernel never reuses them.
FIRST_PID = 300
LOG = "criu.log"

Start = Callable[[], Message]  # its answer has the program's `pid`, if it was started


class Keeper:
    def __init__(self, link: socket.socket, work: int, start: Start) -> None:
        self._link, self._work, self._start = link, work, start
        self._leader = self._criu = 0

    def serve(self) -> None:
        deaths, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        decoder = Decoder()
        with suppress(ConnectionError):
            while self._reap() or not self._leader:
                ready, _, _ = select.select([self._link.fileno(), deaths], [], [])
                if deaths in ready:
                    os.read(deaths, 4096)
                if self._link.fileno() in ready:
                    if not (received := self._link.recv(1 << 16)):
                        break
                    for order in decoder.feed(received):
                        self._obey(order)
        self._kill_all()

    def _obey(self, order: Message) -> None:
        match order:
            case {"start": True}:
                _keep_low_pids_free()
                answer = self._start()
                self._leader = answer.get("pid", 0)
                self._send(answer=answer)
            case {"criu": argv, "leader": leader, "descriptors": descriptors}:
                self._leader, self._criu = leader, self._spawn_criu(argv, descriptors)

    def _spawn_criu(self, argv: list[str], descriptors: list[int]) -> int:
        """As the program's own user, since root would need further powers to dump another."""
        if pid := os.fork():
            return pid
        try:
            os.fchdir(self._work)
            log = os.open(LOG, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o600)
            for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (log, 1), (log, 2)):
                os.dup2(source, target)
            for descriptor in descriptors:
                os.set_inheritable(descriptor, True)
            if os.geteuid():
                powers.hold([powers.Power.CHECKPOINT_RESTORE], in_use=True, bequeathed=True)
            os.execve(argv[0], argv, {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "XDG_RUNTIME_DIR": "/run"})
        except OSError as error:
            os.write(2, os.fsencode(f"Error (exec): {argv[0]}: {error.strerror}\n"))
        finally:
            os._exit(1)

    def _reap(self) -> bool:
        """False once there is nobody left."""
        while True:
            try:
                pid, wait_status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if not pid:
                return True
            if pid == self._criu:
                _keep_low_pids_free()
                self._send(answer={"wait_status": wait_status, "clocks": walls.read_clocks()})
            elif pid == self._leader:
                self._send(ended=wait_status)

    def _send(self, **news: object) -> None:
        self._link.sendall(encode(news))

    def _kill_all(self) -> None:
        """The kernel would too, but then their CPU time would be counted for nobody."""
        if os.getpid() != 1:
            raise RuntimeError("the keeper is outside a cell, where -1 would mean every process")
        with suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                os.wait()


def _keep_low_pids_free() -> None:
    with open("/proc/sys/kernel/ns_last_pid", "r+b", buffering=0) as file:
        if int(file.read()) < FIRST_PID - 1:
            os.pwrite(file.fileno(), b"%d" % (FIRST_PID - 1), 0)
