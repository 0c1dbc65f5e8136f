"""Jobs that wait for other jobs, and PBS scripts, in a real pool."""

import json
import shutil

import pytest

from roost.folders import bundled
from roost.why import Reasons, explain
from roostd.errors import RoostError
from roostd.jobs import Action, JobId, JobStatus
from roostd.query import Query, Table
from tests.support.mail import smtp_server
from tests.support.pools import act, eventually, is_gone, rows, rows_when, settled

pytestmark = pytest.mark.slow


async def after(lab, pool, dependencies, script="true", commands="", queue="queue"):
    return await lab.submit(pool, script, f'+JobDependencies = "{dependencies}"\n{commands}', queue)


async def fate(pool, cluster):
    await settled(pool, cluster)
    job = await pool.job(JobId(int(cluster), 0))
    return job["RemoveReason"].partition("because ")[2] if "RemoveReason" in job else "ran"


async def test_each_kind_of_dependency_is_met_or_removes_its_job_by_how_the_other_ended(lab, pool):
    await lab.submit(pool, "exit $1", "arguments = $(Process)\nhold = true", "queue 2")
    await lab.submit(pool, "true", "hold = true")
    await lab.submit(pool, "touch began; exec sleep 1000")
    expected = {
        "afterok:1.0": "ran",
        "afterok:1": "job 1 failed",
        "afterany:1": "ran",
        "afternotok:1": "ran",
        "afternotok:1.0": "job 1.0 succeeded",
        "afterok:1.0,afternotok:1.1": "ran",
        "afterany:2": "job 2 was removed before it ran",
        "afterok:3": "job 3 was removed",
        "afternotok:3": "ran",
        "afterany:5": "job 5 was removed before it ran",
    }
    early = {each: await after(lab, pool, each) for each in expected}
    await rows_when(pool, "ClusterId == 3 && NumJobStarts > 0")
    assert len(await rows(pool, constraint="WaitingForJobs =!= undefined && JobStatus == 1")) == len(early)

    await act(pool, Action.RELEASE, "1")
    await act(pool, Action.REMOVE, "2", "3")
    assert {each: await fate(pool, cluster) for each, cluster in early.items()} == expected
    assert {each: await fate(pool, await after(lab, pool, each)) for each in expected} == expected


async def test_a_waiting_job_says_what_is_left_and_outlasts_a_crash(lab, pool):
    await lab.submit(pool, "true", "hold = true")
    await lab.submit(pool, f"{lab.until()}; echo second >>order")
    await after(lab, pool, "afterok:1:2", "echo third >>order", "max_materialize = 1", "queue 3")
    assert "needs jobs 1 and 2 to succeed first" in (await explain(pool, JobId(3))).headline
    await act(pool, Action.RELEASE, "1")
    waiting = await rows_when(pool, 'WaitingForJobs == "afterok:2" && ProcId == 0')
    assert await Reasons(pool).of(waiting) == ["needs job 2 to succeed first"]

    (schedd,) = lab.daemons()["schedd"]
    schedd.kill()
    await eventually(lambda: is_gone(schedd.pid))
    lab.tell()
    assert (await settled(pool, "3")).succeeded == 3
    assert lab.read("order").split() == ["second", "third", "third", "third"]


async def test_dependencies_are_checked_at_submit_and_at_edit(lab, pool):
    await lab.submit(pool, "true", "hold = true")
    for wrong, words in (
        ("afterok:9", "no job 9"),
        ("afterok:1.1", "no job 1.1"),
        ("after:1", "Write afterok"),
    ):
        with pytest.raises(RoostError, match=words):
            await after(lab, pool, wrong)
    assert await after(lab, pool, "afterok:1") == "2"
    with pytest.raises(RoostError, match="only for earlier"):
        await pool.edit(Query(("1",)), {"JobDependencies": '"afterok:2"'})
    with pytest.raises(RoostError, match="set by the pool"):
        await pool.edit(Query(("2",)), {"WaitingForJobs": "undefined"})

    assert (await pool.act(Action.RESUBMIT, Query(("2",)))).clusters == [3]
    assert lab.roost("edit", "2", "JobDependencies", "undefined").returncode == 0
    assert await fate(pool, "2") == "ran"
    assert (await pool.job(JobId(3, 0)))["WaitingForJobs"] == "afterok:1"


def test_the_sample_scripts_run_one_after_the_other(lab):
    shutil.copytree(bundled("sample_pool") / "jobs" / "pbs", lab.folder, dirs_exist_ok=True)
    planned = json.loads(lab.roost("submit", "count.pbs", "--dry-run", "--json").stdout)
    assert [(job["PbsArrayIndex"], job["Environ"]["WIDTH"]) for job in planned] == [
        (n, "25000") for n in range(4)
    ]

    counting = lab.roost("submit", "count.pbs", "--id")
    summing = lab.roost("submit", "sum.pbs", "--qsub", "-W depend=afterok:1", "--id", "--wait")
    assert [(each.stdout, each.stderr) for each in (counting, summing)] == [("1\n", ""), ("2\n", "")]
    assert lab.read("sum.txt") == "There are 9592 primes up to 100,000.\n"
    assert lab.read("count.o1-0") == "Job 1[0].roost found 2762 primes from 1 to 25000.\n"


def test_a_script_with_several_nodes_runs_once_and_has_a_line_for_each_core(lab):
    lab.configure(NUM_CPUS=4)
    script = 'echo "$PBS_JOBID $PBS_NP $(wc -l <"$PBS_NODEFILE")" | tee -a "$PBS_O_WORKDIR/runs"'
    lab.write("wide.pbs", f"#!/bin/sh\n#PBS -l nodes=2:ppn=2\n{script}")
    done = lab.roost("submit", "wide.pbs", "--wait")
    assert (done.returncode, done.stderr) == (0, "")
    assert lab.read("runs") == lab.read("wide.pbs.o1") == "1.roost 4 4\n"


async def test_a_script_past_its_walltime_is_ended_and_its_mail_is_sent(lab):
    with smtp_server() as mailbox:
        lab.configure(SMTP_SERVER=mailbox.address, PERIODIC_EXPR_INTERVAL=0.1)
        lab.write("long.pbs", "#PBS -l walltime=1 -m ab -M ana@example.org\nexec sleep 1000")
        assert lab.roost("submit", "long.pbs").returncode == 0
        async with lab.pool() as pool:
            assert await fate(pool, await after(lab, pool, "afternotok:1")) == "ran"
            (job,) = await rows(pool, Table.HISTORY, "ClusterId == 1")
        assert job["JobStatus"] == JobStatus.REMOVED and "Walltime" in job["RemoveReason"]
        await eventually(lambda: len(mailbox.letters) >= 2)
    assert [(each.recipients, each["Subject"]) for each in mailbox.letters[:2]] == [
        (["ana@example.org"], f"[Roost] Job 1.0 {news}") for news in ("has started", "was removed")
    ]
