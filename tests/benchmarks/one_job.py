"""One job, from the submit command to its end in the event log."""

import time
from statistics import median

from tests.benchmarks.measure import Result, seconds
from tests.benchmarks.pools import CondorPool, RoostPool


def run(bench):
    (our_rested, our_busy), (their_rested, their_busy) = _trials(RoostPool, bench), _trials(CondorPool, bench)
    yield Result("one job, on a rested pool", "s", our_rested, "HTCondor", their_rested)
    yield Result("one job, just after other work", "s", our_busy, "HTCondor", their_busy)


def _trials(kind, bench):
    rested, busy = [], []
    with kind(bench) as pool:
        pool.run_jobs(1)
        for _ in range(1 if bench.short else 5):
            time.sleep(1 if bench.short else 5)
            rested.append(seconds(pool.run_jobs, 1))
            pool.run_jobs(10)
            busy.append(seconds(pool.run_jobs, 1))
    return median(rested), median(busy)
