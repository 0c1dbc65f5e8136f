"""A frame is two lengths, a JSON object, and the raw bytes of its `data` field if it has one.

Fields that start with an underscore route the message; the rest are its arguments or results.

    {"_op": NAME, "_id": N, ...}     a request; without `_id` it wants no answer
    {"_re": N, ...}                  its answer, with `_error` if it failed or `_more` if others follow
    {"_next": N}, {"_cancel": N}     send the next answer to request N; stop working on it
    {"_refused": WHY}                the last words of a server that will not talk
"""

from __future__ import annotations

import struct
from typing import Any

from roostd.errors import RoostError
from roostd.wire.codec import dumps, loads

PROTOCOL = 1
MAX_FRAME_BYTES = 64 << 20
SOCKET_READ_BYTES = 1 << 16  # for twice as much, malloc would map and unmap memory at every read

Message = dict[str, Any]

_HEADER = struct.Struct("!Ii")
_NO_DATA = -1


class FrameError(RoostError):
    """Bytes that are not this protocol, or a message too big for it."""


def encode(message: Message) -> bytes:
    data = message.get("data")
    if data is not None:
        message = {name: value for name, value in message.items() if name != "data"}
    body = dumps(message).encode("ascii")
    _check_size(len(body) + len(data or b""))
    if data is None:
        return _HEADER.pack(len(body), _NO_DATA) + body
    return b"".join((_HEADER.pack(len(body), len(data)), body, data))


class Decoder:
    """Turns a stream of bytes, cut anywhere, into messages."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    @property
    def waiting_bytes(self) -> int:
        """Of a frame that is not whole yet."""
        return len(self._buffer)

    def feed(self, received: bytes) -> list[Message]:
        buffer = self._buffer
        buffer += received
        messages = []
        while len(buffer) >= _HEADER.size:
            body_size, data_size = _HEADER.unpack_from(buffer)
            body_end = _HEADER.size + body_size
            end = body_end + max(data_size, 0)
            _check_size(end - _HEADER.size)
            if len(buffer) < end:
                break
            message = _parse(buffer[_HEADER.size : body_end])
            if data_size >= 0:
                message["data"] = bytes(memoryview(buffer)[body_end:end])
            del buffer[:end]
            messages.append(message)
        return messages


def _check_size(size: int) -> None:
    if size > MAX_FRAME_BYTES:
        raise FrameError(f"A message of {size:,} bytes is over the limit of {MAX_FRAME_BYTES:,}.")


def _parse(body: bytearray) -> Message:
    try:
        message = loads(body.decode())
    except (ValueError, RecursionError) as error:
        raise FrameError(f"A message is not JSON: {error}") from None
    if not isinstance(message, dict):
        raise FrameError("A message is not a JSON object.")
    if message.get("data") is not None:
        raise FrameError("A message has its data in its JSON.")
    return message
