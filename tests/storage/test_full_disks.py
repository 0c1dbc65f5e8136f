"""Each disk that a pool writes to fills up, and then has room again."""

import os
import re
import signal

import pytest

from roostd.ckpt.images import SPOOL
from roostd.errors import RoostError
from roostd.jobs import Action, JobStatus
from roostd.query import Table
from tests.support.console import open_console
from tests.support.disks import small_disks, trouble, untroubled
from tests.support.mail import smtp_server
from tests.support.pools import FIRST, FOREVER, act, eventually, is_gone, rows, rows_when, settled

pytestmark = pytest.mark.slow

SANDBOX = "should_transfer_files = YES\n"
WHOLE_EVENTS = re.compile(r"(\d{3} \(.*\n(.*\n)*?\.\.\.\n)*")


@pytest.fixture
def disks(lab):
    lab.configure(POLLING_INTERVAL=0.5, POOL_HISTORY_SAMPLING_INTERVAL=0.5)
    with small_disks(lab) as disks:
        yield disks


async def test_a_full_spool_refuses_submits_keeps_results_and_heals(lab, disks, pool):
    disks.up()
    await lab.submit(
        pool, f"echo run >>runs.$1; {lab.until()}; echo result", "arguments = $(Process)", "queue 3"
    )
    await rows_when(pool, "NumJobStarts == 1", 2)
    schedd = lab.daemons()["schedd"][0].pid
    for disk in (disks.spool, disks.log):
        disk.fill(inodes=True)

    with pytest.raises(RoostError, match=r"queue\.db.* is full.*Nothing was submitted"):
        await lab.submit(pool, "true")
    lab.tell()
    assert "its disk is full" in await trouble(pool, "queue")
    await rows_when(pool, f"JobStatus == {JobStatus.COMPLETED:d}", 2)
    assert [job["ProcId"] for job in await rows(pool, Table.JOBS, "JobStatus == 1")] == [2]
    await trouble(pool, "disk")
    assert "terminated" not in lab.read("events.log")  # nobody is told of what is not stored
    why = lab.roost("why", "1.2").stdout
    assert "is waiting: the queue cannot be written" in why and "queue.db: its disk is full" in why
    doctor = lab.roost("doctor")
    assert (doctor.returncode, "queue.db: its disk is full" in doctor.stdout) == (1, True)
    async with lab.pool() as other, open_console(other, size=(160, 40)) as console:
        await console.type(":overview\n")
        await console.shows("schedd cannot write its queue", "master is short of disk")

    disks.spool.free()
    disks.log.free()
    assert (await settled(pool, "1")).succeeded == 3
    await untroubled(pool)
    for proc in range(3):
        assert (lab.read(f"runs.{proc}"), lab.read(f"out.{proc}")) == ("run\n", "result\n")
        assert lab.event_codes(f"1.{proc}") == [0, 1, 5]
    assert (await lab.run(pool, "true"))["ClusterId"] == 2
    assert lab.daemons()["schedd"][0].pid == schedd


async def test_results_outlast_a_schedd_that_is_killed_on_a_full_spool(lab, disks, pool):
    disks.up()
    await lab.submit(pool, f"echo run >>runs; {lab.until()}")
    await rows_when(pool, "NumJobStarts == 1")
    disks.spool.fill()
    lab.tell()
    await rows_when(pool, f"JobStatus == {JobStatus.COMPLETED:d}")
    os.kill(schedd := lab.daemons()["schedd"][0].pid, signal.SIGKILL)
    await eventually(lambda: is_gone(schedd))
    disks.spool.free()
    await rows_when(pool, "ExitCode == 0", table=Table.HISTORY)
    assert (lab.read("runs"), lab.event_codes()) == ("run\n", [0, 1, 5])


async def test_a_job_can_be_removed_while_the_spool_is_full(lab, disks, pool):
    disks.up()
    await lab.submit(pool, f"echo $$ >pid; {FOREVER}")
    await rows_when(pool, "NumJobStarts == 1")
    pid = int(await eventually(lambda: lab.read("pid")))
    disks.spool.fill()
    outcome = await act(pool, Action.REMOVE, "1")
    assert (outcome.done, "its disk is full" in outcome.problems[0]) == (1, True)
    await eventually(lambda: is_gone(pid))
    disks.spool.free()
    assert (await settled(pool, "1")).removed == 1


async def test_a_submit_too_big_for_the_spool_leaves_room_for_the_next(lab, disks, pool):
    disks.up()
    with pytest.raises(RoostError, match="Nothing was submitted"):
        await lab.submit(pool, "true", f"hold = true\narguments = $(Process){'x' * 1000}", "queue 40000")
    assert await rows(pool) == []
    assert (await lab.run(pool, "true"))["ExitCode"] == 0


async def test_a_pool_that_starts_on_a_full_spool_says_so_and_goes_on_when_there_is_room(lab, disks, pool):
    disks.up()
    await lab.submit(pool, "true", "hold = true")
    disks.roost("down")
    lab.configure(MASTER_BACKOFF_CONSTANT=3600)
    disks.spool.fill()
    for verb in ("up", "q"):
        refused = disks.roost(verb)
        assert (refused.returncode, "queue.db: its disk is full" in refused.stderr) == (1, True), (
            refused.stderr
        )
    disks.spool.free()
    await untroubled(pool)
    await act(pool, Action.RELEASE, "1")
    assert (await settled(pool, "1")).succeeded == 1


async def test_a_workflow_waits_for_the_spool_and_for_its_own_folder(lab, disks, pool):
    disks.up()
    lab.write("node.sub", f"shell = echo $(JOB) >>{lab.folder}/ran; {lab.until()}\nqueue\n")
    nodes = "".join(f"JOB {name} {lab.folder}/node.sub\n" for name in "abc")
    (disks.home.seen / "flow.dag").write_text(f"{nodes}PARENT a CHILD b\nPARENT b CHILD c\n")
    assert disks.roost("dag", "submit", "home/flow.dag").returncode == 0
    await eventually(lambda: lab.read("ran"))
    await eventually(lambda: "true" in disks.home.read("flow.dag.roost.journal"))
    with open(disks.home.seen / "flow.dag.roost.journal", "a") as journal:  # so that it needs a new block
        journal.write(f'{{"ended":null}}{" " * (-(journal.tell() + 20) % 4096)}\n')
    disks.home.fill()
    disks.spool.fill()
    lab.tell()
    await trouble(pool, "queue")
    os.truncate(disks.spool.seen / "filler", 24 << 20)  # room for results, and none for submits
    await eventually(lambda: (disks.home.seen / "flow.dag.roost.journal").stat().st_size % 4096 == 0)
    disks.home.free()
    await eventually(lambda: disks.home.read("flow.dag.roost.journal").count('["b",') > 1)
    disks.spool.free()
    assert (await settled(pool, "1")).succeeded == 1
    assert lab.read("ran").split() == ["a", "b", "c"]


async def test_events_wait_whole_and_in_order_for_room_in_their_log(lab, disks, pool):
    disks.up()
    earlier = f"008 (000.000.000) 2026-01-01 00:00:00 {'x' * 4030}\n...\n"  # the next crosses a block's end
    (disks.home.seen / "events.log").write_text(earlier)
    disks.home.fill()
    await lab.run(pool, "true", "log = home/events.log", "queue 2")
    assert "home/events.log" in await trouble(pool, "log")
    assert "no room in" in lab.roost("why", "1.0").stdout
    await eventually(lambda: disks.home.read("events.log") == earlier)  # each try is taken back
    assert (await lab.run(pool, "true"))["ExitCode"] == 0
    assert lab.event_codes("2.0") == [0, 1, 5]

    await pool.restart_daemon("schedd")
    disks.home.free()
    await eventually(lambda: disks.home.read("events.log").count("Job terminated") == 2)
    await untroubled(pool)
    log = disks.home.read("events.log")
    assert WHOLE_EVENTS.fullmatch(log)
    assert [re.findall(rf"(?m)^(\d+) \(001\.00{proc}", log) for proc in (0, 1)] == [["000", "001", "005"]] * 2


@pytest.mark.parametrize("where", ["initialdir = home", 'transfer_output_remaps = "data = home/data"'])
async def test_outputs_wait_on_their_machine_for_room(lab, disks, pool, where):
    disks.up()
    (disks.home.seen / "data").write_text("the last run's")
    disks.home.fill()
    log = f"log = {lab.folder}/events.log\n"
    await lab.submit(pool, "yes | head -c 3000000 >data", f"{SANDBOX}{log}{where}")
    assert "job 1.0" in await trouble(pool, "output")
    assert "no room for the output" in lab.roost("why", "1").stdout
    assert disks.home.read("data") == "the last run's"
    disks.home.free()
    assert (await settled(pool, "1")).succeeded == 1
    assert (disks.home.read("data"), lab.event_codes()) == ("y\n" * 1_500_000, [0, 1, 5])
    assert not list(disks.home.seen.glob(".*"))
    await untroubled(pool)


async def test_a_job_whose_outputs_never_find_room_is_held(lab, disks, pool):
    lab.configure(MAX_OUTPUT_WAIT=0.5)
    disks.up()
    disks.home.fill()
    job = await lab.run(pool, "echo 1 >data", f'{SANDBOX}transfer_output_remaps = "data = home/data"')
    assert (job["HoldReasonCode"], "No space left" in job["HoldReason"]) == (12, True)


async def test_a_job_that_fails_on_a_full_scratch_disk_runs_again_when_there_is_room(lab, disks, pool):
    disks.up()
    await lab.submit(pool, f"{lab.until()}; head -c 2000000 /dev/zero >data", SANDBOX)
    await lab.submit(pool, f"echo kept; touch '{lab.folder}/said'; {lab.until()}", f"{SANDBOX}output = kept")
    await rows_when(pool, "NumJobStarts == 1", 2)
    await eventually((lab.folder / "said").exists)
    disks.execute.fill(inodes=True)
    lab.tell()
    (job,) = await rows_when(pool, "JobStatus == 1")
    assert (job["ClusterId"], job["VacateReason"]) == (1, "its machine's disk was full")
    assert ((await settled(pool, "2")).succeeded, lab.read("kept")) == (1, "kept\n")
    assert "Jobs lack scratch space" in await trouble(pool, "disk")
    assert "Jobs lack scratch space" in lab.roost("why", "1").stdout
    disks.execute.free()
    assert (await settled(pool, "1")).succeeded == 1
    assert (lab.folder / "data").stat().st_size == 2_000_000
    assert lab.event_codes().count(5) == 1


async def test_inputs_that_do_not_fit_wait_for_a_machine_with_room(lab, disks, pool):
    disks.up()
    lab.write("input", "x" * (5 << 20))
    disks.execute.fill()
    os.truncate(disks.execute.seen / "filler", 29 << 20)
    await lab.submit(pool, "wc -c <input", f"{SANDBOX}transfer_input_files = input")
    await rows_when(pool, "JobStatus == 1 && RequestDisk > 5000")
    disks.execute.free()
    assert ((await settled(pool, "1")).succeeded, lab.read("out.0")) == (1, f"{5 << 20}\n")


async def test_a_job_that_fills_the_scratch_disk_itself_is_held(lab, disks, pool):
    disks.up()
    job = await lab.run(pool, "cat /dev/zero >data", SANDBOX)
    assert (job["JobStatus"], job["HoldReasonCode"], job["HoldReasonSubCode"]) == (JobStatus.HELD, 34, 104)
    assert (await lab.run(pool, "true", SANDBOX))["ExitCode"] == 0


@pytest.mark.parametrize("full", ["spool", "execute"])
async def test_the_last_good_image_is_kept_when_the_next_finds_no_room(lab, disks, pool, full):
    lab.configure(CKPT_RESERVED_DISK=0, CKPT_IMAGES_KEPT=1)
    disks.up()
    script = f"""
        [ -e state ] || {{ yes 1 | head -c 3000000 >state; exit 85; }}
        [ -e '{lab.folder}/end' ] && {{ head -n 1 state; exit; }}
        [ $(head -n 1 state) = 1 ] || {FOREVER}
        touch '{lab.folder}/saved'; {lab.until()}
        echo 2 1<>state; exit 85
    """
    await lab.submit(pool, script, f"{SANDBOX}checkpoint_exit_code = 85")
    await eventually((lab.folder / "saved").exists)
    images = (await pool.job(FIRST))["CheckpointImages"]
    getattr(disks, full).fill()
    lab.tell()
    (job,) = await rows_when(pool, "NumCkptFailures == 1")
    assert job["CheckpointImages"] == images
    assert re.search("room for 0 MB|No space left", job["LastCheckpointError"])

    lab.tell("end")
    await act(pool, Action.HOLD, "1")
    await rows_when(pool, "RemoteHost is undefined")
    if full == "execute":  # room for the job to be matched, and not for its image
        disks.execute.fill()
        os.truncate(disks.execute.seen / "filler", 30 << 20)
    await act(pool, Action.RELEASE, "1")
    await rows_when(pool, "JobStatus == 1" + " && RequestDisk > 2048" * (full == "execute"))
    getattr(disks, full).free()
    assert ((await settled(pool, "1")).succeeded, lab.read("out.0")) == (1, "1\n")


async def test_a_full_checkpoint_server_says_so_and_the_spool_takes_its_images(lab, disks, pool):
    daemons = "COLLECTOR NEGOTIATOR SCHEDD STARTD CKPT_SERVER"
    lab.configure(DAEMON_LIST=daemons, CKPT_SERVER_DIR=disks.home.path, CKPT_RESERVED_DISK=0)
    disks.up()
    await eventually(lambda: disks.home.read("roost-images/FORMAT"))
    disks.home.fill()
    await pool.reconfigure()  # it reports then, as it does by the clock
    await trouble(pool, "images")
    await lab.submit(
        pool, f"[ -e state ] && {FOREVER}; touch state; exit 85", f"{SANDBOX}checkpoint_exit_code = 85"
    )
    (job,) = await rows_when(pool, "NumCkpts == 1")
    assert [image["Server"] for image in job["CheckpointImages"]] == [SPOOL]
    disks.home.free()
    await pool.reconfigure()
    await untroubled(pool)


async def test_the_admin_is_mailed_once_about_a_disk_that_keeps_filling(lab, disks, pool):
    with smtp_server() as mailbox:
        lab.configure(SMTP_SERVER=mailbox.address, CONDOR_ADMIN="admin@lab.example")
        disks.up()
        for _ in range(2):
            disks.execute.fill()
            await trouble(pool, "disk")
            disks.execute.free()
            await untroubled(pool)
        lab.daemons()["negotiator"][0].kill()  # letters go in order, so this one shows that no other is due
        await eventually(lambda: len(mailbox.letters) >= 2)
    full, death = mailbox.letters
    assert "execute is full" in full.get_content() and "negotiator" in death["Subject"]
