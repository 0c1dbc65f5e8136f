"""Small disks for a personal pool, which runs in a mount namespace of its own."""

import errno
import os
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from roostd.query import Query, Table
from tests.support.pools import eventually


class Disk:
    def __init__(self, path, namespace):
        self.path = path  # as the pool and its jobs see it
        self.seen = Path(f"/proc/{namespace}/root{path}")  # as the test does

    def fill(self, inodes=False):
        """To the last block. With `inodes` no file or folder can be made either, as on most real disks."""
        with open(self.seen / "filler", "ab", buffering=0) as filler, _until_full():
            while True:
                filler.write(bytes(1 << 20))
        with _until_full():
            for number in count() if inodes else ():
                (self.seen / f"filler{number}").touch()

    def free(self):
        for filler in self.seen.glob("filler*"):
            filler.unlink()

    def read(self, name):
        return (self.seen / name).read_text() if (self.seen / name).exists() else ""


class Disks:
    """`home` is a user's. The folder of sockets is on none of them, so the test reaches the pool."""

    def __init__(self, lab, namespace, folders):
        self._lab, self._namespace = lab, namespace
        self.spool, self.log, self.execute, self.home = (Disk(path, namespace) for path in folders)

    def roost(self, *arguments):
        inside = ["nsenter", "-m", "-t", str(self._namespace), "env", "-C", self._lab.folder]
        done = subprocess.run(
            [*inside, *self._lab.command(*arguments)], capture_output=True, text=True, timeout=120
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def up(self):
        assert (done := self.roost("up")).returncode == 0, done.stderr


@contextmanager
def small_disks(lab, megabytes=32):
    if (
        not shutil.which("nsenter")
        or subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode
    ):
        pytest.skip("small disks need root, for a mount namespace")
    lab.layout.create()
    folders = [*(lab.layout.state / name for name in ("spool", "log", "execute")), lab.folder / "home"]
    folders[-1].mkdir()
    options = f"size={megabytes}m,nr_inodes=500"
    script = f'for d; do mount -t tmpfs -o {options} small "$d"; done; echo ready; exec cat'
    argv = ["unshare", "-m", "--propagation", "private", "sh", "-ec", script, "sh", *folders]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n"
        disks = Disks(lab, holder.pid, folders)
        try:
            yield disks
        finally:
            disks.roost("down", "--fast")
        for name in os.listdir(disks.log.seen):
            assert name.startswith("filler") or "Traceback" not in disks.log.read(name), disks.log.read(name)


async def troubles(pool):
    """Each kind's text."""
    daemons = (await pool.query(Table.DAEMONS, Query())).rows
    return {each["Kind"]: each["Text"] for daemon in daemons for each in daemon.get("Troubles", ())}


async def trouble(pool, kind):
    async def said():
        return (await troubles(pool)).get(kind)

    return await eventually(said)


async def untroubled(pool):
    async def is_over():
        return not await troubles(pool)

    await eventually(is_over)


@contextmanager
def _until_full():
    try:
        yield
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
