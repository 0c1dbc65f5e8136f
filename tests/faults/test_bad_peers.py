"""In a shared pool: faulty clients of the TLS ports and of the gateway, and one user's beside another's."""

import re

import pytest

from tests.support.faults import FaultyPool
from tests.support.pools import wait_until

pytestmark = pytest.mark.slow

ROLES = {"node1": ("manager", "submit"), "node2": ("execute",)}
SETTINGS = {"MAX_CLIENT_CONNECTIONS": 30, "MAX_CLIENT_MEMORY": 16, "CLIENT_GREETING_TIMEOUT": 5}
PRELUDE = """
import select, socket, ssl, subprocess
from contextlib import suppress
from roostd.wire.framing import encode
from roostd.wire.link import HELLO

def local(name, words=b""):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(f"/var/lib/roost/run/{name}.sock")
    with suppress(ConnectionError):
        connection.sendall(words)
    return connection

def await_drop(connection):
    poll = select.poll()
    poll.register(connection, select.POLLRDHUP)
    assert poll.poll(100_000)
"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with FaultyPool(tmp_path_factory.mktemp("hosts"), ROLES, SETTINGS) as pool:
        yield pool


def misbehave(pool, who, program):
    return pool.sh(who, "python -", PRELUDE + program)


def warnings(pool, node, daemon, about):
    return re.findall(f"WARNING (.*{about}.*)", pool.log(node, daemon))


def test_handshakes_that_stall_are_dropped_and_the_hosts_own_links_stay(pool):
    cluster = pool.submit("ana@node1", "until [ -e ~ana/go ]; do sleep 0.05; done")
    pool.rows_when("jobs", "JobStatus == 2")
    program = """
hello = ssl.MemoryBIO()
with suppress(ssl.SSLWantReadError):
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), hello).do_handshake()
whole = hello.read()
stalled = []
for port in (9618, 9619):
    for words in [b"", whole[:20], whole, b"GET / HTTP/1.1\\r\\n\\r\\n"] * 30:
        stalled.append(socket.create_connection(("10.77.0.1", port)))
        with suppress(ConnectionError):
            stalled[-1].sendall(words)
for connection in stalled:
    await_drop(connection)
"""
    misbehave(pool, "bob@node2", program)
    pool.sh("ana@node1", f"touch go; roost wait {cluster} --timeout 100")
    assert pool.rows("history", f"ClusterId == {cluster}")[0]["NumJobStarts"] == 1
    for daemon in ("collector", "schedd"):
        lines = warnings(pool, "node1", daemon, "10.77.0.2")
        assert len(lines) == len(set(lines)) <= 4
        assert any("does not speak the pool's TLS" in line for line in lines)
        assert any("MAX_CLIENT_CONNECTIONS" in line for line in lines)


def test_the_gateway_drops_one_that_is_silent_babbles_or_never_reads(pool):
    pool.sh(
        "ana@node1", "cat >big.sub; roost submit big.sub", f"shell = {'x' * 2000}\nhold = true\nqueue 1000"
    )
    program = """
asks = [encode({"_op": "query", "_id": n, "table": "jobs", "query": {}}) for n in range(100)]
deaf = local("gateway", b"schedd\\n" + encode(HELLO) + b"".join(asks))
silent, babbling = local("gateway"), local("gateway", bytes(1 << 20))
for connection in (silent, babbling):
    await_drop(connection)
subprocess.run(["roost", "q", "--json", "--attrs", "ProcId", "ana"])
"""
    assert misbehave(pool, "bob@node2", program).count("ProcId") == 1000
    assert len(warnings(pool, "node2", "master", "uid 2002: it said nothing")) == 1
    wait_until(lambda: warnings(pool, "node1", "schedd", "10.77.0.2.*MAX_CLIENT_MEMORY"))
    pool.sh("ana@node1", "roost rm ana")


def test_one_users_leak_of_connections_drops_none_of_anothers(pool):
    program = """
import os
os.seteuid(2001)
anas = local("schedd", encode(HELLO))
os.seteuid(0)
os.seteuid(2002)
bobs = [local("schedd", encode(HELLO)) for _ in range(100)]
await_drop(bobs[50])
anas.sendall(encode({"_op": "summary", "_id": 1}))
assert b"users" in anas.recv(1000)
"""
    misbehave(pool, "root@node1", program)
    assert len(warnings(pool, "node1", "schedd", "uid 2002: clients have over 30 connections")) == 1
    assert not warnings(pool, "node1", "schedd", "uid 2001")
