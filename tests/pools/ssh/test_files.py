"""Jobs' files, on their way to a host and back."""

import asyncio
import json
import os
import random
import signal
import time

import pytest

from roost.folders import state_folder
from roost.pools.catalog import open_pool
from roostd.errors import PoolUnavailable
from roostd.jobs import JobId
from tests.support.pools import wait_until

pytestmark = pytest.mark.slow

UPLOADS = ".local/state/roost/uploads"


def submit(visitor, text, *options, status=0):
    visitor.write("job.sub", text)
    return visitor.roost("submit", "job.sub", *options, status=status)


def script(visitor, body, name="job.sh"):
    return visitor.write(name, f"#!/bin/sh\n{body}\n", 0o755)


def read(visitor, name):
    return (visitor.folder / name).read_text()


def uploads(visitor):
    return visitor.on_host(f"ls {UPLOADS} 2>/dev/null || :").split()


def test_a_sweep_runs_on_the_host_and_its_results_come_home(visitor):
    script(visitor, 'read n; echo "$n on $(hostname)"; echo warned >&2; mkdir -p made; echo $n >"made/$n ñ"')
    for number in range(3):
        visitor.write(f"in.{number}", f"{number * 11}\n")
    (visitor.folder / "results").mkdir()
    files = "input = in.$(Process)\noutput = results/out.$(Process)\nerror = err.$(Process)\nlog = log\n"
    submit(visitor, f"executable = job.sh\n{files}queue 3\n", "--wait")
    assert [read(visitor, f"results/out.{n}") for n in range(3)] == [f"{n * 11} on node1\n" for n in range(3)]
    assert (read(visitor, "err.2"), read(visitor, "made/22 ñ")) == ("warned\n", "22\n")
    assert read(visitor, "log").count("\n005 (") == 3
    assert visitor.roost("logs", "1.1").stdout == "11 on node1\n"
    assert visitor.on_host(f"stat -c %a {UPLOADS}/*") == "700\n"


def test_transfer_lists_and_remaps_reach_outside_the_folder(visitor, tmp_path):
    visitor.write("../data/table", "A")
    visitor.write("tree/deep/leaf", "B")
    visitor.write("loose/crumb", "C")
    absolute = visitor.write("../elsewhere/note", "D")
    script(visitor, "cat table tree/deep/leaf crumb note | tee all far; echo $1 >kept", "../bin/join")
    for name in ("run0", "run1"):
        (visitor.folder / name).mkdir()
    text = f"""
        executable = ../bin/join
        arguments = $(Cluster).$(Process)
        initialdir = run$(Process)
        should_transfer_files = YES
        transfer_input_files = ../../data/table, ../tree, ../loose/, {absolute}
        transfer_output_files = all, far, kept
        transfer_output_remaps = "all = ../all.$(Process); far = {tmp_path}/elsewhere/far.$(Process)"
        output = {tmp_path}/data/out.$(Cluster).$(Process)
        queue 2
    """
    submit(visitor, text, "--wait")
    assert {read(visitor, name) for name in ("all.0", "all.1", "../elsewhere/far.1", "../data/out.1.1")} == {
        "ABCD"
    }
    assert [read(visitor, f"run{n}/kept") for n in range(2)] == ["1.0\n", "1.1\n"]


def test_the_hosts_own_program_is_used_there_and_a_script_that_it_is_given_is_sent(visitor):
    visitor.write("task.sh", "hostname >where\n")
    visitor.roost("run", "--wait", "--", "/bin/sh", "task.sh")
    assert read(visitor, "where") == "node1\n"
    assert json.loads(visitor.roost("history", "--json").stdout)[0]["Cmd"] == "/bin/sh"


def test_a_command_from_our_path_is_the_hosts_namesake_and_has_the_hosts_home(visitor):
    shim = script(visitor, "exit 9", "../shims/sh")
    visitor.env |= {"PATH": f"{shim.parent}:{visitor.env['PATH']}", "COLOUR": "green"}
    script(visitor, 'echo "$HOME $COLOUR"')
    done = visitor.roost("run", "--wait", "--", "sh", "-c", "./job.sh && true")
    assert done.stdout == f"/home/{visitor.user} green\n"


def test_the_machine_may_choose_among_uploaded_programs(visitor):
    script(visitor, "echo linux", "job.LINUX")
    script(visitor, "echo mac", "job.MACOS")
    submit(visitor, "executable = job.$$(OpSys)\noutput = out\nqueue\n", "--wait")
    assert read(visitor, "out") == "linux\n"


def test_a_folder_of_the_same_name_on_the_host_is_not_taken_for_ours(visitor, hosts):
    ours = script(visitor, "echo ours")
    theirs = f"umask 0; mkdir -p {visitor.folder}; cat >{ours}; chmod +x {ours}"
    hosts.shell("node1", theirs, b"#!/bin/sh\necho theirs\n")
    submit(visitor, "executable = job.sh\noutput = out\nqueue\n", "--wait")
    assert read(visitor, "out") == "ours\n"


def test_a_folder_that_the_host_shares_is_used_in_place(visitor, hosts):
    visitor.on_host("mkdir project")
    visitor.folder = hosts.homes / visitor.user / "project"
    there = f"umask 0; mkdir -p {hosts.homes}; mount --bind /home {hosts.homes}"  # one path on both sides
    hosts.shell("node1", there)
    script(visitor, "hostname")
    submit(visitor, "executable = job.sh\noutput = out\nqueue\n")
    visitor.roost("wait", "1")
    assert read(visitor, "out") == "node1\n"
    assert sorted(os.listdir(visitor.folder)) == ["job.sh", "job.sub", "out"] and uploads(visitor) == []


def test_fetch_brings_only_what_ended_jobs_made_and_spares_our_edits(visitor):
    script(visitor, 'echo started; echo half >"extra.$1"; [ $1 = 0 ] || sleep 600')
    visitor.write("data", "first")
    text = "executable = job.sh\narguments = $(Process)\ninput = data\noutput = out.$(Process)\nqueue 2\n"
    submit(visitor, text)
    visitor.write("data", "edited since")
    visitor.roost("wait", "1.0")
    wait_until(lambda: visitor.roost("logs", "1.1").stdout)
    assert "has not ended" in visitor.roost("fetch", "1.1", status=1).stderr
    visitor.roost("fetch", "1")
    assert sorted(os.listdir(visitor.folder)) == ["data", "job.sh", "job.sub", "out.0"]
    visitor.roost("rm", "1.1")
    visitor.roost("wait", "1.1", status=1)
    visitor.roost("fetch", "1")
    assert (read(visitor, "extra.0"), read(visitor, "data")) == ("half\n", "edited since")


def test_a_result_comes_again_only_if_it_was_deleted(visitor):
    script(visitor, "echo made | tee kept >lost")
    submit(visitor, "executable = job.sh\nqueue\n", "--wait")
    visitor.write("kept", "with my notes")
    (visitor.folder / "lost").unlink()
    assert json.loads(visitor.roost("fetch", "1", "--json").stdout) == [str(visitor.folder / "lost")]
    assert (read(visitor, "kept"), read(visitor, "lost")) == ("with my notes", "made\n")


def test_an_empty_folder_comes_back_if_the_job_made_it(visitor):
    script(visitor, "mkdir -p made/deep")
    (visitor.folder / "sent").mkdir()
    submit(visitor, "executable = job.sh\ntransfer_input_files = sent\nqueue\n")
    (visitor.folder / "sent").rmdir()
    visitor.roost("wait", "1")
    assert sorted(os.listdir(visitor.folder)) == ["job.sh", "job.sub", "made"]
    assert os.listdir(visitor.folder / "made") == ["deep"]


def test_a_folder_that_the_host_can_only_read_is_uploaded(visitor, hosts):
    visitor.folder = hosts.homes / visitor.user / "project"
    visitor.folder.mkdir()  # root's, and not the account's
    hosts.shell("node1", f"umask 0; mkdir -p {hosts.homes}; mount --bind /home {hosts.homes}")
    submit(visitor, "executable = /bin/hostname\noutput = out\nqueue\n", "--wait")
    assert read(visitor, "out") == "node1\n" and len(uploads(visitor)) == 1


def test_an_input_that_the_job_changed_comes_back(visitor):
    script(visitor, "echo 2 >state")
    visitor.write("state", "1\n")
    submit(visitor, "executable = job.sh\narguments = state\nqueue\n", "--wait")
    assert read(visitor, "state") == "2\n"


def test_an_event_log_is_added_to_and_has_the_submit_events_at_once(visitor):
    visitor.write("log", "older\n")
    submit(visitor, "executable = /bin/true\nlog = log\nhold = true\nqueue\n")
    assert read(visitor, "log").startswith("older\n000 (001.000.000)")
    submit(visitor, "executable = /bin/true\nlog = log\nqueue\n", "--wait")
    visitor.roost("fetch", "1", "2")
    assert [read(visitor, "log").count(f"\n{code} (") for code in ("000", "005")] == [2, 1]


def test_results_land_only_where_the_submit_file_said(visitor):
    script(visitor, "echo stray >../stray; echo fine >fine")
    submit(visitor, "executable = job.sh\nqueue\n", "--wait")
    assert read(visitor, "fine") == "fine\n" and not (visitor.folder / "../stray").exists()


def test_another_computer_is_told_where_the_results_are(visitor, tmp_path):
    submit(visitor, "executable = /bin/true\nqueue\n", "--wait")
    visitor.env["ROOST_HOME"] = str(tmp_path / "another")
    message = visitor.roost("fetch", "1", status=1).stderr
    assert f"node1:/home/{visitor.user}/{UPLOADS}/{uploads(visitor)[0]}" in message


def test_a_failed_upload_queues_nothing_and_leaves_nothing(visitor, hosts):
    visitor.on_host(f"mkdir -p {UPLOADS}")
    hosts.shell("node1", f"mount -t tmpfs -o size=64k small /home/{visitor.user}/{UPLOADS}")
    visitor.write("big", "x" * 1_000_000)
    done = submit(visitor, "executable = /bin/cat\ninput = big\nqueue\n", status=1)
    assert "big on node1" in done.stderr and "disk may be full" in done.stderr
    assert visitor.roost("q", "--json").stdout.strip() == "[]" and uploads(visitor) == []


def test_a_host_without_sftp_is_explained(visitor, hosts):
    visitor.configure(f"Port {hosts.another_sshd('node1')}", "HostKeyAlias node1")
    assert "does not offer SFTP" in submit(visitor, "executable = /bin/true\nqueue\n", status=1).stderr


def test_uploads_are_cleared_two_weeks_after_their_results_were_fetched(visitor):
    submit(visitor, "executable = /bin/true\nqueue\n", "--wait")
    [fetched] = uploads(visitor)
    submit(visitor, "executable = /bin/true\nqueue\n")
    visitor.on_host(".local/bin/roost wait 2")  # waiting from here would fetch
    assert fetched in uploads(visitor)
    for receipt in (state_folder() / "receipts").iterdir():
        os.utime(receipt, (0, time.time() - 15 * 86400))
    submit(visitor, "executable = /bin/true\nqueue\n")
    assert len(uploads(visitor)) == 2 and fetched not in uploads(visitor)


async def test_a_big_file_arrives_whole_or_not_at_all(visitor, capfd):
    data = random.Random(1).randbytes(1 << 20) * 40
    (visitor.folder / "in").write_bytes(data)
    submit(visitor, "executable = /bin/cat\ninput = in\noutput = out\nqueue\n")
    visitor.on_host(".local/bin/roost wait 1")
    out = visitor.write("out", "an older result")
    pid_file = visitor.tunnel()
    async with open_pool(visitor.address, visitor.config) as pool:
        fetching = asyncio.create_task(pool.fetch(JobId(1)))
        while not fetching.done() and not list(visitor.folder.glob(".roost-*")):
            await asyncio.sleep(0.001)
        os.kill(int(pid_file.read_text()), signal.SIGKILL)
        with pytest.raises(PoolUnavailable, match="connection to node1 was lost"):
            await fetching
        assert out.read_text() == "an older result" and not list(visitor.folder.glob(".roost-*"))
        assert await pool.fetch(JobId(1)) == [out]
    assert out.read_bytes() == data
    assert capfd.readouterr() == ("", "")
