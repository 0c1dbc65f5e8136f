"""From the loss of the manager to a new job running under its standby, with the default settings."""

import os
import time
from statistics import median

from tests.benchmarks.measure import Result, at_most, check
from tests.support.audit import UNTIL_TOLD, Audit
from tests.support.pools import wait_until
from tests.support.standby import hosts_for_a_standby


def run(bench):
    check(os.geteuid() == 0, "test hosts need root")
    with hosts_for_a_standby(bench.folder()) as pool:
        pool.install()
        faults = {
            "vanishes": (pool.vanish, pool.boot),
            "freezes": (pool.freeze, pool.thaw),
            "is killed": (pool.kill, pool.start),
        }
        audit = Audit(pool)
        throughout = audit.submit("ana@node3", work=UNTIL_TOLD)
        wait_until(throughout.runs)
        for name, (fault, remedy) in faults.items():
            times = [_takeover(pool, audit, fault, remedy) for _ in range(bench.repeats)]
            yield Result(f"a job starts after the manager {name}", "s", median(times), target=at_most(30))
        throughout.tell()
        audit.check()
        check(len(throughout.runs()) == 1, "a running job was disturbed")


def _takeover(pool, audit, fault, remedy):
    pool.wait_until_whole()
    # A claim goes on to its user's next job with no negotiator, so none may be left from the last trial.
    wait_until(lambda: sum(slot["State"] == "Claimed" for slot in pool.listing("node3", "status")) == 1)
    began = time.perf_counter()
    fault("node1")
    wait_until(audit.submit("bob@node2").runs, 120)
    took = time.perf_counter() - began
    pool.wait_for_leader("node2")
    remedy("node1")
    return took
