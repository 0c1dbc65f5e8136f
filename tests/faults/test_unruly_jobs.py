"""Jobs that flood their output, ignore their signal or run away from their parent."""

import asyncio
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from roostd.jobs import OVER_DISK, Action, HoldCode, JobStatus
from tests.support.console import open_console
from tests.support.disks import small_disks
from tests.support.pools import FIRST, FOREVER, act, eventually, is_gone, rows_when, settled
from tests.support.rude import MB, peak_megabytes

pytestmark = pytest.mark.slow

FLOOD = 128 * MB
ONE_LINE = f"head -c {FLOOD} /dev/zero"
# It slows as the disk fills, so the starter's look comes first however busy the machine is.
FILLER = f"""#!{sys.executable}
import os, shutil, sys, time
with open(os.path.join(os.environ["TMPDIR"], sys.argv[1]) if sys.argv[1:] else 1, "wb", 0) as file:
    while True:
        file.write(bytes(min(shutil.disk_usage(file.name).free // 30, 8 << 20)))
        time.sleep(0.1)
"""
# Deaf to all that can be ignored. It leaves a daemon, keeps forking, and has a child that keeps changing pid.
RUNAWAY = f"""#!{sys.executable}
import fcntl, os, signal, time
for number in signal.valid_signals() - {{signal.SIGKILL, signal.SIGSTOP}}:
    signal.signal(number, signal.SIG_IGN)
if os.path.exists("lock"):
    raise SystemExit  # a second run
fcntl.flock(lock := os.open("lock", os.O_CREAT), fcntl.LOCK_SH)
os.set_inheritable(lock, True)
if not os.fork():
    os.setsid()
    os.fork() or os.execve("/bin/sleep", ["sleep", "1000"], {{}})
    os._exit(0)
if not os.fork():
    for _ in range(50_000):
        os.fork() and os._exit(0)
        os.setsid()
        time.sleep(0.003)
    os._exit(0)
print("up", flush=True)
for _ in range(5000):
    os.fork() or (time.sleep(0.2), os._exit(0))
    time.sleep(0.03)
"""


@pytest.fixture(autouse=True)
def at_full_speed(lab):
    lab.configure(JOB_RENICE_INCREMENT=0)


def peaks(lab):
    """Of each kind of daemon. A starter may end at any moment."""
    found = {}
    for name, processes in lab.daemons().items():
        with suppress(OSError, StopIteration):
            found[name] = max(map(peak_megabytes, processes))
    return found


@pytest.mark.parametrize(
    "commands",
    ["", "should_transfer_files = YES", "should_transfer_files = YES\nstream_output = true"],
    ids=["in place", "sandbox", "streamed"],
)
async def test_one_endless_line_reaches_its_follower_and_swells_no_process(lab, pool, commands):
    await lab.run(pool, "true", commands)
    await lab.submit(pool, f"{ONE_LINE}; {lab.until()}", commands)
    follower = await asyncio.create_subprocess_exec(
        *lab.command("logs", "-f", "2.0"), stdout=asyncio.subprocess.PIPE
    )
    try:
        first = await follower.stdout.readexactly(MB)  # and then it is not read for a while
        assert (await lab.run(pool, "true", "output = other\nerror = other"))["ExitCode"] == 0
        for _ in range(FLOOD // MB - 1):
            assert await follower.stdout.readexactly(MB) == first == bytes(MB)
        during = peaks(lab) | {"follower": peak_megabytes(follower)}
    finally:
        lab.tell()
        rest, _ = await follower.communicate()
    assert (rest, follower.returncode, (lab.folder / "out.0").stat().st_size) == (b"", 0, FLOOD)
    (lab.folder / "out.0").unlink()
    assert max(during.values()) < 100 and max(peaks(lab)[name] for name in ("schedd", "startd")) < 100


async def test_the_console_follows_an_endless_line_in_a_sandbox(lab, pool):
    script = f"printf begun; {lab.until()}; {ONE_LINE}; printf %0100d 0; {FOREVER}"
    await lab.submit(pool, script, "should_transfer_files = YES")
    async with open_console(pool, size=(80, 24)) as console:
        await console.press("2")
        await console.selects("Running")
        await console.press("l")
        await console.shows("begun")
        lab.tell()
        await console.shows("0" * 20, "following · 128 MB")
        assert len(console.app.view.pager.chunk.data) < MB
        assert max(peaks(lab).values()) < 100
        await act(pool, Action.REMOVE, "1")
        assert (await settled(pool, "1")).removed == 1


@pytest.mark.parametrize(
    ("commands", "where"),
    [
        ("should_transfer_files = YES", "in its scratch folder"),
        ("arguments = big", "in its scratch folder"),
        ("output = home/flood", "home/flood"),
    ],
    ids=["sandbox", "scratch", "in place"],
)
async def test_a_flood_is_held_before_the_disk_is_full_and_its_user_is_told(lab, pool, commands, where):
    lab.write("filler", FILLER)
    with small_disks(lab, megabytes=200) as disks:
        disks.up()
        await lab.submit(pool, lab.until(), "output = other\nerror = other")
        lab.write("flood.sub", f"executable = filler\noutput = flood.out\n{commands}\nqueue\n")
        assert disks.roost("submit", "flood.sub").returncode == 0
        (job,) = await rows_when(pool, "JobStatus == 5")
        assert (job["HoldReasonCode"], job["HoldReasonSubCode"]) == (HoldCode.OUT_OF_MEMORY, OVER_DISK)
        assert f"{where}. It was about to fill" in job["HoldReason"]
        assert "about to fill" in " ".join(disks.roost("why", "2").stdout.split())
        assert shutil.disk_usage(disks.home.seen).free > MB
        assert shutil.disk_usage(disks.execute.seen).used < MB
        lab.tell()
        assert (await settled(pool, "1")).succeeded == 1


@pytest.mark.parametrize(
    ("verb", "told"),
    [("rm", "Job was aborted"), ("hold", "Job was held"), ("vacate", "vacate"), ("down", "Job was evicted")],
)
async def test_a_job_that_ignores_its_signal_and_runs_away_is_ended_whole(lab, pool, verb, told):
    def is_anyone_left():
        """Each of its processes holds the lock, wherever it has gone."""
        return subprocess.call(["flock", "--nonblock", lab.folder / "lock", "true"]) != 0

    lab.configure(JOB_STOP_GRACE=0.5, MACHINEMAXVACATETIME=1)
    await lab.submit(pool, f"exec {lab.write('runaway', RUNAWAY)}")
    await eventually(lambda: lab.read("out.0"))
    await lab.submit(pool, f"echo $$; {lab.until()}", "output = other\nlog = other.log")
    bystander = int(await eventually(lambda: lab.read("other")))
    assert is_anyone_left()
    assert (await asyncio.to_thread(lab.roost, verb, *["1"] * (verb != "down"))).returncode == 0
    await eventually(lambda: not is_anyone_left())
    await eventually(lambda: told in lab.read("events.log"))
    if verb == "down":
        await lab.personal().up()
    else:
        assert not is_gone(bystander)
    lab.tell()
    assert (await settled(pool, "2")).succeeded == 1
    await settled(pool, "1")
    ending = {"rm": JobStatus.REMOVED, "hold": JobStatus.HELD}.get(verb, JobStatus.COMPLETED)
    assert (await pool.job(FIRST))["JobStatus"] == ending
