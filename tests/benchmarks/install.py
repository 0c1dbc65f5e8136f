"""From bare SSH hosts to a verified pool with NIS and a shared home. All the hosts share this machine."""

import os

from tests.benchmarks.measure import Result, at_most, check, seconds
from tests.support.installing import bare_hosts, verified

_TABLES = '[home]\nkind = "existing"\n[accounts]\nkind = "nis"'


def run(bench):
    check(os.geteuid() == 0, "test hosts need root")
    few, many = (2, 3) if bench.short else (3, 30)
    trials = sorted(_trial(bench, few) for _ in range(bench.repeats))
    first, again = trials[len(trials) // 2]
    yield Result(f"install and verify {few} hosts", "s", first, target=at_most(20))
    yield Result("install again, with no change", "s", again, "the first", first, at_most(1 / 3))
    yield Result(
        f"install and verify {many} hosts", "s", _trial(bench, many)[0], f"{few} hosts", first, at_most(6)
    )


def _trial(bench, count):
    with bare_hosts(bench.folder(), count, shared_home=True) as admin:
        admin.write_plan(_TABLES, user="admin", policy="desktop")
        first = seconds(lambda: check(verified(admin.install()) == admin.names, "a host was not verified"))
        again = seconds(lambda: check(not admin.install()["Changes"], "the second run changed something"))
        return first, again
