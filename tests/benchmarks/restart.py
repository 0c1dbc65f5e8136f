"""Every daemon is killed under a big queue: from starting them again until a job runs."""

import time
from functools import partial

from tests.benchmarks.measure import Result, at_most, check
from tests.benchmarks.pools import CondorPool, RoostPool

PATIENCE = 600


def run(bench):
    count = 2_000 if bench.short else 100_000
    (ours,) = bench.medians(partial(recovery, RoostPool, bench, count))
    theirs = recovery(CondorPool, bench, count)
    yield Result(f"restart with {count:,} jobs, until one starts", "s", ours, target=at_most(2))
    yield Result("  beside HTCondor", "s", ours, "HTCondor", theirs)


def recovery(kind, bench, count):
    """Each job says that it has started, and stays."""
    with kind(bench) as pool:
        started = pool.work / "started"
        arguments = f"\"-c 'echo $(Process) >>{started}; exec sleep 1000'\""
        pool.submit(
            f"executable = /bin/sh\narguments = {arguments}\nshould_transfer_files = NO\nqueue {count}\n"
        )
        _until(lambda: started.exists() and len(started.read_text().split()) == 2, pool)
        pool.crash()
        started.unlink()
        began = time.time()
        pool.start()
        _until(started.exists, pool)
        return started.stat().st_mtime - began


def _until(condition, pool):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        check(time.monotonic() < deadline, f"{pool.name} started no job")
        time.sleep(0.005)
