"""The life of a daemon process: its lock, log, signals, settings and socket."""

from __future__ import annotations

import asyncio
import fcntl
import gc
import logging
import os
import resource
import signal
import socket
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path

from roostd import __version__
from roostd.errors import DamagedFile, NoRoom, RoostError
from roostd.layout import Layout
from roostd.settings import Settings
from roostd.shell.accounts import become, service_entry
from roostd.shell.crowd import Crowd
from roostd.shell.heap import TIDYING_SECONDS, Heap
from roostd.shell.network import Network
from roostd.shell.pacing import end_other_tasks
from roostd.shell.reception import Reception, Requests
from roostd.shell.room import NO_ROOM
from roostd.shell.uplink import Uplink
from roostd.wire.framing import encode
from roostd.wire.link import Handler, Link

# The master gives each daemon a link on its standard input, and its listening socket ready bound.
# So daemons can dial each other before they have started, and none outlives the master.
CONTROL_FD = 0
LISTENER_FD = 3
UNPRIVILEGED = ("collector", "negotiator", "ckpt_server")  # they never change user, so they give up root
OUT_OF_ROOM = os.EX_TEMPFAIL  # as an exit status: start me again when the disk has room
LOCK_PATIENCE = 30.0  # for a predecessor that is still stopping

log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, name: str, layout: Layout) -> None:
        self.name = name
        self.layout = layout
        self.settings = Settings.load(layout, name)
        self.network = Network(layout, self.settings)
        if self.network.shared and name in UNPRIVILEGED:
            become(service_entry(self.settings.text("SERVICE_ACCOUNT")))
        self.loop = asyncio.get_running_loop()
        self.crowd = Crowd(self.settings, self.background)
        self._reception: Reception | None = None
        self._finished: asyncio.Future[None] = self.loop.create_future()
        self._tasks: set[asyncio.Future[None]] = set()
        self.troubles: dict[str, str] = {}  # by kind
        self._master: Link | None = None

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
        if self._reception:
            self._reception.hang_up()  # a request under way would find the daemon half dismantled

    def crash(self, error: BaseException) -> None:
        """End the process, so that the master starts one whose state is sound."""
        if not self._finished.done():
            self._finished.set_exception(error)

    def complain(self, kind: str, text: str) -> None:
        """Of what an admin should see without reading a log. An empty text says that it is over."""
        if text == self.troubles.get(kind, ""):
            return
        if text:
            self.troubles[kind] = text
            log.error("%s", text)
        else:
            log.info("this is over: %s", self.troubles.pop(kind))
        self.troubles_changed()

    def troubles_changed(self) -> None:
        if self._master:
            self._master.notify("troubles", troubles=self.troubles)

    def advised(self, error: RoostError, part: str) -> RoostError:
        """For a damaged database, with the way back to that part of a backup."""
        if not isinstance(error, DamagedFile):
            return error
        from roostd.backup.archive import way_back

        return RoostError(f"{error} {way_back(self.layout, self.settings, part)}")

    async def run(self) -> None:
        self.loop.add_signal_handler(signal.SIGHUP, self.reconfigure)
        self.loop.add_signal_handler(signal.SIGTERM, self.stop, False)
        self.loop.add_signal_handler(signal.SIGINT, self.stop, False)
        self.loop.add_signal_handler(signal.SIGQUIT, self.stop, True)
        await self.start()
        gc.freeze()
        self.every(TIDYING_SECONDS, Heap().tidy)
        log.info("%s %s started as process %d", self.name, __version__, os.getpid())
        try:
            await self._finished
        finally:
            await end_other_tasks()
        log.info("%s stopped", self.name)

    def reconfigure(self) -> None:
        try:
            self.adopt(Settings.load(self.layout, self.name))
        except RoostError as error:
            log.error("keeping the old settings: %s", error)
        else:
            self.apply_settings()

    def adopt(self, settings: Settings) -> None:
        self.network.configure(settings)
        self.crowd.configure(settings)
        self.settings = settings
        if self._reception:
            self._reception.review()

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
            "ping": lambda _: None,
            "reconfigure": lambda _: self.reconfigure(),
            "reopen_log": lambda _: open_log(self.layout.log(self.name)),
            "stop": lambda _, fast: self.stop(fast),
        }
        self._master = Link(*streams, "the master", orders)
        self.troubles_changed()
        await self._master.wait_closed()
        log.warning("the master is gone")
        self.stop(True)

    async def serve(
        self,
        requests: Requests,
        on_close: Callable[[Link], None] | None = None,
        listener: socket.socket | None = None,
        port_setting: str = "",
    ) -> None:
        """The port is opened only in a shared pool."""
        reception = self._reception = Reception(self.network, self.crowd, requests, on_close)
        self.crowd.open_door(listener or socket.socket(fileno=LISTENER_FD), reception.attend_here)
        if port_setting:
            _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # every host holds links to us
        if port_setting and self.network.shared:
            from roostd.wire.tls import listen_on

            port = listen_on(self.settings.integer(port_setting))
            self.crowd.open_door(port, reception.attend_afar)

    def collector_uplink(self, handlers: Mapping[str, Handler], on_open: Callable[[], None]) -> Uplink:
        return Uplink("the collector", self.network.dial_collector, handlers, on_open)


def open_log(path: Path) -> None:
    """Standard error is the log, so that even a crash of the interpreter is recorded."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    os.dup2(descriptor, 2)
    os.close(descriptor)
    logging.raiseExceptions = False  # on a full disk a line is lost, and no more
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

    async def live() -> None:
        daemon = kind(name, layout)
        daemon.background(daemon.obey_master())
        await daemon.run()
        signal.set_wakeup_fd(-1)  # a child may end while the loop closes

    try:
        open_log(layout.log(name))
        if not hold_lock(layout.lock(name), LOCK_PATIENCE):
            raise RoostError(f"Another {name} is still running in {layout.state}.")
        asyncio.run(live())
    except RoostError as error:
        _die(error)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        _die(NoRoom(f"Cannot write {error.filename or layout.state}: its disk is full."))


def _die(error: RoostError) -> None:
    """The master is told why, since the log may be on the disk that is full."""
    is_passing = isinstance(error, NoRoom)
    cause = f"{error} It starts by itself when there is room." if is_passing else str(error)
    log.error("%s", cause)
    with suppress(OSError):
        os.write(CONTROL_FD, encode({"_op": "troubles", "troubles": {"down": cause}}))
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(OUT_OF_ROOM if is_passing else 1)  # closing a damaged database would write to it
