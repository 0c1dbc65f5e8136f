"""Hosts that are out of reach for longer than the lease."""

from contextlib import suppress

import psutil
import pytest

from tests.support.audit import BULKY, UNTIL_TOLD, Audit
from tests.support.faults import FaultyPool
from tests.support.pools import wait_until
from tests.support.shared import STATE

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

ANA = "ana@node1"
ROLES = {"node1": ("manager", "submit"), "node2": ("execute",), "node3": ("execute",)}
# On a busy machine so short a lease may also end by itself, so no test here counts on a number of runs.
LEASE = 6
UNTIL_TOLD_HERE = "until [ -e $HERE/go.$(hostname) ]; do sleep 0.1; done"


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with FaultyPool(tmp_path_factory.mktemp("hosts"), ROLES, {"JOB_DEFAULT_LEASE_DURATION": LEASE}) as pool:
        yield pool


@pytest.fixture
def audit(pool):
    return Audit(pool)


def finishes_elsewhere(batch, lost):
    """Lets the job end on any other host."""
    for node in ROLES.keys() - {lost}:
        (batch.folder / f"go.{node}").touch()
    wait_until(batch.ended, 120)


def test_the_job_of_a_host_that_vanishes_runs_elsewhere_and_the_host_comes_back_clean(pool, audit):
    batch = audit.submit(ANA, work=UNTIL_TOLD_HERE)
    _, lost = batch.run_was_logged()
    pool.vanish(lost)
    try:
        finishes_elsewhere(batch, lost)
    finally:
        pool.boot(lost)
    audit.check()
    assert "lease ran out" in batch.read("events.log")
    assert pool.root(lost, f"find {STATE}/execute -name witness") == ""


def test_a_host_that_wakes_after_its_lease_kills_its_job_before_it_has_a_network(pool, audit):
    batch = audit.submit(ANA, work=UNTIL_TOLD_HERE)
    _, lost = batch.run_began()
    pool.freeze(lost)
    try:
        finishes_elsewhere(batch, lost)
    finally:
        pool.thaw(lost, network=False)
    try:
        wait_until(lambda: not pool.job_processes(lost))
    finally:
        pool.reconnect(lost)
    audit.check()


def test_a_run_that_froze_while_sending_its_results_never_overwrites_its_successors(pool, audit):
    pool.choke("node2", "node1", megabytes=3)
    batch = audit.submit(
        ANA, work=BULKY, commands='requirements = Machine == "node2" || MY.NumShadowStarts > 0'
    )
    try:
        wait_until(lambda: batch.staged() or batch.ended())
        pool.freeze("node2")
    finally:
        pool.heal("node2", "node1")
    try:
        wait_until(batch.ended, 120)
        results = (batch.folder / "bulk").stat()
    finally:
        pool.thaw("node2")
    # Whatever node2 had left to say, it has said by the time that it has run another job.
    later = audit.submit(ANA, commands='requirements = Machine == "node2"')
    wait_until(later.ended, 120)
    audit.check()
    assert batch.bulk_run() == batch.run_began()[0] > 1
    assert (batch.folder / "bulk").stat().st_ino == results.st_ino


def test_a_job_in_place_never_meets_its_successor_across_a_partition(pool, audit):
    alone = "exec 9>>$HERE/lock; flock -n 9 || touch $HERE/met"
    batch = audit.submit(ANA, work=f"{alone}; {UNTIL_TOLD_HERE}", transferred=False)
    _, lost = batch.run_began()
    pool.partition(lost, "node1")
    try:
        finishes_elsewhere(batch, lost)
        assert not pool.job_processes(lost)
    finally:
        pool.heal(lost, "node1")
    audit.check()
    assert not (batch.folder / "met").exists()


@pytest.mark.parametrize("stuck", ["starter", "startd"])
def test_a_job_ends_with_its_lease_even_if_one_of_its_daemons_hangs(pool, audit, stuck):
    """The job's streamed output fills the starter's link to a startd that reads no more."""
    flood = "until [ -e $HERE/go ]; do [ ! -e $HERE/flood ] || head -c 500000 /dev/zero >&2; sleep 0.5; done"
    commands = "error = errors\nstream_error = true"
    batch = audit.submit(ANA, work=flood, commands=commands)
    _, lost = batch.run_began()
    hung = pool.daemons(lost, stuck)
    for process in hung:
        process.suspend()
    pool.partition(lost, "node1")
    try:
        (batch.folder / "flood").touch()
        wait_until(lambda: not pool.job_processes(lost))
    finally:
        batch.tell()
        pool.heal(lost, "node1")
        for process in hung:
            with suppress(psutil.NoSuchProcess):
                process.resume()
    audit.check()


def test_jobs_outlast_a_submit_host_that_is_away_for_longer_than_the_lease(pool, audit):
    batch = audit.submit(ANA, 6, work=UNTIL_TOLD)
    batch.run_began()
    pool.freeze("node1")
    try:
        wait_until(lambda: not pool.job_processes("node2") + pool.job_processes("node3"))
    finally:
        pool.thaw("node1")
    batch.tell()
    audit.check()
