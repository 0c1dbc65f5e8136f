"""`submit`, `run` and `wait`, on real pools."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.pools import is_gone, wait_until

slow = pytest.mark.slow


def write(name, text):
    Path(name).write_text(text)
    if text.startswith("#!"):
        Path(name).chmod(0o755)


def test_a_submitted_file_runs_and_json_is_alone_on_stdout(roost):
    write(
        "job.sub",
        "executable = /bin/echo\narguments = $(word) $(Process)\noutput = out.$(Process)\nqueue 3\n",
    )
    result = roost("submit", "job.sub", "--wait", "word=hi", "--json")
    assert (result.status, result.json, result.err) == (0, {"cluster": 1, "count": 3}, "")
    assert [Path(f"out.{n}").read_text() for n in range(3)] == ["hi 0\n", "hi 1\n", "hi 2\n"]


def test_a_dry_run_prints_every_ad_and_starts_no_pool(cli):
    write(
        "job.sub", "executable = /bin/echo\narguments = \"'a b' $(Process)\"\nenvironment = A=1\nqueue 2500\n"
    )
    jobs = cli("--readonly", "submit", "--dry-run", "--json", "job.sub").json
    assert [job["ProcId"] for job in jobs] == list(range(2500))
    assert (jobs[-1]["ClusterId"], jobs[-1]["Argv"], jobs[-1]["Environ"]) == (1, ["a b", "2499"], {"A": "1"})
    assert not list(Path(os.environ["ROOST_HOME"]).rglob("*.sock"))


def test_a_dry_run_shows_a_table_or_chosen_attributes(cli):
    write("job.sub", "executable = /bin/echo\narguments = $(n)\nrequest_memory = 2GB\nqueue 2\n")
    table = cli("submit", "n=7", "job.sub", "--dry-run").out
    assert "2 GB" in table and "echo 7" in table and "Would submit 2 jobs" in table
    chosen = cli("submit", "job.sub", "--dry-run", "--json", "--attrs", "ProcId,Missing")
    assert chosen.json == [{"ProcId": 0}, {"ProcId": 1}]


def test_a_fault_in_the_last_job_leaves_a_dry_run_silent(cli):
    write("job.sub", "executable = /bin/true\nqueue 3000\ninput = absent\nqueue\n")
    result = cli("submit", "job.sub", "--dry-run", "--json")
    assert (result.status, result.out) == (1, "")
    assert result.err.startswith("job.sub:3: ")


def test_a_description_can_come_from_a_pipe(tmp_path):
    command = [sys.executable, "-m", "roost", "submit", "-", "--dry-run", "--attrs", "Cmd"]
    done = subprocess.run(
        command, input=b"executable = /bin/true\r\nqueue", capture_output=True, cwd=tmp_path
    )
    assert done.stdout.split() == [b"Cmd", b"/bin/true"]


@slow
def test_a_wrong_file_queues_nothing(roost):
    write("job.sub", "executable = /bin/true\nhold = true\nqueue 3000\ninput = absent\nqueue\n")
    result = roost("submit", "job.sub", "--json")
    assert (result.status, result.out) == (1, "")
    assert result.err.startswith("job.sub:4: ")
    assert roost("q", "--json").json == []


@slow
def test_slips_are_warned_of_with_file_and_line(roost):
    write("job.sub", "executable = /bin/true\nrequest_memroy = 1GB\nqueue\n")
    result = roost("submit", "job.sub", "--json")
    assert result.json == {"cluster": 1, "count": 1}
    assert result.err.startswith("job.sub:2: ") and "request_memory" in result.err


@slow
@pytest.mark.parametrize(
    ("lines", "line", "miss"),
    [
        ("request_cpus = 2\nrequest_memory = 2TB\nqueue", 3, "2 TB"),
        ("request_cpus = $(n)\nrequest_memory = 1GB\nqueue n in (1, 2, 64)", 2, "64"),
        ('request_memory = 1GB\nrequirements = OpSys == "PLAN9"\nqueue', 3, "PLAN9"),
    ],
)
def test_a_request_that_no_machine_can_meet_is_queued_with_a_warning(roost, lines, line, miss):
    write("job.sub", f"executable = /bin/true\n{lines}\n")
    result = roost("submit", "job.sub")
    assert result.status == 0
    assert result.err.startswith(f"job.sub:{line}: no machine can meet")
    assert miss in result.err


@slow
@pytest.mark.parametrize(
    "lines",
    [
        "requirements = TARGET.FileSystemDomain == MY.FileSystemDomain && isString(Owner)",
        "request_disk = DiskUsage\nrequest_memory = ImageSize / 1024 + 64",
        "requirements = Memory * 1024 >= ImageSize && Disk >= DiskUsage",
        "should_transfer_files = NO",
    ],
)
def test_a_request_that_reads_what_the_pool_adds_runs_with_no_warning(roost, lines):
    write("job.sub", f"executable = /bin/true\nhold = true\n{lines}\nqueue\n")
    assert roost("submit", "job.sub").err == ""
    roost("release", "1")
    assert roost("wait", "1").status == 0


@slow
def test_a_busy_pool_is_no_cause_for_a_warning(roost):
    assert roost("run", "--cpus", "2", "--count", "3", "sleep", "600").err == ""
    assert roost("run", "--cpus", "2", "true").err == ""


@slow
def test_run_passes_arguments_exactly(roost):
    words = [
        "$(Process)",
        "$$(Name)",
        "$ENV(HOME)",
        "$HOME",
        "",
        " a  b ",
        "'",
        '"',
        "# x",
        "a\nb",
        "\udcff",
        "--",
        "\\",
    ]
    result = roost("run", "--wait", "--", "printf", "[%s]", *words)
    assert result[:2] == (0, "".join(f"[{word}]" for word in words))


@slow
def test_run_keeps_the_folder_and_environment(roost, monkeypatch, lab):
    folder = lab.folder / "a $(b) c"
    (folder / "bin").mkdir(parents=True)
    monkeypatch.chdir(folder)
    write("bin/mine", '#!/bin/sh\npwd; echo "$GREETING"; echo oops >&2\n')
    monkeypatch.setenv("PATH", f"bin:{os.environ['PATH']}")
    monkeypatch.setenv("GREETING", 'it\'s $(x) $$(Name)\n"two"')
    result = roost("run", "--wait", "mine")
    assert result.out == f"{folder}\n{os.environ['GREETING']}\n"
    assert result.err.endswith("oops\n")
    assert roost("logs", "1") == (0, result.out, "oops\n")


@slow
def test_run_options_reach_the_ad(roost):
    options = "--cpus 2 --memory 1.5GB --disk 1MB --gpus 0 --priority -4 --count 2 --hold --set max_retries=3"
    result = roost("run", *options.split(), "--name", "a $(b)", "--json", "true")
    assert result.json == {"cluster": 1, "count": 2}
    expected = {
        "RequestCpus": 2,
        "RequestMemory": 1536,
        "RequestDisk": 1024,
        "JobPrio": -4,
        "JobStatus": 5,
        "JobMaxRetries": 3,
        "JobBatchName": "a $(b)",
    }
    assert roost("q", "--json", "--attrs", ",".join(expected)).json == [expected, expected]


@slow
def test_copies_of_a_command_know_their_index(roost):
    assert roost("run", "--count", "3", "--wait", "sh", "-c", "echo $ROOST_INDEX").status == 0
    assert [roost("logs", f"1.{n}").out for n in range(3)] == ["0\n", "1\n", "2\n"]


@pytest.mark.parametrize(
    ("program", "advice"),
    [("no-such-tool", "on your PATH"), ("local.sh", "./local.sh"), ("echo hi", "sh -c")],
)
def test_a_command_that_is_not_found_is_refused(cli, program, advice):
    write("local.sh", "#!/bin/sh\n")
    result = cli("run", program)
    assert result.status == 1
    assert advice in result.err


@slow
def test_wait_exits_by_how_the_jobs_ended(roost):
    for command in (["true"], ["sh", "-c", "exit 3"], ["--hold", "true"], ["sleep", "600"]):
        roost("run", *command)
    assert roost("wait", "1") == (0, "1 job succeeded.\n", "")
    assert roost("wait", "1.0", "--timeout", "0").status == 0
    failed = roost("wait", "1", "2", "--json")
    assert (failed.status, failed.json["succeeded"], failed.json["failed"]) == (1, 1, 1)
    assert "2.0 failed" in failed.err and "roost why 2.0" in failed.err
    held = roost("wait", "3")
    assert held.status == 1 and "3.0 held" in held.err
    assert roost("wait", "4", "--timeout", "0.1").status == 124
    assert roost("wait", "4", "--timeout", "0").status == 124
    roost("rm", "4")
    removed = roost("wait", "4")
    assert removed.status == 1 and removed.err.startswith("4.0 removed by ")
    assert roost("run", "--wait", "false").status == 1


@slow
def test_a_terminal_gets_a_progress_bar(roost, terminal):
    write("job.sub", "executable = gate.sh\narguments = $(Process)\nqueue 2\n")
    write("gate.sh", "#!/bin/sh\nuntil [ $1 = 0 -o -e open ]; do sleep 0.05; done\n")
    screen = terminal("submit", "job.sub", "--wait")
    screen.shows("█+░+ 1/2")
    Path("open").touch()
    assert screen.finish() == 0
    assert screen.text.endswith("2 jobs succeeded.\n")


@slow
def test_ctrl_c_stops_the_wait_and_not_the_job(roost, terminal):
    screen = terminal("run", "--wait", "sh", "-c", "echo begun; sleep 600")
    screen.shows("begun")
    screen.type("\x03")
    assert screen.finish() == 130
    assert "roost rm 1" in screen.text and "Traceback" not in screen.text
    assert [job["JobStatus"] for job in roost("q", "--json").json] == [2]


@slow
def test_one_ctrl_c_stops_a_submit_that_is_still_reading(cli, terminal):
    write("list.sh", "#!/bin/sh\necho $$ > pid; mv pid begun\nexec sleep 600\n")
    write("job.sub", "executable = /bin/true\nqueue arguments from ./list.sh |\n")
    screen = terminal("submit", "job.sub")
    wait_until(Path("begun").exists)
    screen.process.send_signal(signal.SIGINT)
    assert (screen.finish(), screen.text) == (130, "")
    wait_until(lambda: is_gone(int(Path("begun").read_text())))


def test_a_deleted_folder_is_named_as_the_cause(cli, tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    assert cli("run", "true") == (1, "", "The current folder has been deleted. Change to another.\n")


def test_any_script_is_a_pbs_script_once_qsub_options_are_given(cli):
    write("plain.sh", "#!/bin/sh\necho\n")
    assert "roost run -- ./plain.sh" in cli("submit", "plain.sh", "--dry-run").err
    (job,) = cli("submit", "plain.sh", "--qsub", "-N a", "--qsub=-p 3", "--dry-run", "--json").json
    assert (job["JobBatchName"], job["JobPrio"]) == ("a", 3)

    write("bad.sh", "#!/bin/sh\n#PBS -l mem=x\necho\n")
    refused = cli("submit", "bad.sh", "--dry-run")
    assert refused.status == 1 and refused.err.startswith("bad.sh:2: ") and "roost run" not in refused.err
    assert cli("submit", "plain.sh", "--id", "--json").status == 2


def test_a_command_in_an_image_is_the_images_and_gets_none_of_our_environment(roost):
    assert roost("run", "--hold", "--image", "lab/tool:1.0", "--", "only-there", "x").status == 0
    (job,) = roost("q", "--json").json
    assert (job["DockerImage"], job["Cmd"], job["TransferExecutable"]) == (
        "lab/tool:1.0",
        "only-there",
        False,
    )
    assert job["Environment"] == "ROOST_INDEX=0"


def test_run_with_nowhere_to_write_its_output_says_so(roost, roost_home, monkeypatch):
    roost_home.mkdir(exist_ok=True)
    (roost_home / "output").touch()
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
    result = roost("run", "--", "/bin/true")
    assert result.status == 1
    assert "Change to a folder in which you can write." in result.err
