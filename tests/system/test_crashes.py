"""Daemons are killed outright, and nothing that was promised is lost."""

import asyncio
import os
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from roostd.errors import PoolUnavailable, RoostError
from roostd.jobs import Action, JobStatus
from roostd.query import Table
from tests.support.pools import (
    FIRST,
    FOREVER,
    SPRAWL,
    act,
    eventually,
    is_gone,
    is_stopped,
    rows,
    rows_when,
    settled,
)

pytestmark = pytest.mark.slow


async def sprawl(lab, pool, then=FOREVER):
    await lab.submit(pool, f"[ -e pids ] && exit\n{SPRAWL}\n{then}")
    await eventually(lambda: len(lab.read("pids").split()) == 3)
    return [int(pid) for pid in lab.read("pids").split()]


def enrolled(lab):
    """The processes that starters have sampled, and so have written down for a successor."""
    rolls = lab.layout.execute("startd").glob("*/processes")
    return {int(line.split()[0]) for roll in rolls for line in roll.read_text().splitlines()}


async def kill(lab, *names):
    """With no names, every process of the pool, in the same instant as far as they can tell."""
    victims = [p for name, found in lab.daemons().items() if name in names or not names for p in found]
    assert victims
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for victim in victims:
            with suppress(psutil.NoSuchProcess):
                victim.send_signal(number)
    await eventually(lambda: all(is_gone(victim.pid) for victim in victims))


async def test_an_answered_submit_survives_the_death_of_every_daemon(lab, pool):
    await lab.submit(pool, "true", "hold = true", "queue 5000")
    await kill(lab)
    assert len(await rows(pool, attrs=("ProcId",))) == 5000
    assert lab.read("events.log").count("Job submitted") == 5000
    assert await lab.submit(pool, "true") == "2"


async def test_a_sweep_completes_exactly_once_through_crashes(lab, pool):
    await lab.submit(pool, "sleep 0.02", queue="queue 150")
    for done, victims in enumerate(
        [("schedd",), (), ("startd",), ("collector", "negotiator"), ("master",)], 1
    ):
        await eventually(lambda done=done: lab.read("events.log").count("Job terminated") >= 20 * done)
        await kill(lab, *victims)
        await lab.personal().up()
    assert (await settled(pool, "1")).succeeded == 150
    for proc in range(150):
        codes = lab.event_codes(f"1.{proc}")
        assert (codes.count(0), codes.count(5), codes[-1]) == (1, 1, 5), codes


@pytest.mark.parametrize("daemon", ["schedd", "collector", "negotiator"])
async def test_a_running_job_carries_on_through_a_restart(lab, pool, daemon):
    await lab.submit(pool, lab.until())
    await rows_when(pool, "NumJobStarts == 1")
    await kill(lab, daemon)
    await rows_when(pool, f'Name == "{daemon}" && Restarts == 1 && State == "Running"', 1, Table.DAEMONS)
    assert (await lab.run(pool, "true"))["ExitCode"] == 0
    lab.tell()
    await settled(pool, "1")
    assert lab.event_codes() == [0, 1, 5]


async def test_a_job_that_ends_while_the_schedd_is_away_keeps_its_results(lab, pool):
    lab.configure(MASTER_BACKOFF_CONSTANT=1000)
    await lab.submit(
        pool, f"{lab.until()}; echo $$ > '{lab.folder}/pid'; echo 42 > result", "should_transfer_files = YES"
    )
    await rows_when(pool, "NumJobStarts == 1")
    await kill(lab, "schedd")
    lab.tell()
    await eventually(lambda: lab.read("pid") and is_gone(int(lab.read("pid"))))
    assert lab.roost("wait", "1").returncode == 0
    assert (lab.read("result"), lab.event_codes()) == ("42\n", [0, 1, 5])


async def test_a_job_is_killed_when_its_lease_ends_and_runs_again_later(lab, pool):
    lab.configure(JOB_DEFAULT_LEASE_DURATION=4, MASTER_BACKOFF_CONSTANT=1000)
    pids = await sprawl(lab, pool)
    await kill(lab, "schedd")
    await eventually(lambda: all(map(is_gone, pids)))
    assert lab.roost("wait", "1").returncode == 0
    assert "lease ran out" in lab.read("events.log")


@pytest.mark.parametrize("victims", [("starter",), ("startd",), ("startd", "starter"), ()], ids=str)
async def test_no_process_of_a_job_outlives_the_daemons_that_ran_it(lab, pool, victims):
    pids = await sprawl(lab, pool)
    await rows_when(pool, "NumJobStarts == 1")
    await eventually(lambda: enrolled(lab) >= set(pids))
    await kill(lab, *victims)
    assert (await settled(pool, "1")).succeeded == 1
    assert all(map(is_gone, pids))
    assert lab.event_codes() == [0, 1, 4, 1, 5]


async def test_a_job_that_exits_leaves_no_process_and_no_scratch(lab, pool):
    pids = await sprawl(lab, pool, then='mkdir -p "$TMPDIR/a/b"; chmod 0 "$TMPDIR/a"')
    await settled(pool, "1")
    assert all(map(is_gone, pids))
    assert not list(lab.layout.execute("startd").glob("*/1.0"))


async def test_suspend_and_remove_reach_the_whole_tree(lab, pool):
    pids = await sprawl(lab, pool)
    await act(pool, Action.SUSPEND, "1")
    await eventually(lambda: all(map(is_stopped, pids)))
    await act(pool, Action.REMOVE, "1")
    await settled(pool, "1")
    assert all(map(is_gone, pids))


async def test_a_submit_whose_client_dies_half_way_leaves_nothing(lab, pool):
    lab.write("big.sub", "executable = /bin/true\narguments = $(Process)\nlog = events.log\nqueue 1000000")
    await lab.personal().up()
    client = await asyncio.create_subprocess_exec(*lab.command("submit", "big.sub"), cwd=lab.folder)
    await eventually(lambda: stored_jobs(lab))
    client.kill()
    await client.wait()
    await eventually(lambda: not stored_jobs(lab))
    assert (await rows(pool), lab.read("events.log")) == ([], "")


async def test_a_submit_whose_schedd_dies_half_way_fails_and_leaves_nothing(lab, pool):
    await lab.personal().up()
    submitting = asyncio.ensure_future(lab.submit(pool, "true", "hold = true", "queue 1000000"))
    await eventually(lambda: stored_jobs(lab))
    await kill(lab, "schedd")
    with pytest.raises(PoolUnavailable):
        await submitting
    assert (await rows(pool), stored_jobs(lab), lab.read("events.log")) == ([], 0, "")


def stored_jobs(lab):
    database = sqlite3.connect(lab.layout.spool / "queue.db")
    try:
        return database.execute("SELECT count(*) FROM jobs").fetchone()[0]
    finally:
        database.close()


async def test_a_damaged_queue_is_named_and_left_as_it_is(lab, pool):
    await lab.submit(pool, "true", "hold = true")
    await lab.personal().down()
    path = lab.layout.spool / "queue.db"
    whole, damaged = path.read_bytes(), os.urandom(8192)
    path.write_bytes(damaged)
    with pytest.raises(RoostError, match=r"queue\.db.*left as it is"):
        await lab.personal().up()
    assert path.read_bytes() == damaged
    await lab.personal().down()
    path.write_bytes(whole)
    await lab.personal().up()
    assert (await pool.job(FIRST))["JobStatus"] == JobStatus.HELD


@pytest.mark.parametrize("mark", ["@", ""])
async def test_the_master_alone_tells_systemd_that_it_lives(lab, tmp_path, mark):
    variables = os.environ | {"NOTIFY_SOCKET": f"{mark}{tmp_path}/n", "WATCHDOG_USEC": "500000"}
    argv = [sys.executable, "-m", "roostd", "master", *lab.personal().layout, "--foreground", "--tied"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"{mark and chr(0)}{tmp_path}/n")
        systemd.settimeout(60)
        with subprocess.Popen(argv, env=variables, stdin=subprocess.PIPE) as master:
            assert {systemd.recv(100) for _ in range(20)} == {b"WATCHDOG=1"}
            daemons = psutil.Process(master.pid).children()
            assert daemons and not any("NOTIFY_SOCKET" in each.environ() for each in daemons)


async def test_a_daemon_that_hangs_is_replaced_and_its_job_goes_on(lab):
    lab.configure(NOT_RESPONDING_TIMEOUT=10)
    async with lab.pool() as pool:
        await lab.submit(pool, f"echo up; {lab.until()}")
        await eventually(lambda: lab.read("out.0"))
        (hung,), (sound,) = (lab.daemons()[name] for name in ("schedd", "startd"))
        hung.suspend()
        await eventually(lambda: is_gone(hung.pid))
        lab.tell()
        await eventually(lambda: lab.event_codes() == [0, 1, 5])
        assert lab.daemons()["startd"] == [sound]
