"""A pool that one user runs on one computer: starting it, stopping it and reaching it."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from roost import folders
from roost.pools.base import Setting
from roost.pools.transport import Transport
from roost.troubles import TROUBLED, Trouble, troubles_of, why_down
from roostd import kernel
from roostd.errors import PoolUnavailable, RoostError
from roostd.layout import Layout
from roostd.wire.framing import Message
from roostd.wire.link import Link
from roostd.wire.sockets import dial

START_PATIENCE = 60.0
RESTART_PATIENCE = 3.0  # for a daemon that the master is about to start again
SLOT_PATIENCE = 10.0  # of a start on demand, which goes on without a slot after this
STOP_PATIENCE = 180.0
_POLL_SECONDS = 0.01
_NETWORK_FILE_SYSTEMS = (
    "nfs",
    "nfs4",
    "cifs",
    "smb3",
    "afs",
    "ceph",
    "lustre",
    "gpfs",
    "beegfs",
    "fuse.sshfs",
)

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def personal_pool() -> PersonalPool:
    return PersonalPool(folders.settings_folder(), on_local_disk(folders.state_folder() / "personal"))


class PersonalPool(Transport):
    def __init__(self, settings: Path, state: Path, name: str = "personal") -> None:
        self.name = name
        self.layout = Layout(settings.absolute(), state.absolute())
        self.config_file = self.layout.config_file
        self._starting = asyncio.Lock()
        self._waking = asyncio.Lock()
        self._wakes = 0

    def is_up(self) -> bool:
        """True from when a master has the pool's lock until it has exited."""
        try:
            import fcntl

            with open(self.layout.lock("master"), "rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except (OSError, ImportError):
            pass
        return False

    async def up(self, cpus: int | None = None, *, tied: bool = False) -> bool:
        """Returns when a slot is usable: False if the pool was up already. If `tied`, it ends when we do."""
        started = await self._start(tied, cpus)
        if cpus is not None and not started:
            await self._ask("master", "configure", name="NUM_CPUS", value=str(cpus), until_down=True)
        try:
            await asyncio.wait_for(self._until_usable(), START_PATIENCE)
        except asyncio.TimeoutError:
            raise RoostError(
                f"The pool has no slot yet. See the logs in {self.layout.log('master').parent}."
            ) from None
        return started

    async def down(self, *, fast: bool = False) -> bool:
        """Returns when every daemon is gone: False if the pool was down already."""
        was_up = asked = False
        deadline = asyncio.get_running_loop().time() + STOP_PATIENCE
        while self.is_up():
            was_up = True
            if not asked:
                with suppress(OSError, PoolUnavailable):  # it is starting, or stopping already
                    await _call(await dial(self.layout.socket("master")), "master", "shut_down", fast=fast)
                    asked = True
            if asyncio.get_running_loop().time() > deadline:
                raise RoostError(f"The pool has not stopped. See {self.layout.log('master')}.")
            await asyncio.sleep(_POLL_SECONDS)
        for leftover in (self.layout.pid_file, self.layout.up_file):  # of a crash
            with suppress(OSError):
                leftover.unlink()
        return was_up

    async def troubles(self) -> list[Trouble]:
        """Once each daemon has started, and so has said whether it has any."""
        deadline = asyncio.get_running_loop().time() + SLOT_PATIENCE
        while True:
            daemons = (await self._ask("master", "query", table="daemons", query={}))["rows"]
            has_spoken = all("Troubles" in ad or ad["State"] != "Running" for ad in daemons)
            if has_spoken or asyncio.get_running_loop().time() > deadline:
                return troubles_of(daemons)
            await asyncio.sleep(_POLL_SECONDS)

    def read_settings(self) -> list[Setting]:
        from roostd.settings import describe_settings, load_config

        return [Setting(**row) for row in describe_settings(load_config(self.layout))]

    def write_setting(self, name: str, value: str | None) -> None:
        """For a pool that is down. One that is up must be told, with `Pool.configure`."""
        from roostd.stored_settings import store

        store(self.layout, name, value)

    async def connect(self, daemon: str, start: bool) -> Streams:
        daemon = daemon.partition("@")[0]  # there is one queue, and it refuses another host's IDs
        clock = asyncio.get_running_loop().time
        deadline, hurried = clock() + RESTART_PATIENCE, not start
        while True:
            try:
                return await dial(self.layout.socket(daemon))
            except (FileNotFoundError, ConnectionRefusedError, NotADirectoryError):
                pass
            except OSError as error:
                raise PoolUnavailable(
                    f"Cannot reach the pool in {self.layout.state}: {error.strerror}."
                ) from None
            if not (start or self.layout.pid_file.exists()):
                raise PoolUnavailable(f"The {self.name} pool has been stopped. `roost up` starts it.")
            if await self._wake(in_turn=start):
                deadline = clock() + RESTART_PATIENCE
            elif not hurried and daemon != "master":
                hurried = True
                await self._ask("master", "hurry", daemon=daemon)
            elif clock() > deadline:
                raise PoolUnavailable(await self._cause(daemon))
            else:
                await asyncio.sleep(_POLL_SECONDS * 5)

    async def run_in_terminal(self, argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> int:
        """With no `argv`, the user's shell."""
        from roost.pools.terminal import run_in_foreground

        return run_in_foreground(argv, cwd, env)

    async def close(self) -> None:
        """The pool outlives its clients."""

    async def _wake(self, in_turn: bool) -> bool:
        """A start on demand: True if this call made one, or waited for one that another made.

        The wait for a slot makes connections of its own, which must not wait their turn behind it.
        """
        wakes_before = self._wakes
        async with self._waking if in_turn else nullcontext():
            if await self._start():
                with suppress(asyncio.TimeoutError):  # so that a first listing or check sees the machine
                    await asyncio.wait_for(self._until_usable(), SLOT_PATIENCE)
                self._wakes += 1
        return self._wakes > wakes_before

    async def _start(self, tied: bool = False, cpus: int | None = None) -> bool:
        """Returns when a master is listening: True if we started it."""
        if sys.platform != "linux":
            raise RoostError("A pool's daemons need Linux. To use a pool elsewhere, give --pool ssh://HOST.")
        deadline = asyncio.get_running_loop().time() + STOP_PATIENCE
        started = False
        async with self._starting:
            while not await self._master_listens():
                if asyncio.get_running_loop().time() > deadline:
                    raise PoolUnavailable(self._last_words("master"))
                if self.is_up():  # someone else is starting it, or it is still stopping
                    await asyncio.sleep(_POLL_SECONDS)
                else:
                    await self._launch(tied, cpus)
                    started = True
        return started

    async def _master_listens(self) -> bool:
        try:
            (await dial(self.layout.socket("master")))[1].close()
        except OSError:
            return False
        return self.layout.pid_file.exists()

    async def _launch(self, tied: bool, cpus: int | None) -> None:
        import subprocess

        environment = dict(os.environ)
        if "ROOST_HOME" in environment:
            environment["ROOST_HOME"] = str(folders.state_folder())  # the daemons do not share our folder
        flags = (["--tied"] if tied else []) + ([] if cpus is None else [f"--cpus={cpus}"])
        # The writing end is never closed, so the master sees the pipe end only when this process does.
        tie = os.pipe()[0] if tied else os.open(os.devnull, os.O_RDONLY)
        try:
            launch = await asyncio.to_thread(
                subprocess.run,
                [sys.executable, "-m", "roostd", "master", *map(str, self.layout), *flags],
                stdin=tie,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd="/",
                env=environment,
                start_new_session=True,
            )
        finally:
            os.close(tie)
        if launch.stdout or launch.returncode:
            raise RoostError(f"The {self.name} pool cannot start. {os.fsdecode(launch.stdout).strip()}")

    async def _until_usable(self) -> None:
        daemons = (await self._ask("master", "query", table="daemons", query={}))["rows"]
        names = [str(daemon["Name"]) for daemon in daemons]
        if "schedd" in names:
            await self._ask("schedd", "summary")
        wanted, cursor = sum(name.startswith("startd") for name in names), ""
        query = {"constraint": 'State != "Silent"', "limit": 0}
        while (
            wanted
            and (await self._ask("collector", "query", table="machines", query=query))["total"] < wanted
        ):
            cursor = (await self._ask("collector", "changes", cursor=cursor))["cursor"]

    async def _ask(self, whom: str, op: str, /, **arguments: Any) -> Message:
        for _ in range(2):  # one that is dying may still accept a connection
            streams = await self.connect(whom, start=False)
            with suppress(PoolUnavailable):
                return await _call(streams, whom, op, **arguments)
        raise PoolUnavailable(await self._cause(whom))

    async def _cause(self, daemon: str) -> str:
        said = ""
        with suppress(OSError, RoostError):
            master = await dial(self.layout.socket("master"))
            troubled = await _call(master, "master", "query", table="daemons", query=vars(TROUBLED))
            said = why_down(daemon, troubled["rows"])
        return said or self._last_words(daemon)

    def _last_words(self, daemon: str) -> str:
        from roostd.shell.files import read_chunk

        log = self.layout.log(daemon)
        lines = read_chunk(log, -1000)["data"].decode(errors="replace").splitlines()
        ending = f" Its log, {log}, ends: {lines[-1]}" if lines else ""
        return f"The {daemon} of the {self.name} pool is not answering.{ending}"


async def _call(streams: Streams, daemon: str, op: str, /, **arguments: Any) -> Message:
    link = Link(*streams, f"the {daemon}").greet()
    try:
        return await link.call(op, **arguments)
    finally:
        link.close()


def on_local_disk(folder: Path, mounts: str = kernel.MOUNT_TABLE) -> Path:
    """A database is not safe on a network file system, and hosts that share a home must not share a pool."""
    real = os.path.realpath(folder)
    try:
        table = kernel.mounts(mounts)
    except OSError:
        return folder
    above = {at: kind for at, kind in table if f"{real}/".startswith(at.rstrip("/") + "/")}
    if not above or above[max(above, key=len)] not in _NETWORK_FILE_SYSTEMS:
        return folder
    from hashlib import sha256

    ours = Path("/var/tmp") / f"roost-{os.geteuid()}"
    ours.mkdir(mode=0o700, exist_ok=True)
    if (found := ours.lstat()).st_uid != os.geteuid() or found.st_mode & 0o077:
        raise RoostError(f"{ours} is not yours alone. Set ROOST_HOME to a folder on a local disk.")
    return ours / sha256(os.fsencode(real)).hexdigest()[:12]
