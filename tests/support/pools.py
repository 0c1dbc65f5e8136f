"""A real personal pool for a test, and ways to wait on it."""

import asyncio
import os
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from roost.pools.builtin import BuiltinPool
from roost.pools.personal import PersonalPool
from roostd.jobs import JobId
from roostd.lang import submit
from roostd.query import Query, Table
from tests.support.events import codes_by_job

PATIENCE = 60
FIRST = JobId(1, 0)
FOREVER = "exec sleep 1000"
# A child, a grandchild in a session of its own, and an orphan that has dropped the job's environment.
SPRAWL = """
    sleep 1000 & echo $! >> pids
    setsid sh -c 'sleep 1000 & echo $! >> pids; wait' &
    (env -i sleep 1000 & echo $! >> pids)
    until [ $(wc -l < pids) = 3 ]; do sleep 0.02; done
"""


class Lab:
    """Its pool starts on first use, with two cores unless told otherwise, and is stopped at the end."""

    def __init__(self, home, folder):
        self.home, self.folder = home, folder
        folder.mkdir(parents=True, exist_ok=True)
        self.layout = self.personal().layout
        self.configure(NUM_CPUS=2, JAVA="", CONTAINER_RUNTIME="")

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        with ThreadPoolExecutor(1) as thread:  # the test's own event loop may be running in this one
            thread.submit(asyncio.run, self.personal().down(fast=True)).result()
        crashed = [log for log in self.layout.state.glob("log/*.log") if "Traceback" in log.read_text()]
        assert not crashed, crashed[0].read_text()

    def personal(self):
        return PersonalPool(self.home, self.home / "personal")

    def pool(self):
        return BuiltinPool("personal", self.personal())

    def configure(self, **settings):
        """Adds to roost.conf, for a pool that has not started yet."""
        self.home.mkdir(parents=True, exist_ok=True)
        with self.layout.config_file.open("a") as file:
            file.writelines(f"{name} = {value}\n" for name, value in settings.items())

    def write(self, name, text):
        """A text that starts with #! is made executable."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if text.startswith("#!"):
            path.chmod(0o755)
        return path

    def read(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def until(self, name="go"):
        """A line of shell that waits until the test calls `tell`."""
        return f"until [ -e '{self.folder / name}' ]; do sleep 0.02; done"

    def tell(self, name="go"):
        self.write(name, "")

    def roost(self, *arguments, **options):
        options = {
            "cwd": self.folder,
            "capture_output": True,
            "text": True,
            "timeout": 2 * PATIENCE,
            **options,
        }
        options.setdefault("env", {**os.environ, "ROOST_HOME": str(self.home)})
        return subprocess.run(self.command(*arguments), **options)

    def command(self, *arguments):
        return [sys.executable, "-m", "roost", *map(str, arguments)]

    def describe(self, text):
        return submit.parse(textwrap.dedent(text), cwd=self.folder)

    async def submit(self, pool, script, commands="", queue="queue"):
        """Submits a shell script whose streams go to out.P and err.P. Returns its cluster as a text."""
        name = f"job{len(list(self.folder.glob('job*.sh')))}.sh"
        self.write(name, "#!/bin/sh\n" + textwrap.dedent(script) + "\n")
        usual = f"executable = {name}\noutput = out.$(Process)\nerror = err.$(Process)\nlog = events.log\n"
        description = self.describe(f"{usual}{textwrap.dedent(commands)}\n{queue}\n")
        return str((await pool.submit(description)).cluster)

    async def run(self, pool, script, commands="", queue="queue"):
        """Submits, waits until nothing more will happen, and returns the first job's ad."""
        cluster = await self.submit(pool, script, commands, queue)
        await settled(pool, cluster)
        return await pool.job(JobId(int(cluster), 0))

    def event_codes(self, job="1.0"):
        return codes_by_job(self.read("events.log"))[tuple(map(int, job.split(".")))]

    def daemons(self):
        """The live processes of this pool, starters included, as lists by daemon."""
        found = {}
        for process in psutil.process_iter(["cmdline", "status"]):
            words = process.info["cmdline"] or []
            if words[1:3] == ["-m", "roostd"] and any(
                word.startswith(str(self.layout.state)) for word in words
            ):
                found.setdefault(words[3], []).append(process)
        return found


def wait_until(condition, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{condition} never held"
        time.sleep(0.02)
    return result


async def eventually(condition, patience=PATIENCE):
    """`condition` may be a plain function or an async one."""
    deadline = time.monotonic() + patience
    while True:
        result = condition()
        if result := (await result if asyncio.iscoroutine(result) else result):
            return result
        assert time.monotonic() < deadline, f"{condition} never held"
        await asyncio.sleep(0.02)


async def settled(pool, *ids):
    async def last():
        return [tally async for tally in pool.progress(ids)][-1]

    return await asyncio.wait_for(last(), 2 * PATIENCE)


async def rows(pool, table=Table.JOBS, constraint="", **query):
    return (await pool.query(table, Query(constraint=constraint, **query))).rows


async def rows_when(pool, constraint, count=1, table=Table.JOBS):
    """Waits until exactly `count` rows pass the constraint, and returns them."""

    async def found():
        passing = await rows(pool, table, constraint)
        return len(passing) == count and [passing]

    return (await eventually(found))[0]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def is_stopped(pid):
    """A shell whose child is stopped between vfork and exec waits for it, and cannot take its own signal."""
    process = psutil.Process(pid)
    if process.status() != psutil.STATUS_DISK_SLEEP:
        return process.status() == psutil.STATUS_STOPPED
    with suppress(psutil.NoSuchProcess):
        return any(child.status() == psutil.STATUS_STOPPED for child in process.children())
    return False


async def act(pool, action, *names):
    return await pool.act(action, Query(names=names))


async def status_of(pool, job=FIRST):
    return (await pool.job(job))["JobStatus"]
