"""How the costs of a queue grow from 100,000 jobs to 1,000,000."""

from statistics import median

from tests.benchmarks.big_queue import costs
from tests.benchmarks.measure import Result, at_most
from tests.benchmarks.pools import RoostPool
from tests.benchmarks.restart import recovery

MEASURES = [
    ("submit {:,} jobs", "s"),
    ("  list them as JSON", "s"),
    ("  the schedd's resident memory with them", "MiB"),
    ("  restart with them, until one starts", "s"),
]


def run(bench):
    few = 1_000 if bench.short else 100_000
    rounds = [(_trial(bench, few), _trial(bench, 10 * few)) for _ in range(bench.repeats)]
    small, large = (map(median, zip(*side, strict=True)) for side in zip(*rounds, strict=True))
    for (measure, unit), of_many, of_few in zip(MEASURES, large, small, strict=True):
        yield Result(measure.format(10 * few), unit, of_many, f"{few:,} jobs", of_few, at_most(12))


def _trial(bench, count):
    with RoostPool(bench) as pool:
        held = costs(pool, count)
    return *held, recovery(RoostPool, bench, count)
