"""How large a pool the built-in engine keeps up with: real test hosts, then simulated machines over TLS."""

import json
import os
import random
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import mean, quantiles
from typing import NamedTuple

import psutil

from tests.benchmarks.measure import Result, at_least, check
from tests.support import fleet
from tests.support.faults import FaultyPool
from tests.support.hosts import TOOL
from tests.support.shared import PYTHON, STATE, USERS

CORES, JOB_SECONDS = 4, 60
SIZES = (500, 1000, 2000, 3000, 4000)
DAEMONS = ("collector", "negotiator", "schedd")
BUSY, FILL_SECONDS, QUERY_SECONDS, SHARE = 0.95, 30, 1, 0.8  # what keeping up means
JOINING_SECONDS = 60
SETTINGS = {"NUM_CPUS": CORES, "POLLING_INTERVAL": 5, "MAX_JOBS_RUNNING": 100_000}

# Each prints a line of JSON twice a second.
_FLEET = f"""
import asyncio, gc, sys
from pathlib import Path
from roostd.layout import Layout
sys.path.append("/opt")
import fleet
async def main():
    layout = Layout(Path("/etc/roost"), Path("{STATE}"))
    count = int(sys.argv[1])
    async with fleet.fleet(layout, count, fleet.lifelike({CORES}, count / 250)) as machines:
        while True:
            print(sum(machine.jobs for machine in machines), flush=True)
            await asyncio.sleep(0.5)
fleet.allow_many_links()
gc.disable()
asyncio.run(main())
"""
_WATCHER = """
import asyncio, json, time
from roost.pools.catalog import open_pool
from roostd.query import Query, Table
async def main():
    async with open_pool() as pool:
        while True:
            began = time.monotonic()
            pages = (pool.query(table, Query(limit=50)) for table in (Table.MACHINES, Table.JOBS))
            summary, *_ = await asyncio.gather(pool.summary(), *pages)
            print(json.dumps([time.monotonic() - began, summary.machines]), flush=True)
            await asyncio.sleep(0.5)
asyncio.run(main())
"""


class Figures(NamedTuple):
    fill: float  # seconds
    busy: float
    query: float  # seconds
    silent: int
    shares: dict[str, float]  # of a core, by daemon
    simulation: float = 0  # its own share

    @property
    def keeps_up(self):
        is_quick = self.fill <= FILL_SECONDS and self.query <= QUERY_SECONDS
        return is_quick and self.busy >= BUSY and not self.silent and max(self.shares.values()) <= SHARE


def run(bench):
    check(os.geteuid() == 0, "test hosts need root")
    hosts, sizes, window = (2, (20,), 3) if bench.short else (30, SIZES, 25)
    workers = [f"node{number}" for number in range(2, hosts + 2)]
    roles = {"node1": ("manager", "submit"), **dict.fromkeys(workers, ("execute",))}
    with FaultyPool(bench.folder(), roles, SETTINGS) as pool:
        figures = _trial(pool, hosts, _job_counter(pool, workers), window)
        check(figures, "the real hosts did not all join")
        yield from _results(f"{hosts} real hosts", figures)
        check(figures.keeps_up or bench.short, "it did not keep up with the real hosts")
        for node in workers:
            pool.kill(node, "master")
        pool.root("node2", "cat >/opt/fleet.py", Path(fleet.__file__).read_text())
        largest = hosts
        for size in sizes:
            pool.stop("node1")
            pool.root("node1", f"rm -r {STATE}/spool")
            pool.start("node1")
            with _program(pool, "node2", _FLEET, size) as counts:
                figures = _trial(pool, size, lambda: counts[-1] if counts else 0, window)
            if figures is None:
                yield Result(f"{size:,} machines: not all joined within", "s", JOINING_SECONDS)
                break
            yield from _results(f"{size:,} machines", figures)
            if not figures.keeps_up:
                break
            largest = size
        yield Result("the largest pool that it keeps up with", "machines", largest, target=at_least(sizes[0]))


def _results(pool, figures):
    yield Result(f"{pool}: time to fill", "s", figures.fill)
    yield Result(f"{pool}: slots busy", "%", 100 * figures.busy)
    yield Result(f"{pool}: query, p95", "ms", 1000 * figures.query)
    yield Result(f"{pool}: taken for silent", "machines", figures.silent)
    for name, share in figures.shares.items():
        yield Result(f"{pool}: the {name}", "% CPU", 100 * share)
    if figures.simulation:
        yield Result(f"{pool}: their simulation", "% CPU", 100 * figures.simulation)


def _trial(pool, machines, count_jobs, window):
    """None if the machines did not all join."""
    slots = machines * CORES
    with _program(pool, "node1", _WATCHER) as looks:
        joined = _time_until(lambda: looks and looks[-1][1].get("Unclaimed") == machines, JOINING_SECONDS)
        if joined >= JOINING_SECONDS:
            return None
        _write_sweeps(pool, slots)
        began = time.monotonic()
        for user in USERS:
            pool.sh(f"{user}@node1", "roost submit sweep.sub")
        _time_until(lambda: count_jobs() >= BUSY * slots, 1.5 * FILL_SECONDS)
        fill = time.monotonic() - began
        measured = [pool.daemons("node1", name)[0] for name in DAEMONS]
        measured += [each for each in pool.processes("node2") if _FLEET in _words_of(each)]
        first_look, began, before, counts = len(looks), time.monotonic(), list(map(_cpu, measured)), []
        while (elapsed := time.monotonic() - began) < window:
            counts.append(count_jobs())
            time.sleep(1)
        shares = [(_cpu(process) - was) / elapsed for process, was in zip(measured, before, strict=True)]
        seen = looks[first_look:]
    waits = [seconds for seconds, _ in seen]
    return Figures(
        fill,
        mean(counts) / slots,
        quantiles(waits, n=20, method="inclusive")[-1] if waits[1:] else elapsed,
        max((states.get("Silent", 0) for _, states in seen), default=0),
        dict(zip(DAEMONS, shares, strict=False)),
        sum(shares[len(DAEMONS) :]),
    )


def _write_sweeps(pool, slots):
    """The first job of each slot is part way through, so that they end at a steady rate from the start."""
    dice, share = random.Random(1), -(-slots // len(USERS))
    for user in USERS:
        lengths = [round(dice.uniform(0.1, JOB_SECONDS), 1) for _ in range(share)] + [JOB_SECONDS] * 3 * share
        pool.sh(f"{user}@node1", "cat >lengths", "".join(f"{seconds}\n" for seconds in lengths))
        job = "executable = /bin/sleep\narguments = $(s)\n+SimulatedSeconds = $(s)\nlog = sweep.log\n"
        pool.sh(f"{user}@node1", "cat >sweep.sub", f"{job}queue s from lengths\n")


@contextmanager
def _program(pool, node, source, *arguments):
    """Runs Python on a host. Yields the list of what it has printed so far."""
    argv = [TOOL, "exec", pool.hosts.folder, node, PYTHON, "-c", source, *map(str, arguments)]
    printed = []
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
        reader = threading.Thread(
            target=lambda: [printed.append(json.loads(line)) for line in process.stdout]
        )
        reader.start()
        try:
            yield printed
            check(process.poll() is None, f"a program on {node} died")
        finally:
            with suppress(psutil.NoSuchProcess):
                for each in psutil.Process(process.pid).children(recursive=True):
                    each.kill()
            process.kill()
            reader.join()


def _time_until(condition, patience):
    began = time.monotonic()
    while not condition() and time.monotonic() - began < patience:
        time.sleep(0.2)
    return time.monotonic() - began


def _job_counter(pool, nodes):
    """Counts the processes of jobs themselves, which are the children of the startds' starters."""
    startds = {startd.pid for node in nodes for startd in pool.daemons(node, "startd")}

    def count():
        parents = {each.pid: each.info["ppid"] for each in psutil.process_iter(["ppid"])}
        return sum(parents.get(parent) in startds for parent in parents.values())

    return count


def _words_of(process):
    with suppress(psutil.Error):
        return process.cmdline()
    return []


def _cpu(process):
    return sum(process.cpu_times()[:2])
