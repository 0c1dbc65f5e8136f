"""`roost q` on a small queue, beside the least that a Python client could take."""

import sys
from functools import partial

from tests.benchmarks.measure import Result, at_most, check, seconds
from tests.benchmarks.pools import RoostPool, output_of


def run(bench):
    with RoostPool(bench) as pool:
        pool.submit("executable = /bin/true\nhold = true\nqueue 10\n")
        check("true" in pool.run("q"), "`roost q` does not show the jobs")
        ours, floor = bench.medians(
            partial(seconds, pool.run, "q"),
            partial(seconds, output_of, [sys.executable, "-c", "import asyncio"]),
            repeats=5 if bench.short else 41,
        )
    yield Result("roost q, 10 jobs", "ms", ours * 1000, "import asyncio", floor * 1000, at_most(2))
