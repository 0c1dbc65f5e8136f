"""`kill -9` of each daemon of a shared pool, in the middle of submits, runs and transfers."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from tests.support.audit import BULKY, EVICT, EXECUTE, SUBMIT, TERMINATE, UNTIL_TOLD, Audit
from tests.support.faults import FaultyPool
from tests.support.pools import is_gone, wait_until
from tests.support.shared import STATE

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

ANA = "ana@node1"
ROLES = {"node1": ("manager", "submit", "checkpoint"), "node2": ("execute",)}


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    settings = {"MASTER_BACKOFF_FACTOR": 1}  # or each test would wait longer than the last
    with FaultyPool(tmp_path_factory.mktemp("hosts"), ROLES, settings) as pool:
        yield pool


@pytest.fixture
def audit(pool):
    return Audit(pool)


def kill(pool, node, victim):
    """A master that has died is started again once its daemons have gone, as systemd would."""
    wait_until(lambda: pool.kill(node, *([] if victim == "all" else [victim])))
    if victim in ("master", "all"):
        wait_until(lambda: not pool.daemons(node))
        pool.start(node)


def is_whole_again(pool):
    daemons = ("collector", "negotiator", "schedd", "ckpt_server")
    return len(pool.daemons("node1", *daemons)) == 4 and "JobStatus" in pool.sh(
        ANA, "roost q --json", status=None
    )


def has_started(batch):
    return batch.runs() and EXECUTE in batch.events()[0]


@pytest.mark.parametrize("victim", ["collector", "negotiator", "schedd", "ckpt_server", "master", "all"])
def test_a_job_keeps_its_process_when_a_daemon_of_another_host_is_killed(pool, audit, victim):
    running = audit.submit(ANA, work=UNTIL_TOLD)
    wait_until(lambda: has_started(running))
    leaders = pool.job_leaders("node2")
    kill(pool, "node1", victim)
    wait_until(lambda: is_whole_again(pool))
    later = audit.submit(ANA)
    wait_until(later.ended)
    assert pool.job_leaders("node2") == leaders
    running.tell()
    audit.check()
    assert (running.runs(), running.events()[0]) == ([(0, 1, "node2")], [SUBMIT, EXECUTE, TERMINATE])


@pytest.mark.parametrize("victim", ["starter", "startd", "master", "all"])
def test_a_job_runs_again_and_leaves_no_process_when_its_own_daemons_are_killed(pool, audit, victim):
    batch = audit.submit(ANA, work=f"setsid sleep 1000 & touch $HERE/sprawled; {UNTIL_TOLD}")
    wait_until(lambda: has_started(batch) and (batch.folder / "sprawled").exists())
    first_run = pool.job_processes("node2")
    kill(pool, "node2", victim)
    batch.run_began(2)
    wait_until(lambda: all(is_gone(process.pid) for process in first_run))
    batch.tell()
    audit.check()
    assert batch.events()[0] == [SUBMIT, EXECUTE, EVICT, EXECUTE, TERMINATE]
    assert pool.root("node2", f"find {STATE}/execute -name witness") == ""


@pytest.mark.parametrize(
    ("node", "victim", "last_run"),
    [
        *(("node1", victim, 1) for victim in ("agent", "schedd", "all")),
        *(("node2", victim, 2) for victim in ("starter", "startd", "all")),
    ],
)
def test_outputs_arrive_whole_when_a_daemon_is_killed_in_their_transfer(pool, audit, node, victim, last_run):
    pool.choke("node2", "node1", megabytes=3)
    try:
        batch = audit.submit(ANA, work=BULKY)
        wait_until(batch.staged)
        if victim == "agent":
            pool.kill(node, victim)  # it may have been retired already, for want of work
        else:
            kill(pool, node, victim)
        assert not (batch.folder / "bulk").exists()
    finally:
        pool.heal("node2", "node1")
    audit.check()
    assert batch.bulk_run() == last_run


def test_every_answered_submit_completes_once_while_daemons_are_killed_around_it(pool, audit):
    enough = Event()

    def keep_submitting(who):
        while not enough.is_set():
            audit.submit(who, 4)

    def answered():
        return sum(batch.cluster is not None for batch in audit.batches)

    with ThreadPoolExecutor() as threads:
        submitters = [threads.submit(keep_submitting, who) for who in (ANA, "bob@node1")]
        try:
            for victim in ("agent", "schedd", "collector", "agent", "negotiator", "master", "schedd", "all"):
                wanted = answered() + 2
                wait_until(lambda wanted=wanted: answered() >= wanted)
                kill(pool, "node1", victim)
            kill(pool, "node2", "all")
        finally:
            enough.set()
    for submitter in submitters:
        submitter.result()
    audit.check()
