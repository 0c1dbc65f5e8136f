"""The starter's blocking end of its link to the startd."""

from __future__ import annotations

import os
import select
import signal
import socket

from roostd.wire.framing import Decoder, Message, encode


class Hangup(BaseException):
    """The startd is gone, or has dismissed us."""


class Channel:
    def __init__(self) -> None:
        self._socket = socket.socket(fileno=os.dup(0))
        self._decoder = Decoder()
        self._signals, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)

    def send(self, message: Message) -> None:
        try:
            self._socket.sendall(encode(message))
        except OSError:
            raise Hangup from None

    def receive(self, timeout: float | None) -> list[Message]:
        """Returns early, perhaps with nothing, when a child ends."""
        ready, _, _ = select.select([self._socket.fileno(), self._signals], [], [], timeout)
        if self._signals in ready and set(os.read(self._signals, 4096)) - {signal.SIGCHLD, signal.SIGHUP}:
            raise Hangup
        if self._socket.fileno() not in ready:
            return []
        try:
            received = self._socket.recv(1 << 18)
        except OSError:
            received = b""
        if not received:
            raise Hangup
        return self._decoder.feed(received)
