"""The real console on a pseudo-terminal, watching a full pool of simulated machines with a long queue."""

import asyncio
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles

import psutil

from roost.pools.builtin import BuiltinPool
from roost.pools.personal import PersonalPool
from roostd.jobs import Action
from roostd.query import Query
from tests.benchmarks.measure import Result, at_most, check
from tests.benchmarks.pools import ROOST, ROOT, RoostPool
from tests.support import fleet
from tests.support.terminal import Terminal

SIZE = (200, 60)
SMALL_BATCHES = 100  # they hold half of the jobs, and one batch holds the rest
DOWN, PAGE_DOWN, ESCAPE = "\x1b[B", "\x1b[6~", "\x1b"
BOUNDS = {
    "first screen": ("s", 1),
    "arrow key in the queue, p95": ("ms", 50),
    "page key in the queue, p95": ("ms", 50),
    "arrow key in the machines, p95": ("ms", 50),
    "filter by text": ("ms", 300),
    "filter by constraint": ("ms", 300),
    "sort": ("ms", 300),
    "change shown": ("ms", 250),
    "idle on the overview": ("% CPU", 2),
    "idle on the queue": ("% CPU", 2),
    "peak memory": ("MB", 250),
}


def run(bench):
    """Only the smaller queue has targets."""
    machines, sizes = (20, [2_000]) if bench.short else (1_000, [100_000, 1_000_000])
    for jobs in sizes:
        with full_pool(bench, machines, jobs) as pool:
            for (measure, (unit, bound)), figure in zip(
                BOUNDS.items(), _figures(bench, pool, jobs), strict=True
            ):
                target = at_most(bound) if jobs == sizes[0] else None
                yield Result(f"{jobs:,} jobs: {measure}", unit, figure, target=target)


@contextmanager
def full_pool(bench, machines, jobs):
    fleet.allow_many_links()
    pool = RoostPool(bench)
    (pool.home / "roost.conf").write_text("START = false\n")  # this computer runs none of the jobs
    command = [sys.executable, "-m", "tests.support.fleet", str(machines)]
    with pool, subprocess.Popen(command, env=pool.env, cwd=ROOT) as simulation:
        try:
            for number, count in enumerate(batch_sizes(jobs), 1):
                _submit_sweep(pool, number, count)
            deadline = time.monotonic() + 300
            while _ask(pool, BuiltinPool.summary).jobs.get("Running", 0) < fleet.lent_cores(machines):
                check(time.monotonic() < deadline, "the simulated machines did not fill with jobs")
                time.sleep(1)
            yield pool
        finally:
            simulation.terminate()


def batch_sizes(jobs):
    return [jobs // 2, *[jobs // 2 // SMALL_BATCHES] * SMALL_BATCHES]


def _submit_sweep(pool, cluster, count):
    (pool.work / "seeds").write_text("".join(f"{_seed(cluster, proc)}\n" for proc in range(count)))
    pool.submit(
        f"executable = /bin/true\nbatch_name = sweep-{cluster}\nrequest_memory = {256 * (1 + cluster % 8)}\n"
        "arguments = --case=$(Process)/ --seed $(seed)\n+Seed = $(seed)\nqueue seed from seeds\n"
    )


def _seed(cluster, proc):
    return ((proc + 1) * 7919 + cluster * 104729) % 1000003


def _jobs(jobs):
    """The cluster, process and seed of each."""
    for cluster, count in enumerate(batch_sizes(jobs), 1):
        for proc in range(count):
            yield cluster, proc, _seed(cluster, proc)


def _ask(pool, method, *arguments):
    async def ask():
        async with BuiltinPool("personal", PersonalPool(pool.home, pool.home / "personal")) as client:
            return await method(client, *arguments)

    return asyncio.run(ask())


def _figures(bench, pool, jobs):
    keys, rounds, quiet = (15, 1, 1) if bench.short else (100, 5, 30)
    yield median(_first_screen(pool, jobs) for _ in range(rounds))
    with Terminal([ROOST], pool.env, SIZE) as terminal:
        terminal.paints("in the queue")
        terminal.type("2")
        terminal.paints("batches")
        terminal.type("b")
        for key in (DOWN, PAGE_DOWN):
            yield _key_time(terminal, key, r"\d+\.\d+", keys)
        terminal.type("3")
        yield _key_time(terminal, DOWN, r"lab\d+", keys)
        terminal.type("2g")
        yield median(_text_filter(terminal, jobs, case) for case in range(rounds))
        yield median(_constraint(terminal, jobs, 500_000 + step) for step in range(rounds))
        yield _sorts(terminal, jobs, rounds)
        yield _changes(terminal, pool, 4 * rounds)
        for view in "12":
            terminal.type(view)
            yield _idle_share(terminal, quiet)
        status = Path(f"/proc/{terminal.process.pid}/status").read_text()
        yield int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


def _first_screen(pool, jobs):
    start = time.perf_counter()
    with Terminal([ROOST], pool.env, SIZE) as terminal:
        terminal.paints(f"{jobs:,} in the queue")
        return time.perf_counter() - start


def _answer(terminal, keys, pattern):
    """Milliseconds until the pattern is painted, and its match."""
    start = time.perf_counter()
    terminal.type(keys)
    found = terminal.paints(pattern)
    return 1000 * (time.perf_counter() - start), found


def _key_time(terminal, key, name, count):
    """A key is answered when the cursor shows on another row, and that row has been read."""
    row, times = _answer(terminal, DOWN, f"▌ +({name}) ")[1][1], []
    for _ in range(count):
        terminal.rest(0.05)
        took, found = _answer(terminal, key, f"▌ +(?!{re.escape(row)} )({name}) ")
        row = found[1]
        times.append(took)
    return quantiles(times, n=20, method="inclusive")[-1]


def _filter(terminal, text, passing):
    terminal.type("/")
    terminal.rest(0.5)
    took, _ = _answer(terminal, f"\x1b[200~{text}\x1b[201~\r", f"Queue · {passing:,} jobs? · /")
    terminal.type(ESCAPE)
    terminal.rest(1)
    return took


def _text_filter(terminal, jobs, case):
    return _filter(terminal, f"case={case}/", len(batch_sizes(jobs)))


def _constraint(terminal, jobs, seed):
    """It reads an attribute that differs in every job."""
    passing = sum(own > seed and cluster % 8 > 0 for cluster, _, own in _jobs(jobs))
    return _filter(terminal, f"Seed > {seed} && RequestMemory > 256", passing)


def _sorts(terminal, jobs, rounds):
    cluster, proc, _ = min(_jobs(jobs), key=lambda job: job[2])
    times = []
    for _ in range(rounds):
        terminal.type("sSeed")
        terminal.rest(3 + 10 * max(times, default=0) / 1000)  # until the schedd no longer reuses the order
        times.append(_answer(terminal, "\r", rf"▌ +{cluster}\.{proc} ")[0])
        terminal.type("susual\r")
        terminal.paints("batches")
    return median(times)


def _changes(terminal, pool, count):
    """From the start of another client's request until the row shows what it did."""
    terminal.type("G")
    batch = terminal.paints(rf"▌ +▸ ({SMALL_BATCHES + 1}) ")[1]
    _answer(terminal, "\r", rf"├ {batch}\.0 ")
    _answer(terminal, DOWN, rf"▌ +├ {batch}\.0 ")
    times = []
    for action, word in [(Action.HOLD, "■ Held"), (Action.RELEASE, "○ Idle")] * (count // 2):
        terminal.rest(0.7)
        start = time.perf_counter()
        _ask(pool, BuiltinPool.act, action, Query(names=(f"{batch}.0",)))
        terminal.paints(rf"▌ +├ {batch}\.0 [^│]*{word}")
        times.append(1000 * (time.perf_counter() - start))
    terminal.type("g")
    return median(times)


def _idle_share(terminal, seconds):
    """No key is pressed and no job changes state, while the machines go on reporting."""
    terminal.rest(seconds / 6)
    process = psutil.Process(terminal.process.pid)
    process.cpu_percent()
    terminal.rest(seconds)
    return process.cpu_percent()
