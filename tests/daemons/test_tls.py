"""Mutual TLS on loopback."""

import asyncio
import getpass
import os
import shutil
import socket

import pytest

from roostd.certificates import Certificates
from roostd.errors import PoolUnavailable
from roostd.wire.link import Link
from roostd.wire.tls import Credentials

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs the package openssl")


@pytest.fixture
def certified(tmp_path):
    ours = Certificates(tmp_path / "ours").create_authority("lab")

    def credentials(host, authority="ours", **options):
        signer, folder = Certificates(tmp_path / authority), tmp_path / host
        signer.create_authority("lab")
        request = Certificates(folder).request(getpass.getuser())
        (folder / "host.pem").write_text(signer.sign(host, ["execute"], request, **options))
        (folder / "ca.pem").write_text(ours)
        return Credentials(folder)

    return credentials


@pytest.fixture
async def server(certified):
    """Its port, and what became of the first connection."""
    credentials, outcome = certified("node1"), asyncio.get_running_loop().create_future()

    async def attend(reader, writer):
        try:
            tunnel = await credentials.accept(reader, writer)
        except PoolUnavailable as error:
            outcome.set_result(str(error))
        else:
            outcome.set_result(tunnel.certified)
            await Link(tunnel, tunnel, "node2", {"echo": lambda _, data: {"data": data}}).wait_closed()

    async with await asyncio.start_server(attend, "127.0.0.1", 0) as listening:
        yield listening.sockets[0].getsockname()[1], outcome


async def echo(credentials, port, data):
    tunnel = await credentials.dial("127.0.0.1", port)
    link = Link(tunnel, tunnel, "node1")
    try:
        return (await link.call("echo", data=data))["data"]
    finally:
        link.close()


async def test_a_names_addresses_are_tried_in_turn(certified, server, monkeypatch):
    port, _ = server
    found = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (each, port)) for each in ("127.0.0.2", "127.0.0.1")]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: found)
    tunnel = await certified("node2").dial("node1", port)
    assert (tunnel.certified.host, tunnel.certified.address) == ("node1", "127.0.0.1")
    tunnel.close()
    del found[1]
    with pytest.raises(PoolUnavailable, match="nothing listens there"):
        await certified("node3").dial("node1", port)


async def test_each_end_learns_who_the_other_is_and_big_messages_pass(certified, server):
    port, outcome = server
    data = os.urandom(5 << 20)
    assert await echo(certified("node2"), port, data) == data
    caller = await outcome
    assert (caller.host, caller.roles, caller.address) == ("node2", {"execute"}, "127.0.0.1")


@pytest.mark.parametrize(
    ("flaw", "heard", "logged"),
    [
        ({"authority": "theirs"}, "not from its pool's authority", "not from this pool's authority"),
        ({"days": -1}, "our certificate has expired", "its certificate has expired"),
    ],
)
async def test_both_ends_know_why_a_certificate_was_refused(certified, server, flaw, heard, logged):
    port, outcome = server
    with pytest.raises(PoolUnavailable, match=heard):
        await echo(certified("node2", **flaw), port, b"")
    assert logged in await outcome
