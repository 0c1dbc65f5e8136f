"""Jobs in a sandbox."""

import os

import pytest

from roostd.jobs import Action, HoldCode, JobStatus
from tests.support.pools import FIRST, FOREVER, act, eventually, rows_when, settled

pytestmark = pytest.mark.slow

SANDBOX = "should_transfer_files = YES\n"
LIST_FILES = "find . -type f ! -name '_condor*' | sort"


def files(lab):
    return sorted(str(path.relative_to(lab.folder)) for path in lab.folder.rglob("*") if path.is_file())


async def test_inputs_arrive_as_files_folders_and_the_contents_of_folders(lab, pool):
    for name in ("deep/a.txt", "whole/sub/b.txt", "spill/c.txt", "unlisted.txt", "stdin.txt"):
        lab.write(name, name)
    lab.write("tool", "#!/bin/sh\necho tool ran\n")
    commands = f"{SANDBOX}transfer_input_files = deep/a.txt, whole, spill/, tool\ninput = stdin.txt"
    await lab.run(pool, f"{LIST_FILES}; ./tool; cat", commands)
    arrived = ["./a.txt", "./c.txt", "./job0.sh", "./stdin.txt", "./tool", "./whole/sub/b.txt"]
    assert lab.read("out.0").splitlines() == [*arrived, "tool ran", "stdin.txt"]


async def test_preserve_relative_paths_keeps_the_folders_both_ways(lab, pool):
    lab.write("deep/a.txt", "a")
    lists = "transfer_input_files = deep/a.txt\ntransfer_output_files = made/b.txt"
    await lab.run(
        pool, "mkdir made; cp deep/a.txt made/b.txt", f"{SANDBOX}{lists}\npreserve_relative_paths = true"
    )
    assert lab.read("made/b.txt") == "a"


async def test_new_and_changed_files_at_the_top_come_back_by_default(lab, pool):
    lab.write("in/changed", "old")
    lab.write("in/same", "same")
    script = "echo new > made; chmod 750 made; echo new > changed; mkdir sub; echo new > sub/left"
    await lab.run(pool, script, f"{SANDBOX}transfer_input_files = in/")
    assert files(lab) == [
        "changed",
        "err.0",
        "events.log",
        "in/changed",
        "in/same",
        "job0.sh",
        "made",
        "out.0",
    ]
    assert (lab.folder / "made").stat().st_mode & 0o777 == 0o750
    assert not [path for path in lab.layout.execute("startd").rglob("*") if path.name == "sub"]


async def test_listed_outputs_come_back_where_the_remaps_say(lab, pool):
    (lab.folder / "kept").mkdir()
    await lab.run(
        pool,
        "mkdir -p plots/x; echo 1 > plots/x/p; echo 2 > result.csv; echo 3 > 'a b'; echo 4 > junk",
        """
        transfer_output_files = plots, result.csv, a b
        transfer_output_remaps = "result.csv = kept/$(Process).csv; a b = kept/"
        """,
    )
    assert [lab.read(name) for name in ("plots/x/p", "kept/0.csv", "kept/a b")] == ["1\n", "2\n", "3\n"]
    assert not {"junk", "result.csv"} & set(files(lab))


async def test_if_needed_runs_in_place_only_where_the_file_system_is_shared(lab, pool):
    lab.configure(
        DAEMON_LIST="COLLECTOR NEGOTIATOR SCHEDD STARTD.near STARTD.far",
        **{"far.FILESYSTEM_DOMAIN": "elsewhere"},
    )
    await lab.run(pool, "pwd", 'requirements = Machine == "$(m)"', "queue m in near far")
    assert lab.read("out.0").strip() == str(lab.folder)
    assert lab.read("out.1").startswith(str(lab.layout.execute("startd.far")))


async def test_a_job_that_refuses_transfers_runs_only_where_its_files_are(lab, pool):
    lab.configure(
        DAEMON_LIST="COLLECTOR NEGOTIATOR SCHEDD STARTD.near STARTD.far",
        **{"far.FILESYSTEM_DOMAIN": "elsewhere"},
    )
    await lab.personal().up()
    job = await lab.run(pool, "true", 'should_transfer_files = NO\nrank = Machine == "far"')
    assert job["LastRemoteHost"].endswith("@near")
    await lab.submit(pool, "true", 'should_transfer_files = NO\nrequirements = Machine == "far"')
    assert "no machine fits: has should_transfer_files = NO" in lab.roost("why", "2").stdout


async def test_streamed_output_is_in_its_file_while_the_job_runs_and_other_output_is_not(lab, pool):
    await lab.submit(
        pool, f"echo later >&2; echo live; {lab.until()}; echo end", f"{SANDBOX}stream_output = true"
    )
    await eventually(lambda: lab.read("out.0") == "live\n")
    assert lab.read("err.0") == ""
    assert (await pool.output(FIRST, "stderr")).data == b"later\n"
    lab.tell()
    await settled(pool, "1")
    assert (lab.read("out.0"), lab.read("err.0")) == ("live\nend\n", "later\n")


async def test_a_promised_output_that_is_missing_holds_a_job_that_succeeded_but_not_one_that_failed(
    lab, pool
):
    await lab.run(
        pool,
        "echo why >&2; exit $1",
        f"{SANDBOX}transfer_output_files = result\narguments = $(Step)",
        "queue 2",
    )
    (held,) = await rows_when(pool, "JobStatus == 5")
    assert (held["ProcId"], held["HoldReasonCode"]) == (0, HoldCode.OUTPUT_TRANSFER)
    assert "result" in held["HoldReason"]
    assert lab.event_codes("1.1") == [0, 1, 5]
    assert lab.read("err.1") == "why\n"


async def test_on_success_leaves_the_files_of_a_failed_job_behind(lab, pool):
    commands = f"{SANDBOX}when_to_transfer_output = ON_SUCCESS\narguments = $(Step)"
    await lab.run(pool, "touch made.$1; echo said; exit $1", commands, "queue 2")
    assert [name for name in files(lab) if name.startswith("made")] == ["made.0"]
    assert lab.read("out.1") == "said\n"


async def test_on_exit_or_evict_gives_the_next_run_what_the_last_one_made(lab, pool):
    script = f"echo run; [ -e state ] && exit; echo saved > state; touch '{lab.folder}/begun'; {FOREVER}"
    await lab.submit(pool, script, f"{SANDBOX}when_to_transfer_output = ON_EXIT_OR_EVICT")
    await eventually((lab.folder / "begun").exists)
    await act(pool, Action.VACATE, "1")
    assert (await settled(pool, "1")).succeeded == 1
    assert (lab.read("state"), lab.read("out.0")) == ("saved\n", "run\nrun\n")
    await eventually(lambda: not any(path.is_file() for path in lab.layout.spooled_images.glob("*/*/*")))


async def test_an_input_that_vanished_holds_the_job_and_names_the_file(lab, pool):
    lab.write("data", "")
    await lab.submit(pool, "true", f"{SANDBOX}transfer_input_files = data\nhold = true")
    (lab.folder / "data").unlink()
    await act(pool, Action.RELEASE, "1")
    await settled(pool, "1")
    job = await pool.job(FIRST)
    assert job["HoldReasonCode"] == HoldCode.INPUT_TRANSFER
    assert f"{lab.folder}/data: No such file" in job["HoldReason"]


async def test_when_one_output_cannot_be_placed_none_is(lab, pool):
    lab.write("a", "old")
    lab.write("z/in-the-way", "")
    job = await lab.run(pool, "echo new > a; echo new > z", SANDBOX)
    assert (job["JobStatus"], job["HoldReasonCode"]) == (JobStatus.HELD, HoldCode.OUTPUT_TRANSFER)
    assert lab.read("a") == "old"
    await eventually(lambda: not list(lab.folder.glob(".roost*")))


async def test_a_job_removed_in_mid_transfer_leaves_the_old_output_whole(lab, pool):
    lab.write("big", "old")
    await lab.submit(pool, "truncate -s 500G big", SANDBOX)
    await eventually(lambda: list(lab.folder.glob(".roost*/*")))
    await act(pool, Action.REMOVE, "1")
    await settled(pool, "1")
    assert lab.read("big") == "old"
    await eventually(lambda: not list(lab.folder.glob(".roost*")))


@pytest.mark.timeout(600)
async def test_two_gigabytes_go_in_and_out_without_growing_a_daemon(lab, pool):
    size = 2 << 30
    with (lab.folder / "big").open("wb") as file:
        file.seek(size - 4)
        file.write(b"tail")
    await lab.submit(pool, "mv big back", f"{SANDBOX}transfer_input_files = big")
    try:
        async for tally in pool.progress(("1",)):
            assert not tally.held
        with (lab.folder / "back").open("rb") as file:
            assert (file.seek(-4, os.SEEK_END), file.read()) == (size - 4, b"tail")
    finally:
        (lab.folder / "back").unlink(missing_ok=True)
    peaks = {name: max(map(peak_megabytes, processes)) for name, processes in lab.daemons().items()}
    assert {"schedd", "startd", "starter"} <= peaks.keys()
    assert max(peaks.values()) < 80, peaks


def peak_megabytes(process):
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
