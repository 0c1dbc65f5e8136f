"""Starting `roost bridge` on the host, and passing bytes to and from it."""

from __future__ import annotations

import shlex
import socket
from collections.abc import Callable
from contextlib import suppress

from paramiko import Channel

from roost.pools.ssh import greeting
from roost.pools.ssh.connection import LINK_ERRORS, Connection
from roost.pools.ssh.threads import CHUNK_BYTES, in_background
from roostd.errors import PoolUnavailable, RoostError

_START_SECONDS = 90  # a personal pool may have to start first
_MAX_NOISE = 1 << 16
_NOT_FOUND = 127

# sshd gives a command a bare PATH. The user's shell, which may be csh or fish, sees only one quoted word,
# so this has no single quote, backslash, "!" or line break.
_FIND_AND_RUN = (
    'for r in roost "$HOME/.local/bin/roost"; do command -v "$r" >/dev/null && exec "$r" "$@"; done; '
    'r=$(echo "echo; which roost || command -v roost" | "${SHELL:-sh}" -l 2>/dev/null '
    '| grep "^/.*/roost$" | tail -n 1); '
    f'test -x "$r" && exec "$r" "$@"; exit {_NOT_FOUND}'
)


def start(connection: Connection, channel: Channel, *arguments: str) -> greeting.Greeting:
    """Runs the bridge on a new channel and reads its greeting."""
    name = connection.host.name
    channel.exec_command(f"sh -c '{_FIND_AND_RUN}' sh bridge {shlex.join(arguments)}")
    channel.settimeout(_START_SECONDS)
    try:
        noise = _read_until(channel, greeting.MARK)
        line = _read_until(channel, b"\n") if noise.endswith(greeting.MARK) else b""
    except TimeoutError:
        raise PoolUnavailable(
            f"Roost on {name} did not answer in {_START_SECONDS} s. "
            f"Check that `ssh {name} roost q` works and that no start-up file of your shell waits for input."
        ) from None
    if len(noise) == _MAX_NOISE:
        raise RoostError(f"Your shell's start-up files on {name} print too much. Silence them for commands.")
    if not line:
        raise _did_not_start(connection, channel, noise)
    channel.settimeout(None)
    return greeting.decode(line, name)


def _read_until(channel: Channel, end: bytes) -> bytes:
    """A byte at a time, since what follows is the daemon's."""
    heard = bytearray()
    while not heard.endswith(end) and len(heard) < _MAX_NOISE and (byte := channel.recv(1)):
        heard += byte
    return bytes(heard)


def _did_not_start(connection: Connection, channel: Channel, stdout: bytes) -> RoostError:
    name, status = connection.host.name, channel.recv_exit_status()
    if not connection.alive:
        return connection.failure()
    if status == _NOT_FOUND:
        return RoostError(
            f"Roost is not installed on {name}: there is no `roost` on {connection.host.user}'s PATH "
            "or in ~/.local/bin. Install it there, or link it into ~/.local/bin."
        )
    words = (channel.recv_stderr(_MAX_NOISE) or stdout).decode(errors="replace").strip().splitlines()
    last = f" Its last words: {words[-1]}" if words else ""
    return RoostError(f"`roost bridge` did not start on {name} (exit status {status}).{last}")


def copy(read: Callable[[int], bytes], write: Callable[[bytes], object]) -> None:
    """Until either side ends."""
    with suppress(*LINK_ERRORS):
        while data := read(CHUNK_BYTES):
            write(data)


def relay(channel: Channel, local: socket.socket, on_end: Callable[[], None]) -> None:
    """Joins a channel to a socket, which an event loop can wait on, until either ends. Then closes both."""

    def send() -> None:
        copy(local.recv, channel.sendall)
        with suppress(*LINK_ERRORS):
            channel.close()

    with local:
        sending = in_background(send)
        copy(channel.recv, local.sendall)
        on_end()
        with suppress(OSError):
            local.shutdown(socket.SHUT_RDWR)
        sending.result()
