"""Hosts that are out of reach for less than the lease."""

import pytest

from tests.support.audit import BULKY, EXECUTE, SUBMIT, TERMINATE, UNTIL_TOLD, Audit
from tests.support.faults import FaultyPool
from tests.support.pools import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

ANA = "ana@node2"
ROLES = {"node1": ("manager",), "node2": ("submit",), "node3": ("execute",), "node4": ("execute",)}
ON_NODE3 = 'requirements = Machine == "node3"'


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    settings = {"JOB_DEFAULT_LEASE_DURATION": 1000, "MATCH_TIMEOUT": 1000}
    with FaultyPool(tmp_path_factory.mktemp("hosts"), ROLES, settings) as pool:
        yield pool


@pytest.fixture
def audit(pool):
    return Audit(pool)


def ran_once(batch):
    return (batch.runs(), batch.events()[0]) == ([(0, 1, "node3")], [SUBMIT, EXECUTE, TERMINATE])


def test_a_job_that_ends_during_a_partition_delivers_its_results_afterwards(pool, audit):
    batch = audit.submit(ANA, work=UNTIL_TOLD, commands=ON_NODE3)
    batch.run_began()
    for other in ("node1", "node2"):
        pool.partition("node3", other)
    try:
        batch.tell()
        wait_until(lambda: not pool.job_processes("node3"))
        pool.rows_when("machines", 'Name == "node3" && State == "Silent"')
        assert not batch.ended()
    finally:
        for other in ("node1", "node2"):
            pool.heal("node3", other)
    audit.check()
    assert ran_once(batch)


def test_a_job_carries_on_through_a_freeze_of_its_host(pool, audit):
    batch = audit.submit(ANA, work=UNTIL_TOLD, commands=ON_NODE3)
    batch.run_began()
    pool.freeze("node3")
    try:
        pool.rows_when("machines", 'Name == "node3" && State == "Silent"')
    finally:
        pool.thaw("node3")
    batch.tell()
    audit.check()
    assert ran_once(batch)


def test_jobs_that_were_submitted_out_of_the_managers_reach_run_afterwards(pool, audit):
    pool.partition("node2", "node1")
    try:
        batch = audit.submit(ANA, 5)
        assert batch.cluster and not batch.runs()
    finally:
        pool.heal("node2", "node1")
    audit.check()


def test_a_machine_that_sees_the_manager_but_not_a_queue_says_so_and_gets_none_of_its_jobs(pool, audit):
    running = audit.submit(ANA, work=UNTIL_TOLD, commands=ON_NODE3)
    running.run_began()
    pool.partition("node3", "node2")
    try:
        fond = audit.submit(ANA, commands='rank = Machine == "node3"')
        wait_until(fond.ended, 180)
        wait_until(lambda: "Cannot reach the schedd of node2" in str(pool.rows("machines")), 120)
    finally:
        pool.heal("node3", "node2")
    later = audit.submit(ANA, commands=ON_NODE3)
    wait_until(later.ended)
    running.tell()
    audit.check()
    assert ran_once(running) and fond.runs() == [(0, 1, "node4")]
    pool.rows_when("machines", "Problems =?= undefined", 2)


def test_outputs_are_sent_again_when_a_power_cut_takes_what_the_submit_host_had_received(pool, audit):
    pool.choke("node3", "node2", megabytes=3)
    try:
        batch = audit.submit(ANA, work=BULKY, commands=ON_NODE3)
        wait_until(lambda: len(batch.staged()) > 1)
        pool.vanish("node2")
    finally:
        pool.heal("node3", "node2")
    for path in batch.staged():  # as a file system leaves what it had not yet written
        path.write_bytes(bytes(path.stat().st_size))
    pool.boot("node2")
    audit.check()
    assert batch.bulk_run() == 1 and ran_once(batch)
