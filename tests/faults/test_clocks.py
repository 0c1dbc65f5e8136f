"""A host's date is set days ahead or back while jobs run, and later put right."""

import time

import pytest

from tests.support.audit import EXECUTE, SUBMIT, TERMINATE, UNTIL_TOLD, Audit
from tests.support.faults import FaultyPool
from tests.support.pools import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

HOUR, DAY = 3600, 86400
ANA = "ana@node2"
HOSTS = {"manager": "node1", "submit": "node2", "execute": "node3"}
SETTINGS = {  # with a rule that a jump would trip
    "PREEMPT": f"time() - JobStart > {HOUR} || time() - EnteredCurrentState > {HOUR}",
    "MASTER_BACKOFF_FACTOR": 1,
}
LIMITS = f"""
allowed_execute_duration = {HOUR}
allowed_job_duration = {HOUR}
periodic_hold = JobStatus == 2 && time() - EnteredCurrentStatus > {HOUR}
"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    roles = {node: (role,) for role, node in HOSTS.items()}
    with FaultyPool(tmp_path_factory.mktemp("hosts"), roles, SETTINGS, clocks=True) as pool:
        yield pool


def dates_on(pool, role):
    """As the host's daemons now give them."""
    if role == "submit":
        return [pool.rows("jobs", who=ANA)[0]["JobCurrentStartExecutingDate"]]
    machines = pool.rows("machines")
    if role == "execute":
        return [machines[0]["MyCurrentTime"] if machines else 0]
    users = pool.call(ANA, "pool.priorities()")
    return [machines[0]["LastHeardFrom"] if machines else 0, users[0]["LastUsageTime"] if users else 0]


def set_clock(pool, role, offset):
    pool.set_clock(HOSTS[role], offset)
    wait_until(lambda: all(abs(date - time.time() - offset) < HOUR / 2 for date in dates_on(pool, role)))


@pytest.mark.parametrize("offset", [5 * HOUR, -30 * DAY], ids=["ahead", "back"])
@pytest.mark.parametrize("role", HOSTS)
def test_a_clock_that_jumps_evicts_nothing_and_charges_nobody(pool, role, offset):
    audit = Audit(pool)
    running = audit.submit(ANA, work=UNTIL_TOLD, commands=LIMITS)
    wait_until(lambda: EXECUTE in running.events()[0])
    try:
        set_clock(pool, role, offset)
        assert pool.kill("node1", "collector")  # so every link to it is made anew, under the wrong date
        meanwhile = audit.submit(ANA, work="sleep 0.2", commands=LIMITS)
        wait_until(meanwhile.ended)
        (machine,) = pool.rows("machines")
        for slot in pool.rows("slots"):
            assert abs(slot["EnteredCurrentState"] - slot["LastHeardFrom"]) < HOUR
        assert ("Its clock is" in str(machine.get("Problems"))) == (role != "submit")
        set_clock(pool, role, 0)
    finally:
        pool.set_clock(HOSTS[role], 0)
        running.tell()
    audit.check()
    assert running.events()[0] == meanwhile.events()[0] == [SUBMIT, EXECUTE, TERMINATE]
    for job in pool.rows("history", who=ANA):
        assert 0 <= job["RemoteWallClockTime"] < HOUR, job
    (ana,) = pool.call(ANA, "pool.priorities()")
    assert 0 < ana["WeightedAccumulatedUsage"] < HOUR


def test_a_daemon_that_died_is_started_on_time_though_the_clock_goes_back(pool):
    pool.set("MASTER_BACKOFF_CONSTANT", "3", "node3")
    try:
        assert pool.kill("node3", "startd")
        wait_until(lambda: "starts again in 3 s" in pool.log("node3", "master"))
        pool.set_clock("node3", -DAY)
        wait_until(lambda: pool.daemons("node3", "startd"))
    finally:
        pool.set_clock("node3", 0)
        pool.set("MASTER_BACKOFF_CONSTANT", None, "node3")
    pool.wait_until_whole()
