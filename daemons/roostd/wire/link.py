"""A connection on which either end can notify, call, or read a stream of answers."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing
from itertools import count
from typing import Any, Protocol

from roostd import __version__
from roostd.errors import PoolUnavailable, RoostError
from roostd.wire.callers import Caller
from roostd.wire.framing import PROTOCOL, Decoder, FrameError, Message, encode

# Called with the link and the message's arguments. A plain function runs at once, so its order is kept.
Handler = Callable[..., Message | Awaitable[Message | None] | AsyncGenerator[Message] | None]

HELLO = {"_op": "hello", "protocol": PROTOCOL, "version": __version__}
READ_BYTES = 1 << 18
MAX_UNSENT_BYTES = 256 << 20  # a peer that stops reading is dropped before it can exhaust memory

log = logging.getLogger(__name__)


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
        self._reader, self._writer = reader, writer
        self._loop = asyncio.get_running_loop()
        self._unsent: list[bytes] = []
        self._ids = count(1)
        self._answers: dict[int, asyncio.Future[Message]] = {}
        self._working: dict[int, asyncio.Task[None]] = {}
        self._may_continue: dict[int, asyncio.Event] = {}
        self.cause: RoostError = PoolUnavailable(f"Lost the connection to {peer}.")
        self._reading = self._loop.create_task(self._read())

    def greet(self) -> Link:
        """The first words of the end that dialled."""
        self._send(HELLO)
        return self

    def notify(self, op: str, /, **arguments: Any) -> None:
        self._send({"_op": op, **arguments})

    def call(self, op: str, /, **arguments: Any) -> asyncio.Future[Message]:
        """The request goes at once, so the caller can work on while the peer does."""
        request = next(self._ids)
        answer = self._ask(request, {"_op": op, "_id": request, **arguments})
        answer.add_done_callback(lambda _: self._abandon(request))
        self._flush()
        return answer

    async def stream(self, op: str, /, **arguments: Any) -> AsyncGenerator[Message]:
        """The peer works one answer ahead of the reader, and no further."""
        request = next(self._ids)
        try:
            answer = await self._ask(request, {"_op": op, "_id": request, **arguments})
            while answer.pop("_more", False):
                following = self._ask(request, {"_next": request})
                self._flush()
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
        self._flush()
        self.closed = True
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
            self._loop.call_soon(self._flush)  # one write, and one wake-up of the peer, for a whole turn
        self._unsent.append(frame)

    def _flush(self) -> None:
        frames, self._unsent = self._unsent, []
        if frames and not self._writer.is_closing():
            self._writer.write(b"".join(frames))
            if self._writer.transport.get_write_buffer_size() > MAX_UNSENT_BYTES:
                self._writer.transport.abort()

    async def _read(self) -> None:
        decoder = Decoder()
        try:
            while not self.closed and (received := await self._reader.read(READ_BYTES)):
                for message in decoder.feed(received):
                    if not self.closed:
                        self._route(message)
        except (FrameError, TypeError) as error:  # TypeError: routing fields of the wrong kind
            self.cause = RoostError(f"What {self.peer} sent is not Roost's protocol. {error}")
        except PoolUnavailable as error:  # the transport knows why
            self.cause = error
        except OSError:
            pass
        finally:
            self.close()

    def _route(self, message: Message) -> None:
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
                raise RoostError(f"Roost {__version__} has no request {op!r} here.")
            result = self.handlers[op](self, **arguments)
            if result is None or isinstance(result, dict):
                self._answer(request, result)
            else:
                key = -next(self._ids) if request is None else request
                task = self._working[key] = self._loop.create_task(self._work(op, request, result))
                task.add_done_callback(lambda _: self._working.pop(key, None))
        except Exception as error:
            self._fail(op, request, error)

    async def _work(
        self, op: str, request: int | None, work: Awaitable[Message | None] | AsyncGenerator[Message]
    ) -> None:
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
        if isinstance(error, RoostError):
            why = str(error)
            if request is None:
                log.warning("%s from %s: %s", op, self.peer, why)
        else:
            why = f"The request {op!r} failed inside Roost: {error!r}. The daemon's log has more."
            log.error("%s from %s failed", op, self.peer, exc_info=error)
        self._answer(request, {"_error": why})
