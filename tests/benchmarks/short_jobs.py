"""Jobs that do nothing, on two slots, with an event log and a durable queue."""

import subprocess
import time
from functools import partial

from tests.benchmarks.measure import Result, at_least, seconds
from tests.benchmarks.pools import SLOTS, CondorPool, RoostPool

SETTLING_SECONDS = 3  # a startd that has just started is still trying CRIU, java and container runtimes


def run(bench):
    for count in [30] if bench.short else [300, 1500]:
        ours, theirs, bare = bench.medians(
            partial(_rate, RoostPool, bench, count),
            partial(_rate, CondorPool, bench, count),
            partial(_bare_rate, count),
        )
        yield Result(f"{count:,} jobs of /bin/true", "jobs/s", ours, "HTCondor", theirs, at_least(15))
        yield Result("  beside no scheduler at all", "jobs/s", ours, f"xargs -P{SLOTS}", bare, at_least(0.5))


def _rate(kind, bench, count):
    with kind(bench) as pool:
        pool.run_jobs(1)
        time.sleep(SETTLING_SECONDS)
        return count / seconds(pool.run_jobs, count)


def _bare_rate(count):
    xargs = partial(subprocess.run, input=b"x\n" * count, check=True)
    return count / seconds(xargs, ["xargs", f"-P{SLOTS}", "-n1", "/bin/true"])
