"""How one daemon reaches the others: by a socket on its own host, and by TLS on another."""

from __future__ import annotations

from typing import TYPE_CHECKING

from roostd.errors import PoolUnavailable
from roostd.flocking import pool_of
from roostd.layout import Layout
from roostd.settings import Settings
from roostd.shell.access import Access, Level
from roostd.wire.link import Streams
from roostd.wire.sockets import dial

if TYPE_CHECKING:
    from roostd.wire.tls import Credentials


class Network:
    def __init__(self, layout: Layout, settings: Settings) -> None:
        self.layout = layout
        self.shared = layout.is_shared
        self.credentials: Credentials | None = None
        self._manager = ""  # the address at which it last answered
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        if self.shared:
            from roostd.wire.tls import Credentials  # megabytes that a personal pool does without

            self.credentials = Credentials(
                self.layout.certificates, {name: each.authority for name, each in settings.friends.items()}
            )
        self.settings, self.access = settings, Access(settings, self.shared)

    def runs_here(self, daemon: str) -> bool:
        return not self.shared or daemon in self.settings.daemons()

    def machine_name(self, daemon: str) -> str:
        """`startd.NAME` is one more machine. In a shared pool its name ends in the host's, as certified."""
        name, host = daemon.partition(".")[2], self.settings.host
        return f"{name}@{host}" if name and self.shared else name or host

    async def dial_collector(self) -> Streams:
        if self.runs_here("collector"):
            return await self._dial_here("collector")
        addresses, port = self.settings.words("CONDOR_HOST"), self.settings.integer("COLLECTOR_PORT")
        self._manager, streams = await self._dial_manager("the collector", addresses, port)
        return streams

    async def dial_friend(self, pool: str) -> Streams:
        if (friend := self.settings.friends.get(pool)) is None:
            raise PoolUnavailable(f"{pool} is not a friend of this pool.")
        return (await self._dial_manager(f"the pool {pool}", friend.addresses, friend.port, pool))[1]

    async def dial_schedd(self, host: str, address: str) -> Streams:
        """The collector gives no address for the schedd on its own host, and a guest's has its port."""
        if not self.shared or host == self.settings.host:
            return await self._dial_here("schedd")
        address, _, port = address.partition(" ")
        where = address or self._manager, int(port or self.settings.integer("SCHEDD_PORT"))
        return await self._dial_there(f"the schedd of {host}", *where, "submit", host, pool_of(host))

    async def dial_image_server(self, host: str, address: str) -> Streams:
        if not self.shared or host == self.settings.host:
            return await self._dial_here("ckpt_server")
        whom, port = f"the checkpoint server {host}", self.settings.integer("CKPT_SERVER_PORT")
        return await self._dial_there(whom, address or self._manager, port, "checkpoint", host)

    async def _dial_manager(
        self, whom: str, addresses: list[str], port: int, pool: str = ""
    ) -> tuple[str, Streams]:
        failure = None
        for address in addresses:
            try:
                return address, await self._dial_there(whom, address, port, "manager", pool=pool)
            except PoolUnavailable as error:
                failure = failure or error
        raise failure or PoolUnavailable("The setting CONDOR_HOST does not name the pool's manager.")

    async def _dial_here(self, daemon: str) -> Streams:
        try:
            return await dial(self.layout.socket(daemon))
        except OSError:
            raise PoolUnavailable(f"The {daemon} of {self.settings.host} is not running.") from None

    async def _dial_there(
        self, whom: str, address: str, port: int, role: str, host: str = "", pool: str = ""
    ) -> Streams:
        assert self.credentials is not None
        cannot = f"Cannot reach {whom} at {address} (port {port})"
        try:
            tunnel = await self.credentials.dial(address, port, pool)
        except PoolUnavailable as error:
            raise PoolUnavailable(f"{cannot}: {error}.") from None
        found = tunnel.certified
        if role not in found.roles or host not in ("", found.host):
            refusal = f"{found.host} answers there, with the roles {', '.join(sorted(found.roles))}."
        else:
            refusal = "" if pool else self.access.refusal(Level.HOST, found)
        if refusal:
            tunnel.close()
            raise PoolUnavailable(f"{cannot}: {refusal}")
        return tunnel, tunnel
