"""Frames, and the links that carry them."""

import asyncio
import socket
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roostd.errors import PoolUnavailable, RoostError
from roostd.lang.classad import Expr
from roostd.wire.framing import MAX_FRAME_BYTES, Decoder, FrameError, encode
from roostd.wire.link import Link, by_name

VALUES = st.none() | st.booleans() | st.integers() | st.text() | st.sampled_from([Expr("a + 1"), "caf\udce9"])
MESSAGES = st.fixed_dictionaries(
    {"ad": st.dictionaries(st.text("abc"), VALUES)}, optional={"data": st.binary()}
)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(MESSAGES, max_size=4), st.integers(1, 40))
def test_messages_survive_being_cut_anywhere(messages, size):
    stream, decoder = b"".join(map(encode, messages)), Decoder()
    assert [m for at in range(0, len(stream), size) for m in decoder.feed(stream[at : at + size])] == messages


def test_the_bytes_of_protocol_1():
    frame = encode({"_op": "x", "Rank": Expr("Mips"), "data": b"\xff"})
    assert frame == b'\0\0\0\x1f\0\0\0\x01{"_op":"x","Rank":{"$":"Mips"}}\xff'


def test_an_oversized_frame_is_refused_from_its_header():
    with pytest.raises(FrameError, match="over the limit"):
        Decoder().feed(struct.pack("!Ii", 2, MAX_FRAME_BYTES))


@pytest.mark.parametrize("body", [b"[]", b"{", b"\xff", b"[" * 100_000], ids=len)
def test_a_body_that_is_no_object_is_refused(body):
    with pytest.raises(FrameError):
        Decoder().feed(struct.pack("!Ii", len(body), -1) + body)


class Server:
    def __init__(self):
        self.made = 0
        self.waiting, self.cancelled = asyncio.Event(), asyncio.Event()

    def add(self, _, a, b):
        return {"sum": a + b}

    def refuse(self, _):
        raise RoostError("Not today.")

    async def wait(self, _):
        try:
            self.waiting.set()
            await asyncio.Future()
        finally:
            self.cancelled.set()

    async def count(self, _):
        while True:
            self.made += 1
            yield {"n": self.made}


@pytest.fixture
async def ends():
    server, (near, far) = Server(), socket.socketpair()
    handlers = by_name(server.add, server.refuse, server.wait, server.count)
    server.link = Link(*await asyncio.open_connection(sock=far), "the client", handlers)
    client = Link(*await asyncio.open_connection(sock=near), "the server")
    yield client, server
    client.close()
    server.link.close()


async def test_a_failed_request_is_answered_and_the_link_goes_on(ends):
    client, _ = ends
    for op, words in (("refuse", "Not today"), ("fly", "no request 'fly'"), ("add", "failed inside Roost")):
        with pytest.raises(RoostError, match=words):
            await client.call(op)
    assert await client.call("add", a=1, b=2) == {"sum": 3}


async def test_a_slow_request_holds_up_no_other_and_stops_when_its_caller_gives_up(ends):
    client, server = ends
    slow = client.call("wait")
    assert await client.call("add", a=1, b=1) == {"sum": 2}
    await server.waiting.wait()
    slow.cancel()
    await asyncio.wait_for(server.cancelled.wait(), 60)


async def test_a_stream_runs_only_one_answer_ahead_of_its_reader(ends):
    client, server = ends
    answers = client.stream("count")
    assert [(await anext(answers))["n"] for _ in range(3)] == [1, 2, 3]
    for _ in range(10):
        await client.call("add", a=0, b=0)
    assert server.made == 4
    await answers.aclose()


async def test_a_lost_peer_fails_the_calls_under_way_and_later_ones(ends):
    client, server = ends
    call = client.call("wait")
    server.link.close()
    with pytest.raises(PoolUnavailable, match="the server"):
        await call
    with pytest.raises(PoolUnavailable):
        client.call("add", a=1, b=1)
