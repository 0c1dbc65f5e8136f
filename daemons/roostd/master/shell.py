"""The master as a process."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import socket
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from roostd.errors import RoostError
from roostd.lang.classad import Ad
from roostd.lang.units import format_size
from roostd.layout import Layout
from roostd.master.alarms import Alarms
from roostd.master.backups import Backups
from roostd.master.core import Died, Effect, Finish, Force, Rules, Start, Stop, Supervisor
from roostd.master.orders import LEVELS, check
from roostd.master.watchdog import hangs, signs_of_life
from roostd.query import Query, Table
from roostd.settings import Settings, describe_settings
from roostd.shell import clock, processes
from roostd.shell.access import Level
from roostd.shell.accounts import service_entry
from roostd.shell.changes import Changes
from roostd.shell.daemon import (
    CONTROL_FD,
    LISTENER_FD,
    OUT_OF_ROOM,
    UNPRIVILEGED,
    Daemon,
    open_log,
)
from roostd.shell.files import read_chunk
from roostd.shell.mail import Letter, Postbox
from roostd.shell.pacing import Pacer
from roostd.shell.room import SPOOL_RESERVE, free_bytes, is_full
from roostd.stored_settings import store_all
from roostd.tables import natural, page, select
from roostd.wire.callers import Caller
from roostd.wire.framing import Message
from roostd.wire.link import Handler, Link, by_name
from roostd.wire.signatures import check_arguments
from roostd.wire.sockets import listen

if TYPE_CHECKING:
    from roostd.master.membership import Membership

LISTENING = ("collector", "schedd", "ckpt_server")
HOUSEKEEPING_SECONDS = 2.0
RECONFIGURE_PATIENCE = 10.0

log = logging.getLogger(__name__)


class Process(NamedTuple):
    pid: int
    link: asyncio.Task[Link]


class Master(Daemon):
    def __init__(self, layout: Layout, tied: bool, on_listening: Callable[[], None]) -> None:
        super().__init__("master", layout)
        self.settings.check_every_daemon()
        self._tied, self._on_listening = tied, on_listening
        self._core = Supervisor(_rules(self.settings))
        self._processes: dict[str, Process] = {}
        self._changes = Changes(Table.DAEMONS)
        self._ticker = Pacer(lambda: self._carry_out(self._core.tick(clock.now())))
        self._postbox = Postbox()
        self._started_at = clock.now()
        self._backups = Backups(self.network, self.complain)
        self._troubles_of = {self.name: self.troubles}  # by daemon; those of one that died stay
        self._alarms = Alarms()
        self._out_of_room: set[str] = set()
        self._member: Membership | None = None
        if self.network.shared:
            from roostd.master import membership

            self._member = membership.Membership(self, lambda: self._changes.touch(Table.DAEMONS))

    async def start(self) -> None:
        self.layout.pid_file.write_text(f"{os.getpid()}\n")
        self.background(signs_of_life())
        self.loop.add_signal_handler(signal.SIGCHLD, self._reap_children)
        self.apply_settings()
        # An order is judged by the master that carries it out.
        routed: dict[str, Handler] = {order: partial(self._route, order) for order in LEVELS}
        requests = {
            Level.READ: {**routed, **by_name(self.query, self.queues), "changes": self._changes.since},
            Level.ADMINISTRATOR: by_name(self.hurry, self.shut_down, self.own_daemons),
        }
        if self._member:
            await self._member.start()
        await self.serve(
            requests, listener=listen(self.layout.socket(self.name), for_all=self.network.shared)
        )
        self.every(HOUSEKEEPING_SECONDS, self._keep_house)
        self.background(self._postbox.deliver())
        self.background(self._backups.maintain())
        self._watch_disk()
        if self._tied:
            self.loop.add_reader(0, self._lose_tie)
        self._on_listening()

    def reconfigure(self) -> None:
        async def try_to_reread() -> None:
            try:
                await self.reread()
            except RoostError as error:
                log.error("keeping the old settings: %s", error)

        self.background(try_to_reread())

    async def spread(self, settings: Settings) -> None:
        """Returns when every daemon here has the new settings."""
        self.adopt(settings)
        links = [await process.link for process in list(self._processes.values())]
        calls = [
            asyncio.wait_for(link.call("reconfigure"), RECONFIGURE_PATIENCE)
            for link in links
            if not link.closed
        ]
        self.apply_settings()
        # One that died meanwhile reads them as it starts.
        await asyncio.gather(*calls, return_exceptions=True)
        log.info("settings reread")

    def apply_settings(self) -> None:
        for warning in self.settings.config.warnings:
            log.warning("%s", warning)
        self._backups.reconfigured()
        if self._member:
            self._member.reconfigured()
        self._carry_out(self._core.configure(self.settings.daemons(), _rules(self.settings), clock.now()))

    def stop(self, fast: bool) -> None:
        log.info("stopping %s", "fast" if fast else "gracefully")
        self.layout.pid_file.unlink(missing_ok=True)  # or clients would take this for a crash, and restart us
        self._carry_out(self._core.stop(fast, clock.now()))

    def troubles_changed(self) -> None:
        if admin := self.settings.text("CONDOR_ADMIN"):
            for daemon, text in self._alarms.due(self._troubles_of, self.loop.time()):
                subject = f"[Roost] The {daemon} of {self.settings.host} needs attention"
                self._postbox.post(Letter(admin, subject, text), self.settings)
        self._carry_out([])

    def _lose_tie(self) -> None:
        self.loop.remove_reader(0)
        self.stop(True)

    # Requests

    async def query(self, _: Link, table: str, query: dict[str, Any]) -> Message:
        """Every host's daemons, or this host's alone while the manager cannot be reached."""
        asked, ads = Query(**query), self.daemon_ads()
        if self._member:
            if answer := await self._member.list_daemons(query):
                return answer
            host = self.settings.host
            ads = [ad | {"Name": f"{ad['Name']}@{host}", "Host": host} for ad in ads]
        return page(select(ads, asked, ("Name", "Machine", "State", "LastExit")), asked)

    def queues(self, _: Link) -> Message:
        own = [self.settings.host] if "schedd" in self._core.children else []
        others = self._member.gateway.queues.keys() - own if self._member else ()
        return {"hosts": [*own, *sorted(others, key=natural)]}

    def own_daemons(self, _: Link) -> Message:
        return {"rows": self.daemon_ads()}

    def hurry(self, _: Link, daemon: str) -> None:
        if daemon not in self._core.children:
            raise RoostError(f"This pool runs no {daemon}. Add it to the setting DAEMON_LIST.")
        self._carry_out(self._core.hurry(daemon, clock.now()))

    def shut_down(self, _: Link, fast: bool) -> None:
        self.stop(fast)

    async def _route(self, order: str, link: Link, /, **arguments: Any) -> Message | None:
        """To the host that `host` or `daemon@host` names. A setting with no host is the manager's affair."""
        check_arguments(order, getattr(self, order), arguments)
        caller, here = link.caller, self.settings.host
        host = arguments.get("host") or arguments.get("daemon", "").partition("@")[2]
        if self._member and not host and order in ("configure", "configure_all"):
            is_ours = self._member.is_manager
        else:
            is_ours = host in ("", here)
        if is_ours:
            return await self.obey(caller, order, arguments)
        if self._member is None:
            raise RoostError(f"The pool has no host {host!r}. It has: {here}.")
        who = {"user": caller.user, "uid": caller.uid}
        return await self._member.ask("pass_order", host=host, **who, order=order, arguments=arguments)

    async def obey(self, caller: Caller, order: str, arguments: dict[str, Any]) -> Message | None:
        check(self.network.access, caller, order, arguments)
        if LEVELS[order] is not Level.READ and order != "read_log":
            log.info("%s asks: %s %r", caller, order, arguments)
        answer: Message | None = await getattr(self, order)(**arguments)
        return answer

    # Orders

    async def describe_settings(self, host: str = "") -> Message:
        return {"settings": describe_settings(self.settings.config)}

    async def configure(
        self, name: str, value: str | None, host: str = "", until_down: bool = False
    ) -> Message:
        return await self.configure_all({name: value}, host, until_down)

    async def configure_all(
        self, changes: dict[str, str | None], host: str = "", until_down: bool = False
    ) -> Message:
        layout = self.layout
        if self._member and not host:
            return await self._member.configure_pool(changes)
        await self.spread(store_all(layout, changes, layout.up_file if until_down else layout.set_file))
        return {"problems": []}

    async def reread(self, host: str = "") -> None:
        await self.spread(Settings.load(self.layout).check_every_daemon())

    async def read_log(self, daemon: str, offset: int, limit: int) -> Message:
        is_own = daemon.partition("@")[0] == self.name
        return read_chunk(self.layout.log(self.name if is_own else self._known(daemon)), offset, limit)

    async def restart(self, daemon: str) -> None:
        self._carry_out(self._core.restart(self._known(daemon), clock.now()))

    async def switch(self, daemon: str, on: bool) -> None:
        if not self._core.children[name := self._known(daemon)].running:
            self._troubles_of.pop(name, None)  # it says them again if they still hold
        self._carry_out(self._core.switch(name, on, clock.now()))

    def daemon_ads(self) -> list[Ad]:
        own: Ad = {
            "Name": "master",
            "Restarts": 0,
            "State": "Running",
            "DaemonStartTime": int(self._started_at),
        }
        pids = {"master": os.getpid()} | {name: process.pid for name, process in self._processes.items()}
        ads = [own | (self._member.ad() if self._member else {})]
        ads += [child.ad() for child in self._core.children.values()]
        for ad in ads:
            ad["Machine"] = self.network.machine_name(str(ad["Name"]))
            if (troubles := self._troubles_of.get(str(ad["Name"]))) is not None:
                ad["Troubles"] = [{"Kind": kind, "Text": text} for kind, text in troubles.items()]
            if (pid := pids.get(str(ad["Name"]))) and (status := processes.status(pid)):
                ad.update(Pid=pid, ResidentSetSize=status.resident_kb)
        return ads

    def _known(self, daemon: str) -> str:
        daemon = daemon.partition("@")[0]
        if daemon == self.name:
            how = "its host's roost service" if self._member else "the pool: `roost down`, then `roost up`"
            raise RoostError(f"The master stops and starts with {how}.")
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
        for unlisted in self._troubles_of.keys() - {self.name, *self._core.children}:
            del self._troubles_of[unlisted]
        self._changes.touch(Table.DAEMONS)
        if self._member:
            self._member.reporter.soon()
        if (deadline := self._core.next_deadline()) is not None:
            self._ticker.within(deadline - clock.now())

    def _spawn(self, daemon: str) -> None:
        def troubles(_: Link, troubles: dict[str, str]) -> None:
            self._troubles_of[daemon] = troubles
            self.troubles_changed()

        async def connect(ours: socket.socket) -> Link:
            handlers = by_name(troubles)
            if self._member and daemon == "collector":
                handlers |= self._member.for_own_collector
            return Link(*await asyncio.open_connection(sock=ours), f"the {daemon}", handlers)

        try:
            with ExitStack() as theirs:
                ours, control = socket.socketpair()
                descriptors = {CONTROL_FD: theirs.enter_context(control).fileno()}
                if daemon in LISTENING:
                    listener = listen(self.layout.socket(daemon), for_all=self.network.shared)
                    descriptors[LISTENER_FD] = theirs.enter_context(listener).fileno()
                self._make_room_for(daemon)
                pid = processes.spawn_roostd([daemon, *map(str, self.layout)], descriptors)
        except (OSError, RoostError) as error:
            if is_full(self.layout.state):
                self._out_of_room.add(daemon)
            self._carry_out(self._core.exited(daemon, f"could not be started: {error}", clock.now()))
        else:
            self._processes[daemon] = Process(pid, self.loop.create_task(connect(ours)))
            self.background(self._kill_if_hung(daemon, self._processes[daemon]))
            log.info("started the %s as process %d", daemon, pid)

    async def _kill_if_hung(self, daemon: str, process: Process) -> None:
        is_hung = await hangs(process.link, lambda: self.settings.number("NOT_RESPONDING_TIMEOUT"))
        if is_hung and self._processes.get(daemon) is process:
            log.warning("killing the %s, which has not answered within NOT_RESPONDING_TIMEOUT", daemon)
            processes.send([process.pid], signal.SIGKILL)

    def _make_room_for(self, daemon: str) -> None:
        """One that gives up root must still own what it writes."""
        if self._member and daemon in UNPRIVILEGED:
            account = service_entry(self.settings.text("SERVICE_ACCOUNT"))
            self.layout.log(daemon).touch(0o600)
            folder = self.layout.usage.parent
            if daemon == "ckpt_server":
                folder = self.layout.served_images(self.settings.text("CKPT_SERVER_DIR"))
                folder.mkdir(mode=0o700, exist_ok=True)
            for path in (self.layout.log(daemon), folder):
                os.chown(path, account.pw_uid, account.pw_gid)

    def _order(self, daemon: str, op: str, **arguments: Any) -> None:
        if process := self._processes.get(daemon):
            process.link.add_done_callback(lambda link: link.result().notify(op, **arguments))

    def _reap_children(self) -> None:
        for daemon, process in list(self._processes.items()):
            pid, wait_status = os.waitpid(process.pid, os.WNOHANG)
            if pid:
                del self._processes[daemon]
                if os.waitstatus_to_exitcode(wait_status) == OUT_OF_ROOM or is_full(self.layout.state):
                    self._out_of_room.add(daemon)
                self._carry_out(self._core.exited(daemon, processes.describe_exit(wait_status), clock.now()))

    def _mourn(self, daemon: str, how: str, pause: float) -> None:
        news = f"The {daemon} {'was ' if how.startswith('killed') else ''}{how}"
        log.warning("%s; it starts again in %g s", news, pause)
        if self.settings.text("CONDOR_ADMIN"):
            ending = read_chunk(self.layout.log(daemon), -4096)["data"].decode(errors="replace")
            self.tell_admin(news, f"{news}. It starts again in {pause:g} s. The end of its log:\n\n{ending}")

    def tell_admin(self, news: str, body: str) -> None:
        if admin := self.settings.text("CONDOR_ADMIN"):
            self._postbox.post(Letter(admin, f"[Roost] {news}", body), self.settings)

    def _keep_house(self) -> None:
        if step := clock.follow():
            log.warning("this host's clock was set %s by %.1f s", "ahead" if step > 0 else "back", abs(step))
            self._started_at += step
            self._core.clock_was_set(step)
        if not self._core.stopping and not self.layout.run.exists():
            self.stop(True)  # the state folder was deleted, so nobody could reach us to stop us
        self._watch_disk()
        for daemon in (self.name, *self._core.children):
            path = self.layout.log(daemon)
            with suppress(OSError, RoostError):
                if path.stat().st_size > self.settings.integer("MAX_DEFAULT_LOG"):
                    path.replace(f"{path}.old")
                    self._make_room_for(daemon)
                    if daemon == self.name:
                        open_log(path)
                    self._order(daemon, "reopen_log")

    def _watch_disk(self) -> None:
        folders = {self.layout.spool: "Submits may be refused"} if "schedd" in self._core.children else {}
        if any(name.startswith("startd") for name in self._core.children):
            folders[self.layout.state / "execute"] = "Jobs lack scratch space"
        folders[self.layout.state / "log"] = "The daemons' logs may lose lines"
        short = next((folder for folder in folders if free_bytes(folder) < SPOOL_RESERVE), None)
        left = f"The disk of {short} is full, or has under {format_size(SPOOL_RESERVE)} left."
        self.complain("disk", f"{left} {folders[short]} until there is room." if short else "")
        if self._out_of_room and not is_full(self.layout.state):  # their pauses may have grown to an hour
            waiting, self._out_of_room = self._out_of_room & self._core.children.keys(), set()
            for daemon in waiting:
                self._carry_out(self._core.hurry(daemon, clock.now()))


def _rules(settings: Settings) -> Rules:
    return Rules(
        first_pause=settings.number("MASTER_BACKOFF_CONSTANT"),
        pause_factor=settings.number("MASTER_BACKOFF_FACTOR"),
        longest_pause=settings.number("MASTER_BACKOFF_CEILING"),
        forgiven_after=settings.number("MASTER_RECOVER_FACTOR"),
        graceful_timeout=settings.number("SHUTDOWN_GRACEFUL_TIMEOUT"),
        fast_timeout=settings.number("SHUTDOWN_FAST_TIMEOUT"),
    )
