import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from roost import demo
from roost.admin.nodes import Order, give_order
from roost.operations.submitting import describe_command
from roost.operations.waiting import settle
from roost.pools.personal import personal_pool
from roostd.jobs import JobId
from roostd.query import Query, Table
from tests.support.pools import eventually, rows_when, wait_until
from tests.support.travelling import CRIU, skip_without_criu

pytestmark = pytest.mark.slow


def demo_folders():
    return sorted(path.name for path in (Path(os.environ["ROOST_HOME"]) / "demo").iterdir() if path.is_dir())


def demo_processes():
    """Daemons name their folder on their command line, and jobs run in it."""
    folder = str(Path(os.environ["ROOST_HOME"]) / "demo")
    processes = psutil.process_iter(["cmdline", "cwd"])
    return [
        each
        for each in processes
        if folder in " ".join([*(each.info["cmdline"] or ()), each.info["cwd"] or ""])
    ]


def start_without_terminal():
    command = [sys.executable, "-m", "roost", "demo"]
    return subprocess.Popen(command, cwd="/", stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_with_no_terminal_every_machine_runs_jobs_and_two_demos_do_not_meet():
    for process in [start_without_terminal(), start_without_terminal()]:
        out, err = process.communicate()
        assert (process.returncode, err) == (0, "")
        assert re.findall(r"(maquina\d) +number.sh\s+The number that I read is (\d+)", out) == [
            ("maquina1", "7"),
            ("maquina2", "42"),
            ("maquina3", "1999"),
        ]
        assert len(re.findall(r"throughput \S+  loss \S+  delay", out)) == 18
    assert demo_processes() == []
    assert demo_folders() == ["1", "2"]
    assert not personal_pool().layout.run.exists()


@pytest.mark.parametrize("ending", ["q", signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_on_a_terminal_it_stops_however_it_is_ended(terminal, ending):
    screen = terminal("demo")
    screen.shows("(?i)overview")
    wait_until(lambda: any("switchsim" in " ".join(each.info["cmdline"]) for each in demo_processes()))
    if ending == "q":
        screen.type("q")
    else:
        screen.process.send_signal(ending)
    assert screen.finish() == {"q": 0, signal.SIGTERM: 143, signal.SIGHUP: 129, signal.SIGKILL: -9}[ending]
    assert "Traceback" not in screen.text
    wait_until(lambda: not demo_processes())


def test_a_demo_reuses_the_folder_of_one_that_was_just_killed():
    with start_without_terminal() as killed:
        killed.stdout.readline()
        killed.kill()
    out, _ = start_without_terminal().communicate()
    assert "All 21 jobs succeeded" in out
    assert demo_folders() == ["1"]


async def test_the_sample_jobs_keep_every_machine_busy_and_leave_room():
    async def session(sample):
        async def spread():
            running = await sample.pool.query(Table.JOBS, Query(constraint="JobStatus == 2 && ClusterId > 1"))
            return (
                running.total == 7 and len({job["RemoteHost"].partition("@")[2] for job in running.rows}) == 3
            )

        await demo.keep_busy(sample)
        await eventually(spread)
        mine = await sample.pool.submit(describe_command(["true"], {}, cwd=sample.folder))
        assert (await settle(sample.pool, [JobId(mine.cluster)])).succeeded == 1
        assert (await sample.pool.summary()).jobs["Idle"] > 7
        return 0

    assert await demo.run(session) == 0


@pytest.mark.parametrize("kind", ["transparent", "self-made"])
async def test_the_job_that_counts_primes_moves_with_its_work_when_its_machine_is_reclaimed(
    kind, monkeypatch
):
    if kind == "transparent":
        skip_without_criu()
        monkeypatch.setenv("PATH", f"{Path(CRIU).parent}:{os.environ['PATH']}")
    elif shutil.which("criu", path=f"{os.environ['PATH']}:/usr/local/sbin:/usr/sbin"):
        pytest.skip("this machine has a criu of its own")

    async def session(sample):
        pool, primes = sample.pool, JobId(5, 0)

        async def lines():
            return (await pool.output(primes, "stdout")).data.decode().splitlines()

        async def prints_more():
            before = len(await lines())

            async def has_grown():
                return len(await lines()) > before

            await eventually(has_grown)

        await demo.keep_busy(sample)
        (job,) = await rows_when(pool, "ClusterId == 5 && NumJobStarts == 1")
        await prints_more()
        await give_order(pool, Order.RECLAIM, [job["RemoteHost"].partition("@")[2]])
        (moved,) = await rows_when(pool, "ClusterId == 5 && NumJobStarts == 2")
        await prints_more()
        assert moved["CheckpointImages"][-1]["Kind"] == kind
        limits = [int(line.split()[-1].replace(",", "")) for line in await lines()]
        assert limits == [10_000 * (step + 1) for step in range(len(limits))]
        assert (await lines())[0] == "1,229 primes below 10,000"
        return 0

    assert await demo.run(session) == 0
