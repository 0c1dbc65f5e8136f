"""What is particular to driving HTCondor: its dialect, its failures, and the console on it."""

import os
import re
import signal

import pytest

from roost.pools.catalog import open_pool
from roost.pools.htcondor import tools
from roost.pools.htcondor.pacing import REST_FACTOR, Pace
from roostd.errors import PoolUnavailable
from roostd.query import Query, Table
from tests.support.console import open_console
from tests.support.hosts import Visitor
from tests.support.pools import wait_until
from tests.support.sites import PREFIX, Site

pytestmark = pytest.mark.slow


@pytest.fixture
def site(site_of):
    return site_of("htcondor+ssh")


@pytest.fixture
async def pool(site):
    """In this process, through a tunnel whose pid is in `site.tunnel`."""
    site.tunnel = site.visitor.tunnel()
    async with open_pool(site.visitor.address, site.visitor.config) as pool:
        yield pool
    site.visitor.configure()


@pytest.fixture
def wrap_tool(site):
    """Puts a script in a tool's place. It finds the real one in $real."""
    visitor = site.visitor

    def wrap(tool, script):
        text = f"#!/bin/sh\nreal={PREFIX}/bin/{tool}\n{script}\n"
        visitor.on_host(f"mkdir -p wrapped; cat >wrapped/{tool}; chmod +x wrapped/{tool}", text)

    visitor.on_host("cp .bash_profile profile; printf '\\nPATH=$HOME/wrapped:$PATH\\n' >>.bash_profile")
    yield wrap
    visitor.on_host("rm -rf wrapped; mv profile .bash_profile")


def signal_schedd(site, name):
    site.visitor.on_host(f"kill -{name} $(pgrep -o -u {site.user} -x condor_schedd)")


def test_what_only_roost_reads_is_rewritten_and_what_cannot_carry_over_is_named(site):
    site.write("job.sub", "\ufeffexecutable = /bin/true\r\nrequest_memory = 2GiB\r\nhold = true\r\nqueue")
    cluster = site.json("submit", "job.sub")["cluster"]
    assert site.json("q", cluster, "--attrs", "RequestMemory") == [{"RequestMemory": 2048}]
    site.write("job.sub", "executable = /bin/true\nuniverse = standard\nqueue\n")
    assert "job.sub:2: universe = standard does not carry over" in site.roost("submit", "job.sub", status=1)
    site.write("job.sub", "executable = /bin/true\nuniverse = mpi\nmachine_count = 2\nqueue\n")
    assert "job.sub:2: universe = mpi does not carry over" in site.roost("submit", "job.sub", status=1)


def test_a_parallel_job_is_told_that_the_pool_has_no_dedicated_scheduler(site):
    cluster = site.submit("true", "universe = parallel\nmachine_count = 1")
    assert "no machine has a dedicated scheduler" in site.roost("why", cluster)


@pytest.mark.parametrize(
    "commands", ["", '+FileSystemDomain = "elsewhere"'], ids=["in place", "in a sandbox"]
)
def test_logs_shows_a_running_job_whose_files_are_transferred_if_needed(site, commands):
    cluster = site.submit(f"echo begun; {site.gate}", commands)
    done = wait_until(lambda: (done := site.run("logs", cluster)).stdout and done)
    assert (done.stdout, done.stderr) == ("begun\n", "")


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["checkpoint", "list"], "keeps no images"),
        (["reclaim", "node1"], "no order to reclaim"),
        (["node", "pause", "node1"], "cannot pause"),
    ],
)
def test_what_it_cannot_do_is_refused_with_the_reason(site, words, reason):
    assert reason in site.roost(*words, status=1)


def test_a_host_without_the_tools_says_so(site, tmp_path):
    stranger = Visitor(site.visitor.hosts, tmp_path)
    done = stranger.roost("q", pool=f"htcondor+{stranger.address}", status=1)
    assert "is not on the PATH on node1" in done.stderr


def test_a_user_whom_the_pool_refuses_is_told_so_and_nothing_is_queued(site, tmp_path):
    stranger = Visitor(site.visitor.hosts, tmp_path)
    stranger.address = f"htcondor+{stranger.address}"
    site.visitor.on_host("chmod 755 .")
    stranger.on_host(
        f"echo 'export CONDOR_CONFIG=~{site.user}/pool/condor_config PATH={PREFIX}/bin:$PATH' >.profile"
    )
    theirs, ours = Site(stranger, remote=True), site.submit("true", "hold = true")
    theirs.write("job.sub", "executable = /bin/true\nqueue\n")
    assert "HTCondor refused you" in theirs.roost("submit", "job.sub", status=1)
    theirs.roost("rm", ours, status=1)
    assert [job["Owner"] for job in theirs.json("q")] == [site.user]


def test_a_schedd_that_is_down_is_named(site):
    site.roost("daemon", "stop", "schedd")
    try:
        assert "Cannot reach the schedd" in wait_until(lambda: site.run("q").stderr)
        assert site.json("status")
    finally:
        site.roost("daemon", "start", "schedd")
        wait_until(lambda: site.run("q").returncode == 0)


async def test_a_schedd_that_hangs_is_given_up_on_and_found_again(site, pool, monkeypatch):
    await pool.query(Table.JOBS, Query())
    signal_schedd(site, "STOP")
    try:
        with monkeypatch.context() as patch, pytest.raises(PoolUnavailable, match="may be hung"):
            patch.setattr(tools, "PATIENCE", 1)
            await pool.query(Table.JOBS, Query())
    finally:
        signal_schedd(site, "CONT")
    assert (await pool.query(Table.JOBS, Query())).rows == []


def test_a_submit_whose_answer_is_lost_is_found_and_not_repeated(site, wrap_tool):
    # It ends the shell that it was started from, as a dropped connection would.
    wrap_tool("condor_submit", 'echo >>~/wrapped/calls; "$real" "$@" >/dev/null; kill -KILL 0')
    cluster = site.submit("true", "hold = true")
    assert [job["ClusterId"] for job in site.json("q")] == [cluster]
    assert site.visitor.on_host("cat wrapped/calls") == "\n"


def test_a_submit_that_may_or_may_not_be_stored_says_how_to_find_out(site, wrap_tool):
    wrap_tool("condor_submit", "kill -KILL 0")
    site.write("job.sub", "executable = /bin/true\nqueue\n")
    assert "were not sent again" in site.roost("submit", "job.sub", status=1)


async def test_a_window_asks_only_for_its_own_rows_and_attributes(site, pool, wrap_tool):
    cluster = site.submit("true", "hold = true\n+Odd = ProcId % 2", "queue 300")
    site.roost("rm", f"{cluster}.101")
    wait_until(lambda: not site.json("q", f"{cluster}.101"))
    wrap_tool("condor_q", '"$real" "$@" | tee -a ~/wrapped/printed')
    page = await pool.query(Table.JOBS, Query(attrs=("ProcId", "QDate"), offset=100, limit=3))
    assert ([job["ProcId"] for job in page.rows], page.total) == ([100, 102, 103], 299)
    assert site.visitor.on_host("cat wrapped/printed").count('"QDate"') < 10
    page = await pool.query(Table.JOBS, Query(constraint="Odd == 1", attrs=("ProcId",), offset=49, limit=2))
    assert ([job["ProcId"] for job in page.rows], page.total) == ([99, 103], 149)


def test_a_slow_daemon_is_left_in_peace_for_longer():
    pace = Pace(clock=lambda: 0)
    pace.charge(0.05)
    quick = pace.rest_left
    pace.charge(2.05)
    assert quick < 1 and pace.rest_left > 2 * REST_FACTOR


def test_graphs_have_jobs_from_the_history_and_machines_from_the_sampler(site):
    site.finish(site.submit("sleep 2"))
    site.roost("sample", "--every", 1, "--count", 2)
    samples = site.json("stats", "--period", "hour")
    assert max(sample["jobs.Running"] for sample in samples) > 0
    assert sum(value or 0 for name, value in samples[-1].items() if name.startswith("machines.")) == 1


async def test_the_console_shows_every_view_acts_and_outlives_a_dropped_connection(site, pool):
    cluster = site.submit(f"echo at work; {site.gate}", "batch_name = folding\nshould_transfer_files = YES")
    async with open_console(pool, (150, 40)) as console:
        await console.type("2/folding\n")
        await console.shows("folding", "Running", "at work")
        views = {
            "machines": "Claimed",
            "graphs": "Machines by state",
            "history": "History",
            "daemons": "negotiator",
            "settings": "setting",
            "users": site.user,
            "policy": "START",
            "checkpoints": "keeps no images",
            "overview": site.user,
        }
        for view, sign in views.items():
            await console.type(f":{view}\n")
            await console.shows(sign)
        await console.type("3R")
        await console.shows("no order to reclaim")

        await console.type("2")
        await console.selects("folding")
        os.kill(int(site.tunnel.read_text()), signal.SIGKILL)
        site.roost("hold", cluster)
        await console.shows(re.compile("▌.*Held"))
        await console.type("x")
        await console.shows("Remove 1 job")
        await console.type("y")
        await console.shows("Removed 1 job")
