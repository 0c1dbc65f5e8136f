"""What a job is given: its arguments, environment, folder and share of a machine."""

import getpass
import os
import sys

import pytest

from roostd.jobs import Action, HoldCode, JobId, JobStatus
from roostd.query import Query, Table
from tests.support.pools import FIRST, FOREVER, act, eventually, rows, rows_when, settled

pytestmark = pytest.mark.slow

PRINT_ARGUMENTS = 'for word in "$@"; do echo "[$word]"; done'


def variables(text):
    return dict(line.split("=", 1) for line in text.splitlines())


async def test_a_job_reads_its_input_and_writes_both_streams(lab, pool):
    lab.write("in", "41\n")
    job = await lab.run(pool, 'read n; echo "got $n"; echo grumble >&2; exit 3', "input = in")
    assert (lab.read("out.0"), lab.read("err.0")) == ("got 41\n", "grumble\n")
    assert (job["JobStatus"], job["ExitCode"], job["Owner"]) == (JobStatus.COMPLETED, 3, getpass.getuser())
    assert lab.event_codes() == [0, 1, 5]


async def test_both_styles_of_arguments_reach_the_program_and_no_shell_reads_them(lab, pool):
    old, new = r"one \"two\" $HOME;*", """"'a b' ""c"" 'it''s' ''\""""
    await lab.run(pool, PRINT_ARGUMENTS, f"arguments = {old}\nqueue\narguments = {new}")
    assert lab.read("out.0").split() == ["[one]", '["two"]', "[$HOME;*]"]
    assert lab.read("out.1").splitlines() == ["[a b]", '["c"]', "[it's]", "[]"]


async def test_both_styles_of_environment_and_getenv(lab, pool, monkeypatch):
    monkeypatch.setenv("LAB_NOTE", "from the shell")
    await lab.run(
        pool,
        "env",
        """
        environment = A=1;B=two words
        queue
        environment = "A=2 B='it''s' LAB_NOTE=mine"
        getenv = true
        queue
        environment =
        getenv = LAB_*
        """,
    )
    old, new, chosen = (variables(lab.read(f"out.{n}").replace("\n ", " ")) for n in range(3))
    assert (old["A"], old["B"], old.get("LAB_NOTE")) == ("1", "two words", None)
    assert (new["A"], new["B"], new["LAB_NOTE"], new["PATH"]) == ("2", "it's", "mine", os.environ["PATH"])
    assert (chosen["LAB_NOTE"], chosen.get("ROOST_HOME")) == ("from the shell", None)


async def test_a_job_that_asks_for_nothing_has_a_home_a_path_and_scratch(lab, pool):
    await lab.run(pool, 'env; touch "$TMPDIR/litter"')
    found = variables(lab.read("out.0"))
    assert (found["USER"], found["HOME"]) == (getpass.getuser(), os.environ["HOME"])
    assert "/usr/bin" in found["PATH"].split(":")
    assert found["TMPDIR"] == found["_CONDOR_SCRATCH_DIR"]
    assert lab.read("err.0") == ""
    assert not os.path.exists(found["TMPDIR"])


async def test_initialdir_is_where_the_job_and_its_files_are(lab, pool):
    lab.write("run0/in", "zero")
    lab.write("run1/in", "one")
    await lab.run(pool, "cat; echo; pwd", "initialdir = run$(Process)\ninput = in", "queue 2")
    assert lab.read("run1/out.1").split() == ["one", str(lab.folder / "run1")]
    assert "Job terminated" in lab.read("run0/events.log")


async def test_every_form_of_queue_runs_its_jobs(lab, pool):
    lab.write("rows.txt", "skipped, header\nc, 3\nd, 4\n")
    lab.write("data/e.dat", "")
    await lab.run(
        pool,
        'echo "$@"',
        """
        arguments = $(x) $(y) $(Step)
        queue 2
        queue x in (a, b)
        queue x, y from [1:] rows.txt
        arguments = $Fn(x) $INT(Process,%03d) $CHOICE(Step, first, second) $SUBSTR(x, 0, 4)
        """,
        "queue x matching files data/*.dat",
    )
    printed = [lab.read(f"out.{n}").strip() for n in range(7)]
    assert printed == ["0", "1", "a 0", "b 0", "c 3 0", "d 4 0", "e 006 first data"]


async def test_match_time_macros_are_filled_in_from_the_machine(lab, pool):
    lab.configure(Room='"B12"', STARTD_ATTRS="Room")
    await lab.run(pool, 'echo "$@"', "arguments = $$(Room) $$(Wing:east) $$([TARGET.TotalCpus * 10])")
    assert lab.read("out.0") == "B12 east 20\n"


async def test_a_match_time_macro_with_no_value_holds_the_job(lab, pool):
    job = await lab.run(pool, "true", "arguments = $$(Wing)")
    assert job["JobStatus"] == JobStatus.HELD
    assert "$$(Wing)" in job["HoldReason"]


async def test_requirements_choose_the_machine_and_rank_the_best(lab, pool):
    lab.configure(
        DAEMON_LIST="COLLECTOR NEGOTIATOR SCHEDD STARTD.slow STARTD.fast STARTD.fussy",
        STARTD_ATTRS="Speed",
        **{"slow.Speed": 1, "fast.Speed": 5, "fussy.Speed": 9, "fussy.START": 'TARGET.Project == "optics"'},
    )
    await lab.personal().up()
    hosts = []
    for commands in ("requirements = Speed < 2", "rank = Speed", 'rank = Speed\n+Project = "optics"'):
        hosts.append((await lab.run(pool, "true", commands))["LastRemoteHost"].partition("@")[2])
        await rows_when(pool, 'SlotType == "Dynamic"', 0, Table.SLOTS)
    assert hosts == ["slow", "fast", "fussy"]


async def test_priority_orders_one_owners_jobs(lab, pool):
    lab.configure(NUM_CPUS=1)
    await lab.run(pool, 'echo "$1" >> order', "priority = $(p)\narguments = $(p)", "queue p in 1 -5 9 4")
    assert lab.read("order").split() == ["9", "4", "1", "-5"]


async def test_slots_are_carved_by_cores_and_memory(lab, pool):
    lab.configure(NUM_CPUS=4, MEMORY=1000)
    commands = "request_cpus = $(c)\nrequest_memory = $(m)"
    await lab.submit(
        pool, f"echo $OMP_NUM_THREADS; {FOREVER}", commands, "queue c, m from (\n2, 300\n1, 600\n1, 200\n)"
    )
    slots = await rows_when(pool, 'Activity == "Busy"', 2, Table.SLOTS)
    assert sorted((slot["Cpus"], slot["Memory"]) for slot in slots) == [(1, 600), (2, 300)]
    (rest,) = await rows(pool, Table.SLOTS, "PartitionableSlot")
    assert (rest["Cpus"], rest["Memory"]) == (1, 100)
    assert await eventually(lambda: lab.read("out.0")) == "2\n"
    await act(pool, Action.REMOVE, "1.1")
    await rows_when(pool, "ProcId == 2 && JobStatus == 2")


async def test_a_job_waits_for_the_disk_that_it_asks_for(lab, pool):
    await lab.submit(pool, "true", "request_disk = 900000 TB")
    assert (await lab.run(pool, "true", "request_disk = 5 MB"))["DiskProvisioned"] == 5 * 1024
    assert (await pool.job(FIRST))["JobStatus"] == JobStatus.IDLE


async def test_each_gpu_goes_to_one_job_at_a_time(lab, pool):
    lab.configure(NUM_CPUS=4, MACHINE_RESOURCE_GPUS="CUDA0 CUDA1 CUDA2")
    script = f'echo "[$CUDA_VISIBLE_DEVICES]"; {lab.until()}'
    await lab.submit(pool, script, "request_gpus = $(n)", "queue n in 2 1 0 1")
    shown = await eventually(lambda: all(texts := [lab.read(f"out.{n}") for n in range(3)]) and texts)
    assert shown == ["[0,1]\n", "[2]\n", "[]\n"]
    assert (await pool.job(JobId(1, 3)))["JobStatus"] == JobStatus.IDLE
    lab.tell()
    assert (await settled(pool, "1")).succeeded == 4


async def test_coresize_and_niceness(lab, pool):
    program = "import os, resource; print(resource.getrlimit(resource.RLIMIT_CORE)[0], os.nice(0))"
    await lab.run(pool, f"{sys.executable} -c '{program}'", "coresize = $(n)", "queue n in 4096 0")
    nice = str(min(os.nice(0) + 10, 19))
    assert [lab.read(f"out.{n}").split() for n in range(2)] == [["4096", nice], ["0", nice]]


async def test_a_job_that_dies_of_a_signal_says_which(lab, pool):
    job = await lab.run(pool, "kill -USR1 $$")
    assert (job["ExitBySignal"], job["ExitSignal"], job.get("ExitCode")) == (True, 10, None)
    assert "Abnormal termination (signal 10)" in lab.read("events.log")


async def test_a_script_without_its_execute_bit_or_first_line_still_runs(lab, pool):
    lab.write("bare", "echo bare\n").chmod(0o755)
    lab.write("unmarked", "#!/bin/sh\necho unmarked\n").chmod(0o644)
    await pool.submit(lab.describe("executable = $(x)\noutput = $(x).out\nqueue x in bare unmarked"))
    await settled(pool, "1")
    assert (lab.read("bare.out"), lab.read("unmarked.out")) == ("bare\n", "unmarked\n")


@pytest.mark.parametrize(
    ("gone", "code"),
    [
        ("job0.sh", HoldCode.CANNOT_START),
        ("run/in", HoldCode.CANNOT_OPEN_INPUT),
        ("run/results", HoldCode.CANNOT_OPEN_OUTPUT),
        ("run", HoldCode.NO_WORKING_FOLDER),
    ],
)
async def test_a_path_that_vanished_after_the_submit_holds_the_job_until_it_is_back(lab, pool, gone, code):
    lab.write("run/in", "")
    (lab.folder / "run/results").mkdir()
    await lab.submit(pool, "true", "initialdir = run\ninput = in\noutput = results/out\nhold = true")
    (lab.folder / gone).rename(lab.folder / "aside")
    await act(pool, Action.RELEASE, "1")
    await settled(pool, "1")
    job = await pool.job(FIRST)
    assert job["HoldReasonCode"] == code
    assert str(lab.folder / gone) in job["HoldReason"]
    (lab.folder / "aside").rename(lab.folder / gone)
    await act(pool, Action.RELEASE, "1")
    assert (await settled(pool, "1")).succeeded == 1


async def test_use_is_measured_over_the_whole_tree(lab, pool):
    lab.write(
        "work.py",
        "import os, time\n"
        "held = b'x' * (60 << 20)\n"
        "while time.process_time() < 0.3: pass\n"
        "while not os.path.exists('go'): time.sleep(0.02)\n",
    )
    await lab.submit(pool, f"{sys.executable} work.py & {sys.executable} work.py; wait")
    await rows_when(pool, "MemoryUsage >= 120 && NumPids == 3")
    lab.tell()
    await settled(pool, "1")
    job = await pool.job(FIRST)
    assert 120 <= job["MemoryUsage"] < 180
    assert job["RemoteUserCpu"] + job["RemoteSysCpu"] >= 0.58


async def test_an_edited_request_decides_the_next_match(lab, pool):
    await lab.submit(pool, "true", "request_cpus = 64")
    await pool.edit(Query(names=("1",)), {"requestcpus": "2"})
    await settled(pool, "1")
    assert (await pool.job(FIRST))["CpusProvisioned"] == 2
