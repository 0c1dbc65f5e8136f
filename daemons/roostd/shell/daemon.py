"""The life of a daemon process: its lock, log, signals, settings and socket."""

from __future__ import annotations

import asyncio
import fcntl
import gc
import logging
import os
import pwd
import signal
import socket
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from roostd import __version__
from roostd.errors import RoostError
from roostd.layout import Layout
from roostd.settings import Settings
from roostd.wire.framing import PROTOCOL
from roostd.wire.link import Handler, Link
from roostd.wire.sockets import STREAM_LIMIT, peer_uid

# The master gives each daemon a link on its standard input, and its listening socket ready bound.
# So daemons can dial each other before they have started, and none outlives the master.
CONTROL_FD = 0
LISTENER_FD = 3
LOCK_PATIENCE = 30.0  # for a predecessor that is still stopping

log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, name: str, layout: Layout) -> None:
        self.name = name
        self.layout = layout
        self.settings = Settings.load(layout, name)
        self.loop = asyncio.get_running_loop()
        self._finished: asyncio.Future[None] = self.loop.create_future()
        self._tasks: set[asyncio.Future[None]] = set()

    async def start(self) -> None:
        raise NotImplementedError

    def apply_settings(self) -> None:
        """`self.settings` was read again."""

    def stop(self, fast: bool) -> None:
        """Begin to stop, and call `finish` when done."""
        self.finish()

    def finish(self) -> None:
        if not self._finished.done():
            self._finished.set_result(None)

    def crash(self, error: BaseException) -> None:
        """End the process, so that the master starts one whose state is sound."""
        if not self._finished.done():
            self._finished.set_exception(error)

    async def run(self) -> None:
        self.loop.add_signal_handler(signal.SIGHUP, self.reconfigure)
        self.loop.add_signal_handler(signal.SIGTERM, self.stop, False)
        self.loop.add_signal_handler(signal.SIGINT, self.stop, False)
        self.loop.add_signal_handler(signal.SIGQUIT, self.stop, True)
        await self.start()
        gc.freeze()
        log.info("%s %s started as process %d", self.name, __version__, os.getpid())
        await self._finished
        log.info("%s stopped", self.name)

    def reconfigure(self) -> None:
        try:
            self.settings = Settings.load(self.layout, self.name)
        except RoostError as error:
            log.error("keeping the old settings: %s", error)
        else:
            self.apply_settings()

    def background(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)

    def _reap(self, task: asyncio.Future[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.crash(error)

    def every(self, seconds: float, chore: Callable[[], object]) -> None:
        async def repeat() -> None:
            while True:
                await asyncio.sleep(seconds)
                chore()

        self.background(repeat())

    async def obey_master(self) -> None:
        streams = await asyncio.open_connection(sock=socket.socket(fileno=os.dup(CONTROL_FD)))
        orders: dict[str, Handler] = {
            "reconfigure": lambda _: self.reconfigure(),
            "reopen_log": lambda _: open_log(self.layout.log(self.name)),
            "stop": lambda _, fast: self.stop(fast),
        }
        await Link(*streams, "the master", orders).wait_closed()
        log.warning("the master is gone")
        self.stop(True)

    async def serve(
        self,
        handlers: Mapping[str, Handler],
        on_close: Callable[[Link], None] | None = None,
        listener: socket.socket | None = None,
    ) -> None:
        """Each link's `peer` is the user who the kernel says is calling."""

        def hello(link: Link, protocol: int, version: str, **_: object) -> None:
            if protocol == PROTOCOL:
                link.handlers = handlers
            else:
                link.refuse(
                    f"The pool runs Roost {__version__} (protocol {PROTOCOL}), and this is Roost {version} "
                    f"(protocol {protocol}). Upgrade the older one, and restart the pool."
                )

        async def attend(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            uid = peer_uid(writer)
            link = Link(reader, writer, user_name(uid), {"hello": hello})
            if uid != os.geteuid():
                link.refuse(f"This is {user_name(os.geteuid())}'s personal pool, and you are {link.peer}.")
            await link.wait_closed()
            if on_close:
                on_close(link)

        await asyncio.start_unix_server(
            lambda reader, writer: self.background(attend(reader, writer)),
            sock=listener or socket.socket(fileno=LISTENER_FD),
            limit=STREAM_LIMIT,
            backlog=1024,
        )


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def open_log(path: Path) -> None:
    """Standard error is the log, so that even a crash of the interpreter is recorded."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    os.dup2(descriptor, 2)
    os.close(descriptor)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", datefmt="%F %T")


def hold_lock(path: Path, patience: float) -> bool:
    """Take a lock for the rest of this process's life."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    deadline = time.monotonic() + patience
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)


def run_supervised(kind: Callable[[str, Layout], Daemon], name: str, settings: str, state: str) -> None:
    """The `main` of every daemon but the master."""
    layout = Layout(Path(settings), Path(state))
    open_log(layout.log(name))

    async def live() -> None:
        daemon = kind(name, layout)
        daemon.background(daemon.obey_master())
        await daemon.run()

    try:
        if not hold_lock(layout.lock(name), LOCK_PATIENCE):
            raise RoostError(f"Another {name} is still running in {layout.state}.")
        asyncio.run(live())
    except RoostError as error:
        log.error("%s", error)
        sys.exit(1)
