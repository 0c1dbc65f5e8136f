import os
import re
import signal

import pytest

from roost.pools import catalog
from roostd.query import Query, Table
from tests.support.console import open_console, submit
from tests.support.fleet import fleet

pytestmark = pytest.mark.slow
THREE = {"DAEMON_LIST": "COLLECTOR, NEGOTIATOR, SCHEDD, STARTD.ash, STARTD.elm, STARTD.oak", "NUM_CPUS": 2}


async def pid_of(pool, daemon):
    return (await pool.query(Table.DAEMONS, Query(names=(daemon,)))).rows[0]["Pid"]


async def test_the_overview_counts_jobs_and_leads_to_what_needs_attention(pool, lab):
    async with open_console(pool) as console:
        await console.shows("Nothing needs attention", "to submit a job")
        await submit(pool, lab.folder)
        await submit(pool, lab.folder, "true", "hold = true", "batch_name = paused", count=3)
        await console.shows(re.compile(r"Running +[━·]+ 1"), re.compile(r"Held +[━·]+ 3"), "4 in the queue")
        await console.selects("3 jobs held in paused (2)")
        await console.press("enter")
        await console.selects("▸ 2")
        os.kill(await pid_of(pool, "negotiator"), signal.SIGKILL)
        await console.press("escape")
        await console.shows("negotiator restarted 1 time")
        await console.press("g", "enter")
        await console.shows("Log · negotiator")


async def test_a_silent_machine_needs_attention(lab):
    lab.configure(**THREE, UPDATE_INTERVAL=0.5)
    async with lab.pool() as pool, open_console(pool) as console:
        await console.press("3")
        await console.shows("3 machines")
        await console.press("1")
        startd = await pid_of(pool, "startd.elm")
        os.kill(startd, signal.SIGSTOP)
        try:
            await console.selects("elm is silent")
            await console.press("enter")
            await console.shows(re.compile(r"▌ elm +✗ Silent"))
        finally:
            os.kill(startd, signal.SIGCONT)


async def test_machines_show_as_a_table_as_a_grid_and_one_in_full(lab):
    lab.configure(**THREE)
    async with lab.pool() as pool, open_console(pool, size=(80, 24)) as console:
        await submit(pool, lab.folder, "sleep 600", 'requirements = Machine == "elm"')
        await submit(pool, lab.folder, "sleep 600", 'requirements = Machine == "oak"')
        await console.press("3")
        await console.shows(re.compile(r"ash +○ Unclaimed +Idle"), re.compile(r"elm +● Claimed +Busy.* 1/2"))
        await console.press("g", "v", "right")  # the cursor began on whichever machine reported first
        await console.shows(re.compile(r"○ ash.*▌ ● elm.*● oak"), "elm Claimed/Busy")
        await console.press("enter")
        await console.shows("┏ Claimed ━", "Timeline", "owner", "keyboard idle", "Jobs (1)", "1.0")
        await console.press("l")
        await console.shows("Log · startd.elm")
        await console.press("escape", "J")
        await console.shows("1 batch")
        await console.selects("1.0")


async def test_a_daemon_is_restarted_after_asking(pool):
    before = await pid_of(pool, "negotiator")
    async with open_console(pool) as console:
        await console.type(":daemons negotiator\n")
        await console.shows("Log · negotiator")
        await console.press("r")
        await console.shows("Restart 1 daemon?")
        await console.press("y")
        await console.shows(re.compile(rf"negotiator .*Running +(?!{before} )\d+ "))


async def test_a_setting_is_checked_stored_and_taken_back(pool, lab):
    async with open_console(pool, size=(80, 24)) as console:
        await console.type(":settings max_jobs_running\n")
        await console.shows("MAX_JOBS_RUNNING = ", "(default)")
        await console.press("e")
        await console.type("plenty\n")
        await console.shows("✗ ")
        await console.press("ctrl+u", "1", "7", "enter")
        await console.shows(re.compile(r"▌ MAX_JOBS_RUNNING +17 "))
        assert lab.roost("config", "get", "MAX_JOBS_RUNNING").stdout.strip() == "17"
        await console.press("x")
        await console.shows("Reset 1 setting?")
        await console.press("y")
        await console.shows(re.compile(r"▌ MAX_JOBS_RUNNING .* default "))


async def test_a_pool_is_added_switched_to_and_forgotten(pool, lab):
    catalog.save_pool("mirror", "personal")
    await submit(pool, lab.folder, "true", "hold = true")
    async with open_console(pool) as console:
        await console.press("8")
        await console.shows("mirror", "● connected")
        await console.press("a")
        await console.type("127.0.0.1:1\n")
        await console.shows("A name for ssh://127.0.0.1:1.")
        await console.type("closed\n")
        await console.selects("closed")
        await console.press("enter")
        await console.shows("Cannot reach the pool", "✗ closed")
        await console.type(":pools mirror\n")
        await console.selects("mirror")
        await console.press("enter")
        await console.shows("● mirror", "1 job held")
        await console.type(":pools closed\n")
        await console.selects("closed")
        await console.press("x")
        await console.shows("Forget 1 pool?")
        await console.press("y")
        await console.hides("closed")
    assert [each.name for each in catalog.saved_pools()] == ["personal", "mirror"]


async def test_a_line_that_needs_attention_is_described_and_shows_its_logs(pool, lab):
    await submit(pool, lab.folder, "exit $N", "environment = N=$(Process)", "batch_name = shaky", count=2)
    async with open_console(pool) as console:
        await console.selects("1 job failed in shaky (1)")
        await console.press("d")
        await console.shows("Batch 1 · ", re.compile(r"JobsFailed +1"))
        await console.press("escape", "l")
        await console.shows("Job 1.1 · stdout")


async def test_a_large_pool_shows_as_signs_and_marked_machines_lead_to_their_jobs(lab):
    lab.configure(START="false")
    async with lab.pool() as pool, open_console(pool, size=(120, 40)) as console, fleet(lab.layout, 120):
        await console.shows(re.compile(r"(○ ○ ○ ○ ◆ ){5}"))
        for machine in ("lab1", "lab2", "lab3"):
            await submit(pool, lab.folder, "true", f'requirements = Machine == "{machine}"')
        await console.type("3/RunningJobs > 0\n")
        await console.shows("3 machines")
        await console.press("space", "down", "space", "J")
        await console.shows("2 batches", re.compile(r"1\.0 .*lab1.*\n.*3\.0 .*lab3"))
