"""The local and scheduler universes: on the submit host, in no slot."""

import asyncio
from contextlib import suppress
from itertools import groupby

import psutil
import pytest

from roostd.jobs import Action, JobStatus
from roostd.query import Table
from tests.support.pools import FIRST, FOREVER, act, eventually, is_gone, rows, rows_when, settled

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("universe", ["local", "scheduler"])
async def test_it_runs_in_place_though_no_machine_takes_jobs(lab, pool, universe):
    lab.configure(START="false")
    job = await lab.run(pool, "pwd; ls $ROOST_STATE/run/schedd.sock; exit 3", f"universe = {universe}")
    assert (job["JobStatus"], job["ExitCode"]) == (JobStatus.COMPLETED, 3)
    assert job["LastRemoteHost"].startswith("local@")
    assert lab.read("out.0").split() == [str(lab.folder), str(lab.layout.socket("schedd"))]
    assert lab.event_codes() == [0, 1, 5]


async def test_each_universe_has_its_own_limit_and_neither_takes_a_slot(lab, pool):
    lab.configure(MAX_LOCAL_JOBS_RUNNING=3, MAX_SCHEDULER_JOBS_RUNNING=1, MAX_JOBS_RUNNING=1)
    local = await lab.submit(pool, lab.until(), "universe = local", "queue 5")
    steering = await lab.submit(pool, lab.until(), "universe = scheduler", "queue 2")
    running = await rows_when(pool, "JobStatus == 2", 4)
    assert [(job["ClusterId"], job["ProcId"]) for job in running] == [(1, 0), (1, 1), (1, 2), (2, 0)]
    assert await rows(pool, Table.SLOTS, 'State == "Claimed"') == []
    assert (await lab.run(pool, "true"))["ExitCode"] == 0
    lab.tell()
    assert (await settled(pool, local, steering)).succeeded == 7


async def test_it_is_suspended_and_removed_like_any_job(lab, pool):
    script = "trap 'echo asked > news; exit' USR1; echo $$ > pid; while :; do sleep 0.05; done"
    await lab.submit(pool, script, "universe = local\nremove_kill_sig = SIGUSR1")
    pid = int(await eventually(lambda: lab.read("pid")))
    await act(pool, Action.SUSPEND, "1")
    await rows_when(pool, "JobStatus == 7")
    await act(pool, Action.REMOVE, "1")
    assert (await settled(pool, "1")).removed == 1
    assert lab.read("news") == "asked\n"
    assert is_gone(pid)


@pytest.mark.parametrize("victims", [["schedd"], ["annex"], ["annex", "starter", "schedd"]], ids="+".join)
async def test_after_a_crash_it_starts_again_but_never_beside_itself(lab, pool, victims):
    await lab.submit(pool, "while :; do echo $$ >> pids; sleep 0.01; done", "universe = scheduler")
    await eventually(lambda: lab.read("pids"))
    await rows_when(pool, "NumJobStarts == 1")
    daemons = lab.daemons()
    for process in (process for name in victims for process in daemons[name]):
        with suppress(psutil.NoSuchProcess):  # a starter leaves with its annex
            process.kill()
    await rows_when(pool, "NumJobStarts == 2")
    await eventually(lambda: len(set(lab.read("pids").split())) == 2)
    await act(pool, Action.REMOVE, "1")
    await settled(pool, "1")
    first, second = (int(pid) for pid, _ in groupby(lab.read("pids").split()))
    assert is_gone(first) and is_gone(second)


async def test_a_scheduler_job_that_starts_again_adds_to_its_output(lab, pool):
    await lab.run(pool, "echo ran; exit 1", "universe = scheduler\nmax_retries = 1")
    assert lab.read("out.0") == "ran\nran\n"


async def test_whoever_waits_for_it_waits_on_through_a_restart_of_the_pool(lab, pool):
    await lab.submit(pool, lab.until(), "universe = scheduler")
    await rows_when(pool, "NumJobStarts == 1")
    progress = pool.progress(("1",))
    assert (await anext(progress)).running == 1

    async def last():
        return [tally async for tally in progress][-1]

    waiting = asyncio.create_task(last())
    await lab.personal().down()
    lab.tell()
    await lab.personal().up()
    assert (await waiting).succeeded == 1


async def test_stopping_the_pool_leaves_nothing_of_it(lab, pool):
    await lab.submit(pool, f"echo $$ > pid; {FOREVER}", "universe = local")
    pid = int(await eventually(lambda: lab.read("pid")))
    await lab.personal().down()
    assert is_gone(pid)
    assert "annex" not in lab.daemons()
    assert lab.event_codes(str(FIRST)) == [0, 1, 4]
