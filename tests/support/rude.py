"""A client that keeps none of the protocol's rules, and what a test reads off the daemon that it troubles."""

import asyncio
import socket
import struct
from contextlib import suppress

from roostd.wire.framing import Decoder, encode
from roostd.wire.link import HELLO
from roostd.wire.sockets import _address
from tests.support.pools import PATIENCE

MB = 1 << 20


class Rude:
    """On a bare socket, so that nothing is read unless the test asks."""

    def __init__(self, connection):
        self.socket = connection
        self._decoder = Decoder()

    @classmethod
    async def at(cls, path, *, greets=True):
        connection = socket.socket(socket.AF_UNIX)
        with _address(path) as address:
            await asyncio.to_thread(connection.connect, address)  # which waits while the backlog is full
        connection.setblocking(False)
        client = cls(connection)
        if greets:
            await client.send(HELLO)
        return client

    async def send(self, *messages):
        """Messages or bytes. Being hung up on is no failure."""
        data = b"".join(each if isinstance(each, bytes) else encode(each) for each in messages)
        with suppress(ConnectionError):
            await asyncio.wait_for(asyncio.get_running_loop().sock_sendall(self.socket, data), PATIENCE)

    async def answer(self):
        """What a daemon says unasked is passed over."""
        while True:
            data = await asyncio.wait_for(asyncio.get_running_loop().sock_recv(self.socket, MB), PATIENCE)
            assert data, "it hung up"
            for message in self._decoder.feed(data):
                if "_op" not in message:
                    return message

    async def ask(self, op, /, **arguments):
        await self.send({"_op": op, "_id": 1, **arguments})
        return await self.answer()

    def is_dropped(self):
        """Found out with no read, which would relieve the daemon."""
        try:
            self.socket.send(b"")
        except ConnectionError:
            return True
        return False

    def close(self):
        self.socket.close()


def header(body_bytes, data_bytes=-1):
    return struct.pack("!Ii", body_bytes, data_bytes)


def framed(body):
    return header(len(body)) + body


def peak_megabytes(process):
    """The most memory that it has ever held, so that no moment is missed."""
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
