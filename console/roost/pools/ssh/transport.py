"""Reaches a pool's daemons over one SSH connection, with a channel for each."""

from __future__ import annotations

import asyncio
import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path

from paramiko import Channel, PKey

from roost.pools.ssh import bridge, config, shell
from roost.pools.ssh.address import Address
from roost.pools.ssh.connection import LINK_ERRORS, Connection
from roost.pools.ssh.terminal import Asker, raw_input_mode
from roost.pools.ssh.threads import in_background, in_thread
from roost.pools.transport import Transport
from roostd.errors import PoolUnavailable


class SshTransport(Transport):
    def __init__(self, address: Address, ssh_config: Path | None, if_unreachable: str = "") -> None:
        self.address = address
        self._if_unreachable = if_unreachable  # advice
        self.uploads = ""  # the host's folder for uploaded jobs, known once a daemon was reached
        self.new_asker: Callable[[], Asker] = Asker  # for each login
        self._ssh_config = ssh_config
        self._asker = Asker()
        self._unlocked: dict[Path, PKey] = {}
        self._attempt: Future[Connection] | None = None  # shared by all who wait, so a person is asked once
        self._latest: Connection | None = None
        self._served: set[Connection] = set()  # those that have granted a session

    async def connect(self, daemon: str, start: bool) -> tuple[StreamReader, StreamWriter]:
        def start_bridge(connection: Connection, channel: Channel) -> None:
            self.uploads = bridge.start(connection, channel, daemon, *["--start"] * start).uploads

        try:
            return await self.join(start_bridge)
        except PoolUnavailable as error:
            # All who waited for one login share its error.
            if "@" not in daemon and self._if_unreachable not in str(error):
                error.args = (f"{error} {self._if_unreachable}",)
            raise

    async def join(self, begin: Callable[[Connection, Channel], None]) -> tuple[StreamReader, StreamWriter]:
        """The streams of the program that `begin` starts on a new channel."""
        async with self.channel(keep=True) as (connection, channel):
            await in_thread(begin, connection, channel)
            ours, theirs = socket.socketpair()
            reader, writer = await asyncio.open_connection(sock=ours)
        loop = asyncio.get_running_loop()

        def explain_end() -> None:
            if not connection.alive or (channel.closed and not channel.eof_received):
                with suppress(RuntimeError):  # the loop has closed
                    loop.call_soon_threadsafe(reader.set_exception, connection.failure())

        in_background(bridge.relay, channel, theirs, explain_end)
        return reader, writer

    async def run_in_terminal(self, argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> int:
        async with self.channel() as (connection, channel):
            await in_thread(shell.start, connection, channel, argv, cwd, env)
            with raw_input_mode() if shell.on_terminal() else nullcontext():
                return await in_thread(shell.converse, connection, channel)

    async def close(self) -> None:
        attempt, self._attempt = self._attempt, None
        self._asker.restore_echo()
        served, self._served = self._served, set()
        for connection in served:
            await in_thread(connection.close)
        if attempt is None:
            return
        if attempt.done():
            await in_thread(_hang_up, attempt)
        else:
            attempt.add_done_callback(_hang_up)

    @asynccontextmanager
    async def channel(self, *, keep: bool = False) -> AsyncIterator[tuple[Connection, Channel]]:
        """A new session, closed afterwards unless all went well and it is to be kept."""
        connection, channel = await self._session()
        try:
            yield connection, channel
        except BaseException as error:
            in_background(channel.close)
            is_local = isinstance(error, OSError) and connection.alive and error.errno is not None
            if isinstance(error, LINK_ERRORS) and not is_local:
                raise connection.failure(error) from None
            raise
        if not keep:
            in_background(channel.close)

    async def _session(self, *, again: bool = True) -> tuple[Connection, Channel]:
        """A connection may prove to be dead only when it is used. Then a new one is tried."""
        connection = await self._connection()
        try:
            channel = await in_thread(connection.session)
        except LINK_ERRORS as error:
            broken = isinstance(error, EOFError | OSError) or not connection.alive
            if not (again if broken else connection in self._served):
                raise connection.failure(error) from None
        else:
            self._served = {each for each in self._served if each.alive} | {connection}
            return connection, channel
        if broken:
            await in_thread(connection.close)
        elif (last := self._attempt) and last.done() and not last.exception() and last.result() is connection:
            self._attempt = None  # sshd allows ten sessions to a connection, and each queue takes one
        return await self._session(again=not broken)

    async def _connection(self) -> Connection:
        attempt = self._attempt
        if attempt is None or (attempt.done() and (attempt.exception() or not attempt.result().alive)):
            attempt = self._attempt = in_background(self._dial)
        try:
            self._latest = await asyncio.wrap_future(attempt)
        except PoolUnavailable as error:
            error.since = self._latest.last_heard if self._latest else None
            raise
        return self._latest

    def _dial(self) -> Connection:
        self._asker = self.new_asker()
        return Connection(config.resolve(self.address, self._ssh_config), self._asker, self._unlocked)


def _hang_up(attempt: Future[Connection]) -> None:
    if attempt.exception() is None:
        attempt.result().close()
