"""Backfilling beside first-come-first-served: the daemons' real cores on one workload, in simulated time."""

from statistics import mean

from tests.benchmarks.measure import Result, at_least, at_most, check
from tests.support.batches import Batches, workload

MACHINES = [4] * 8


def run(bench):
    seeds, jobs = (range(1), 100) if bench.short else (range(3), 1000)
    loads = [workload(seed, jobs, sum(MACHINES)) for seed in seeds]
    figures = {}
    for policy in ("none", "easy", "shortest"):
        pools = [Batches(MACHINES, BACKFILL=policy).play(load) for load in loads]
        check(all(len(pool.began) == jobs for pool in pools), f"a job never started under {policy}")
        figures[policy] = (
            mean(pool.utilisation() for pool in pools) * 100,
            mean(mean(pool.waits()) for pool in pools) / 60,
            mean(mean(pool.waits(wide=True)) for pool in pools) / 60,
        )
    measures = (
        ("utilisation", "%", at_least(1)),
        ("mean wait", "min", at_most(1)),
        ("wide jobs' wait", "min", None),
    )
    for policy in ("easy", "shortest"):
        for (measure, unit, target), ours, theirs in zip(
            measures, figures[policy], figures["none"], strict=True
        ):
            yield Result(f"BACKFILL = {policy}: {measure}", unit, ours, "FCFS", theirs, target)
