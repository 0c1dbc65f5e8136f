"""From no pool to the first job finished."""

import time
from functools import partial

from tests.benchmarks.measure import Result, at_most
from tests.benchmarks.pools import CondorPool, RoostPool


def run(bench):
    ours, theirs = bench.medians(partial(_trial, RoostPool, bench), partial(_trial, CondorPool, bench))
    yield Result("cold start to first job finished", "s", ours, "HTCondor", theirs, at_most(1))


def _trial(kind, bench):
    pool = kind(bench)
    start = time.perf_counter()
    with pool:
        pool.run_jobs(1)
        return time.perf_counter() - start
