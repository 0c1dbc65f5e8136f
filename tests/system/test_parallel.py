"""Wide jobs, with real processes on three machines that one computer plays."""

import re
import shutil
import time

import pytest

from roost.folders import bundled
from roost.why import explain
from roostd.jobs import Action, JobId, JobStatus
from roostd.query import Table
from tests.support.pools import FIRST, FOREVER, act, eventually, is_gone, rows, rows_when, settled

pytestmark = pytest.mark.slow

THREE = "universe = parallel\nmachine_count = 3\n"
EACH_ITS_OWN = "output = out.$(Node)\nparallel_shutdown_policy = WAIT_FOR_ALL\n"
STAYING = f"echo $$ > pid.$_CONDOR_PROCNO; {FOREVER}"


@pytest.fixture
async def pool(lab):
    lab.configure(DAEMON_LIST="COLLECTOR, NEGOTIATOR, SCHEDD, STARTD.a, STARTD.b, STARTD.c", NUM_CPUS=1)
    async with lab.pool() as pool:
        await rows_when(pool, 'State == "Unclaimed"', 3, Table.MACHINES)
        yield pool


async def pids(lab, nodes=3):
    await eventually(lambda: all(lab.read(f"pid.{node}") for node in range(nodes)))
    return [int(lab.read(f"pid.{node}")) for node in range(nodes)]


@pytest.mark.parametrize("transfer", ["NO", "YES"])
async def test_every_node_runs_the_program_and_knows_its_number(lab, pool, transfer):
    script = "echo $_CONDOR_PROCNO/$_CONDOR_NPROCS $1 $(wc -l < $ROOST_NODEFILE); exit $((7 + $1))"
    commands = f"{THREE}{EACH_ITS_OWN}arguments = $(Node)\nshould_transfer_files = {transfer}"
    job = await lab.run(pool, script, commands)
    assert [lab.read(f"out.{node}") for node in range(3)] == ["0/3 0 3\n", "1/3 1 3\n", "2/3 2 3\n"]
    assert (job["ExitCode"], job["CpusProvisioned"], job["NumJobStarts"]) == (7, 3, 1)
    assert sorted(slot.partition("@")[2] for slot in job["AllRemoteHosts"].split(",")) == ["a", "b", "c"]
    assert lab.event_codes() == [0, 1, 5]
    assert (await pool.output(FIRST, "stdout")).data == b"0/3 0 3\n"
    await rows_when(pool, 'State == "Claimed"', 0, Table.SLOTS)


async def test_it_ends_with_node_0_whose_output_no_other_node_overwrites(lab, pool):
    script = (
        f'echo "$_CONDOR_PROCNO"; [ $_CONDOR_PROCNO = 0 ] || {{ {STAYING}; }}; echo $$ > pid.0; {lab.until()}'
    )
    await lab.submit(pool, script, THREE)
    running = await pids(lab)
    lab.tell()
    assert (await settled(pool, "1")).succeeded == 1
    assert all(map(is_gone, running))
    assert lab.read("out.0") == "0\n"


async def test_when_one_node_is_lost_the_whole_job_returns_to_the_queue(lab, pool):
    await lab.submit(pool, STAYING, THREE)
    running = await pids(lab)
    lost = (await rows_when(pool, "NumJobStarts == 1"))[0]["AllRemoteHosts"].split(",")[2].partition("@")[2]
    await pool.configure(f"{lost}.RECLAIMED", "true")
    [job] = await rows_when(pool, "JobStatus == 1")
    assert all(map(is_gone, running))
    assert job["VacateReason"] == f"node 2 on {lost} was lost: the machine's owner reclaimed it"
    await rows_when(pool, 'State == "Claimed" || State == "Matched"', 0, Table.SLOTS)
    assert "have room for 2" in (await explain(pool, FIRST)).headline
    await pool.configure(f"{lost}.RECLAIMED", None)
    await rows_when(pool, "NumJobStarts == 2 && CurrentHosts == 3")
    assert lab.event_codes() == [0, 1, 4, 1]


async def test_node_0_failing_for_want_of_a_lost_node_is_no_failure_of_the_job(lab, pool):
    script = f"""
        [ -e pid.1 -a -e second ] && exit 0
        [ $_CONDOR_PROCNO = 0 ] && {{ {lab.until("hurt")}; touch second; exit 1; }}
        trap "touch hurt; {lab.until()}; exit" TERM
        echo $$ > pid.1; while :; do sleep 0.02; done
    """
    await lab.submit(pool, script, "universe = parallel\nmachine_count = 2")
    await eventually(lambda: lab.read("pid.1"))
    lost = (await pool.job(FIRST))["AllRemoteHosts"].split(",")[1].partition("@")[2]
    await pool.configure(f"{lost}.DRAIN", "true")
    await pool.configure(f"{lost}.PREEMPT", "true")
    await eventually(lambda: (lab.folder / "second").exists())
    await rows_when(pool, "DynamicSlot", 1, Table.SLOTS)
    lab.tell()
    assert (await settled(pool, "1")).succeeded == 1
    assert lab.event_codes() == [0, 1, 4, 1, 5]


async def test_suspending_and_removing_reach_every_node(lab, pool):
    await lab.submit(pool, STAYING, THREE)
    running = await pids(lab)
    await act(pool, Action.SUSPEND, "1")
    await rows_when(pool, 'Activity == "Suspended"', 3, Table.SLOTS)
    await act(pool, Action.CONTINUE, "1")
    await rows_when(pool, "JobStatus == 2")
    await act(pool, Action.REMOVE, "1")
    assert (await settled(pool, "1")).removed == 1
    assert all(map(is_gone, running))


async def test_a_command_on_another_node_runs_once_through_a_crash_of_the_schedd(lab, pool):
    script = f"""
        [ $_CONDOR_PROCNO = 0 ] || exit 0
        $ROOST_RSH 9 true; echo $?
        $ROOST_RSH 2 "echo began >> news; {lab.until()}; "'echo $_CONDOR_PROCNO; echo oh >&2; exit 5'; echo $?
    """
    await lab.submit(pool, script, THREE)
    await eventually(lambda: lab.read("news"))
    [schedd] = lab.daemons()["schedd"]
    schedd.kill()
    await eventually(lambda: is_gone(schedd.pid))
    lab.tell()
    assert (await settled(pool, "1")).succeeded == 1
    assert (lab.read("news"), lab.read("out.0")) == ("began\n", "255\n2\n5\n")
    assert lab.read("err.0").startswith("rsh: 9 is not a node's number")
    assert lab.read("err.0").endswith("oh\n")
    assert lab.event_codes() == [0, 1, 5]


async def test_a_node_that_cannot_start_holds_the_job(lab, pool):
    lab.write("in.0", "")
    job = await lab.run(pool, FOREVER, "universe = parallel\nmachine_count = 2\ninput = in.$(Node)")
    assert job["JobStatus"] == JobStatus.HELD
    assert job["HoldReason"].startswith("On node 1 on ")
    assert "in.1" in job["HoldReason"]


async def test_the_waiting_job_shows_its_start_and_only_a_short_job_passes_it(lab, pool):
    await lab.submit(pool, lab.until(), "allowed_execute_duration = 3600")
    await rows_when(pool, "JobStatus == 2")
    wide = await lab.submit(pool, "true", THREE)
    [waiting] = await rows_when(pool, "ExpectedStart > 0")
    assert waiting["ExpectedStart"] == pytest.approx(time.time() + 3600, abs=120)
    assert "expected to start by" in (await explain(pool, JobId(2, 0))).headline
    long = await lab.submit(pool, "true", "allowed_execute_duration = 7200")
    assert (await lab.run(pool, "true", "allowed_execute_duration = 600"))["ExitCode"] == 0
    await rows_when(pool, "Cpus == 1 && PartitionableSlot && ReservedFrom > 0", 2, Table.SLOTS)
    assert "reserved for a wide job" in (await explain(pool, JobId(3, 0))).headline
    lab.tell()
    assert (await settled(pool, wide, long)).succeeded == 2
    assert re.findall(r"^001 \(00(.)", lab.read("events.log"), re.MULTILINE)[-2:] == [wide, long]
    assert not any("ExpectedStart" in job for job in await rows(pool, Table.HISTORY))


async def test_a_job_that_is_vacated_keeps_its_slots_until_its_last_node_has_gone(lab, pool):
    script = f"""
        [ $_CONDOR_PROCNO = 2 ] && trap "{lab.until()}; exit" TERM
        echo $$ > pid.$_CONDOR_PROCNO; while :; do sleep 0.02; done
    """
    await lab.submit(pool, script, f"{THREE}job_max_vacate_time = 600")
    await pids(lab)
    await lab.submit(pool, FOREVER)
    await act(pool, Action.VACATE, "1")
    await rows_when(pool, 'State == "Claimed" && Activity == "Idle"', 2, Table.SLOTS)
    assert (await pool.job(JobId(2, 0)))["NumJobStarts"] == 0
    lab.tell()
    await rows_when(pool, "ClusterId == 1 && VacateReason =!= undefined")
    await act(pool, Action.REMOVE, "1", "2")
    await rows_when(pool, "DynamicSlot", 0, Table.SLOTS)


async def test_whole_machines_are_shared_with_nobody(lab, pool):
    await pool.configure("a.NUM_CPUS", "4")
    await rows_when(pool, "Cpus == 4", 1, Table.MACHINES)
    await lab.submit(pool, FOREVER, f"{THREE}whole_machines = true")
    [job] = await rows_when(pool, "JobStatus == 2")
    assert job["CpusProvisioned"] == 6
    await rows_when(pool, "Cpus == 0", 3, Table.MACHINES)


async def test_roost_run_makes_a_wide_job(lab, pool):
    done = lab.roost(
        "run", "--nodes", "3", "--time-limit", "600", "--wait", "--", "sh", "-c", "echo $_CONDOR_NPROCS"
    )
    assert (done.returncode, done.stdout) == (0, "3\n")
    assert (await pool.job(FIRST))["AllowedExecuteDuration"] == 600


async def test_the_samples_run(lab, pool):
    shutil.copytree(bundled("sample_pool") / "jobs", lab.folder / "jobs")
    for sample in ("parallel/roll-call.sub", "local/disk.sub"):
        path = lab.folder / "jobs" / sample
        assert lab.roost("submit", path.name, "--wait", cwd=path.parent).returncode == 0
    called = lab.read("jobs/parallel/roll-call.out").splitlines()
    assert [line.split(" is ")[0] for line in called] == ["node 0 of 3", "node 1 of 3", "node 2 of 3"]
    assert lab.read("jobs/local/disk.out").endswith("..\n")
