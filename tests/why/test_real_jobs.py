"""Explanations of jobs in a real pool."""

import asyncio
import sys

import pytest

from roost.why import Reasons, apply_remedy, asking, count_machines, explain
from roostd.errors import PoolUnavailable, RoostError
from roostd.jobs import Action, JobId
from roostd.query import Query, Table
from tests.support.pools import eventually, rows, rows_when, settled

pytestmark = pytest.mark.slow

FOREVER = "exec sleep 1000"
FIRST = JobId(1, 0)


def hog(megabytes):
    """Holds the memory until the file `enough` appears."""
    waiting = "while not os.path.exists('enough'): time.sleep(0.05)"
    program = f"import os, time\nheld = b'x' * ({megabytes} << 20)\n{waiting}"
    return f'exec {sys.executable} -c "{program}"'


async def explained(pool, job, words):
    """The slots' news takes a moment longer than the queue's."""

    async def found():
        explanation = await explain(pool, job)
        return words in explanation.headline and explanation

    return await eventually(found)


async def test_a_job_that_no_machine_fits(lab, pool):
    lab.configure(MEMORY=4096)
    await lab.submit(pool, "true", "request_memory = 2TB")
    miss = "needs 2 TB of memory; the largest machine has 4 GB"
    found = await explained(pool, FIRST, miss)
    assert ("has 2 TB of memory (request_memory)", 0, 0) in found.clauses
    assert await count_machines(pool, await pool.job(FIRST)) == (0, 0, 1, miss)
    assert await count_machines(pool, {"RequestMemory": 4096}) == (1, 1, 1, "")


async def test_a_machine_that_is_kept_for_its_owner(lab, pool):
    lab.configure(START="false")
    await lab.submit(pool, "true")
    await explained(pool, FIRST, "owners are present")
    assert await count_machines(pool, {}) == (0, 1, 1, "")


async def test_each_row_gets_its_own_reason(lab, pool):
    await lab.submit(pool, FOREVER, queue="queue 3")
    await rows_when(pool, "JobStatus == 2", 2)
    await lab.submit(
        pool, "true", "+Want = $(n)\n+Enough = Want\nrequirements = TotalCpus >= Enough", "queue n in 1 9"
    )
    await lab.submit(pool, "true", "hold = true")
    await explained(pool, JobId(1, 2), "machines are busy")
    reasons = await Reasons(pool).of(await rows(pool))
    assert [reason.partition(":")[0] for reason in reasons] == [
        *("", "", "machines are busy"),
        *("machines are busy", "no machine fits"),
        "it was submitted with hold = true",
    ]


async def test_a_concurrency_limit(lab, pool):
    lab.configure(LICENCE_LIMIT=1)
    await lab.submit(pool, FOREVER, "concurrency_limits = licence", "queue 2")
    await rows_when(pool, "JobStatus == 2")
    await explained(pool, JobId(1), "Job 1.1 is waiting: concurrency limit licence: 1 of 1 in use")


async def test_a_job_kept_back_by_max_idle(lab, pool):
    await lab.submit(pool, "true", "max_idle = 1\nrequirements = false", "queue 3")
    await explained(pool, JobId(1, 2), "kept back by max_idle")


async def test_the_remedy_lets_a_job_that_ran_out_of_memory_finish(lab, pool):
    await lab.submit(pool, hog(100), "request_memory = 90")
    found = await explained(pool, FIRST, "over its memory: asked for 90 MB, used ")
    lab.write("enough", "")
    assert (await apply_remedy(pool, FIRST, found.remedy)).done == 1
    assert (await settled(pool, "1")).succeeded == 1
    assert (await pool.job(FIRST))["RequestMemory"] == 256


async def test_a_default_request_is_raised_into_a_real_one(lab, pool):
    lab.configure(MEMORY=400, JOB_DEFAULT_REQUESTMEMORY=50)
    await lab.submit(pool, hog(450))
    found = await explained(pool, FIRST, "when the machine ran short")
    assert found.remedy is None
    await pool.configure("MEMORY", "2000")
    await rows_when(pool, "TotalMemory == 2000", table=Table.MACHINES)
    lab.write("enough", "")
    await apply_remedy(pool, FIRST, (await explain(pool, FIRST)).remedy)
    assert (await settled(pool, "1")).succeeded == 1
    assert not (await pool.job(FIRST)).get("RequestMemoryIsDefault")


async def test_a_remedy_leaves_a_job_that_is_held_for_something_else(lab, pool):
    await lab.submit(pool, FOREVER, "allowed_execute_duration = 1\nrequirements = NumHolds =!= 1")
    remedy = (await explained(pool, FIRST, "allowed_execute_duration")).remedy
    await pool.act(Action.RELEASE, Query(names=("1",)))
    await pool.act(Action.HOLD, Query(names=("1",)))
    outcome = await apply_remedy(pool, FIRST, remedy)
    assert (outcome.done, len(outcome.problems)) == (0, 1)
    assert (await pool.job(FIRST))["JobStatus"] == 5


async def test_a_cluster_is_explained_by_its_failed_job(lab, pool):
    script = '[ "$1" = 1 ] || exec touch result\nseq 5000 >&2\necho "no such input" >&2\nexit 3'
    commands = "arguments = $(Process)\nshould_transfer_files = YES\ntransfer_output_files = result"
    await lab.run(pool, script, commands, "queue 3")
    found = await explain(pool, JobId(1))
    assert (found.job, found.headline) == (JobId(1, 1), "Job 1.1 failed: exit code 3.")
    assert found.details[-3:-1] == ["    5000", "    no such input"]
    assert "did not make result" in found.details[-1]


async def test_a_job_that_waits_to_be_retried(lab, pool):
    await lab.submit(
        pool, "echo flaky >&2; exit 2", "max_retries = 3\nrequirements = NumJobCompletions =!= 1"
    )
    found = await explained(pool, FIRST, "retry 1 of 3 after exit code 2")
    assert "    flaky" in found.details


async def test_an_evicted_job_and_then_a_removed_one(lab, pool):
    await lab.submit(pool, "touch started\n" + FOREVER, "requirements = NumJobStarts =!= 1")
    await eventually((lab.folder / "started").exists)
    await pool.act(Action.VACATE, Query(names=("1",)))
    await explained(pool, FIRST, "evicted; ")
    await pool.act(Action.REMOVE, Query(names=("1",)), "wrong input")
    assert "wrong input" in (await explained(pool, FIRST, "was removed")).headline


async def test_a_job_that_does_not_exist(pool):
    with pytest.raises(RoostError, match="no job 9"):
        await explain(pool, JobId(9))


@pytest.mark.parametrize("is_stuck", [False, True])
async def test_a_held_job_is_explained_while_the_daemons_cannot_be_listed(lab, pool, monkeypatch, is_stuck):
    async def query(table, asked):
        if table is not Table.DAEMONS:
            return await answer(table, asked)
        if is_stuck:
            await asyncio.Event().wait()
        raise PoolUnavailable("The manager is down.")

    await lab.submit(pool, "true", "hold = true")
    answer = pool.query
    monkeypatch.setattr(pool, "query", query)
    monkeypatch.setattr(asking, "_TROUBLES_SECONDS", 0.1)
    assert "is held" in (await explain(pool, FIRST)).headline
