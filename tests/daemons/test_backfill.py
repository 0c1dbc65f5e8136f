"""Wide jobs and backfilling, in simulated time."""

import math

import pytest

from roostd.jobs import PARALLEL, JobStatus
from roostd.negotiator.core import ROLL_CALL_SECONDS
from roostd.negotiator.picture import Match
from roostd.schedd.gangs import GATHERING_SECONDS
from tests.support.batches import Arrival, Batches, workload
from tests.support.campus import HOUR, Campus
from tests.support.cores import obey

FOUR_CORES = [2, 2]
# A job runs on three cores until 100, and then a wide one wants all four.
AHEAD = [Arrival(1, 3, 99, 99), Arrival(2, 4, 50, 50)]


def starts(*arrivals, machines=FOUR_CORES, **settings):
    pool = Batches(machines, **settings).play(arrivals)
    return [pool.began.get(number) for number in pool.arrivals]


@pytest.mark.slow
@pytest.mark.parametrize("backfill", ["easy", "shortest"])
@pytest.mark.parametrize("seed", range(12))
def test_backfilling_never_delays_the_job_that_holds_the_reservation(seed, backfill):
    shapes = [([4, 4], (1,)), ([2, 4, 6], (1, 2)), ([8, 4, 2, 2], (1, 1, 2))]
    machines, sizes = shapes[seed % 3]
    owners = ("ana", "bob", "cy")[: 1 + seed % 2 * 2]
    jobs = workload(seed, 60, sum(machines), load=1.3, slack=1 + seed % 4, owners=owners, sizes=sizes)
    pool = Batches(machines, BACKFILL=backfill).play(jobs)
    assert len(pool.began) == len(jobs)
    passed = 0
    for number, promises in pool.promised.items():
        assert promises == sorted(promises, reverse=True)
        assert pool.began[number] <= promises[-1] < math.inf
        passed += any(pool.began[later] < pool.began[number] for later in pool.began if later > number)
    assert passed, "nothing was backfilled, so nothing was shown"


@pytest.mark.parametrize(
    ("limit", "backfill", "expected"),
    [(97, "easy", 3), (98, "easy", 150), (None, "easy", 150), (97, "shortest", 3), (10, "none", 150)],
)
def test_a_later_job_passes_only_if_its_limit_ends_in_time(limit, backfill, expected):
    assert starts(*AHEAD, Arrival(3, 0, 5, limit), BACKFILL=backfill) == [1, 100, expected]


def test_a_job_of_any_length_may_have_what_the_wide_one_leaves_over():
    endless = [Arrival(time, 0, 1000, None) for time in (3, 4)]
    assert starts(*AHEAD, *endless, machines=[3, 2]) == [1, 100, 3, 150]


def test_a_narrower_wide_job_backfills_too():
    assert starts(Arrival(1, 2, 99, 99), AHEAD[1], Arrival(3, 2, 20, 20)) == [1, 100, 3]


@pytest.mark.parametrize(("backfill", "expected"), [("easy", [10, 150]), ("shortest", [150, 10])])
def test_shortest_first_changes_who_gets_the_gap(backfill, expected):
    jobs = [Arrival(1, 1, 9, 9), *AHEAD, Arrival(3, 0, 80, 80), Arrival(4, 0, 60, 60)]
    assert starts(*jobs, BACKFILL=backfill)[-2:] == expected


def test_a_claim_does_not_go_on_to_a_job_that_would_delay_it():
    stream = [Arrival(time, 0, 30, 30) for time in range(3, 13)]
    assert starts(*AHEAD, *stream)[1:6] == [100, 3, 33, 63, 150]


def test_behind_a_job_with_no_limit_nothing_passes_and_no_time_is_promised():
    pool = Batches(FOUR_CORES).play([Arrival(1, 0, 500, None), AHEAD[1], Arrival(3, 0, 5, 5)])
    assert pool.began == {1: 1, 2: 501, 3: 551}
    assert set(pool.promised[2]) == {math.inf}


def test_a_job_too_wide_for_the_pool_holds_nobody_up():
    assert starts(Arrival(1, 5, 10, 10), Arrival(2, 0, 10, None), Arrival(3, 4, 10, 10)) == [None, 2, 12]


def test_two_jobs_that_each_need_most_of_the_pool_take_turns():
    rivals = [Arrival(2, 3, 10, None, owner=owner) for owner in ("ana", "bob")]
    assert starts(Arrival(1, 4, 9, None, owner="cy"), *rivals) == [1, 10, 20]


@pytest.mark.parametrize(("nodes", "now", "first"), [(4, 2, 4), (5, 1 + ROLL_CALL_SECONDS, 1)])
def test_after_a_restart_later_jobs_wait_for_the_machines_to_report(nodes, now, first):
    campus = Campus(0, FOUR_CORES)
    campus.submit("ana", 1, **wide(nodes))
    campus.submit("ana", 1)
    maker = campus.maker
    maker.start_over(1)
    maker.groups_reported(campus.schedd.queue.groups.take_changes(10, 10), 1)
    maker.machine_reported("m0", **campus.machines["m0"].report(1), now=1)
    assert not any(maker.cycle(1))
    maker.machine_reported("m1", **campus.machines["m1"].report(1), now=1)
    assert len(list(filter(None, maker.cycle(now)))) == first


def wide(least, most=None):
    return {"JobUniverse": PARALLEL, "MinHosts": least, "MaxHosts": most or least}


@pytest.mark.slow
def test_neither_a_sweep_nor_a_stream_of_wide_jobs_starves_the_other():
    campus = Campus(1, [4, 4], PREEMPTION_REQUIREMENTS="false")
    campus._seconds_of = lambda job: 1800
    campus.submit("ana", AllowedExecuteDuration=1800)
    campus.run(HOUR)
    campus.submit("bob", 200, **wide(8), AllowedExecuteDuration=1800)
    held = campus.run(48 * HOUR)
    assert held["ana"] + held["bob"] > 7.5
    assert 0.5 < held["ana"] / held["bob"] < 2


@pytest.mark.parametrize(("least", "nodes"), [(3, 3), (4, None)])
def test_slots_are_not_held_for_a_machine_that_never_answers(least, nodes):
    campus = Campus(0, [1, 1, 1, 1])
    campus.submit("ana", 1, **wide(least, 4))
    for name, core in campus.machines.items():
        campus.maker.machine_reported(name, **core.report(1), now=1)
    campus.maker.groups_reported(campus.schedd.queue.groups.take_changes(10, 10), 1)
    matches = [order for order in campus.maker.cycle(1) if isinstance(order, Match)]
    assert len(matches) == 4
    for match in matches[1:]:
        obey(campus.machines[match.machine], match, 1)
    campus._deliver()
    job = campus.schedd.queue.find(1, 0)
    assert (job.status, campus.runs) == (JobStatus.IDLE, {})
    campus.schedd.core.expire_leases(2 + GATHERING_SECONDS)
    campus._deliver()
    assert job.own.get("CurrentHosts") == nodes
    assert sum(len(core.slots) for core in campus.machines.values()) == (nodes or 0)
