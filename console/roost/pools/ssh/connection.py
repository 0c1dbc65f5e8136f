"""One SSH connection that is checked, logged in and watched. Every call here blocks."""

from __future__ import annotations

import errno
import logging
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Event
from typing import Any

from paramiko import Channel, ChannelException, PKey, SSHException, Transport

from roost.pools.ssh.config import Host
from roost.pools.ssh.hostkeys import KnownKeys
from roost.pools.ssh.login import Login
from roost.pools.ssh.terminal import Asker
from roost.pools.ssh.threads import in_background
from roostd.errors import PoolUnavailable

# paramiko logs each failure with a traceback, which would reach stderr. We say it in our own words.
logging.getLogger("paramiko").addHandler(logging.NullHandler())

LINK_ERRORS = (SSHException, EOFError, OSError)
_TYPING_SECONDS = 120  # for a ProxyCommand that asks questions of its own


class Connection:
    def __init__(self, host: Host, asker: Asker, unlocked: dict[Path, PKey]) -> None:
        self.host = host
        self._closed = Event()
        self._resources = ExitStack()
        self._proxy_words: Callable[[], str] = str
        may_ask = asker if asker.can_ask and not host.batch else None
        try:
            known = KnownKeys(host)
            if host.jump is not None:
                self._line = _Line(self._through(Connection(host.jump, asker, unlocked)))
            elif host.proxy_command is not None:
                self._line = _Line(self._by_command(host.proxy_command, interactive=may_ask is not None))
            else:
                self._line = _Line(self._directly())
            self._ssh = self._shake_hands(known, patient=bool(host.proxy_command and may_ask))
            known.check(self._ssh.get_remote_server_key(), may_ask)
            Login(self._ssh, host, may_ask, unlocked).run()
        except BaseException as error:
            problem = self._unreachable(error) if isinstance(error, LINK_ERRORS) else error
            self.close()
            raise problem from None
        self._line.patience = host.alive_interval * (host.alive_count + 1)
        in_background(self._keep_alive)

    @property
    def alive(self) -> bool:
        return self._ssh.is_active()

    @property
    def last_heard(self) -> float:
        return self._line.last_heard

    def session(self) -> Channel:
        return self._ssh.open_session()

    def failure(self, error: BaseException | None = None) -> PoolUnavailable:
        """What to tell a person when a channel of this connection fails."""
        name = self.host.name
        if self._line.gave_up:
            return PoolUnavailable(
                f"{name} has not answered for {self._line.patience:g} s: the connection is lost."
            )
        if self.alive and isinstance(error, ChannelException):
            return PoolUnavailable(
                f"{name} refused another SSH session. Its sshd may set MaxSessions too low."
            )
        return PoolUnavailable(f"The connection to {name} was lost.")

    def close(self) -> None:
        self._closed.set()
        with suppress(*LINK_ERRORS):
            self._resources.close()

    def _directly(self) -> socket.socket:
        link = socket.create_connection((self.host.hostname, self.host.port), self.host.connect_timeout)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self._resources.enter_context(link)

    def _through(self, jump: Connection) -> Channel:
        self._resources.callback(jump.close)
        host = self.host
        try:
            return jump._ssh.open_channel(
                "direct-tcpip", (host.hostname, host.port), ("127.0.0.1", 0), timeout=host.connect_timeout
            )
        except LINK_ERRORS as error:
            cause = error.text if isinstance(error, ChannelException) else "no answer"
            raise PoolUnavailable(
                f"Cannot reach {host.name} (port {host.port}) through {jump.host.name}: {cause.lower()}."
            ) from None

    def _by_command(self, command: str, interactive: bool) -> socket.socket:
        ours, theirs = socket.socketpair()
        self._resources.enter_context(ours)
        words = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with theirs:
            proxy = subprocess.Popen(
                f"exec {command}",
                shell=True,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=words,
                start_new_session=not interactive,  # else it could ask over the console's screen
            )
        self._resources.callback(proxy.wait)
        self._resources.callback(proxy.kill)

        def last_words() -> str:
            words.seek(0)
            return words.read()[-500:].decode(errors="replace").strip()

        self._proxy_words = last_words
        return ours

    def _shake_hands(self, known: KnownKeys, patient: bool) -> Transport:
        ssh = Transport(self._line)  # type: ignore[arg-type]
        self._resources.callback(ssh.close)
        options = ssh.get_security_options()
        options.key_types = known.prefer(options.key_types)
        seconds = max(self.host.connect_timeout, _TYPING_SECONDS * patient)
        ssh.banner_timeout = ssh.handshake_timeout = seconds + 1
        settled = Event()
        ssh.start_client(settled)
        if not settled.wait(seconds):
            raise TimeoutError
        if not ssh.is_active():
            raise ssh.get_exception() or EOFError
        return ssh

    def _unreachable(self, error: BaseException) -> PoolUnavailable:
        host = self.host
        if words := self._proxy_words():
            cause = f"its ProxyCommand said: {words}"
        elif isinstance(error, socket.gaierror):
            cause = "no host has that name. Check its spelling and your SSH configuration."
        elif isinstance(error, TimeoutError):
            cause = f"no answer in {host.connect_timeout:g} s. Check that it is up and on your network."
        elif getattr(error, "errno", None) in (errno.EHOSTUNREACH, errno.ENETUNREACH):
            cause = "no route leads to it. Check that it is up and on your network."
        elif isinstance(error, ConnectionRefusedError):
            cause = "connection refused. Check that sshd runs there, on that port."
        elif isinstance(error, EOFError) or "protocol banner" in str(error):
            cause = "it hung up, or what answers there is not an SSH server."
        else:
            cause = f"{getattr(error, 'strerror', None) or error}."
        where = host.name if host.name == host.hostname else f"{host.name} at {host.hostname}"
        return PoolUnavailable(f"Cannot reach {where} (port {host.port}): {cause}")

    def _keep_alive(self) -> None:
        """Makes a living host speak, so that silence means death."""
        with suppress(*LINK_ERRORS):
            while not self._closed.wait(self.host.alive_interval) and self.alive:
                self._ssh.global_request("keepalive@openssh.com", wait=True)
        self.close()


class _Line:
    """The socket under a connection. It ends the connection after `patience` seconds of silence."""

    def __init__(self, link: socket.socket | Channel) -> None:
        self._link = link
        self._silence = 0.0
        self.patience = float("inf")
        self.last_heard = time.time()

    @property
    def gave_up(self) -> bool:
        return self._silence > self.patience

    def recv(self, size: int) -> bytes:
        try:
            data = self._link.recv(size)
        except TimeoutError:
            # Waits are added up, rather than the clock read, so that time spent under Ctrl-Z does not count.
            self._silence += self._link.gettimeout() or 0
            if self.gave_up:
                return b""
            raise
        self._silence, self.last_heard = 0, time.time()
        return data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._link, name)
