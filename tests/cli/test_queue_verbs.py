"""Listing jobs, acting on them and asking about them, on real pools."""

import getpass
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from rich.cells import cell_len

from tests.support.pools import wait_until

pytestmark = pytest.mark.slow


def column(roost, name, *words):
    return [job.get(name) for job in roost("q", *words, "--json").json]


def ids(rows):
    return [(row["ClusterId"], row["ProcId"]) for row in rows]


def test_empty_listings_are_empty_arrays_or_say_what_to_do(roost):
    assert (
        roost("q", "--json").out == roost("history", "--json").out == roost("q", "7", "--json").out == "[]\n"
    )
    assert "roost run" in roost("q").out
    assert "No job has finished" in roost("history").out


def test_a_long_queue_is_listed_whole_and_in_id_order(roost):
    for count in [2] * 9 + [5000]:
        roost("run", "--hold", "--count", count, "--output", os.devnull, "--error", os.devnull, "true")
    roost("prio", "10.7", "9")
    expected = [(cluster, proc) for cluster in range(1, 11) for proc in range(5000 if cluster == 10 else 2)]
    assert ids(roost("q", "--json", "--attrs", "ClusterId", "--attrs", "ProcId").json) == expected
    assert ids(roost("q", "10.3", "2", "--json").json) == [(2, 0), (2, 1), (10, 3)]
    assert ids(roost("q", "--constraint", "JobPrio > 0", "--json").json) == [(10, 7)]
    assert ids(roost("q", "--limit", "1", getpass.getuser(), "--json").json) == [(1, 0)]
    table = roost("q").out.splitlines()
    assert (len(table), table[-1]) == (len(expected) + 3, "5,018 jobs: 5,018 held")
    assert roost("q", "--batch", "10").out.splitlines()[1].split()[2:] == [
        "true",
        "-",
        "-",
        "5,000",
        *"---",
        "5,000",
    ]

    command = [sys.executable, "-m", "roost", "q", "--long"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_values_keep_their_types_in_each_format(roost):
    roost(
        "run",
        "--hold",
        "--set",
        '+Note="hi"',
        "--set",
        "+Sum=ProcId + 1",
        "--set",
        '+Far=real("INF")',
        "true",
    )
    roost("edit", "1", "Huge", "1e999")
    job = json.loads(roost("q", "--json").out, parse_constant=pytest.fail)[0]
    assert (job["Note"], job["Sum"], job["JobStatus"]) == ("hi", "/Expr(ProcId + 1)/", 5)
    assert {'Note = "hi"', "Sum = ProcId + 1"} <= set(roost("q", "--long").out.splitlines())
    assert roost("q", "--attrs", "note,Absent").out.split() == ["note", "Absent", "hi", "undefined"]


def test_a_bad_constraint_prints_only_an_error(roost):
    for verb in ("q", "history", "status", "rm"):
        result = roost(verb, "--constraint", "Owner ==", "--json")
        assert (result.status, result.out) == (1, "")
        assert "Owner ==" in result.err


def test_a_constraint_that_selects_nothing_has_its_unknown_name_pointed_out(roost):
    roost("run", "--hold", "--set", "+Trial=3", "true")
    assert "Did you mean `JobStatus`?" in roost("q", "-c", "JobStatsu == 5").err
    assert 'double quotes: "mia"' in roost("rm", "-c", "Owner == mia").err
    assert roost("q", "-c", "Trial == 3").err == roost("q", "-c", "jobstatus == 1").err == ""


def test_escapes_in_names_stay_text(roost):
    roost("run", "--hold", "--name", "\x1b[2J\udcff", "echo", "\x1b]0;x\x07")
    assert column(roost, "JobBatchName") == ["\x1b[2J\udcff"]
    for words in (["q"], ["q", "--long"], ["q", "--batch"], ["q", "--attrs", "JobBatchName"]):
        text = roost(*words).out
        assert "\\x1b[2J\\xff" in text and "\x1b" not in text


def test_each_row_says_why_the_job_waits_and_fits_the_terminal(roost, terminal):
    roost("run", "--memory", "2TB", "echo", "x" * 200)
    assert "2 TB" in roost("q").out
    screen = terminal("q", columns=80)
    assert screen.finish() == 0
    assert "2 TB" in screen.text and max(map(len, screen.text.splitlines())) <= 80


def test_history_is_newest_first(roost):
    roost("run", "--wait", "true")
    roost("run", "--wait", "sh", "-c", "exit 3")
    assert [job["ExitCode"] for job in roost("history", "--json").json] == [3, 0]
    assert ids(roost("history", "--limit", "1", "--json").json) == [(2, 0)]
    assert roost("history").out.splitlines()[-1] == "2 jobs: 1 failed, 1 completed"


def test_status_shows_what_is_free_and_what_runs(roost):
    roost("run", "--memory", "1GB", "sleep", "600")
    wait_until(lambda: "Claimed/Busy" in roost("status").out)
    _, whole, carved, _, totals = roost("status").out.splitlines()
    assert "1/2 free" in whole and "3 GB free" in whole
    assert f"1.0 {getpass.getuser()}" in carved
    assert totals == "1 machine, 2 cores: 1 free, 1 in use"
    assert [slot["SlotType"] for slot in roost("status", "--json").json].count("Partitionable") == 1


def test_jobs_are_selected_by_id_owner_batch_constraint_or_all(roost):
    waiting = ["run", "--requirements", "false", "--count", "2"]
    roost(*waiting, "--name", 'a "b"\\', "true")
    roost(*waiting, "true")
    for words, held in [
        (["1.1", "2"], [1, 5, 5, 5]),
        ([getpass.getuser()], [5, 5, 5, 5]),
        (["--batch", 'a "b"\\'], [5, 5, 1, 1]),
        (["--batch", "true"], [1, 1, 5, 5]),
        (["--constraint", "ProcId == 0"], [5, 1, 5, 1]),
        (["--batch", "true", "--constraint", "false || ProcId == 1"], [1, 1, 1, 5]),
    ]:
        assert roost("hold", *words, "--json").json == {"done": held.count(5), "skipped": 0, "problems": []}
        assert column(roost, "JobStatus") == held
        assert roost("release", "--all").status == 0
    assert roost("rm", "--all") == (0, "Removed 4 jobs.\n", "")
    assert roost("rm", "--all").status == 0


def test_a_pbs_id_names_its_cluster_and_a_near_miss_names_nothing(roost):
    roost("run", "--hold", "--count", "2", "true")
    for name in ("1.roost", "1[]", "1[].roost"):
        assert column(roost, "ProcId", name) == [0, 1]
    assert "is held" in roost("why", "1.roost").out
    for name, advice in (("1.o", "is not a job ID"), ("1[7].roost", "PbsArrayIndex == 7")):
        refused = roost("rm", name)
        assert refused.status == 2 and advice in refused.err
    assert roost("rm", "1.roost") == (0, "Removed 2 jobs.\n", "")


def test_an_action_that_changes_nothing_fails_and_says_why(roost):
    roost("run", "--hold", "true")
    assert roost("hold", "1") == (1, "", "Nothing was changed: 1 job is held already.\n")
    assert roost("rm", "--batch", "other") == (1, "", "Nothing was changed: no job in the queue matches.\n")
    partly = roost("rm", "1", "99")
    assert (partly.status, partly.out) == (1, "Removed 1 job.\n") and "99" in partly.err


@pytest.mark.parametrize("exists", [False, True])
def test_an_unknown_job_is_named(roost, exists):
    if exists:
        roost("run", "--hold", "true")
    verbs = [
        "hold",
        "release",
        "rm",
        "suspend",
        "continue",
        "vacate",
        "wait",
        "why",
        "logs",
        "fetch",
        "shell",
    ]
    for words in [*([verb, "1.9"] for verb in verbs), ["prio", "1.9", "1"], ["edit", "1.9", "A", "1"]]:
        result = roost(*words)
        assert (result.status, result.out) == (1, ""), words
        assert "1.9" in result.err


def test_a_running_job_is_suspended_continued_and_vacated(roost):
    roost("run", "sleep", "600")
    wait_until(lambda: column(roost, "JobStatus") == [2])
    for verb, status in (("suspend", 7), ("continue", 2)):
        assert roost(verb, "1.0").status == 0
        wait_until(lambda status=status: column(roost, "JobStatus") == [status])
    assert roost("vacate", "1").status == 0
    wait_until(lambda: column(roost, "NumJobStarts") == [2])
    roost("hold", "1", "--reason", "wrong data")
    wait_until(lambda: f"put on hold by {getpass.getuser()}: wrong data" in roost("q").out)
    roost("release", "1")
    roost("hold", "1")
    assert roost("q").out.splitlines()[1].endswith(f"put on hold by {getpass.getuser()}")


def test_edit_does_not_name_a_value_that_the_filter_overruled(roost, pytestconfig):
    roost("run", "--hold", "true")
    roost("config", "set", "SUBMIT_FILTER", str(pytestconfig.rootpath / "sample_pool/filters/limits.py"))
    edited = roost("edit", "1", "AllowedExecuteDuration", "999999")
    assert edited.out == "Set AllowedExecuteDuration for 1 job.\n" and "at most 24 hours" in edited.err


def test_prio_and_edit_set_attributes(roost):
    roost("run", "--hold", "true")
    assert roost("prio", "1", "-5").status == 0
    assert roost("edit", "1.0", "request_memory", "2GB").out == "Set RequestMemory = 2048 for 1 job.\n"
    assert roost("edit", "--all", "Note", '"two words"').status == 0
    assert roost("q", "--json", "-a", "JobPrio,RequestMemory,Note").json == [
        {"JobPrio": -5, "RequestMemory": 2048, "Note": "two words"}
    ]
    assert roost("edit", "1", "Note", "1 +").status == roost("edit", "1", "Owner", '"mia"').status == 1


def test_why_explains_an_idle_job_and_a_failed_one(roost):
    roost("run", "--memory", "2TB", "true")
    roost("run", "--wait", "sh", "-c", "echo 'no such \033[1mfile' >&2; exit 3")
    assert "2 TB" in roost("why", "1").out
    assert "2 TB" in roost("why", "1.0", "--json").json["headline"]
    failed = roost("why", "2").out
    assert "3" in failed.splitlines()[0] and "no such" in failed and "\x1b" not in failed
    assert roost("why", "2", "--fix").status == 1


@pytest.mark.parametrize("name", ["far" * 100, "遠" * 100])
def test_a_long_clause_keeps_the_table_of_why_in_line_in_a_pipe(roost, name):
    roost("run", "--requirements", f'Machine == "{name}"', "true")
    table = roost("why", "1").out.partition("\n\n")[2].splitlines()
    assert any(name[:60] in line for line in table)
    assert len(set(map(cell_len, table))) == 1


def test_why_fix_raises_the_memory_request_and_releases(roost):
    hungry = "import os, time\nhoard = b'x' * (80 << 20)\nwhile not os.path.exists('end'): time.sleep(0.05)"
    assert roost("run", "--memory", "30MB", "--wait", sys.executable, "-c", hungry).status == 1
    assert "roost why 1.0 --fix" in roost("why", "1.0").out
    assert roost("--readonly", "why", "1.0", "--fix").status == 1
    assert roost("why", "1.0", "--fix").status == 0
    assert column(roost, "RequestMemory")[0] > 30 and column(roost, "JobStatus") != [5]


def test_logs_gives_a_pipe_exact_bytes_and_a_terminal_text(roost, terminal):
    data = b"\x1b]0;title\x07\xff\n" + b"".join(b"line %d\n" % n for n in range(300_000))
    Path("data").write_bytes(data)
    roost("run", "--wait", "--json", "sh", "-c", "cat data; printf 'a\\nb' >&2")
    assert roost("logs", "1.0") == (0, data.decode(errors="surrogateescape"), "a\nb")
    assert roost("logs", "1.0", "--stderr") == (0, "a\nb", "")
    assert roost("logs", "1.0", "-n", "1") == (0, "line 299999\n", "b")
    assert roost("logs", "1.0", "-n", "0") == (0, "", "")
    assert roost("logs", "1.0", "-n", "20000").out.encode() == b"".join(data.splitlines(True)[-20000:])
    screen = terminal("logs", "1.0")
    screen.shows("line 0")
    assert screen.text.startswith("\\x1b]0;title\\x07\\xff\nline 0")


def test_logs_follows_a_job_from_the_queue_to_its_end(roost, terminal):
    roost(
        "run",
        "--requirements",
        "false",
        "sh",
        "-c",
        "echo one; until [ -e end ]; do sleep 0.05; done; echo two",
    )
    assert "has not run" in roost("logs", "1").err
    screen = terminal("logs", "-f", "1")
    roost("edit", "1", "Requirements", "true")
    screen.shows("one")
    Path("end").touch()
    assert (screen.finish(), screen.text) == (0, "one\ntwo\n")


def test_logs_says_when_a_job_keeps_no_output(roost):
    Path("job.sub").write_text("executable = /bin/echo\nqueue\n")
    roost("submit", "job.sub", "--wait")
    assert "output = job.out" in roost("logs", "1").err


def test_a_local_pool_has_nothing_to_fetch(roost):
    roost("run", "--wait", "true")
    assert roost("fetch", "1", "--json")[:2] == (0, "[]\n")


def test_shell_enters_a_running_jobs_sandbox(roost, lab, terminal):
    roost(
        "run", "--set", "should_transfer_files=YES", "sh", "-c", "echo inside > mark; echo ready; sleep 600"
    )
    wait_until(lambda: "ready" in roost("logs", "1").out)
    done = lab.roost("shell", "1", "--", "sh", "-c", "cat mark; exit 7")
    assert (done.returncode, done.stdout) == (7, "inside\n")
    screen = terminal("shell", "1.0")
    screen.type("cat mark; exit\n")
    assert screen.finish() == 0 and "inside" in screen.text
