"""How one daemon reaches the others: by a socket on its own host, and by TLS on another."""

from __future__ import annotations

from typing import TYPE_CHECKING

from roostd.errors import PoolUnavailable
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

            self.credentials = Credentials(self.layout.certificates)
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
        failure = None
        for address in self.settings.words("CONDOR_HOST"):
            try:
                streams = await self._dial_there("the collector", address, "COLLECTOR_PORT", "manager")
            except PoolUnavailable as error:
                failure = failure or error
            else:
                self._manager = address
                return streams
        raise failure or PoolUnavailable("The setting CONDOR_HOST does not name the pool's manager.")

    async def dial_schedd(self, host: str, address: str) -> Streams:
        """The collector gives no address for the schedd on its own host."""
        if not self.shared or host == self.settings.host:
            return await self._dial_here("schedd")
        whom = f"the schedd of {host}"
        return await self._dial_there(whom, address or self._manager, "SCHEDD_PORT", "submit", host)

    async def dial_image_server(self, host: str, address: str) -> Streams:
        if not self.shared or host == self.settings.host:
            return await self._dial_here("ckpt_server")
        whom = f"the checkpoint server {host}"
        return await self._dial_there(whom, address or self._manager, "CKPT_SERVER_PORT", "checkpoint", host)

    async def _dial_here(self, daemon: str) -> Streams:
        try:
            return await dial(self.layout.socket(daemon))
        except OSError:
            raise PoolUnavailable(f"The {daemon} of {self.settings.host} is not running.") from None

    async def _dial_there(
        self, whom: str, address: str, port_name: str, role: str, host: str = ""
    ) -> Streams:
        assert self.credentials is not None
        port = self.settings.integer(port_name)
        cannot = f"Cannot reach {whom} at {address} (port {port})"
        try:
            tunnel = await self.credentials.dial(address, port)
        except PoolUnavailable as error:
            raise PoolUnavailable(f"{cannot}: {error}.") from None
        found = tunnel.certified
        if role not in found.roles or host not in ("", found.host):
            refusal = f"{found.host} answers there, with the roles {', '.join(sorted(found.roles))}."
        else:
            refusal = self.access.refusal(Level.HOST, found)
        if refusal:
            tunnel.close()
            raise PoolUnavailable(f"{cannot}: {refusal}")
        return tunnel, tunnel
