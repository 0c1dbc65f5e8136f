"""A queue of 100,000 held jobs: submitting it, listing it, and what it weighs."""

import json
import time
from statistics import median

from tests.benchmarks.measure import Result, check, seconds
from tests.benchmarks.pools import CondorPool, RoostPool

ATTRIBUTES = ["ClusterId", "ProcId", "Owner", "JobStatus", "QDate", "Cmd", "Arguments", "RequestCpus"]


def run(bench):
    count = 2_000 if bench.short else 100_000
    rounds = [
        _trial(RoostPool, bench, count) + _trial(CondorPool, bench, count) for _ in range(bench.repeats)
    ]
    figures = [median(column) for column in zip(*rounds, strict=True)]
    measures = [
        (f"submit {count:,} held jobs", "s"),
        (f"list them as JSON, {len(ATTRIBUTES)} attributes", "s"),
        ("the schedd's resident memory with them", "MiB"),
    ]
    for (measure, unit), ours, theirs in zip(measures, figures[:3], figures[3:], strict=True):
        yield Result(measure, unit, ours, "HTCondor", theirs)


def _trial(kind, bench, count):
    with kind(bench) as pool:
        text = f'executable = /bin/true\narguments = "--case $(Process)"\nhold = true\nqueue {count}\n'
        submitting = seconds(pool.submit, text)
        start = time.perf_counter()
        listing = pool.listing(ATTRIBUTES)
        reading = time.perf_counter() - start
        rows = json.loads(listing)
        check(len(rows) == count and set(rows[-1]) >= set(ATTRIBUTES), f"the listing of {pool.name} is short")
        return submitting, reading, pool.schedd_megabytes()
