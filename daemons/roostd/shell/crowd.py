"""All the connections that a daemon has accepted. Together they get only so many files, and so much memory.

When either runs short, whoever holds the most is dropped. So a client that is merely slow, such as a listing
in a pager, is kept for as long as there is room, and a faulty one cannot shut the others out.
"""

from __future__ import annotations

import asyncio
import resource
import socket
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable
from contextlib import suppress

from roostd.lang.units import MB, format_size
from roostd.settings import Settings
from roostd.wire.complaints import complain
from roostd.wire.sockets import STREAM_LIMIT, Origin, abort, origin_of

SPARE_FILES = 128  # for the daemon's own work
ACCEPTS_A_TURN = 32
LIGHT_BYTES = 16 << 10  # that any connection may hold uncounted
LAST_WORDS_SECONDS = 2.0
ACCEPT_PAUSE = 0.5


class Visit:
    """One connection, from when it is accepted until its file is closed."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.has_greeted = self.is_dropped = False
        self.held_bytes: Callable[[], int] = lambda: 0
        self.hang_up: Callable[[], None] = lambda: None


Attendant = Callable[[Visit], Awaitable[None]]


class Crowd:
    def __init__(self, settings: Settings, run: Callable[[Awaitable[None]], None]) -> None:
        self._run = run
        self._loop = asyncio.get_running_loop()
        self._clients: dict[Visit, None] = {}  # oldest first
        self._daemons: set[Visit] = set()
        self._heavy: set[Visit] = set()
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._most_clients = settings.integer("MAX_CLIENT_CONNECTIONS")
        self._most_bytes = settings.integer("MAX_CLIENT_MEMORY") * MB
        self._greeting_seconds = settings.number("CLIENT_GREETING_TIMEOUT")

    def open_door(self, listener: socket.socket, attend: Attendant) -> None:
        """Not asyncio's server, which accepts a thousand at once, and logs a traceback for each too many."""

        def accept() -> None:
            for _ in range(ACCEPTS_A_TURN):
                try:
                    connection, address = listener.accept()
                except (BlockingIOError, ConnectionError):
                    return
                except OSError as error:
                    complain("accept", f"cannot accept connections: {error.strerror}")
                    self._loop.remove_reader(listener)
                    self._loop.call_later(ACCEPT_PAUSE, self._loop.add_reader, listener, accept)
                    return
                self._run(self._host(connection, Visit(origin_of(connection, address)), attend))

        listener.setblocking(False)
        self._loop.add_reader(listener, accept)

    def count_as_daemon(self, visit: Visit) -> None:
        """The pool's own links are never dropped to make room."""
        if visit in self._clients:
            del self._clients[visit]
            self._heavy.discard(visit)
            self._daemons.add(visit)

    def weigh(self, visit: Visit) -> None:
        """To be called when what it holds may have grown."""
        if visit.held_bytes() <= LIGHT_BYTES or visit not in self._clients:
            return
        sizes = {each: size for each in (*self._heavy, visit) if (size := each.held_bytes()) > LIGHT_BYTES}
        self._heavy = set(sizes)
        while sum(sizes.values()) > self._most_bytes:
            greediest = max(_of_the_greediest(sizes, sizes.__getitem__), key=sizes.__getitem__)
            why = f"clients' unread answers and unfinished requests are over {format_size(self._most_bytes)}"
            self._drop(greediest, "MAX_CLIENT_MEMORY", why)
            del sizes[greediest]

    async def _host(self, connection: socket.socket, visit: Visit, attend: Attendant) -> None:
        try:
            visit.reader, visit.writer = await asyncio.open_connection(sock=connection, limit=STREAM_LIMIT)
        except OSError:
            connection.close()
            return
        self._clients[visit] = None
        self._make_room()
        timer = self._loop.call_later(self._greeting_seconds, self._drop_if_silent, visit)
        try:
            await attend(visit)
            visit.writer.close()
            # That alone would wait for ever for a peer that does not read.
            with suppress(OSError, asyncio.TimeoutError):
                await asyncio.wait_for(visit.writer.wait_closed(), LAST_WORDS_SECONDS)
        finally:
            timer.cancel()
            self._forget(visit)

    def _make_room(self) -> None:
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - SPARE_FILES - len(self._daemons)
        room = min(self._most_clients, max(files // 2, ACCEPTS_A_TURN))  # a client may need a second file
        if len(self._clients) <= room:
            return
        theirs = sorted(_of_the_greediest(self._clients, lambda _: 1), key=lambda visit: visit.has_greeted)
        for visit in theirs[: 1 + room // 20]:  # several, so that a flood does not cost a search each
            self._drop(visit, "MAX_CLIENT_CONNECTIONS", f"clients have over {room:,} connections open")

    def _drop_if_silent(self, visit: Visit) -> None:
        if not visit.has_greeted:
            self._drop(visit, "CLIENT_GREETING_TIMEOUT", f"it said nothing for {self._greeting_seconds:g} s")

    def _drop(self, visit: Visit, setting: str, why: str) -> None:
        visit.is_dropped = True
        complain((visit.origin.who, setting), f"dropped {visit.origin}: {why} ({setting})")
        self._forget(visit)

    def _forget(self, visit: Visit) -> None:
        self._clients.pop(visit, None)
        self._daemons.discard(visit)
        self._heavy.discard(visit)
        abort(visit.writer.transport)
        visit.hang_up()


def _of_the_greediest(visits: Iterable[Visit], share: Callable[[Visit], int]) -> list[Visit]:
    """Of the user that holds most, the process that does; or of the host, the user."""

    def largest(among: Iterable[Visit], holder: Callable[[Origin], Hashable]) -> list[Visit]:
        groups = defaultdict(list)
        for visit in among:
            groups[holder(visit.origin)].append(visit)
        return max(groups.values(), key=lambda group: sum(map(share, group)))

    return largest(largest(visits, lambda origin: origin.who), lambda origin: origin)
