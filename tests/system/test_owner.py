"""An owner at a real terminal, and real jobs that give way to them."""

import json
import os

import psutil
import pytest

from roost.install.policies import PRESETS
from roostd.query import Table
from tests.support.pools import (
    FIRST,
    FOREVER,
    SPRAWL,
    eventually,
    is_gone,
    is_stopped,
    rows,
    rows_when,
    settled,
)
from tests.support.travelling import Owner

pytestmark = pytest.mark.slow

SUBMIT, EXECUTE, EVICT, TERMINATE, SUSPEND, CONTINUE = 0, 1, 4, 5, 10, 11
# The desktop preset in seconds. Other tests load this machine, so its load is left out.
HURRIED = PRESETS["desktop"] | {
    "START_IDLE_TIME": 0,
    "CONTINUE_IDLE_TIME": 1,
    "BACKGROUND_LOAD": 1000,
    "SUSPEND": "KeyboardIdle < 1",
    "POLLING_INTERVAL": 0.2,
}


@pytest.fixture
def owner(lab):
    owner = Owner()
    lab.configure(**HURRIED, KEYBOARD_DEVICES=owner.keyboard)
    yield owner
    owner.close()


async def sprawl(lab, pool, then=FOREVER):
    await lab.submit(pool, f"[ -e pids ] && exit\n{SPRAWL}\necho $$ >>pids\n{then}")
    await eventually(lambda: len(lab.read("pids").split()) == 4)
    return [int(pid) for pid in lab.read("pids").split()]


def stopped(pids):
    return {is_stopped(pid) for pid in pids}


async def machine_when(pool, constraint):
    return (await rows_when(pool, constraint, table=Table.MACHINES))[0]


async def test_a_job_starts_only_when_the_owner_has_left(lab, owner, pool):
    owner.arrive()
    await pool.configure("START_IDLE_TIME", "2")
    await machine_when(pool, 'State == "Owner" && KeyboardSource == "terminals"')
    await lab.submit(pool, "true")
    assert "because the last key was" in lab.roost("why", os.uname().nodename).stdout
    assert lab.event_codes() == [SUBMIT]
    owner.leave()
    assert (await settled(pool, "1")).succeeded == 1


async def test_a_key_stops_the_whole_tree_and_quiet_lets_it_go_on(lab, owner, pool):
    pids = await sprawl(lab, pool, lab.until())
    owner.arrive()
    await eventually(lambda: stopped(pids) == {True})
    await rows_when(pool, "JobStatus == 7")
    owner.leave()
    await eventually(lambda: stopped(pids) == {False})
    lab.tell()
    await settled(pool, "1")
    assert lab.event_codes() == [SUBMIT, EXECUTE, SUSPEND, CONTINUE, TERMINATE]


async def test_an_owner_who_stays_is_rid_of_a_job_that_ignores_its_signal(lab, owner, pool):
    await pool.configure("MAX_SUSPEND_TIME", "0")
    await pool.configure("VACATE_TIME", "2")
    pids = await sprawl(lab, pool, "trap 'touch warned' TERM; touch deaf; while :; do sleep 0.05; done")
    await eventually((lab.folder / "deaf").exists)
    owner.arrive()
    await eventually(lambda: all(map(is_gone, pids)))
    await machine_when(pool, 'State == "Owner"')
    assert (lab.folder / "warned").exists()
    owner.leave()
    assert (await settled(pool, "1")).succeeded == 1
    assert lab.event_codes() == [SUBMIT, EXECUTE, SUSPEND, EVICT, EXECUTE, TERMINATE]


async def test_a_desktop_with_no_working_source_says_so_and_starts_no_job(lab):
    lab.configure(**HURRIED, KEYBOARD_DEVICES="/dev/no-such-keyboard")
    async with lab.pool() as pool:
        await lab.submit(pool, "true")
        machine = await machine_when(pool, 'State == "Owner" && KeyboardSource == ""')
    assert "there is no /dev/no-such-keyboard" in machine["KeyboardProblem"]
    assert "no-such-keyboard" in lab.roost("why", "1").stdout
    assert lab.event_codes() == [SUBMIT]


async def test_a_reclaimed_machine_is_cleared_and_stays_its_owners_until_it_is_lent(lab, pool):
    await pool.configure("MAXJOBRETIREMENTTIME", "1000")
    pids = await sprawl(lab, pool)
    assert json.loads(lab.roost("reclaim", "--json").stdout)["problems"] == []
    await eventually(lambda: all(map(is_gone, pids)))
    assert lab.roost("down").returncode == lab.roost("up").returncode == 0
    async with lab.pool() as again:
        await machine_when(again, 'State == "Owner" && Reclaimed')
        assert "roost lend" in lab.roost("why", "1").stdout
        assert (await again.job(FIRST))["NumJobStarts"] == 1
        assert lab.roost("lend").returncode == 0
        assert (await settled(again, "1")).succeeded == 1


async def test_a_jobs_load_is_counted_as_the_jobs_and_it_yields_cpu_disk_and_memory(lab):
    lab.configure(POLLING_INTERVAL=0.6)
    async with lab.pool() as pool:
        assert (await rows(pool, Table.MACHINES))[0]["CondorLoadAvg"] < 0.02
        await lab.submit(pool, "echo $$ >pid; while :; do :; done")
        await machine_when(pool, "CondorLoadAvg >= 0.02 && LoadAvg >= CondorLoadAvg")
        job = psutil.Process(int(await eventually(lambda: lab.read("pid"))))
        assert job.nice() == min(os.nice(0) + 10, 19)
        assert job.ionice() == (psutil.IOPRIO_CLASS_BE, 7)
        with open(f"/proc/{job.pid}/oom_score_adj") as file:
            assert int(file.read()) >= 500
