"""The starter's blocking end of its link to the startd."""

from __future__ import annotations

import os
import select
import signal
import socket
import struct
from collections import deque
from collections.abc import Iterator
from itertools import count

from roostd.shell.clock import Deadline, this_moment
from roostd.wire.framing import SOCKET_READ_BYTES, Decoder, Message, encode

_SENDING_TIMEOUT = struct.pack("ll", 0, 250_000)  # seconds and microseconds


class Hangup(BaseException):
    """The startd is gone, or has dismissed us."""


class Channel:
    def __init__(self) -> None:
        self._socket = socket.socket(fileno=os.dup(0))
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, _SENDING_TIMEOUT)
        self.lease: Deadline = this_moment(counting_sleep=True)  # of the latest run
        self._decoder = Decoder()
        self._inbox: deque[Message] = deque()
        self._request_ids = count(1)
        self._signals, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)

    def send(self, message: Message) -> None:
        """A startd that has stopped reading must not keep us from ending a job with its lease."""
        rest = memoryview(encode(message))
        while rest:
            try:
                rest = rest[self._socket.send(rest) :]
            except BlockingIOError:
                if self.lease.left() <= 0:
                    raise Hangup from None
            except OSError:
                raise Hangup from None

    def ask(self, op: str, **arguments: object) -> int:
        """Returns the number that its answer will have."""
        request = next(self._request_ids)
        self.send({"_op": op, "_id": request, **arguments})
        return request

    def receive(self, timeout: float | None, *others: int) -> Iterator[Message]:
        """Returns early, perhaps with nothing, when a child ends or one of the `others` can be read.

        What the caller does not take stays for the next call.
        """
        self._inbox += self._read(0 if self._inbox else timeout, others)
        while self._inbox:
            yield self._inbox.popleft()

    def _read(self, timeout: float | None, others: tuple[int, ...]) -> list[Message]:
        ready, _, _ = select.select([self._socket.fileno(), self._signals, *others], [], [], timeout)
        if self._signals in ready and set(os.read(self._signals, 4096)) - {signal.SIGCHLD, signal.SIGHUP}:
            raise Hangup
        if self._socket.fileno() not in ready:
            return []
        try:
            received = self._socket.recv(SOCKET_READ_BYTES)
        except OSError:
            received = b""
        if not received:
            raise Hangup
        return self._decoder.feed(received)
