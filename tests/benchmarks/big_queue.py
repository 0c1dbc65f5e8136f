"""Queues of 20,000 and 100,000 held jobs: submitting them, listing them, and what they weigh."""

import json
import time
from statistics import median
from typing import NamedTuple

from tests.benchmarks.measure import Result, at_most, check, seconds
from tests.benchmarks.pools import CondorPool, RoostPool

ATTRIBUTES = ["ClusterId", "ProcId", "Owner", "JobStatus", "QDate", "Cmd", "Arguments", "RequestCpus"]


class Costs(NamedTuple):
    submitting: float
    listing: float
    megabytes: float


def run(bench):
    for count in [2_000] if bench.short else [20_000, 100_000]:
        rounds = [
            (_trial(RoostPool, bench, count), _trial(CondorPool, bench, count)) for _ in range(bench.repeats)
        ]
        ours, theirs = (Costs(*map(median, zip(*side, strict=True))) for side in zip(*rounds, strict=True))
        measures = [
            (f"submit {count:,} held jobs", "s", 1 / 4),
            (f"  list them as JSON, {len(ATTRIBUTES)} attributes", "s", 1),
            ("  the schedd's resident memory with them", "MiB", 1 if count == 100_000 else None),
        ]
        for (measure, unit, bound), our, their in zip(measures, ours, theirs, strict=True):
            yield Result(measure, unit, our, "HTCondor", their, bound and at_most(bound))


def sweep(count, *commands):
    return "\n".join(
        ["executable = /bin/true", 'arguments = "--case $(Process)"', *commands, f"queue {count}\n"]
    )


def costs(pool, count):
    submitting = seconds(pool.submit, sweep(count, "hold = true"))
    start = time.perf_counter()
    listing = pool.listing(ATTRIBUTES)
    reading = time.perf_counter() - start
    rows = json.loads(listing)
    check(len(rows) == count and set(rows[-1]) >= set(ATTRIBUTES), f"the listing of {pool.name} is short")
    return Costs(submitting, reading, pool.schedd_megabytes())


def _trial(kind, bench, count):
    with kind(bench) as pool:
        return costs(pool, count)
