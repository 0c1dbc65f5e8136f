"""A daemon's listening sockets: learning who calls, and letting each ask only for what they may."""

from __future__ import annotations

import asyncio
import logging
import os
import pwd
import socket
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from roostd import __version__
from roostd.errors import PoolUnavailable
from roostd.shell.access import Level
from roostd.shell.network import Network
from roostd.wire.callers import ROLES, Caller
from roostd.wire.framing import PROTOCOL
from roostd.wire.link import Handler, Link
from roostd.wire.sockets import STREAM_LIMIT, peer_uid

Requests = Mapping[Level, Mapping[str, Handler]]
Attendant = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

REPEAT_SECONDS = 600  # a host that is turned away keeps trying, and must not fill the log
_SERVICE_ROLES = (("negotiator", "manager"), ("ckpt_server", "checkpoint"))

log = logging.getLogger(__name__)


class Reception:
    def __init__(self, network: Network, requests: Requests, on_close: Callable[[Link], None] | None) -> None:
        self._network, self._on_close = network, on_close
        self._handlers: dict[str, Handler] = {
            op: partial(self._guarded, level, handler) if network.shared else handler
            for level, handlers in requests.items()
            for op, handler in handlers.items()
        }
        self._handlers["hello"] = self._hello  # through the gateway, the client's follows the master's
        self._is_shut = False
        self._links: set[Link] = set()
        self._logged: dict[str, float] = {}

    async def attend_here(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        caller = local_caller(writer, self._network)
        link = Link(reader, writer, caller.user, {"hello": self._hello}, caller)
        await self._attend(link)

    async def attend_afar(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        from roostd.wire.tls import address_of

        assert self._network.credentials is not None
        address = address_of(writer)
        try:
            tunnel = await self._network.credentials.accept(reader, writer)
        except PoolUnavailable as error:
            self._log_refusal(f"{address}: {error}")
            return
        caller = tunnel.certified
        link = Link(tunnel, tunnel, caller.host, {"hello": self._hello}, caller)
        self._turn_away_if_revoked(link)
        await self._attend(link)

    def hang_up(self) -> None:
        self._on_close, self._is_shut = None, True
        for link in list(self._links):
            link.close()

    def review(self) -> None:
        """After the settings changed."""
        for link in list(self._links):
            self._turn_away_if_revoked(link)
            if self._network.access.has_parted_from(link.caller):
                link.refuse("This pool no longer flocks with yours.")

    def _turn_away_if_revoked(self, link: Link) -> None:
        if self._network.access.has_revoked(link.caller):
            self._log_refusal(
                f"{link.caller.host} at {link.caller.address}: its certificate has been revoked"
            )
            link.refuse(self._network.access.refusal(Level.HOST, link.caller))

    async def _attend(self, link: Link) -> None:
        if self._is_shut:  # the process may take a moment yet to end
            link.close()
        self._links.add(link)
        await link.wait_closed()
        self._links.remove(link)
        if self._on_close:
            self._on_close(link)

    def _hello(
        self, link: Link, protocol: int, version: str, user: str = "", uid: int = -1, **_: object
    ) -> None:
        # Not at connection: a caller whose first write fails never reads why.
        if not self._network.shared and link.caller.uid != os.geteuid():
            link.refuse(f"This is {user_name(os.geteuid())}'s personal pool, and you are {link.peer}.")
            return
        if protocol != PROTOCOL:
            link.refuse(
                f"The pool runs Roost {__version__} (protocol {PROTOCOL}), and this is Roost {version} "
                f"(protocol {protocol}). Upgrade the older one, and restart the pool."
            )
            return
        # Only a link's first words, which are a daemon's, can say whom it speaks for.
        if user and link.handlers is not self._handlers and not link.caller.is_local:
            link.caller = self._network.access.person(link.caller, str(user), int(uid))
            link.peer = link.caller.user
        link.handlers = self._handlers

    def _guarded(self, level: Level, handler: Handler, link: Link, /, **arguments: Any) -> Any:
        self._network.access.check(level, link.caller)
        return handler(link, **arguments)

    def _log_refusal(self, whom_and_why: str) -> None:
        now = time.monotonic()
        self._logged = {text: at for text, at in self._logged.items() if now - at < REPEAT_SECONDS}
        if whom_and_why not in self._logged:
            self._logged[whom_and_why] = now
            log.warning("turned away %s", whom_and_why)


def local_caller(writer: asyncio.StreamWriter, network: Network) -> Caller:
    """By the kernel's word. The accounts that daemons run as have those daemons' roles."""
    uid = peer_uid(writer)
    user = user_name(uid)
    if uid == 0 or not network.shared:
        roles = ROLES
    else:
        is_ours = user == network.settings.text("SERVICE_ACCOUNT")
        roles = frozenset(role for daemon, role in _SERVICE_ROLES if is_ours and network.runs_here(daemon))
    return Caller(network.settings.host, roles, user, uid, vouched=True, is_local=True)


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


async def open_door(
    listener: socket.socket, attend: Attendant, run: Callable[[Awaitable[None]], None]
) -> None:
    await asyncio.start_server(
        lambda reader, writer: run(attend(reader, writer)), sock=listener, limit=STREAM_LIMIT, backlog=1024
    )
