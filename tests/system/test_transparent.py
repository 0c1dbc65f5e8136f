"""`universe = standard` in a personal pool, with real CRIU."""

import asyncio
import json
import re
import textwrap

import pytest

from roostd.jobs import Action, HoldCode
from roostd.query import Query, Table
from tests.support.pools import FIRST, act, eventually, rows, rows_when, settled
from tests.support.travelling import CRIU, skip_without_criu

pytestmark = pytest.mark.slow

STANDARD = "universe = standard\n"
ONE = Query(names=("1",))
SUBMIT, EXECUTE, CHECKPOINT, EVICT, TERMINATE, NOTE, SUSPEND = 0, 1, 3, 4, 5, 8, 10


@pytest.fixture(autouse=True)
def _criu(lab):
    skip_without_criu()
    lab.configure(CRIU=CRIU, POLLING_INTERVAL=0.2)


def counting(lab):
    """Prints numbers until told, and notes each start from the top."""
    return f"""
        echo >>{lab.folder}/starts
        n=0; until [ -e {lab.folder}/go ]; do echo $((n += 1)); echo $n >>made; sleep 0.01; done
    """


async def python(lab, pool, source, commands=""):
    """The program has `pause()`, which says that it is there and waits to be told."""
    prelude = f"""
        import os, time
        def pause():
            open("{lab.folder}/there", "w").close()
            while not os.path.exists("{lab.folder}/go"): time.sleep(0.02)
    """
    lab.write("job.py", textwrap.dedent(prelude) + textwrap.dedent(source))
    await lab.submit(
        pool, "exec /usr/bin/python3 job.py", f"{STANDARD}transfer_input_files = job.py\n{commands}"
    )
    await eventually((lab.folder / "there").exists)


async def gets_further(pool):
    async def size():
        return (await pool.output(FIRST, "stdout")).size

    before = await size()

    async def has_grown():
        return await size() > before + 10

    await eventually(has_grown)


async def move(pool):
    job = await pool.job(FIRST)
    await act(pool, Action.VACATE, "1")
    (job,) = await rows_when(pool, f"NumJobStarts > {job['NumJobStarts']}")
    assert not job.get("LastCheckpointError")
    assert job["NumRestarts"] == job["NumJobStarts"] - 1, job


async def finish(lab, pool):
    lab.tell()
    await settled(pool, "1")
    assert lab.read("err.0") == ""
    return await pool.job(FIRST)


def assert_counted_once(lab):
    numbers = lab.read("out.0").split()
    assert numbers == [str(n + 1) for n in range(len(numbers))]
    assert (lab.read("made").split(), lab.read("starts")) == (numbers, "\n")


async def test_a_vacated_job_goes_on_with_no_gap_and_no_repeat(lab, pool):
    lab.write("input", "as it came")
    await lab.submit(pool, f"{counting(lab)}exit 3", f"{STANDARD}transfer_input_files = input")
    await rows_when(pool, "NumJobStarts == 1")
    for _ in range(2):
        await gets_further(pool)
        await move(pool)
    lab.write("input", "edited meanwhile")
    job = await finish(lab, pool)

    assert_counted_once(lab)
    assert (job["ExitCode"], job["NumCkpts"], lab.read("input")) == (3, 2, "edited meanwhile")
    assert job["CommittedTime"] > 0
    assert lab.event_codes() == [SUBMIT, *[EXECUTE, CHECKPOINT, EVICT] * 2, EXECUTE, TERMINATE]
    await eventually(lambda: not [p for p in lab.layout.spooled_images.glob("*/*/*") if p.is_file()])
    await eventually(lambda: {p.name for p in lab.layout.state.glob("execute/*/*/*")} <= {"processes"})


@pytest.mark.parametrize("commands", ["", "stream_output = true"])
async def test_a_rollback_takes_back_what_was_printed_since_the_image(lab, pool, commands):
    await lab.submit(pool, counting(lab), STANDARD + commands)
    await rows_when(pool, "NumJobStarts == 1")
    for _ in range(2):
        await gets_further(pool)
        assert (await pool.checkpoint(ONE)).done == 1
    await gets_further(pool)
    assert (await pool.rollback(ONE, 1)).done == 1
    (job,) = await rows_when(pool, "NumJobStarts == 2")
    assert [image["Number"] for image in job["CheckpointImages"]] == [1]
    assert job["LostTime"] > 0
    await finish(lab, pool)
    assert_counted_once(lab)


async def test_checkpoints_come_at_the_jobs_interval_and_two_are_kept(lab, pool):
    await lab.submit(pool, counting(lab), f"{STANDARD}checkpoint_interval = 1")
    (job,) = await rows_when(pool, "NumCkpts >= 3")
    assert (len(job["CheckpointImages"]), job["NumJobStarts"]) == (2, 1)
    await finish(lab, pool)
    assert_counted_once(lab)


async def test_a_suspended_job_is_checkpointed_and_stays_suspended(lab, pool):
    await lab.submit(pool, counting(lab), STANDARD)
    await rows_when(pool, "NumJobStarts == 1")
    await gets_further(pool)
    await act(pool, Action.SUSPEND, "1")
    await rows_when(pool, "JobStatus == 7")
    for _ in range(2):
        assert (await pool.checkpoint(ONE)).done == 1
        printed = (await pool.output(FIRST, "stdout")).size
        await asyncio.sleep(0.3)  # in which it would print thirty lines
        assert (await pool.output(FIRST, "stdout")).size == printed
    await move(pool)
    await finish(lab, pool)
    assert_counted_once(lab)


async def test_a_held_job_and_a_stopped_pool_keep_the_work(lab):
    async with lab.pool() as pool:
        await lab.submit(pool, counting(lab), STANDARD)
        await rows_when(pool, "NumJobStarts == 1")
        await gets_further(pool)
        await act(pool, Action.HOLD, "1")
        await rows_when(pool, "NumCkpts == 1 && RemoteHost is undefined")
        await act(pool, Action.RELEASE, "1")
        await rows_when(pool, "NumJobStarts == 2")
    assert lab.roost("down").returncode == 0
    async with lab.pool() as pool:
        await rows_when(pool, "NumJobStarts == 3 && NumCkpts == 2")
        await finish(lab, pool)
    assert_counted_once(lab)


async def test_workers_locks_deleted_files_and_the_clock_survive(lab, pool):
    source = """
        import fcntl, getpass, multiprocessing, pwd, tempfile
        if __name__ == "__main__":
            lock = open("lock", "w"); fcntl.flock(lock, fcntl.LOCK_EX)
            ghost = tempfile.TemporaryFile(); ghost.write(b"x" * (3 << 20)); ghost.flush()
            with multiprocessing.get_context("spawn").Pool(2) as workers:
                first, began = workers.map(abs, [-1, -2]), time.monotonic()
                pause()
                print(first + workers.map(abs, [-3]), os.fstat(ghost.fileno()).st_size >> 20)
            print(pwd.getpwuid(os.getuid()).pw_uid == os.getuid(), time.monotonic() - began)
    """
    await python(lab, pool, source)
    assert (await pool.checkpoint(ONE)).done == 1
    await act(pool, Action.HOLD, "1")
    await rows_when(pool, "NumCkpts == 2 && RemoteHost is undefined")
    await rows_when(pool, "time() > EnteredCurrentStatus + 3")
    await act(pool, Action.RELEASE, "1")
    job = await finish(lab, pool)

    results, (has_name, seconds) = lab.read("out.0").splitlines()[0], lab.read("out.0").split()[-2:]
    assert (results, has_name, job["NumRestarts"]) == ("[1, 2, 3] 3", "True", 1)
    assert 0 < float(seconds) < job["CompletionDate"] - job["JobStartDate"] - 1.5
    assert not list(lab.folder.glob("link_remap*"))


async def test_a_file_outside_the_sandbox_may_have_grown_since_the_image(lab, pool):
    source = f"""
        outside = open("{lab.folder}/outside", "w", buffering=1)
        print("before", file=outside)
        pause()
        print("after", file=outside)
    """
    await python(lab, pool, source)
    assert (await pool.checkpoint(ONE)).done == 1
    lab.write("outside", "before\naft")
    await pool.rollback(ONE, None)
    await rows_when(pool, "NumRestarts == 1")
    await finish(lab, pool)
    assert lab.read("outside") == "before\nafter\n"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (
            "from socket import *; s = create_server(('127.0.0.1', 0))\n"
            "c = create_connection(s.getsockname())",
            "network socket",
        ),
        ("os.system('sleep 1000 &')", "in the background"),
    ],
)
async def test_when_a_dump_fails_the_job_runs_on_and_the_reason_shows(lab, pool, source, cause):
    await python(lab, pool, f"{source}\npause()\nprint('done')")
    refused = lab.roost("checkpoint", "now", "1")
    assert refused.returncode == 1
    for text in (refused.stderr, lab.roost("why", "1.0").stdout, lab.roost("checkpoint", "list").stderr):
        assert cause in " ".join(text.split())
    job = await finish(lab, pool)
    assert (job["NumJobStarts"], lab.read("out.0")) == (1, "done\n")
    assert lab.event_codes() == [SUBMIT, EXECUTE, NOTE, TERMINATE]
    assert cause in lab.read("events.log")


async def test_an_image_that_will_not_restore_never_loops(lab, pool):
    lab.write("needed", "here")
    await python(
        lab, pool, f"if not os.path.exists('{lab.folder}/go'): kept = open('{lab.folder}/needed')\npause()"
    )
    await act(pool, Action.HOLD, "1")
    await rows_when(pool, "NumCkpts == 1 && RemoteHost is undefined")
    (lab.folder / "needed").unlink()
    lab.tell()
    await act(pool, Action.RELEASE, "1")
    assert (await finish(lab, pool))["ExitCode"] == 0
    assert "It starts afresh, because checkpoint 1 could not be restored: CRIU" in lab.read("events.log")
    assert "/needed" in str(await pool.events(FIRST))


async def test_a_job_has_no_network_and_ends_as_any_other_does(lab, pool):
    job = await lab.run(pool, "tail -n +3 /proc/net/dev | cut -d: -f1; pwd; kill -USR1 $$", STANDARD)
    assert (job["ExitSignal"], lab.read("out.0").split()[-1]) == (10, "/run/job")
    assert "eth0" not in lab.read("out.0")
    lost = await lab.run(
        pool, "", f"{STANDARD}executable = /no/such\ntransfer_executable = false\nskip_filechecks = true"
    )
    assert lost["HoldReasonCode"] == HoldCode.CANNOT_START
    assert "/no/such: No such file" in lost["HoldReason"]


async def test_a_jobs_use_is_measured_and_its_memory_limited(lab, pool):
    burn = "import time\nwhile time.process_time() < 0.3: pass"
    job = await lab.run(pool, f"exec /usr/bin/python3 -c '{burn}'", STANDARD)
    assert job["RemoteUserCpu"] + job["RemoteSysCpu"] >= 0.25
    hog = "import time; held = b'x' * (90 << 20); time.sleep(1000)"
    job = await lab.run(pool, f'exec /usr/bin/python3 -c "{hog}"', f"{STANDARD}request_memory = 50")
    assert job["HoldReasonCode"] == HoldCode.OUT_OF_MEMORY


async def test_the_command_line_lists_and_prunes_images(lab, pool):
    await lab.submit(pool, counting(lab), STANDARD)
    await rows_when(pool, "NumJobStarts == 1")
    assert "no checkpoint yet" in lab.roost("checkpoint", "list").stdout
    for _ in range(2):
        assert lab.roost("checkpoint", "now", "1").returncode == 0
    images = json.loads(lab.roost("checkpoint", "list", "--json").stdout)
    (store,) = json.loads(lab.roost("checkpoint", "servers", "--json").stdout)
    assert [image["Number"] for image in images] == [1, 2]
    assert store["Used"] == sum(image["Size"] for image in images)
    assert lab.roost("checkpoint", "prune").returncode == 0
    assert json.loads(lab.roost("checkpoint", "list", "--json").stdout) == images[1:]


@pytest.mark.parametrize(("criu", "problem"), [("/no/criu", "not a program"), ("/bin/false", "trial")])
async def test_a_pool_that_cannot_checkpoint_says_so_at_submit_and_in_why(lab, criu, problem):
    lab.configure(CRIU=criu)
    lab.write("job.sub", f"{STANDARD}executable = /bin/true\nqueue\n")
    async with lab.pool() as pool:
        await rows_when(pool, "HasCheckpointing is false", table=Table.MACHINES)
        for said in (lab.roost("submit", "job.sub").stderr, lab.roost("why", "1.0").stdout):
            assert re.search(f"no machine can checkpoint.*{problem}", " ".join(said.split()))
        assert [job["JobStatus"] for job in await rows(pool)] == [1]
        await pool.configure("CRIU", CRIU)
        assert (await settled(pool, "1")).succeeded == 1


def test_a_submit_that_starts_the_pool_waits_for_its_trial_of_criu(lab):
    lab.write("job.sub", f"{STANDARD}executable = /bin/true\nqueue\n")
    assert "no machine" not in lab.roost("submit", "job.sub").stderr
    assert lab.roost("wait", "1").returncode == 0
