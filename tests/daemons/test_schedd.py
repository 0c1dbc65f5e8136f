"""The schedd's core and its store, in simulated time."""

import pytest

from roostd.errors import RoostError
from roostd.jobs import PARALLEL, Account, Action, JobStatus
from roostd.lang.classad import Expr
from roostd.lang.eventlog import Event
from roostd.schedd import actions
from roostd.schedd.admission import Submission, checked_edit
from roostd.schedd.core import LEASE_MARGIN
from roostd.schedd.history import History
from roostd.wire.runs import exited
from tests.support.cores import SITE, Schedd, machine

LEASE = 300
DESK = machine().ad(0)
SLOT = {"Name": "slot1_1@desk", "RemoteOwner": "ana", "Cpus": 1, "Memory": 128, "Disk": 1024, "GPUs": 0}
SUCCESS = exited({"started": 1, "attributes": {"ExitCode": 0}})


@pytest.fixture
def schedd(tmp_path):
    schedd = Schedd(tmp_path / "queue.db", lease=LEASE)
    yield schedd
    schedd.store.close()


def claim(schedd, now=0):
    """Offers a slot to the first group, and returns the run that starts on it."""
    group = next(schedd.queue.groups.of_account("ana"))
    schedd.core.offer("c", group.id, SLOT, DESK, now)
    return started(schedd, now)


def started(schedd, now=0):
    return next((order.arguments["run"] for order in schedd.commit(now) if order.op == "activate"), None)


def sizes(schedd):
    return sorted(len(group.members) for group in schedd.queue.groups.by_id.values())


def test_jobs_that_matching_cannot_tell_apart_are_one_group(schedd):
    schedd.submit({}, [{"Arguments": str(n), "Project": n % 2} for n in range(100)])
    schedd.submit({"Cmd": "/bin/other"}, [{}] * 10)
    assert sizes(schedd) == [110]
    schedd.queue.groups.machines_read(["project"])
    assert sizes(schedd) == [10, 50, 50]


def test_what_requirements_read_from_the_job_splits_its_groups(schedd):
    shared = {"Requirements": Expr("Memory > Need"), "Need": Expr("Size * 2")}
    schedd.submit(shared, [{"Size": n % 3} for n in range(9)])
    schedd.submit({"Requirements": Expr("ProcId > 0")}, [{}, {}])
    assert sizes(schedd) == [1, 1, 3, 3, 3]


def test_a_claim_takes_its_owners_next_job_of_the_same_size(schedd):
    schedd.submit({}, [{}, {"Requirements": False}, {}, {"RequestCpus": 2}, {}])
    schedd.core.ended("desk", "c", claim(schedd), SUCCESS, True, 2)
    assert started(schedd) == "1.2#1"
    schedd.core.ended("desk", "c", "1.2#1", SUCCESS, True, 3)
    assert [order.op for order in schedd.commit(3)] == ["settled", "release"]  # or 1.3 would starve


def test_a_claim_is_given_up_when_its_working_life_is_over(schedd):
    schedd.submit({}, [{}, {}])
    schedd.core.ended("desk", "c", claim(schedd), SUCCESS, True, schedd.core.rules.claim_worklife)
    assert started(schedd) is None


@pytest.mark.parametrize("nodes", [1, 2])
def test_a_job_whose_start_cannot_be_stored_waits_again_and_gives_up_its_slots(schedd, nodes):
    wide = {"JobUniverse": PARALLEL, "MinHosts": nodes, "MaxHosts": nodes} if nodes > 1 else {}
    job = schedd.submit(wide, [{}]).jobs[0]
    group = job.group.id
    for node in range(nodes):
        seat = {"Gang": "g", "GangSize": nodes, "GangNode": node} if wide else {}
        schedd.core.offer(f"c{node}", group, SLOT | seat, DESK, 0)
    assert job.status == JobStatus.RUNNING
    orders = [order for order in schedd.core.take_harmless_orders(0) if order.op != "stop_run"]
    assert sorted(orders, key=str) == [("desk", "release", {"claim": f"c{node}"}) for node in range(nodes)]
    assert (job.status, job.events, sizes(schedd)) == (JobStatus.IDLE, None, [1])
    assert not (schedd.core.runs or schedd.core.claims or schedd.commit(1))


def test_a_lost_run_is_waited_out_and_its_late_result_refused(schedd):
    job = schedd.submit({}, [{}]).jobs[0]
    lost = claim(schedd)
    schedd.core.detach("desk")
    schedd.core.expire_leases(LEASE + LEASE_MARGIN)
    assert job.status == JobStatus.RUNNING
    schedd.core.expire_leases(LEASE + LEASE_MARGIN + 1)
    assert claim(schedd, 400) != lost
    schedd.core.ended("desk", "", lost, SUCCESS, False, 401)
    assert job.status == JobStatus.RUNNING


def test_a_lease_need_not_be_waited_out_once_the_machine_says_that_the_run_is_gone(schedd):
    job = schedd.submit({}, [{}]).jobs[0]
    claim(schedd)
    schedd.core.attach(DESK, [], {}, 5)
    assert job.status == JobStatus.IDLE


def test_a_job_held_and_released_does_not_start_again_until_its_run_has_gone(schedd):
    job = schedd.submit({}, [{}]).jobs[0]
    run = claim(schedd)
    for action in (Action.HOLD, Action.RELEASE):
        assert actions.act(schedd.queue, job, action, "ana", "", 1)
    assert sizes(schedd) == []
    schedd.core.ended("desk", "c", run, SUCCESS, False, 2)
    assert (job.status, sizes(schedd)) == (JobStatus.IDLE, [1])


def test_periodic_release_does_not_undo_a_persons_hold(schedd):
    jobs = schedd.submit({"PeriodicRelease": True}, [{}, {"JobStatus": 5}]).jobs
    actions.act(schedd.queue, jobs[0], Action.HOLD, "ana", "", 1)
    list(schedd.core.police_waiting(2))
    assert [job.status for job in jobs.values()] == [JobStatus.HELD, JobStatus.IDLE]


def test_a_restart_finds_every_job_as_it_was(schedd):
    schedd.submit({"Rank": Expr("Mips")}, [{"Out": "caf\udce9"}, {"JobStatus": 5}, {"N": [1, 2.5]}])
    claim(schedd)
    before = [(job.ad(), job.run) for job in schedd.queue.clusters[1].jobs.values()]
    schedd.restart(1)
    assert [(job.ad(), job.run) for job in schedd.queue.clusters[1].jobs.values()] == before


def test_a_submit_that_was_never_committed_is_dropped_at_the_next_start(schedd, tmp_path):
    submission = Submission(1, {"UserLog": str(tmp_path / "log")}, Account("ana", 1000), SITE, 0)
    schedd.store.stage(submission.cluster, submission.take([{}] * 3), commit=False)
    schedd.restart(1)
    assert (schedd.queue.clusters, (tmp_path / "log").exists()) == ({}, False)


@pytest.mark.parametrize("written", [False, True])
def test_an_event_is_logged_once_whichever_side_of_the_write_a_crash_falls(
    schedd, tmp_path, monkeypatch, written
):
    log = tmp_path / "log"
    job = schedd.submit({"UserLog": str(log)}, [{}]).jobs[0]
    actions.act(schedd.queue, job, Action.HOLD, "ana", "", 1)
    with monkeypatch.context() as crash:
        if not written:
            crash.setattr(schedd.store, "write_logs", lambda: None)
        schedd.commit(1)
    schedd.restart(2)
    assert (log.read_text().count("Job submitted"), log.read_text().count("Job was held")) == (1, 1)


def test_history_drops_its_oldest_and_a_cluster_number_is_never_given_twice(schedd):
    for _ in range(3):
        for job in list(schedd.submit({}, [{}, {}]).jobs.values()):
            actions.act(schedd.queue, job, Action.REMOVE, "ana", "", 1)
        schedd.commit(1)
    assert schedd.store.trim_history(3, schedd.queue)
    history = History(schedd.store)
    assert [bool(history.find(*job)) for job in ((1, 1), (2, 0), (2, 1), (3, 0))] == [
        False,
        False,
        True,
        True,
    ]
    schedd.store.trim_history(0, schedd.queue)
    assert schedd.store.last_cluster() == 3


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("jobstatus", "4", "set by the pool"),
        ("Cmd", "sleep", "double quotes"),
        ("RequestMemory", '"2GB"', "must be a number"),
        ("JobPrio", "1.5", "whole number"),
        ("a b", "1", "not an attribute's name"),
    ],
)
def test_an_edit_that_would_break_a_job_is_refused(name, text, words):
    with pytest.raises(RoostError, match=words):
        checked_edit(name, text)


def test_a_suspension_that_is_heard_of_before_the_start_is_logged_after_it(schedd):
    job = schedd.submit({}, [{}]).jobs[0]
    run = claim(schedd)
    schedd.core.suspended(run, True, 2)
    schedd.core.used(run, {"started": 1, "attributes": {}}, False, 3)
    schedd.core.suspended(run, False, 4)
    assert [event[:2] for event in job.events] == [
        (1, Event.EXECUTE),
        (2, Event.SUSPEND),
        (4, Event.CONTINUE),
    ]
