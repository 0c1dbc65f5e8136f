"""Fair share among real jobs. A user and their nice jobs are two accounts, even in a personal pool."""

import getpass
import re

import pytest

from roost.why import Reasons, explain
from roostd.errors import RoostError
from roostd.jobs import Action, JobId
from roostd.lang.eventlog import Event
from roostd.query import Table
from tests.support.pools import FIRST, FOREVER, act, eventually, rows, rows_when, settled

pytestmark = pytest.mark.slow

ME = getpass.getuser()
NICE = f"nice-user.{ME}"
RUNNING = "JobStatus == 2"
SECOND = JobId(2, 0)


async def standing(pool, user=ME, when=lambda row: True):
    async def found():
        return next((row for row in await pool.priorities() if row["Name"] == user and when(row)), None)

    return await eventually(found)


async def says(pool, job, words):
    async def found():
        explanation = await explain(pool, job)
        return re.search(words, "\n".join([explanation.headline, *explanation.details]))

    await eventually(found)


async def test_usage_and_factors_outlive_a_restart_of_the_pool_until_they_are_reset(lab):
    lab.configure(PRIORITY_HALFLIFE=2)
    async with lab.pool() as pool:
        await lab.submit(pool, lab.until(), queue="queue 2")
        await standing(pool, when=lambda row: row["RealPriority"] > 1)
        await pool.configure("PRIORITY_HALFLIFE", "1000000")
        lab.tell()
        await pool.set_priority_factor(ME, 3)
        before = await standing(pool, when=lambda row: not row["ResourcesUsed"])
    await lab.personal().down(fast=False)
    async with lab.pool() as pool:
        after = await standing(pool)
        for name in ("RealPriority", "PriorityFactor", "WeightedAccumulatedUsage"):
            assert after[name] == pytest.approx(before[name], rel=1e-3)
        assert after["Priority"] == pytest.approx(3 * after["RealPriority"])
        assert after["RealPriority"] > 1 < after["WeightedAccumulatedUsage"]
        await pool.reset_usage(ME)
        after = await standing(pool)
        assert (after["Priority"], after["WeightedAccumulatedUsage"]) == (1.5, 0)


async def test_a_negotiator_that_is_killed_loses_no_factor_and_charges_for_the_gap(lab, pool):
    await lab.submit(pool, FOREVER)
    before = await standing(pool, when=lambda row: row["WeightedAccumulatedUsage"] > 1)
    await pool.set_priority_factor(ME, 5)
    lab.daemons()["negotiator"][0].kill()
    await rows_when(pool, 'Name == "negotiator" && Restarts == 1 && State == "Running"', table=Table.DAEMONS)
    after = await standing(pool, when=lambda row: row["ResourcesUsed"] == 1)
    assert after["PriorityFactor"] == 5
    assert after["WeightedAccumulatedUsage"] > before["WeightedAccumulatedUsage"]


async def test_usage_decays(lab, pool):
    lab.configure(PRIORITY_HALFLIFE=0.2)
    await lab.submit(pool, lab.until(), queue="queue 2")
    await standing(pool, when=lambda row: row["RealPriority"] > 1.9)
    lab.tell()
    await standing(pool, when=lambda row: row["RealPriority"] == 0.5)


async def test_free_cores_are_shared_in_the_inverse_ratio_of_factors(lab, pool):
    lab.configure(NUM_CPUS=4, START="false")
    await pool.set_priority_factor(ME, 3)
    await pool.set_priority_factor(NICE, 1)
    await lab.submit(pool, FOREVER, queue="queue 4")
    await lab.submit(pool, FOREVER, "nice_user = true", queue="queue 4")
    await standing(pool, NICE, lambda row: row["CoresWaiting"] == 4)
    await pool.configure("START", "true")
    assert [job["ClusterId"] for job in await rows_when(pool, RUNNING, 4)] == [1, 2, 2, 2]
    await says(pool, JobId(1, 1), f"{ME} has a fair share already|others are ahead in fair share")


async def test_nice_jobs_give_way_as_they_end_and_go_on_afterwards(lab, pool):
    await lab.submit(pool, "sleep 0.1", "nice_user = true", queue="queue 5000")
    await rows_when(pool, RUNNING, 2)
    await lab.submit(pool, lab.until(), queue="queue 3")
    await rows_when(pool, f"{RUNNING} && ClusterId == 2", 2)
    await says(pool, JobId(1, 4999), "it is a nice_user job")
    lab.tell()
    await settled(pool, "2")
    await rows_when(pool, f"{RUNNING} && ClusterId == 1", 2)
    assert f"{Event.EVICT:03d} (" not in lab.read("events.log")
    assert (await standing(pool, NICE))["PriorityFactor"] == 10_000_000


async def test_a_better_priority_preempts_only_when_the_requirements_allow(lab, pool):
    lab.configure(NUM_CPUS=1)
    await lab.submit(pool, FOREVER, "nice_user = true")
    await rows_when(pool, "NumJobStarts == 1")
    await lab.submit(pool, lab.until())
    await says(pool, SECOND, f"may preempt a job of {NICE} on .* in (59m|1h)")
    assert lab.event_codes() == [Event.SUBMIT, Event.EXECUTE]

    await pool.configure("PREEMPTION_REQUIREMENTS", "RemoteUserPrio > SubmitterUserPrio * 1.2")
    await rows_when(pool, f"{RUNNING} && ClusterId == 2")
    await says(pool, FIRST, f"preempted for {ME}, who has a better priority")
    lab.tell()
    await eventually(lambda: lab.event_codes() == [Event.SUBMIT, Event.EXECUTE, Event.EVICT, Event.EXECUTE])


async def test_the_machines_rank_preempts_whatever_the_priorities(lab, pool):
    lab.configure(NUM_CPUS=1, RANK="TARGET.Optics =?= true")
    await lab.submit(pool, FOREVER)
    await rows_when(pool, "NumJobStarts == 1")
    await lab.submit(pool, FOREVER, "+Optics = true\nnice_user = true")
    await rows_when(pool, f"{RUNNING} && ClusterId == 2")
    await says(pool, FIRST, r"(?s)machines prefer other jobs.*RANK prefers a job.*RANK = TARGET.Optics")


async def test_a_job_retires_undisturbed_and_then_its_successor_starts(lab, pool):
    lab.configure(NUM_CPUS=1, RANK="TARGET.Optics =?= true", MaxJobRetirementTime=1000)
    await lab.submit(pool, lab.until(), queue="queue 2")
    await rows_when(pool, "NumJobStarts == 1")
    await lab.submit(pool, FOREVER, "+Optics = true")
    await rows_when(pool, 'Activity == "Retiring"', table=Table.SLOTS)
    await says(pool, SECOND, f"room is being made on .*: a job of {ME} may retire for 1.m")
    await says(pool, FIRST, f"will be preempted for a job of {ME}, unless it ends in 1.m")
    lab.tell()
    await rows_when(pool, f"{RUNNING} && ClusterId == 2")
    assert lab.event_codes() == [Event.SUBMIT, Event.EXECUTE, Event.TERMINATE]
    assert lab.event_codes("1.1") == [Event.SUBMIT]


async def test_a_job_is_evicted_when_its_retirement_runs_out(lab, pool):
    lab.configure(NUM_CPUS=1, RANK="TARGET.Optics =?= true", MaxJobRetirementTime=1000, POLLING_INTERVAL=0.2)
    await lab.submit(pool, FOREVER, "max_job_retirement_time = 3")
    await rows_when(pool, "NumJobStarts == 1")
    await lab.submit(pool, FOREVER, "+Optics = true")
    await rows_when(pool, f"{RUNNING} && ClusterId == 2")
    evicted = await pool.job(FIRST)
    assert evicted["LastVacateTime"] - evicted["JobStartDate"] >= 3


async def test_a_retiring_job_is_spared_when_its_rival_is_removed(lab, pool):
    lab.configure(NUM_CPUS=1, RANK="TARGET.Optics =?= true", MaxJobRetirementTime=1000, POLLING_INTERVAL=0.2)
    await lab.submit(pool, FOREVER)
    await rows_when(pool, "NumJobStarts == 1")
    await lab.submit(pool, FOREVER, "+Optics = true")
    await rows_when(pool, 'Activity == "Retiring"', table=Table.SLOTS)
    await act(pool, Action.REMOVE, "2")
    await rows_when(pool, 'Activity == "Busy" && JobId == "1.0"', table=Table.SLOTS)


async def test_a_cap_on_running_jobs_holds_while_cores_are_free(lab, pool):
    lab.configure(NUM_CPUS=4, MAX_JOBS_RUNNING_PER_OWNER=f'Owner == "{ME}" ? 2 : 9')
    alone = f"touch in.$$; ls in.* | wc -l >>crowd; {lab.until()}; sleep 0.05; rm in.$$"
    await lab.submit(pool, alone, queue="queue 5")
    await lab.submit(pool, alone, "nice_user = true", queue="queue 5")
    await says(pool, JobId(1, 4), f"{ME} may run at most 2 jobs at once")
    assert await Reasons(pool).of([await pool.job(SECOND)]) == [f"{ME} may run at most 2 jobs at once"]
    lab.tell()
    await settled(pool, "1", "2")
    assert max(map(int, lab.read("crowd").split())) == 2

    await lab.submit(pool, FOREVER, queue="queue 4")
    await pool.configure("MAX_JOBS_RUNNING_PER_OWNER", "3")
    await rows_when(pool, RUNNING, 3)


async def test_a_submit_that_would_pass_the_cap_on_queued_jobs_is_refused_whole(lab, pool):
    lab.configure(MAX_JOBS_PER_OWNER=5)
    await lab.submit(pool, FOREVER, "hold = true", queue="queue 3")
    with pytest.raises(
        RoostError, match=r"at most 5 of .* and has 3\. Nothing was submitted\. Submit at most 2"
    ):
        await lab.submit(pool, FOREVER, queue="queue 3")
    assert len(await rows(pool)) == 3
    await act(pool, Action.REMOVE, "1.0")
    await lab.submit(pool, FOREVER, "hold = true", queue="queue 3")
    assert len(await rows(pool)) == 5
