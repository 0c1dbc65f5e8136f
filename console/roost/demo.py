"""The sample pool: three machines played by this computer, for as long as one command runs."""

from __future__ import annotations

import asyncio
import fcntl
import os
import shutil
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

from roost.display import command_line, exit_text, job_id, safe, text_of
from roost.folders import bundled, state_folder
from roost.operations.submitting import any_machine_checkpoints
from roost.operations.waiting import settle
from roost.pools.base import Pool
from roost.pools.builtin import BuiltinPool
from roost.pools.personal import PersonalPool, on_local_disk
from roostd.errors import RoostError
from roostd.jobs import JobId
from roostd.lang import submit
from roostd.query import Query, Table

_NUMBERS, _SWEEP = "number/number.sub", "switch/sweep.sub"
_FROZEN, _SELF_SAVING = "primes/transparent.sub", "primes/self-made.sub"
_REPORT_SECONDS = 50
INVITATION = (
    "Play the owner. In :machines, reclaim the one that counts primes, "
    "and watch in :checkpoints how that job moves on with its work."
)


class SamplePool(NamedTuple):
    pool: Pool
    folder: Path  # a copy of `sample_pool` that jobs can write to

    async def submit(self, file: str, *definitions: str) -> JobId:
        path = self.folder / "jobs" / file
        # The simulator asks for python3, which need not be on PATH for Roost to be.
        search = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
        description = submit.read(path, definitions, cwd=path.parent, environ={"PATH": search})
        return JobId((await self.pool.submit(description)).cluster)

    async def submit_numbers(self) -> JobId:
        """One job for each machine."""
        return await self.submit(_NUMBERS, 'requirements = Machine == strcat("maquina", $(Process) + 1)')


async def run(session: Callable[[SamplePool], Awaitable[int]]) -> int:
    """Give a session the running pool, and stop the pool however the session ends. Returns an exit status."""
    task, loop = asyncio.current_task(), asyncio.get_running_loop()
    assert task is not None
    caught: list[int] = []

    def stop(signum: int) -> None:
        caught.append(signum)
        task.cancel()

    for signum in (signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(signum, stop, signum)
    try:
        async with _sample_pool() as sample:
            status = await session(sample)
    except asyncio.CancelledError:
        if not caught:
            raise
    # The console answers a cancellation by closing, and then returns as if the user had quit.
    return 128 + caught[0] if caught else status


@asynccontextmanager
async def _sample_pool() -> AsyncIterator[SamplePool]:
    with _free_folder() as folder:
        state = on_local_disk(folder / "state")
        daemons = PersonalPool(folder, state, name="demo")
        await daemons.down(fast=True)  # those of a demo that was just killed may still be stopping
        for old in filter(Path.exists, (state, folder)):
            shutil.rmtree(old)
        _copy_writable(bundled("sample_pool"), folder)
        try:
            await daemons.up(tied=True)
            async with BuiltinPool("demo", daemons) as pool:
                yield SamplePool(pool, folder)
        finally:
            await daemons.down(fast=True)


@contextmanager
def _free_folder() -> Iterator[Path]:
    """The first folder that no running demo holds, so there are never more than have run at once."""
    parent = state_folder() / "demo"
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for number in count(1):
        with open(parent / f"{number}.lock", "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield parent / str(number)
            return


def _copy_writable(source: Path, target: Path) -> None:
    """Modes are not copied: an installation may be read-only, or have lost its execute bits."""
    if source.is_dir():
        target.mkdir()
        for child in source.iterdir():
            if child.name != "__pycache__":
                _copy_writable(child, target / child.name)
        return
    content = source.read_bytes()
    target.write_bytes(content)
    if content.startswith(b"#!"):
        target.chmod(0o755)


async def keep_busy(sample: SamplePool) -> None:
    """About five minutes of work, paced so that it hardly loads the computer, and leaving cores free."""
    await sample.submit_numbers()
    pace = ("cycles = 4000", "pace = $RANDOM_INTEGER(80, 250)")
    # Each machine keeps a core for a job that has to move.
    room = ("concurrency_limits = samples", "requirements = TARGET.Cpus > 1")
    for ports in (16, 8, 32):
        await sample.submit(_SWEEP, f"ports = {ports}", *pace, *room)
    # The sweeps fit on the other two, and take them if their first jobs end sooner than this one's.
    smallest = 'rank = Machine == "maquina3"'
    await sample.submit(_FROZEN if await any_machine_checkpoints(sample.pool) else _SELF_SAVING, smallest)


async def report(sample: SamplePool) -> int:
    """Run the sample jobs, and print which machine ran each and what it found."""
    print("The sample pool is up. Running its jobs on maquina1, maquina2 and maquina3.", flush=True)
    clusters = {
        "Reading numbers": await sample.submit_numbers(),
        "Simulating a packet switch": await sample.submit(_SWEEP, "cycles = 1000"),
    }
    tally = await settle(sample.pool, list(clusters.values()), _REPORT_SECONDS)
    for title, cluster in clusters.items():
        print(f"\n{title}")
        finished = await sample.pool.query(Table.HISTORY, Query((str(cluster),), sort="ProcId"))
        for job in finished.rows:
            output = await sample.pool.output(JobId(cluster.cluster, int(str(job["ProcId"]))), "stdout")
            lines = output.data.decode(errors="replace").splitlines() or [exit_text(job)]
            machine = text_of(job, "LastRemoteHost").rpartition("@")[2]
            print(f"  {job_id(job):<5} {machine}  {command_line(job)}\n{'':18}{safe(lines[-1])}")
    if tally.succeeded < tally.total:
        raise RoostError(f"Only {tally.succeeded} of {tally.total} jobs succeeded. See {sample.folder}.")
    print(f"\nAll {tally.total} jobs succeeded. On a terminal, `roost demo` opens the console on this pool.")
    return 0
