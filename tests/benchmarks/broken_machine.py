"""How soon a broken machine is set aside, and how often a sound one is, in simulated time."""

from statistics import median

from tests.benchmarks.measure import Result, at_most, check
from tests.support.sweeps import black_hole, own_faults


def run(bench):
    sound, broken = (12, 3) if bench.short else (1200, 60)
    blamed = sum(bool(own_faults(seed).blamed) for seed in range(sound))
    yield Result(f"false alarms in {sound:,} failing sweeps", "sweeps", blamed, target=at_most(0))
    lost = []
    for seed in range(broken):
        pool = black_hole(seed)
        check(pool.blamed == {"m0"}, f"with seed {seed}, the machines set aside were {sorted(pool.blamed)}")
        lost.append(pool.runs["m0", "ana"])
    yield Result("jobs that a broken machine fails first", "jobs", median(lost))
    yield Result("the same, at worst", "jobs", max(lost))
