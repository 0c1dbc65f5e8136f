"""Mutual TLS between hosts, under the pool's authority.

asyncio's own TLS drops the alert of a failed handshake. This sends it, so that both ends know the cause.
"""

from __future__ import annotations

import asyncio
import socket
import ssl
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from roostd.errors import PoolUnavailable, RoostError
from roostd.wire.callers import Caller
from roostd.wire.sockets import STREAM_LIMIT

HANDSHAKE_SECONDS, LINGER_SECONDS = 10.0, 2.0
# A host that sleeps or loses its address sends no goodbye, so TCP must notice, in about half a minute.
_TCP_OPTIONS = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 4, "TCP_USER_TIMEOUT": 30_000}

_ITS_FAULTS = {  # by OpenSSL's verify code
    9: "its certificate is not valid yet: check both hosts' clocks",
    10: "its certificate has expired",
}
_FAULTS = {  # by a part of OpenSSL's reason
    "UNKNOWN_CA": "it says that our certificate is not from its pool's authority",
    "CERTIFICATE_EXPIRED": "it says that our certificate has expired",
    "ALERT": "it refused our certificate",
    "DID_NOT_RETURN_A_CERTIFICATE": "it has no certificate",
}


class LeftUnheard(PoolUnavailable):
    """The other end hung up before its first byte, as one does that only checks whether a port is open."""


class Credentials:
    """This host's certificate, and the authorities that it trusts.

    A friend says in its first words which pool it is from, and is checked against that pool's authority
    alone. So no certificate that a friend signs can pass for one of ours, whatever it says.
    """

    def __init__(self, folder: Path, friends: Mapping[str, bytes] | None = None) -> None:
        self._servers, self._clients = (
            {
                pool: _context(side, folder, authority)
                for pool, authority in {"": None, **(friends or {})}.items()
            }
            for side in (ssl.PROTOCOL_TLS_SERVER, ssl.PROTOCOL_TLS_CLIENT)
        )
        self._tag = _tag(self._clients[""].get_ca_certs(binary_form=True)[0]) if friends else None
        self._by_tag = {_tag(authority): self._servers[pool] for pool, authority in (friends or {}).items()}
        self._servers[""].sni_callback = self._choose_authority

    def _choose_authority(self, tls: ssl.SSLObject | ssl.SSLSocket, tag: str | None, _: object) -> None:
        if context := self._by_tag.get(tag or ""):
            tls.context = context

    async def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Tunnel:
        return await Tunnel(reader, writer, self._servers[""], server_side=True).opened(self._servers)

    async def dial(self, address: str, port: int, pool: str = "") -> Tunnel:
        if pool not in self._clients:
            raise PoolUnavailable(f"{pool} is not a friend of this pool")
        try:
            streams = await asyncio.wait_for(_connect(address, port), HANDSHAKE_SECONDS / 2)
        except asyncio.TimeoutError:
            raise PoolUnavailable("no answer. It may be down, or its firewall may close the port") from None
        except ConnectionRefusedError:
            raise PoolUnavailable("nothing listens there") from None
        except (OSError, UnicodeError) as error:
            raise PoolUnavailable(str(error)) from None
        return await Tunnel(*streams, self._clients[pool], False, self._tag if pool else None).opened(
            self._clients
        )


class Tunnel:
    """Both the reader and the writer of an encrypted stream. A failure is a `PoolUnavailable`."""

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        context: ssl.SSLContext,
        server_side: bool,
        tag: str | None = None,
    ) -> None:
        self._reader, self._writer = reader, writer
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side, tag)
        self.transport = writer.transport
        self.certified = Caller()  # the other end, once `opened`
        self._has_spoken = False

    async def opened(self, contexts: Mapping[str, ssl.SSLContext]) -> Tunnel:
        try:
            connection = self._writer.get_extra_info("socket")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, value in {**_TCP_OPTIONS, "TCP_NODELAY": 1}.items():
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
            await asyncio.wait_for(self._shake_hands(), HANDSHAKE_SECONDS)
        except (OSError, asyncio.TimeoutError) as error:
            await self._linger()
            if isinstance(error, ConnectionError) and not self._has_spoken:
                raise LeftUnheard(*_failure(error).args) from None
            raise _failure(error) from None
        except asyncio.CancelledError:
            self.close()
            raise
        certificate: Any = self._tls.getpeercert()
        names = [pair for part in certificate["subject"] for pair in part]
        pool = next(pool for pool, context in contexts.items() if context is self._tls.context)
        self.certified = Caller(
            host=f"{pool}/{dict(names)['commonName']}" if pool else dict(names)["commonName"],
            pool=pool,
            roles=frozenset(value for kind, value in names if kind == "organizationalUnitName"),
            address=address_of(self._writer),
            serial=certificate["serialNumber"],
        )
        return self

    async def _linger(self) -> None:
        """Closing with its words unread would reset the connection, and lose our alert."""

        async def until_it_hangs_up() -> None:
            while await self._reader.read(STREAM_LIMIT):
                pass

        try:
            with suppress(OSError, asyncio.TimeoutError):
                self._writer.write_eof()
                await asyncio.wait_for(until_it_hangs_up(), LINGER_SECONDS)
        finally:
            self.close()

    async def read(self, n: int) -> bytes:
        while True:
            records = []
            try:
                while record := self._tls.read(n):
                    records.append(record)
                return b"".join(records)
            except ssl.SSLWantReadError:
                if records:
                    return b"".join(records)
            except ssl.SSLError as error:  # in TLS 1.3, a client hears of its rejection only now
                raise PoolUnavailable(f"{self.certified.host} hung up: {_failure(error)}.") from None
            if not await self._receive(n):
                return b""

    def write(self, data: bytes) -> None:
        with suppress(ssl.SSLError):  # `read` reports it
            self._tls.write(data)
        self._send()

    async def drain(self) -> None:
        await self._writer.drain()

    def is_closing(self) -> bool:
        return self._writer.is_closing()

    def close(self) -> None:
        self._writer.close()

    async def _shake_hands(self) -> None:
        while True:
            try:
                self._tls.do_handshake()
                return
            except ssl.SSLWantReadError:
                pass
            finally:
                self._send()
            if not await self._receive(STREAM_LIMIT):
                raise ConnectionResetError
            self._has_spoken = True

    def _send(self) -> None:
        if self._outgoing.pending and not self.is_closing():
            self._writer.write(self._outgoing.read())

    async def _receive(self, most: int) -> bool:
        return self._incoming.write(await self._reader.read(most)) > 0


def listen_on(port: int) -> socket.socket:
    both = socket.has_dualstack_ipv6()
    try:
        return socket.create_server(
            ("", port), family=socket.AF_INET6 if both else socket.AF_INET, dualstack_ipv6=both, backlog=1024
        )
    except OSError as error:
        raise RoostError(f"Cannot listen on port {port}: {error.strerror}.") from None


def address_of(writer: asyncio.StreamWriter) -> str:
    return str((writer.get_extra_info("peername") or ["?"])[0]).removeprefix("::ffff:")


async def _connect(address: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """As `open_connection`, whose IDNA codec would cost every idle daemon a third of a megabyte."""
    loop = asyncio.get_running_loop()

    async def to(family: int, where: Any) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        with ExitStack() as on_failure:
            ours = on_failure.enter_context(socket.socket(family))
            ours.setblocking(False)
            await loop.sock_connect(ours, where)
            on_failure.pop_all()
        return await asyncio.open_connection(sock=ours, limit=STREAM_LIMIT)

    name = address.encode() if address.isascii() else address
    *first, last = await loop.getaddrinfo(name, port, type=socket.SOCK_STREAM)
    for family, *_, where in first:
        with suppress(OSError):
            return await to(family, where)
    return await to(last[0], last[-1])


def _tag(authority: bytes) -> str:
    from hashlib import sha256  # only a pool with friends pays for it

    return sha256(authority).hexdigest()[:32] + ".pool"


def _context(side: Any, folder: Path, authority: bytes | None) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False  # addresses change, so we judge the name and roles ourselves
    context.verify_mode = ssl.CERT_REQUIRED
    if side is ssl.PROTOCOL_TLS_SERVER:
        context.num_tickets = 0  # a resumed session would not be checked against any authority
    try:
        context.load_verify_locations(None if authority else folder / "ca.pem", cadata=authority)
        context.load_cert_chain(folder / "host.pem", folder / "host.key")
    except OSError as error:
        raise RoostError(
            f"Cannot use the certificates in {folder}: {error}. Run `roost install` again."
        ) from None
    return context


def _failure(error: Exception) -> PoolUnavailable:
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = _ITS_FAULTS.get(error.verify_code, "its certificate is not from this pool's authority")
    elif isinstance(error, ssl.SSLError):
        found = (cause for part, cause in _FAULTS.items() if part in str(error.reason))
        cause = next(found, "it does not speak the pool's TLS")
    else:
        cause = "it did not finish the TLS handshake"
    return PoolUnavailable(cause)
