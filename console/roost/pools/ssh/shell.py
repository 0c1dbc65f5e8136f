"""Lending this process's terminal, or its pipes, to a program on the host. Every call here blocks."""

from __future__ import annotations

import json
import os
import select
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from paramiko import Channel

from roost.pools.ssh import bridge, greeting
from roost.pools.ssh.connection import LINK_ERRORS, Connection
from roost.pools.ssh.threads import CHUNK_BYTES, in_background, write_all

_LOOK_UP_SECONDS = 0.05  # how soon the end of the program, or a new window size, is noticed


def on_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


def start(
    connection: Connection, channel: Channel, argv: Sequence[str], cwd: str, env: Mapping[str, str]
) -> None:
    if on_terminal():
        channel.get_pty(os.environ.get("TERM", "dumb"), *os.get_terminal_size(1))
    bridge.start(connection, channel, greeting.TERMINAL)
    # Not on the command line, where every user of the host could read the environment.
    channel.sendall(json.dumps({"argv": list(argv), "cwd": cwd, "env": dict(env)}).encode() + b"\n")


def converse(connection: Connection, channel: Channel) -> int:
    """Returns the program's exit status."""
    typing = in_background(_send_input, channel)
    errors = in_background(bridge.copy, channel.recv_stderr, partial(write_all, 2))
    try:
        while data := channel.recv(CHUNK_BYTES):
            write_all(1, data)
        errors.result()
        status = channel.recv_exit_status()
    finally:
        with suppress(*LINK_ERRORS):
            channel.close()
        typing.result()  # so that it takes no key that is meant for the console
    if status < 0:
        raise connection.failure()
    return status


def _send_input(channel: Channel) -> None:
    with suppress(*LINK_ERRORS):
        size = os.get_terminal_size(1) if on_terminal() else None
        while not channel.closed:
            if size is not None and size != (size := os.get_terminal_size(1)):
                channel.resize_pty(*size)
            if select.select([0], [], [], _LOOK_UP_SECONDS)[0] and not channel.closed:
                if not (data := os.read(0, CHUNK_BYTES)):
                    break
                channel.sendall(data)
    with suppress(*LINK_ERRORS):
        channel.shutdown_write()
