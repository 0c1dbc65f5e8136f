"""The console and `roost q` on a real schedd with a long queue, and what they cost that schedd."""

import json
import time
from statistics import median

import psutil

from tests.benchmarks.big_queue import ATTRIBUTES
from tests.benchmarks.console import SIZE, batch_sizes
from tests.benchmarks.measure import Result, at_most, check, seconds
from tests.benchmarks.pools import ROOST, CondorPool, output_of
from tests.support.terminal import Terminal

VIEWS = {"the overview": "1", "the batches": "2", "single jobs": "b"}


def run(bench):
    jobs, watching = (2_000, 2) if bench.short else (100_000, 120)
    # Tuned for short jobs, a schedd walks its queue every second, and is busy with no client at all.
    with CondorPool(bench, tuned=False) as pool:
        for number, count in enumerate(batch_sizes(jobs), 1):
            pool.submit(
                f"executable = /bin/true\nbatch_name = sweep-{number}\nhold = true\n"
                f'arguments = "--case $(Process)"\nqueue {count}\n'
            )
        env = pool.env | {"ROOST_HOME": str(bench.folder()), "ROOST_POOL": "htcondor"}
        first = median(_first_screen(env, jobs) for _ in range(bench.repeats))
        yield Result(f"{jobs:,} jobs in HTCondor: first screen", "s", first, target=at_most(2))

        ours = [ROOST, "q", "--json", "--attrs", ",".join(ATTRIBUTES)]
        check(len(json.loads(output_of(ours, env=env))) == jobs, "the listing is short")
        listing, theirs = bench.medians(
            lambda: seconds(lambda: output_of(ours, env=env)), lambda: seconds(pool.listing, ATTRIBUTES)
        )
        yield Result("list them as JSON", "s", listing, "condor_q", theirs, at_most(1.5))

        schedd = psutil.Process(pool.schedd_pid())
        alone = _busy_share(schedd, time.sleep, watching)
        yield Result("the schedd, with no console", "% CPU", alone)
        with Terminal([ROOST], env, SIZE) as terminal:
            terminal.paints("in the queue")
            for view, key in VIEWS.items():
                terminal.type(key)
                busy = _busy_share(schedd, terminal.rest, watching)
                yield Result(f"the schedd, with a console on {view}", "% CPU", busy, target=at_most(5))


def _first_screen(env, jobs):
    start = time.perf_counter()
    with Terminal([ROOST], env, SIZE) as terminal:
        terminal.paints(f"{jobs:,} in the queue")
        return time.perf_counter() - start


def _busy_share(schedd, wait, watching):
    """With its children, because it forks to answer a query."""
    before = sum(schedd.cpu_times()[:4])
    wait(watching)
    return 100 * (sum(schedd.cpu_times()[:4]) - before) / watching
