"""One job, from its submit to its end in the event log."""

import time
from statistics import median

from tests.benchmarks.measure import Result, at_most, seconds
from tests.benchmarks.pools import CondorPool, RoostPool

MOMENTS = ("on a rested pool", "just after other work")


def run(bench):
    with RoostPool(bench) as pool, pool.client() as client:
        by_api, by_command = _trials(pool, bench, client.submit), _trials(pool, bench)
    with CondorPool(bench) as pool:
        best = min(_trials(pool, bench))
    for way, figures, bound in ("the API", by_api, 0.5), ("command", by_command, 3):
        for moment, figure in zip(MOMENTS, figures, strict=True):
            yield Result(f"one job by {way}, {moment}", "s", figure, "HTCondor's best", best, at_most(bound))


def _trials(pool, bench, submit_file=None):
    rested, busy = [], []
    pool.run_jobs(1, submit_file)
    for _ in range(1 if bench.short else 5):
        time.sleep(1 if bench.short else 5)
        rested.append(seconds(pool.run_jobs, 1, submit_file))
        pool.run_jobs(10)
        busy.append(seconds(pool.run_jobs, 1, submit_file))
    return median(rested), median(busy)
