"""The master as a process."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import socket
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from roostd.errors import RoostError
from roostd.lang.classad import Ad
from roostd.layout import Layout
from roostd.master.core import Died, Effect, Finish, Force, Rules, Start, Stop, Supervisor
from roostd.query import Query, Table
from roostd.settings import Settings, describe_settings
from roostd.shell import processes
from roostd.shell.changes import Changes
from roostd.shell.daemon import CONTROL_FD, LISTENER_FD, Daemon, hold_lock, open_log
from roostd.shell.files import read_chunk
from roostd.shell.mail import Letter, Postbox
from roostd.shell.pacing import Pacer
from roostd.stored_settings import store
from roostd.tables import page, select
from roostd.wire.framing import Message
from roostd.wire.link import Link, by_name
from roostd.wire.sockets import listen

LISTENING = ("collector", "schedd")
HOUSEKEEPING_SECONDS = 2.0
RECONFIGURE_PATIENCE = 10.0

log = logging.getLogger(__name__)


class Process(NamedTuple):
    pid: int
    link: asyncio.Task[Link]


class Master(Daemon):
    def __init__(self, layout: Layout, tied: bool) -> None:
        super().__init__("master", layout)
        self.settings.check_every_daemon()
        self._tied = tied
        self._core = Supervisor(_rules(self.settings))
        self._processes: dict[str, Process] = {}
        self._changes = Changes(Table.DAEMONS)
        self._ticker = Pacer(lambda: self._carry_out(self._core.tick(time.time())))
        self._postbox = Postbox()
        self._started_at = time.time()

    async def start(self) -> None:
        self.layout.pid_file.write_text(f"{os.getpid()}\n")
        self.loop.add_signal_handler(signal.SIGCHLD, self._reap_children)
        self.apply_settings()
        reading = (self.query, self.describe_settings, self.read_log)
        handlers = by_name(*reading, self.configure, self.restart, self.hurry, self.shut_down)
        listener = listen(self.layout.socket(self.name))
        await self.serve({**handlers, "changes": self._changes.since}, listener=listener)
        self.every(HOUSEKEEPING_SECONDS, self._keep_house)
        self.background(self._postbox.deliver())
        if self._tied:
            self.loop.add_reader(0, self._lose_tie)
        _tell_launcher("")

    def reconfigure(self) -> None:
        self.background(self._reread())

    async def _reread(self) -> None:
        try:
            await self._adopt(Settings.load(self.layout).check_every_daemon())
        except RoostError as error:
            log.error("keeping the old settings: %s", error)

    async def _adopt(self, settings: Settings) -> None:
        """Returns when every daemon has the new settings."""
        self.settings = settings
        links = [await process.link for process in list(self._processes.values())]
        calls = [
            asyncio.wait_for(link.call("reconfigure"), RECONFIGURE_PATIENCE)
            for link in links
            if not link.closed
        ]
        self.apply_settings()
        await asyncio.gather(
            *calls, return_exceptions=True
        )  # one that died meanwhile reads them as it starts
        log.info("settings reread")

    def apply_settings(self) -> None:
        for warning in self.settings.config.warnings:
            log.warning("%s", warning)
        self._carry_out(self._core.configure(self.settings.daemons(), _rules(self.settings), time.time()))

    def stop(self, fast: bool) -> None:
        log.info("stopping %s", "fast" if fast else "gracefully")
        self.layout.pid_file.unlink(missing_ok=True)  # or clients would take this for a crash, and restart us
        self._carry_out(self._core.stop(fast, time.time()))

    def _lose_tie(self) -> None:
        self.loop.remove_reader(0)
        self.stop(True)

    # Requests

    def query(self, _: Link, table: str, query: dict[str, Any]) -> Message:
        asked = Query(**query)
        own: Ad = {
            "Name": "master",
            "Restarts": 0,
            "State": "Running",
            "DaemonStartTime": int(self._started_at),
        }
        pids = {"master": os.getpid()} | {name: process.pid for name, process in self._processes.items()}
        ads = [own, *(child.ad() for child in self._core.children.values())]
        for ad in ads:
            ad["Machine"] = str(ad["Name"]).partition(".")[2] or self.settings.config.get("FULL_HOSTNAME")
            if (pid := pids.get(str(ad["Name"]))) and (status := processes.status(pid)):
                ad.update(Pid=pid, ResidentSetSize=status.resident_kb)
        return page(select(ads, asked, ("Name", "Machine", "State", "LastExit")), asked)

    def describe_settings(self, _: Link) -> Message:
        return {"settings": describe_settings(self.settings.config)}

    async def configure(self, _: Link, name: str, value: str | None, until_down: bool = False) -> None:
        await self._adopt(store(self.layout, name, value, until_down=until_down))

    def read_log(self, _: Link, daemon: str, offset: int, limit: int) -> Message:
        return read_chunk(
            self.layout.log(daemon if daemon == self.name else self._known(daemon)), offset, limit
        )

    def restart(self, _: Link, daemon: str) -> None:
        if daemon == self.name:
            raise RoostError("The master restarts with the whole pool: run `roost down`, then `roost up`.")
        self._carry_out(self._core.restart(self._known(daemon), time.time()))

    def hurry(self, _: Link, daemon: str) -> None:
        if daemon not in self._core.children:
            raise RoostError(f"This pool runs no {daemon}. Add it to the setting DAEMON_LIST.")
        self._carry_out(self._core.hurry(daemon, time.time()))

    def shut_down(self, _: Link, fast: bool) -> None:
        self.stop(fast)

    def _known(self, daemon: str) -> str:
        if daemon not in self._core.children:
            raise RoostError(f"There is no daemon {daemon!r}. There are: {', '.join(self._core.children)}.")
        return daemon

    # Processes

    def _carry_out(self, effects: list[Effect]) -> None:
        for effect in effects:
            match effect:
                case Start(daemon):
                    self._spawn(daemon)
                case Stop(daemon, Force.KILL):
                    log.warning("killing the %s, which will not stop", daemon)
                    processes.send([self._processes[daemon].pid], signal.SIGKILL)
                case Stop(daemon, force):
                    self._order(daemon, "stop", fast=force is Force.FAST)
                case Died(daemon, how, pause):
                    self._mourn(daemon, how, pause)
                case Finish():
                    self.layout.up_file.unlink(missing_ok=True)
                    self.finish()
        if effects:
            self._changes.touch(Table.DAEMONS)
        if (deadline := self._core.next_deadline()) is not None:
            self._ticker.within(deadline - time.time())

    def _spawn(self, daemon: str) -> None:
        async def connect(ours: socket.socket) -> Link:
            return Link(*await asyncio.open_connection(sock=ours), f"the {daemon}")

        try:
            with ExitStack() as theirs:
                ours, control = socket.socketpair()
                descriptors = {CONTROL_FD: theirs.enter_context(control).fileno()}
                if daemon in LISTENING:
                    descriptors[LISTENER_FD] = theirs.enter_context(
                        listen(self.layout.socket(daemon))
                    ).fileno()
                pid = processes.spawn_roostd([daemon, *map(str, self.layout)], descriptors)
        except OSError as error:
            self._carry_out(self._core.exited(daemon, f"could not be started: {error}", time.time()))
        else:
            self._processes[daemon] = Process(pid, self.loop.create_task(connect(ours)))
            log.info("started the %s as process %d", daemon, pid)

    def _order(self, daemon: str, op: str, **arguments: Any) -> None:
        if process := self._processes.get(daemon):
            process.link.add_done_callback(lambda link: link.result().notify(op, **arguments))

    def _reap_children(self) -> None:
        for daemon, process in list(self._processes.items()):
            pid, wait_status = os.waitpid(process.pid, os.WNOHANG)
            if pid:
                del self._processes[daemon]
                self._changes.touch(Table.DAEMONS)
                self._carry_out(self._core.exited(daemon, processes.describe_exit(wait_status), time.time()))

    def _mourn(self, daemon: str, how: str, pause: float) -> None:
        news = f"The {daemon} {'was ' if how.startswith('killed') else ''}{how}"
        log.warning("%s; it starts again in %g s", news, pause)
        if admin := self.settings.text("CONDOR_ADMIN"):
            ending = read_chunk(self.layout.log(daemon), -4096)["data"].decode(errors="replace")
            body = f"{news}. It starts again in {pause:g} s. The end of its log:\n\n{ending}"
            self._postbox.post(Letter(admin, f"[Roost] {news}", body), self.settings)

    def _keep_house(self) -> None:
        if not self._core.stopping and not self.layout.run.exists():
            self.stop(True)  # the state folder was deleted, so nobody could reach us to stop us
        for daemon in (self.name, *self._core.children):
            path = self.layout.log(daemon)
            with suppress(OSError):
                if path.stat().st_size > self.settings.integer("MAX_DEFAULT_LOG"):
                    path.replace(f"{path}.old")
                    if daemon == self.name:
                        open_log(path)
                    self._order(daemon, "reopen_log")


def _rules(settings: Settings) -> Rules:
    return Rules(
        first_pause=settings.number("MASTER_BACKOFF_CONSTANT"),
        pause_factor=settings.number("MASTER_BACKOFF_FACTOR"),
        longest_pause=settings.number("MASTER_BACKOFF_CEILING"),
        forgiven_after=settings.number("MASTER_RECOVER_FACTOR"),
        graceful_timeout=settings.number("SHUTDOWN_GRACEFUL_TIMEOUT"),
        fast_timeout=settings.number("SHUTDOWN_FAST_TIMEOUT"),
    )


def _tell_launcher(problem: str) -> None:
    """The launcher reads standard output to its end. Nothing there means that a master is listening."""
    with suppress(OSError):
        os.write(1, os.fsencode(problem))
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.close(nowhere)


def main(name: str, settings: str, state: str, *flags: str) -> None:
    """With `--tied`, the pool stops when standard input ends. `--cpus=N` holds until it is stopped."""
    if os.fork():
        os._exit(0)  # so the launcher is left with no child to wait for
    layout = Layout(Path(settings), Path(state))

    async def live() -> None:
        await Master(layout, tied="--tied" in flags).run()

    try:
        layout.create()
        open_log(layout.log(name))
        if hold_lock(layout.lock(name), patience=0.2):
            for flag in flags:
                if flag.startswith("--cpus="):
                    store(layout, "NUM_CPUS", flag.partition("=")[2], until_down=True)
            asyncio.run(live())
    except (RoostError, OSError) as error:
        problem = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) else str(error)
        if logging.root.handlers:
            log.error("%s", problem)
        _tell_launcher(problem)
        sys.exit(1)
