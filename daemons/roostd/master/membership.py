"""A master's part in a shared pool: its link to the manager, the pool's settings, and its certificate."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Protocol

from roostd import __version__
from roostd.errors import PoolUnavailable, RoostError
from roostd.lang.classad import Ad
from roostd.master.gateway import Gateway
from roostd.master.notary import Notary
from roostd.master.pool_file import PoolFile
from roostd.settings import Settings
from roostd.shell.crowd import Crowd
from roostd.shell.network import Network
from roostd.shell.pacing import Pacer
from roostd.shell.uplink import Uplink
from roostd.wire.callers import Caller
from roostd.wire.framing import Message
from roostd.wire.link import Link, Streams, by_name
from roostd.wire.sockets import listen

REPORT_SECONDS = 60.0
CERTIFICATE_SECONDS = 6 * 3600.0
RENEW_WITH_SECONDS_LEFT = 200 * 86400  # so that a desktop can be off for a whole summer
LINK_PATIENCE = 3.0  # for a collector that is restarting
TAKEOVER_SECONDS = 5.0  # beyond MANAGER_TIMEOUT, for the daemons to find the new leader

log = logging.getLogger(__name__)


class Host(Protocol):
    """What this needs of the master."""

    network: Network
    crowd: Crowd

    def daemon_ads(self) -> list[Ad]: ...
    def background(self, work: Awaitable[None]) -> None: ...
    def tell_admin(self, news: str, body: str) -> None: ...
    async def spread(self, settings: Settings) -> None: ...
    async def obey(self, caller: Caller, order: str, arguments: dict[str, Any]) -> Message | None: ...


class Membership:
    def __init__(self, master: Host, on_change: Callable[[], None]) -> None:
        self._master, self._network, self._on_change = master, master.network, on_change
        self._layout = master.network.layout
        self._notary = Notary(self._layout.settings)
        self._certificate: dict[str, Any] = {}
        self._certified_at = self._certificate_time()
        self._pool_file = PoolFile(self._network)
        self.for_own_collector = by_name(self.pool_settings, self.merge_pool_settings, self.lead_changed)
        self.gateway = Gateway(self._network, master.crowd, self._takeover_ends)
        self.reporter = Pacer(self._report)
        self._renewer = Pacer(lambda: master.background(self._renew_if_due()))
        handlers = by_name(
            self.queues, self.daemons_changed, self.obey, self.take_pool_settings, self.sign_again
        )
        self._collector = Uplink("the collector", self._dial, handlers, self._join, self._part)
        self._leader_is_here = False
        self._parted_at = time.monotonic()

    @property
    def is_manager(self) -> bool:
        """With a standby, only while it leads."""
        if self._network.settings.managers:
            return self._leader_is_here and self._collector.connected
        return self._network.runs_here("collector")

    @property
    def problem(self) -> str:
        return "" if self._collector.connected else self._collector.problem

    async def start(self) -> None:
        door = listen(self._layout.socket("gateway"), for_all=True)
        self._master.crowd.open_door(door, self.gateway.attend)
        self._master.background(self._collector.maintain())

    def ad(self) -> Ad:
        """For the master's own row."""
        ad: Ad = {"RoostVersion": __version__, "Problems": [self.problem] if self.problem else []}
        if self._certificate:
            ad.update(Roles=self._certificate["roles"], CertificateExpires=self._certificate["expires"])
        return ad

    def reconfigured(self) -> None:
        """The installer gives a host other roles by a new certificate, and need not restart it."""
        before, self._certified_at = self._certified_at, self._certificate_time()
        if self._certified_at != before:
            self._renewer.soon()

    def _certificate_time(self) -> int:
        try:
            return (self._layout.certificates / "host.pem").stat().st_mtime_ns
        except OSError:
            return 0

    async def ask(self, op: str, /, **arguments: Any) -> Message:
        patience = max(LINK_PATIENCE, self._takeover_ends() - time.monotonic())
        try:
            link = await asyncio.wait_for(self._collector.link(), patience)
        except asyncio.TimeoutError:
            raise PoolUnavailable(self._collector.problem) from None
        return await link.call(op, **arguments)

    async def list_daemons(self, query: dict[str, Any]) -> Message | None:
        """None while this host is cut off."""
        for _ in range(2 if self._network.settings.managers else 1):  # the leader may die as it is asked
            if self._collector.connected or time.monotonic() < self._takeover_ends():
                with suppress(PoolUnavailable):
                    return await self.ask("list_daemons", query=query)
        return None

    async def configure_pool(self, changes: dict[str, str | None]) -> Message:
        await self._master.spread(self._pool_file.change(changes))
        return await self.ask("spread_settings", text=self._pool_file.text())

    # From this host's own collector, which deals with the other manager

    def pool_settings(self, _: Link) -> Message:
        return {"text": self._pool_file.text()}

    async def merge_pool_settings(self, _: Link, text: str) -> None:
        if settings := self._pool_file.take(text):
            self._spread_if_manager()
            await self._master.spread(settings)

    def lead_changed(self, _: Link, leads: bool, why: str) -> None:
        if self._network.settings.host not in self._network.settings.managers[:1]:
            self._master.tell_admin(
                f"The standby manager {'has taken over' if leads else 'has handed back'}", why
            )

    # From the collector

    def queues(self, _: Link, addresses: dict[str, str]) -> None:
        self.gateway.queues = addresses

    def daemons_changed(self, _: Link) -> None:
        self._on_change()

    async def obey(
        self, _: Link, caller: dict[str, Any], order: str, arguments: dict[str, Any]
    ) -> Message | None:
        person = Caller(caller["host"], user=caller["user"], uid=caller["uid"], vouched=caller["vouched"])
        return await self._master.obey(person, order, arguments)

    async def take_pool_settings(self, _: Link, text: str) -> None:
        if settings := self._pool_file.take(text):
            await self._master.spread(settings)

    async def sign_again(self, _: Link, host: str) -> Message:
        return {"certificate": await self._notary.renew(host)}

    # Chores

    async def _dial(self) -> Streams:
        leader = await self._network.find_leader()
        self._leader_is_here = self._network.is_here(leader)
        return await self._network.dial_leader(leader)

    def _join(self) -> None:
        self._report()
        self._renewer.soon()
        self._spread_if_manager()

    def _part(self) -> None:
        self._parted_at = time.monotonic()
        self._on_change()

    def _takeover_ends(self) -> float:
        """Requests wait for a leader until then. On a host that has long been cut off, they fail at once."""
        settings = self._network.settings
        if not settings.managers:
            return 0
        since = time.monotonic() if self._collector.connected else self._parted_at
        return since + settings.number("MANAGER_TIMEOUT") + TAKEOVER_SECONDS

    def _spread_if_manager(self) -> None:
        try:
            if self.is_manager:
                self._collector.notify("spread_settings", text=self._pool_file.text())
        except RoostError as error:
            log.error("cannot spread the pool's settings: %s", error)

    def _report(self) -> None:
        self._collector.notify("report_host", daemons=self._master.daemon_ads())
        self.reporter.within(REPORT_SECONDS)

    async def _renew_if_due(self) -> None:
        self._renewer.within(CERTIFICATE_SECONDS)
        try:
            found = await self._notary.describe()
            if found["expires"] and found["expires"] - time.time() < RENEW_WITH_SECONDS_LEFT:
                renewed = (await self.ask("renew_certificate"))["certificate"]
                await self._notary.accept(renewed)
                await self._master.spread(Settings.load(self._layout))
                found = await self._notary.describe()
                log.info("renewed this host's certificate")
            self._certificate = found
            self.reporter.soon()
        except (RoostError, OSError) as error:
            log.warning("cannot renew this host's certificate: %s", error)
