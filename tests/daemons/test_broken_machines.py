"""A machine on which jobs fail is set aside, and no machine is blamed for jobs that fail by themselves."""

import gc

import pytest

from roostd.lang.classad import Expr
from roostd.schedd.blame import AVOIDING_SECONDS, MACHINES_TRIED
from roostd.schedd.jobs import HELD, IDLE, Fate, Job
from roostd.wire.runs import STARTER_DIED, evicted
from tests.support.sweeps import CANNOT_START, Ending, SweepPool, black_hole, own_faults

pytestmark = pytest.mark.slow

A_FEW = 8
GOOD, BAD = Ending(10), Ending(0.01, 127)


def with_m0_broken(ending=BAD, cores=(1, 1, 1), good=GOOD, **settings):
    broken = {"m0"}
    pool = SweepPool(cores, lambda machine, _: ending if machine in broken else good, **settings)
    return pool, broken


def until_set_aside(pool, jobs=400, **job):
    cluster = pool.submit(jobs, **job)
    pool.run(until=lambda: "SetAside" in pool.ad("m0") or not cluster.jobs)
    assert cluster.jobs
    return cluster


@pytest.mark.parametrize(("how", "said"), [(127, "exit code 127"), (-4, "signal 4")])
def test_a_machine_that_fails_every_job_is_set_aside_after_a_few_and_says_why(how, said):
    pool, _ = with_m0_broken(Ending(0.01, how))
    cluster = pool.submit(60)
    pool.run()
    assert pool.blamed == {"m0"} and cluster.fates[Fate.FAILED] <= A_FEW
    (problem,) = pool.ad("m0")["Problems"]
    assert "set aside for jobs of ana" in problem and said in problem and "succeeded elsewhere" in problem


@pytest.mark.parametrize("seed", range(12))
def test_it_alone_is_found_in_pools_of_any_shape(seed):
    pool = black_hole(seed)
    assert pool.blamed == {"m0"} and pool.runs["m0", "ana"] <= 20


def test_it_does_not_eat_the_queue_while_the_first_long_jobs_run():
    pool, _ = with_m0_broken(good=Ending(4 * 3600))
    cluster = pool.submit(1000)
    pool.run(3600)
    assert cluster.fates[Fate.FAILED] < 15 and not pool.blamed and "Doubts" in pool.ad("m0")
    pool.run(24 * 3600, until=lambda: pool.blamed)
    assert pool.blamed == {"m0"}


def test_machines_that_break_together_in_the_middle_of_a_sweep_do_not_excuse_each_other():
    pool, broken = with_m0_broken(cores=(1, 1, 1, 1))
    broken.clear()
    cluster = pool.submit(200)
    pool.run(100)
    broken.update(("m0", "m1"))
    pool.run(until=lambda: len(pool.blamed) == 2 or not cluster.jobs)
    assert pool.blamed == broken and cluster.jobs


def test_it_is_found_among_jobs_that_also_fail_by_themselves():
    def fate(machine, job):
        return BAD if machine == "m0" or job["ProcId"] % 7 in (2, 5) else GOOD

    pool = SweepPool((1, 1, 1), fate)
    until_set_aside(pool)
    assert pool.blamed == {"m0"} and pool.runs["m0", "ana"] < 25


def test_jobs_that_are_submitted_one_by_one_count_as_alike():
    pool, _ = with_m0_broken()
    for _ in range(40):
        pool.submit(1)
    pool.run()
    assert pool.blamed == {"m0"} and pool.runs["m0", "ana"] <= A_FEW


@pytest.mark.parametrize("cores", [(1,), (8,), (1, 1), (4, 1, 2)])
def test_jobs_that_fail_everywhere_blame_nobody_and_are_not_held_up(cores):
    pool = SweepPool(cores, lambda *_: BAD)
    cluster = pool.submit(200)
    pool.run(10)
    assert not cluster.jobs and not pool.blamed
    assert not any("Doubts" in pool.ad(name) for name in pool.machines)


@pytest.mark.parametrize("seed", range(24))
def test_jobs_that_fail_by_their_own_arguments_blame_nobody(seed):
    pool = own_faults(seed)
    assert not pool.blamed and not pool.schedd.queue.clusters


def test_one_job_that_is_retried_and_bad_jobs_that_are_sent_to_one_machine_blame_nobody():
    pool = SweepPool((1, 1), lambda _, job: BAD if "Bad" in job else GOOD)
    pool.submit(1, Bad=True, OnExitRemove=Expr("NumJobCompletions > 30"))
    pool.submit(30, Bad=True, Requirements=Expr('Machine == "m0"'))
    pool.submit(60)
    pool.run()
    assert not pool.doubted and not pool.blamed


def test_a_machine_that_ran_such_jobs_long_ago_holds_up_another_only_once():
    pool, broken = with_m0_broken(cores=(1, 1))
    broken.clear()
    pool.submit(4)
    pool.run()
    pool.machines["m1"].stop(False, pool.now)
    pool.maker.machine_reported("m1", None, [], [], pool.now)
    broken.add("m0")
    cluster = pool.submit(100)
    pool.run(90)
    assert not cluster.jobs and not pool.blamed


def test_it_is_tried_with_one_job_ever_more_rarely_and_comes_back_when_mended():
    pool, broken = with_m0_broken(cores=(4, 1), good=Ending(30))
    until_set_aside(pool, 1000)
    before = pool.runs["m0", "ana"]
    pool.run(600 + 1200 + 2400 + 100)
    assert pool.runs["m0", "ana"] == before + 3
    broken.clear()
    pool.run(3700)
    assert "Problems" not in pool.ad("m0") and len(pool.machines["m0"].slots) == 4


def test_a_long_job_that_runs_on_ends_the_probation():
    pool, broken = with_m0_broken(cores=(4, 1))
    cluster = until_set_aside(pool, 30)
    pool.run()
    broken.clear()
    pool.fate = lambda *_: Ending(86400)
    pool.run(600, until=lambda: False)
    assert not cluster.jobs and "on probation" in pool.ad("m0")["SetAside"]
    pool.submit(9)
    pool.run(1)
    assert len(pool.machines["m0"].slots) == 1
    pool.run(120)
    assert len(pool.machines["m0"].slots) == 4 and "SetAside" not in pool.ad("m0")


def test_reading_its_settings_again_brings_it_back_at_once():
    pool, broken = with_m0_broken(cores=(2, 1))
    until_set_aside(pool)
    broken.clear()
    machine = pool.machines["m0"]
    machine.configure(machine.terms, pool.now)
    pool.run(0)
    assert len(machine.slots) == 2 and "Problems" not in pool.ad("m0")


def test_a_setting_turns_it_off():
    pool, _ = with_m0_broken(SET_ASIDE_TIME=0)
    cluster = pool.submit(100)
    pool.run()
    assert cluster.fates[Fate.FAILED] == 98 and not pool.blamed and not pool.doubted


def test_one_user_cannot_take_a_machine_from_the_others():
    pool = SweepPool(
        (1, 1, 1), lambda machine, job: BAD if (machine, job["Owner"]) == ("m0", "ana") else GOOD
    )
    until_set_aside(pool)
    pool.submit(100, "ana", Cmd="/bin/another")
    cluster = pool.submit(5, "bob", Requirements=Expr('Machine == "m0"'))
    pool.run(60)
    assert cluster.fates[Fate.SUCCEEDED] == 5 and "jobs of ana" in pool.ad("m0")["SetAside"]


@pytest.mark.parametrize("works_for_another", [False, True])
def test_two_users_word_closes_it_to_all_unless_it_works_for_someone(works_for_another):
    pool = SweepPool((2, 2, 2), lambda machine, job: BAD if machine == "m0" and "Bad" in job else GOOD)
    if works_for_another:
        pool.submit(30, "dee", Requirements=Expr('Machine == "m0" && TARGET.Cpus > 0'), RequestMemory=40000)
    for owner in ("ana", "bob"):
        pool.submit(300, owner, Bad=True)
    pool.run(500, until=lambda: pool.ad("m0").get("SetAside", "").count("for jobs of") == 2)
    assert pool.ad("m0")["SetAside"].count("for jobs of") == 2
    pool.submit(1, "cy", Requirements=Expr('Machine == "m0"'))
    pool.run(60)
    assert pool.runs["m0", "cy"] == works_for_another


@pytest.mark.parametrize("how", [CANNOT_START, {**evicted("its starter died"), "code": STARTER_DIED}])
def test_jobs_that_it_could_not_start_run_elsewhere_and_are_never_held(how):
    pool, _ = with_m0_broken(Ending(0.01, how))
    cluster = pool.submit(60)
    jobs = list(cluster.jobs.values())
    pool.run()
    assert cluster.fates[Fate.SUCCEEDED] == 60 and pool.blamed == {"m0"}
    assert not any({"NumHolds", "CouldNotStartOn"} & job.own.keys() for job in jobs)


def test_a_lone_job_leaves_a_machine_whose_starters_die_and_the_next_tries_it_again():
    pool, broken = with_m0_broken(Ending(0.01, {**evicted("its starter died"), "code": STARTER_DIED}))
    cluster = pool.submit(1)
    pool.run(until=lambda: pool.runs.total() > 3)
    assert cluster.jobs[0].run.machine == "m1" and "3 starters in a row died" in pool.ad("m0")["Problems"][0]
    broken.clear()
    pool.submit(1, Requirements=Expr('Machine == "m0"'))
    pool.run(100)
    assert not pool.schedd.queue.clusters


def test_jobs_that_were_held_before_anything_spoke_against_it_are_released():
    pool, _ = with_m0_broken(Ending(0.01, CANNOT_START), cores=(1,))
    first = pool.submit(3)
    pool.run()
    assert first.counts[HELD] == 3
    pool.schedd.queue.hold(first.jobs[0], "by hand", 1, 0, pool.now)
    pool.add_machine(2)
    pool.submit(60)
    pool.run()
    assert list(first.jobs) == [0] and first.fates[Fate.SUCCEEDED] == 2


def test_jobs_that_were_held_and_then_removed_are_not_kept_in_memory():
    pool = SweepPool((1,), lambda *_: Ending(0.01, CANNOT_START))
    cluster = pool.submit(20)
    pool.run()
    assert cluster.counts[HELD] == 20
    while cluster.jobs:
        pool.schedd.queue.remove(next(iter(cluster.jobs.values())), "by hand", pool.now)
    pool.run(120, until=lambda: False)
    gc.collect()
    assert not [each for each in gc.get_objects() if type(each) is Job and each.cluster is cluster]


def test_a_job_that_can_start_nowhere_is_soon_held():
    pool = SweepPool([1] * 6, lambda _, job: Ending(0.01, CANNOT_START) if job["ProcId"] == 9 else GOOD)
    cluster = pool.submit(30)
    pool.run()
    (job,) = cluster.jobs.values()
    assert job.status == HELD and job.count("NumShadowStarts") == MACHINES_TRIED and not pool.doubted


def test_a_job_tries_the_same_machine_again_if_no_other_takes_it():
    pool, broken = with_m0_broken(Ending(0.01, CANNOT_START), cores=(1, 1), good=Ending(86400))
    job = pool.submit(2).jobs[0]
    pool.run(AVOIDING_SECONDS - 100)
    assert job.status == IDLE and job.own["CouldNotStartOn"] == ["m0"]
    broken.clear()
    pool.run(200)
    assert job.run.machine == "m0"
