"""A daemon's listening sockets: learning who calls, and letting each ask only for what they may."""

from __future__ import annotations

import os
import pwd
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from roostd import __version__
from roostd.errors import PoolUnavailable
from roostd.shell.access import Level
from roostd.shell.crowd import Crowd, Visit
from roostd.shell.network import Network
from roostd.wire.callers import ROLES, Caller
from roostd.wire.complaints import complain
from roostd.wire.framing import PROTOCOL, FrameError
from roostd.wire.link import BadRequest, Handler, Link
from roostd.wire.signatures import check_arguments

Requests = Mapping[Level, Mapping[str, Handler]]

_SERVICE_ROLES = (("negotiator", "manager"), ("ckpt_server", "checkpoint"))
_OF_PEOPLE = (None, Level.READ, Level.WRITE, Level.OWNER, Level.ADMINISTRATOR, Level.CONFIG)


class Reception:
    def __init__(
        self, network: Network, crowd: Crowd, requests: Requests, on_close: Callable[[Link], None] | None
    ) -> None:
        self._network, self._crowd, self._on_close = network, crowd, on_close
        self._first_words: dict[str, Handler] = {"hello": partial(self._guarded, "hello", None, self._hello)}
        # Through the gateway, the client's hello follows the master's.
        self._handlers = self._first_words | {
            op: partial(self._guarded, op, level, handler)
            for level, handlers in requests.items()
            for op, handler in handlers.items()
        }
        self.takes: Callable[[str, Level], bool] | None = None  # it hangs up on any other request
        self._is_shut = False
        self._links: dict[Link, Visit] = {}

    async def attend_here(self, visit: Visit) -> None:
        caller = local_caller(visit.origin.uid, self._network)
        await self._attend(Link(visit.reader, visit.writer, caller.user, self._first_words, caller), visit)

    async def attend_afar(self, visit: Visit) -> None:
        assert self._network.credentials is not None
        try:
            tunnel = await self._network.credentials.accept(visit.reader, visit.writer)
        except PoolUnavailable as error:
            from roostd.wire.tls import LeftUnheard  # a personal pool never loads ssl

            if not (visit.is_dropped or isinstance(error, LeftUnheard)):
                _log_refusal(f"{visit.origin}: {error}")
            return
        caller = tunnel.certified
        link = Link(tunnel, tunnel, caller.host, self._first_words, caller)
        self._turn_away_if_revoked(link)
        await self._attend(link, visit)

    @property
    def links(self) -> list[Link]:
        return list(self._links)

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
            _log_refusal(f"{link.caller.host} at {link.caller.address}: its certificate has been revoked")
            link.refuse(self._network.access.refusal(Level.HOST, link.caller))

    async def _attend(self, link: Link, visit: Visit) -> None:
        if self._is_shut:  # the process may take a moment yet to end
            link.close()
        self._links[link] = visit
        visit.held_bytes, visit.hang_up = lambda: link.held_bytes, link.close
        link.on_growth = partial(self._crowd.weigh, visit)
        await link.wait_closed()
        del self._links[link]
        if isinstance(link.cause, FrameError):
            complain((visit.origin.who, FrameError), f"dropped {visit.origin}: {link.cause}")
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
        visit = self._links[link]
        # Only a link's first words, which are a daemon's, can say whom it speaks for.
        if user and link.handlers is not self._handlers and not link.caller.is_local:
            link.caller = self._network.access.person(link.caller, user, uid)
            link.peer, visit.origin = link.caller.user, visit.origin._replace(uid=uid)
        link.handlers = self._handlers
        visit.has_greeted = True

    def _guarded(
        self, op: str, level: Level | None, handler: Handler, link: Link, /, **arguments: Any
    ) -> Any:
        if level:
            self._network.access.check(level, link.caller)
            if self.takes and not self.takes(op, level):
                return link.close()
        try:
            check_arguments(op, handler, arguments, of_a_person=level in _OF_PEOPLE)
        except BadRequest as error:
            if level is Level.WRITE:  # it may be one batch of a submit, which must not go on without it
                link.refuse(str(error))
            raise
        if link.on_growth and level not in _OF_PEOPLE:
            link.on_growth = None
            self._crowd.count_as_daemon(self._links[link])
        return handler(link, **arguments)


def _log_refusal(whom_and_why: str) -> None:
    complain(whom_and_why, f"turned away {whom_and_why}")


def local_caller(uid: int, network: Network) -> Caller:
    """The accounts that daemons run as have those daemons' roles."""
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
