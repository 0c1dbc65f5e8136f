"""A connection on which either end can notify, call, or read a stream of answers."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Mapping
from contextlib import aclosing
from itertools import count
from typing import Any, Protocol

from roostd import __version__
from roostd.errors import PoolUnavailable, RoostError
from roostd.wire.callers import Caller
from roostd.wire.complaints import complain
from roostd.wire.framing import PROTOCOL, SOCKET_READ_BYTES, Decoder, FrameError, Message, encode

# Called with the link and the message's arguments. A plain function runs at once, so its order is kept.
Handler = Callable[..., Message | Awaitable[Message | None] | AsyncGenerator[Message] | None]
_Work = Awaitable[Message | None] | AsyncGenerator[Message]

HELLO = {"_op": "hello", "protocol": PROTOCOL, "version": __version__}
READ_BYTES = 1 << 18
MAX_UNSENT_BYTES = 256 << 20  # a peer that stops reading is dropped before it can exhaust memory

# What is taken to be held, beyond the bytes that can be counted: for a request that waits, for a listing's
# rows, and in the buffers of a link whose reading is put off.
_REQUEST_BYTES, _STREAM_BYTES, _BACKLOG_BYTES = 4 << 10, 512 << 10, 4 << 20
_FEW_REQUESTS = 4
_TURN_SECONDS = 0.005
_numbers = count()
_ROUTING = (("_op", str), ("_id", int), ("_re", int), ("_next", int), ("_cancel", int))


class BadRequest(RoostError):
    """One that no sound client of this release makes."""


class Reader(Protocol):
    async def read(self, n: int, /) -> bytes: ...


class Writer(Protocol):
    @property
    def transport(self) -> asyncio.WriteTransport: ...
    def write(self, data: bytes, /) -> None: ...
    async def drain(self) -> None: ...
    def is_closing(self) -> bool: ...
    def close(self) -> None: ...


Streams = tuple[Reader, Writer]


def by_name(*handlers: Handler) -> dict[str, Handler]:
    """Each serves the request that it is named for."""
    return {handler.__name__: handler for handler in handlers}


class Link:
    def __init__(
        self,
        reader: Reader,
        writer: Writer,
        peer: str,
        handlers: Mapping[str, Handler] | None = None,
        caller: Caller | None = None,
    ) -> None:
        self.peer = peer
        self.caller = caller or Caller()  # known only to the end that was dialled
        self.handlers = handlers or {}
        self.closed = False
        self.number = next(_numbers)  # higher for a newer link
        # A daemon sets this on a client's link. It is called when `held_bytes` may have grown, and the
        # client's requests then take turns with other people's.
        self.on_growth: Callable[[], None] | None = None
        self._reader, self._writer = reader, writer
        if hasattr(writer.transport, "max_size"):  # what asyncio asks of the socket at each read
            writer.transport.max_size = SOCKET_READ_BYTES
        self._decoder = Decoder()
        self._unsent_bytes = self._working_bytes = self._backlog_bytes = 0
        self._request_bytes = 0  # the share of each message in those that were last read
        self._loop = asyncio.get_running_loop()
        self._unsent: list[bytes] = []
        self._ids = count(1)
        self._answers: dict[int, asyncio.Future[Message]] = {}
        self._working: dict[int, asyncio.Task[None]] = {}
        self._may_continue: dict[int, asyncio.Event] = {}
        self.cause: RoostError = PoolUnavailable(f"Lost the connection to {peer}.")
        self._reading = self._loop.create_task(self._read())

    @property
    def held_bytes(self) -> int:
        """Roughly the memory that this end holds for the other."""
        unsent = self._unsent_bytes + self._writer.transport.get_write_buffer_size()
        listings = len(self._may_continue) * _STREAM_BYTES
        return self._decoder.waiting_bytes + self._backlog_bytes + self._working_bytes + listings + unsent

    def greet(self) -> Link:
        """The first words of the end that dialled."""
        self._send(HELLO)
        return self

    def notify(self, op: str, /, **arguments: Any) -> None:
        self._send({"_op": op, **arguments})

    def beat(self) -> None:
        """A sign of life, which asks for nothing."""
        self._send({"_beat": True})

    def call(self, op: str, /, **arguments: Any) -> asyncio.Future[Message]:
        """The request goes at once, so the caller can work on while the peer does."""
        request = next(self._ids)
        answer = self._ask(request, {"_op": op, "_id": request, **arguments})
        answer.add_done_callback(lambda _: self._abandon(request))
        self.flush()
        return answer

    async def stream(self, op: str, /, **arguments: Any) -> AsyncGenerator[Message]:
        """The peer works one answer ahead of the reader, and no further."""
        request = next(self._ids)
        try:
            answer = await self._ask(request, {"_op": op, "_id": request, **arguments})
            while answer.pop("_more", False):
                following = self._ask(request, {"_next": request})
                self.flush()
                yield answer
                answer = await following
        finally:
            self._abandon(request)

    def refuse(self, why: str) -> None:
        self._send({"_refused": why})
        self.close()

    def close(self) -> None:
        if self.closed:
            return
        self.flush()
        self.closed = True
        self._decoder = Decoder()
        self._writer.close()
        for task in (self._reading, *self._working.values()):
            task.cancel()
        for answer in self._answers.values():
            if not answer.done():
                answer.set_exception(self._loss())
                answer.exception()  # the caller may be gone, and that is no fault to report

    async def wait_closed(self) -> None:
        await asyncio.wait([self._reading])

    def _loss(self) -> RoostError:
        return type(self.cause)(str(self.cause))

    def _ask(self, request: int, message: Message) -> asyncio.Future[Message]:
        if self.closed:
            raise self._loss()
        self._send(message)
        answer = self._answers[request] = self._loop.create_future()
        return answer

    def _abandon(self, request: int) -> None:
        if answer := self._answers.pop(request, None):
            answer.cancel()
            self._send({"_cancel": request})

    def _send(self, message: Message) -> None:
        if self.closed:
            return
        frame = encode(message)
        if not self._unsent:
            self._loop.call_soon(self.flush)  # one write, and one wake-up of the peer, for a whole turn
        self._unsent.append(frame)
        self._unsent_bytes += len(frame)
        if self.on_growth:
            self.on_growth()

    def flush(self) -> None:
        """Sends now what would go at the end of this turn of the loop."""
        frames, self._unsent, self._unsent_bytes = self._unsent, [], 0
        if frames and not self._writer.is_closing():
            self._writer.write(b"".join(frames))
            if self._writer.transport.get_write_buffer_size() > MAX_UNSENT_BYTES:
                self._writer.transport.abort()

    async def _read(self) -> None:
        try:
            while not self.closed and (received := await self._reader.read(READ_BYTES)):
                await self._take(received)
        except FrameError as error:
            self.cause = FrameError(f"What {self.peer} sent is not Roost's protocol. {error}")
        except PoolUnavailable as error:  # the transport knows why
            self.cause = error
        except OSError:
            pass
        finally:
            self.close()

    async def _take(self, received: bytes) -> None:
        size = self._decoder.waiting_bytes + len(received)
        messages = self._decoder.feed(received)
        self._request_bytes = _REQUEST_BYTES + size // max(len(messages), 1)
        began = time.monotonic()
        for message in messages:
            if self.on_growth and (
                len(self._working) > _FEW_REQUESTS or time.monotonic() > began + _TURN_SECONDS
            ):
                await self._give_way()
                began = time.monotonic()
            if not self.closed:
                self._route(message)
        if self.on_growth:
            self.on_growth()

    async def _give_way(self) -> None:
        """Requests that only wait cost nothing. While several take up whole turns, no more are begun."""
        self._backlog_bytes = _BACKLOG_BYTES
        while self.on_growth:
            self.on_growth()
            worked = time.thread_time()
            await asyncio.sleep(1e-4)  # as in `in_slices`, so that the turn has one of each request's slices
            if len(self._working) <= _FEW_REQUESTS or time.thread_time() < worked + _TURN_SECONDS:
                break
        self._backlog_bytes = 0
        if self._writer.is_closing():  # an answer found it gone, so the rest would be work for nobody
            self.close()

    def _route(self, message: Message) -> None:
        for name, kind in _ROUTING:
            if name in message and type(message[name]) is not kind:
                raise FrameError(f"A message's {name} is of the wrong type.")
        if "_op" in message:
            self._handle(message.pop("_op"), message.pop("_id", None), message)
        elif "_re" in message:
            answer = self._answers.pop(message.pop("_re"), None)
            if answer is None or answer.done():
                return
            if "_error" in message:
                answer.set_exception(RoostError(message["_error"]))
            else:
                answer.set_result(message)
        elif turn := self._may_continue.get(message.get("_next", 0)):
            turn.set()
        elif task := self._working.get(message.get("_cancel", 0)):
            task.cancel()
        elif "_refused" in message:
            self.cause = RoostError(str(message["_refused"]))
            self.close()

    def _handle(self, op: str, request: int | None, arguments: Message) -> None:
        try:
            if op not in self.handlers:
                raise BadRequest(f"Roost {__version__} has no request {op[:40]!r} here.")
            if request is not None and (request < 0 or request in self._working):
                raise BadRequest(f"The request {op!r} has a number that is not free.")
            result = self.handlers[op](self, **arguments)
            if result is None or isinstance(result, dict):
                self._answer(request, result)
            else:
                self._begin(op, request, result)
        except Exception as error:
            self._fail(op, request, error)

    def _begin(self, op: str, request: int | None, work: _Work) -> None:
        key, size = -next(self._ids) if request is None else request, self._request_bytes

        def end(_: object) -> None:
            del self._working[key]
            self._working_bytes -= size
            if isinstance(work, Coroutine):
                work.close()  # one that was cancelled before it began would warn in the log

        self._working_bytes += size
        self._working[key] = self._loop.create_task(self._work(op, request, work))
        self._working[key].add_done_callback(end)

    async def _work(self, op: str, request: int | None, work: _Work) -> None:
        try:
            if isinstance(work, Awaitable):
                self._answer(request, await work)
            elif request is not None:
                await self._answer_in_turns(request, work)
        except Exception as error:
            self._fail(op, request, error)

    async def _answer_in_turns(self, request: int, answers: AsyncGenerator[Message]) -> None:
        turn = self._may_continue[request] = asyncio.Event()
        try:
            async with aclosing(answers):
                async for answer in answers:
                    self._answer(request, {"_more": True, **answer})
                    await turn.wait()
                    turn.clear()
            self._answer(request, None)
        finally:
            self._may_continue.pop(request, None)

    def _answer(self, request: int | None, result: Message | None) -> None:
        if request is not None:
            self._send({"_re": request, **(result or {})})

    def _fail(self, op: str, request: int | None, error: Exception) -> None:
        """One bad request must not end a daemon."""
        why = str(error)
        if isinstance(error, BadRequest):
            complain((self.peer, BadRequest), f"from {self.peer}: {why}")
        elif isinstance(error, RoostError):
            if request is None:
                complain((self.peer, op), f"{op} from {self.peer}: {why}")
        else:
            why = f"The request {op!r} failed inside Roost: {error!r}. The daemon's log has more."
            complain((op, type(error)), f"{op} from {self.peer} failed", error)
        self._answer(request, {"_error": why})
