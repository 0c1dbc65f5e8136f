"""How one daemon reaches the others: by a socket on its own host, and by TLS on another."""

from __future__ import annotations

from collections.abc import Set
from functools import partial
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakSet

from roostd.errors import PoolUnavailable
from roostd.flocking import pool_of
from roostd.layout import Layout
from roostd.settings import Settings
from roostd.shell.access import Access, Level
from roostd.wire.callers import MANAGING_ROLES
from roostd.wire.link import Streams, Writer
from roostd.wire.sockets import dial

if TYPE_CHECKING:
    from roostd.wire.tls import Credentials, Tunnel

_NO_MANAGER = "The setting CONDOR_HOST does not name the pool's manager."


class Leader(NamedTuple):
    host: str
    address: str  # empty for this host
    patience: float = 0  # the silence after which it is taken for dead, if it has a standby


class Network:
    def __init__(self, layout: Layout, settings: Settings) -> None:
        self.layout = layout
        self.shared = layout.is_shared
        self.credentials: Credentials | None = None
        self._managers: dict[str, str] = {}  # the address at which each last answered
        self._to_collector: WeakSet[Writer] = WeakSet()
        self.settings = settings
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        if self.shared:
            from roostd.wire.tls import Credentials  # megabytes that a personal pool does without

            self.credentials = Credentials(
                self.layout.certificates, {name: each.authority for name, each in settings.friends.items()}
            )
        if settings.managers != self.settings.managers:
            for writer in list(self._to_collector):  # dialled again, they are watched as they now must be
                writer.close()
        self.settings, self.access = settings, Access(settings, self.shared)

    def runs_here(self, daemon: str) -> bool:
        return not self.shared or daemon in self.settings.daemons()

    def machine_name(self, daemon: str) -> str:
        """`startd.NAME` is one more machine. In a shared pool its name ends in the host's, as certified."""
        name, host = daemon.partition(".")[2], self.settings.host
        return f"{name}@{host}" if name and self.shared else name or host

    async def dial_collector(self) -> Streams:
        return await self.dial_leader(await self.find_leader())

    async def find_leader(self, until: float = 0) -> Leader | None:
        """None in a pool with no standby. It keeps asking `until` that time of the monotonic clock."""
        if not (self.shared and self.settings.managers):
            return None
        from roostd.shell import seeking

        addresses, port = self.settings.words("CONDOR_HOST"), self.settings.integer("COLLECTOR_PORT")
        candidates = [partial(self._ask_manager, "the collector", address, port) for address in addresses]
        if self.runs_here("collector"):
            is_first = self.settings.host == self.settings.managers[0]
            candidates.insert(0 if is_first else len(candidates), partial(self._ask_own_collector))
        if not candidates:
            raise PoolUnavailable(_NO_MANAGER)
        return await seeking.first_to_answer(candidates, until)

    def is_here(self, leader: Leader | None) -> bool:
        return leader.host == self.settings.host if leader else self.runs_here("collector")

    async def dial_leader(self, leader: Leader | None) -> Streams:
        if self.is_here(leader):
            reader, writer = await self.dial_own_collector()
        else:
            addresses = [leader.address] if leader else self.settings.words("CONDOR_HOST")
            port = self.settings.integer("COLLECTOR_PORT")
            reader = writer = await self._dial_manager("the collector", addresses, port)
        self._to_collector.add(writer)
        return _watched((reader, writer), leader)

    async def dial_own_collector(self) -> Streams:
        return await self._dial_here("collector")

    async def dial_first_manager(self) -> Streams:
        """Whether it leads or not."""
        settings, name = self.settings, self.settings.managers[0]
        addresses, port = settings.words("CONDOR_HOST"), settings.integer("COLLECTOR_PORT")
        tunnel = await self._dial_manager(f"the manager {name}", addresses, port, host=name)
        return _watched((tunnel, tunnel), Leader(name, "", settings.number("MANAGER_TIMEOUT")))

    async def dial_friend(self, pool: str) -> Streams:
        if (friend := self.settings.friends.get(pool)) is None:
            raise PoolUnavailable(f"{pool} is not a friend of this pool.")
        from roostd.shell import seeking

        whom, port = f"the pool {pool}", friend.port
        if not friend.addresses:
            raise PoolUnavailable(f"{pool}.FLOCK_HOST does not name that pool's manager.")
        leader = await seeking.first_to_answer(
            [partial(self._ask_manager, whom, address, port, pool) for address in friend.addresses]
        )
        tunnel = await self._dial_manager(whom, [leader.address], port, pool)
        return _watched((tunnel, tunnel), leader)

    async def dial_schedd(self, host: str, address: str) -> Streams:
        """The collector gives no address for the schedd on its own host, and a guest's has its port."""
        if not self.shared or host == self.settings.host:
            return await self._dial_here("schedd")
        address, _, port = address.partition(" ")
        where = address or self._managers.get(host, ""), int(port or self.settings.integer("SCHEDD_PORT"))
        tunnel = await self._dial_there(f"the schedd of {host}", *where, {"submit"}, host, pool_of(host))
        return tunnel, tunnel

    async def dial_image_server(self, host: str, address: str) -> Streams:
        if not self.shared or host == self.settings.host:
            return await self._dial_here("ckpt_server")
        whom, port = f"the checkpoint server {host}", self.settings.integer("CKPT_SERVER_PORT")
        address = address or self._managers.get(host, "")
        tunnel = await self._dial_there(whom, address, port, {"checkpoint"}, host)
        return tunnel, tunnel

    async def _ask_manager(self, whom: str, address: str, port: int, pool: str = "") -> Leader:
        from roostd.shell.seeking import ask_if_it_leads

        tunnel = await self._dial_manager(whom, [address], port, pool)
        host, request = tunnel.certified.host, "who_leads_for_guests" if pool else "who_leads"
        return Leader(host, address, await ask_if_it_leads((tunnel, tunnel), host, request))

    async def _ask_own_collector(self) -> Leader:
        from roostd.shell.seeking import ask_if_it_leads

        host = self.settings.host
        return Leader(host, "", await ask_if_it_leads(await self.dial_own_collector(), host, "who_leads"))

    async def _dial_manager(
        self, whom: str, addresses: list[str], port: int, pool: str = "", host: str = ""
    ) -> Tunnel:
        failure = None
        for address in addresses:
            try:
                tunnel = await self._dial_there(whom, address, port, MANAGING_ROLES, host, pool)
            except PoolUnavailable as error:
                failure = failure or error
            else:
                self._managers[tunnel.certified.host] = address
                return tunnel
        raise failure or PoolUnavailable(_NO_MANAGER)

    async def _dial_here(self, daemon: str) -> Streams:
        try:
            return await dial(self.layout.socket(daemon))
        except OSError:
            raise PoolUnavailable(f"The {daemon} of {self.settings.host} is not running.") from None

    async def _dial_there(
        self, whom: str, address: str, port: int, roles: Set[str], host: str = "", pool: str = ""
    ) -> Tunnel:
        assert self.credentials is not None
        cannot = f"Cannot reach {whom} at {address} (port {port})"
        try:
            tunnel = await self.credentials.dial(address, port, pool)
        except PoolUnavailable as error:
            raise PoolUnavailable(f"{cannot}: {error}.") from None
        found = tunnel.certified
        if not roles & found.roles or host not in ("", found.host):
            refusal = f"{found.host} answers there, with the roles {', '.join(sorted(found.roles))}."
        else:
            refusal = "" if pool else self.access.refusal(Level.HOST, found)
        if refusal:
            tunnel.close()
            raise PoolUnavailable(f"{cannot}: {refusal}")
        return tunnel


def _watched(streams: Streams, leader: Leader | None) -> Streams:
    if not (leader and leader.patience):
        return streams
    from roostd.shell.seeking import Watched

    return Watched(streams, leader.host, leader.patience), streams[1]
