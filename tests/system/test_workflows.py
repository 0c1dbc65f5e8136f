"""Workflows of real jobs on a personal pool."""

import fcntl
import hashlib
import json
import shutil

import psutil
import pytest

from roost.folders import bundled
from tests.support.pools import is_gone, wait_until
from tests.support.web import Site
from tests.support.workflows import NODE, NOTE, chain, jobs

pytestmark = pytest.mark.slow


@pytest.fixture
def lab(lab):
    lab.write("note.sh", NOTE)
    lab.write("node.sub", NODE)
    lab.write("gated.sh", f"#!/bin/sh\necho $$ > $1.pid\n{lab.until()}\nexec ./note.sh 0 $1\n")
    lab.write("gated.sub", "executable = gated.sh\narguments = $(JOB)\nqueue\n")
    return lab


def roost(lab, *words, status=0):
    done = lab.roost(*words)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done.stdout + done.stderr * bool(status)


def listed(lab, *words):
    return json.loads(roost(lab, *words, "--json"))


def states(lab, workflow):
    return {row["DAGNodeName"]: row["State"] for row in listed(lab, "dag", "status", workflow)}


def ran(lab):
    return [line.split()[1] for line in lab.read("trace").splitlines()]


def pid_of(lab, name):
    return int(wait_until(lambda: lab.read(f"{name}.pid")))


def runners(lab):
    (schedd,) = lab.daemons()["schedd"]
    found = []
    for process in schedd.children(recursive=True):
        try:
            found += [process] * (process.cmdline()[-1:] == ["dagman"])
        except psutil.NoSuchProcess:
            continue
    return found


def test_the_sample_fails_and_then_runs_only_what_is_left(lab):
    shutil.copytree(bundled("sample_pool") / "jobs" / "pi", lab.folder, dirs_exist_ok=True)
    lab.write("broken", "")
    assert "Node throw3 failed 2 times" in roost(lab, "dag", "submit", "pi.dag", "--wait", status=1)
    assert "DONE throw4" in lab.read("pi.dag.rescue001")
    assert [row["DAGNodeName"] for row in listed(lab, "dag", "status", "pi.dag", "--failed")] == ["throw3"]
    (lab.folder / "broken").unlink()
    again = listed(lab, "dag", "submit", "pi.dag", "--wait")
    nodes = listed(lab, "history", "--constraint", f"DAGManJobId == {again['cluster']}")
    assert [(job["DAGNodeName"], job["JobBatchName"]) for job in nodes] == [
        (name, "pi.dag") for name in ("publish", "estimate", "throw3")
    ]
    assert again["done"] == 4 and lab.read("results/pi.txt").startswith("3.14")
    assert [(run["ClusterId"], run["State"]) for run in listed(lab, "dag", "status")] == [
        (again["cluster"], "Done")
    ]
    assert "Would run 7 nodes" in roost(lab, "dag", "submit", "pi.dag", "--dry-run")


def test_a_fault_is_refused_before_a_pool_is_even_started(lab):
    lab.write("x.dag", chain("AB") + "JOB C gone.sub\n")
    assert roost(lab, "dag", "submit", "x.dag", status=1).startswith("x.dag:4: there is no file gone.sub.")
    assert not lab.daemons()


def test_force_runs_all_again_and_a_retry_of_it_does_not(lab):
    lab.write("x.dag", chain("AB") + 'VARS B code="1"')
    roost(lab, "dag", "submit", "x.dag", "--wait", status=1)
    roost(lab, "dag", "submit", "x.dag", "--wait", "--force", status=1)
    lab.write("x.dag", chain("AB"))
    roost(lab, "dag", "retry", "x.dag", "--wait")
    assert ran(lab) == [*"ABABB"]
    assert "has run that file since" in roost(lab, "dag", "retry", 1, status=1)
    assert "nothing left" in roost(lab, "dag", "retry", "x.dag", status=1)


def test_a_subworkflow_that_a_node_writes_is_retried_through_its_parent_from_where_it_failed(lab):
    lab.write("draft", chain("XY") + 'VARS Y code="1"')
    lab.write(
        "x.dag",
        "JOB A {\nshell = cp draft in.dag\n}\nSUBDAG EXTERNAL U in.dag\n"
        + jobs("Z")
        + "PARENT A CHILD U\nPARENT U CHILD Z",
    )
    roost(lab, "dag", "submit", "x.dag", "--wait", status=1)
    lab.write("in.dag", chain("XY"))
    roost(lab, "dag", "retry", "in.dag", "--wait")
    assert ran(lab) == [*"XYYZ"]


def test_no_node_runs_twice_when_the_runner_and_the_daemons_are_killed(lab):
    names = [f"n{number}" for number in range(24)]
    gates = [
        f"JOB gate{at} gate.sub\nPARENT {names[at]} CHILD gate{at}\nPARENT gate{at} CHILD {names[at + 1]}\n"
        for at in (0, 8, 16)
    ]
    lab.write("gate.sh", "#!/bin/sh\necho $$ > $1.pid\nuntil [ -e $1 ]; do sleep 0.02; done\n")
    lab.write("gate.sub", "executable = gate.sh\narguments = $(JOB)\nqueue\n")
    lab.write("x.dag", chain(names) + "".join(gates))
    roost(lab, "dag", "submit", "x.dag")

    pid_of(lab, "gate0")
    (runner,) = runners(lab)
    runner.suspend()  # so that the gate's end is news to its next life
    lab.tell("gate0")
    wait_until(lambda: listed(lab, "history", "--constraint", 'DAGNodeName == "gate0"'))
    runner.kill()

    pid_of(lab, "gate8")
    lab.daemons()["schedd"][0].kill()
    lab.tell("gate8")

    pid_of(lab, "gate16")
    roost(lab, "down")
    lab.tell("gate16")
    roost(lab, "wait", 1)
    assert ran(lab) == names
    assert len(listed(lab, "history", "--constraint", "DAGManJobId == 1")) == 27


@pytest.mark.parametrize("verdict", ["0", "1"])
def test_a_runner_that_is_killed_in_the_middle_of_a_submit_makes_the_job_once(lab, verdict):
    """The filter holds the submit between the runner's record of it and its answer."""
    script = f"""#!/bin/sh
        grep -q DAGNodeName || exit 0
        test -e {lab.folder}/go && exit 0
        echo $$ > {lab.folder}/filter.pid; {lab.until()}; exit {verdict}
    """
    lab.configure(SUBMIT_FILTER=lab.write("filter.sh", script))
    lab.write("x.dag", jobs("A"))
    roost(lab, "dag", "submit", "x.dag")
    pid_of(lab, "filter")
    (runner,) = runners(lab)
    runner.suspend()
    lab.tell()
    wait_until(lambda: ran(lab) if verdict == "0" else is_gone(pid_of(lab, "filter")))
    runner.kill()
    roost(lab, "wait", 1)
    assert ran(lab) == ["A"]


def test_removing_a_workflow_ends_its_jobs_scripts_and_subworkflows_and_runs_its_final_node(lab):
    lab.write("inner.dag", "JOB I gated.sub")
    lab.write(
        "x.dag",
        jobs("A P")
        + "JOB B gated.sub\nSUBDAG EXTERNAL U inner.dag\n"
        + "SCRIPT PRE P gated.sh P\nPARENT A CHILD B U P\nFINAL F node.sub",
    )
    roost(lab, "dag", "submit", "x.dag")
    pids = [pid_of(lab, name) for name in "BIP"]
    assert "is running already, as workflow 1" in roost(lab, "dag", "submit", "x.dag", status=1)
    roost(lab, "rm", 1)
    wait_until(lambda: not listed(lab, "q"))
    assert all(map(is_gone, pids)) and ran(lab) == ["A", "F"]
    assert states(lab, 1) == {"A": "Done", "P": "Stopped", "B": "Stopped", "U": "Stopped", "F": "Done"}
    lab.tell()
    roost(lab, "dag", "submit", "x.dag", "--wait")
    assert sorted(ran(lab)) == [*"ABFFIPP"]


def test_a_workflow_that_was_removed_while_held_still_leaves_out_what_it_did(lab):
    lab.write("x.dag", jobs("A C") + "JOB B gated.sub\nPARENT A CHILD B\nPARENT B CHILD C")
    roost(lab, "dag", "submit", "x.dag")
    pid_of(lab, "B")
    roost(lab, "hold", 1)
    wait_until(lambda: not runners(lab))
    lab.tell()
    roost(lab, "wait", 3)
    roost(lab, "rm", 1)
    wait_until(lambda: not listed(lab, "q"))
    roost(lab, "dag", "submit", "x.dag", "--wait")
    assert ran(lab) == [*"ABC"]


def test_a_workflow_that_is_removed_while_its_runner_starts_runs_its_final_node(lab):
    lab.write("x.dag", "JOB A gated.sub\nFINAL F node.sub")
    roost(lab, "dag", "submit", "x.dag")
    pid_of(lab, "A")
    roost(lab, "hold", 1)
    wait_until(lambda: not runners(lab))
    with (lab.folder / "x.dag.roost.journal").open() as journal:
        fcntl.flock(journal, fcntl.LOCK_EX)  # the next runner gets no further than this
        roost(lab, "release", 1)
        (runner,) = wait_until(lambda: runners(lab))
        wait_until(lambda: journal.name in [file.path for file in runner.open_files()])
        roost(lab, "rm", 1)
    wait_until(lambda: not listed(lab, "q"))
    assert states(lab, 1) == {"A": "Stopped", "F": "Done"}


def test_the_runner_itself_refuses_a_file_that_is_running(lab):
    lab.write("x.dag", "JOB A gated.sub")
    (lab.folder / "link").symlink_to(".")
    roost(lab, "dag", "submit", "x.dag")
    pid_of(lab, "A")
    assert "running already, as workflow 1" in roost(lab, "dag", "submit", "link/x.dag", "--wait", status=1)
    lab.tell()
    roost(lab, "wait", 1)
    assert ran(lab) == ["A"]


def test_a_filter_that_refuses_a_node_and_every_edit_fails_only_that_node(lab):
    lab.configure(SUBMIT_FILTER=lab.write("filter.sh", "#!/bin/sh\n! grep -q -e barred -e DAG_Nodes"))
    lab.write("x.dag", jobs("fine barred"))
    assert "Node barred failed: its job was refused" in roost(lab, "dag", "submit", "x.dag", "-w", status=1)
    assert [(run["DAG_NodesDone"], run["DAG_NodesFailed"]) for run in listed(lab, "dag", "status")] == [
        (1, 1)
    ]


def test_a_running_workflow_takes_a_new_limit(lab):
    lab.write("x.dag", "JOB A gated.sub\nJOB B node.sub")
    roost(lab, "dag", "submit", "x.dag", "--maxjobs", 1)
    wait_until(lambda: states(lab, 1) == {"A": "Running", "B": "Ready"})
    roost(lab, "edit", 1, "DAGMan_MaxJobs", 2)
    wait_until(lambda: ran(lab) == ["B"])


def test_nodes_have_the_submitters_environment_whatever_its_python_would_import(lab, monkeypatch):
    lab.write("asyncio.py", "raise SystemExit('not the runner\\'s')")
    lab.write("it's $(x).dag", "JOB A {\nshell = echo $COLOUR $PYTHONPATH > seen\ngetenv = true\n}")
    monkeypatch.setenv("COLOUR", "teal")
    monkeypatch.setenv("PYTHONPATH", "/nowhere")
    done = lab.roost("dag", "submit", lab.folder / "it's $(x).dag", "--wait", "--usedagdir", cwd="/")
    assert (done.returncode, lab.read("seen")) == (0, "teal /nowhere\n"), done.stderr


def test_data_nodes_retry_a_server_that_fails_and_refuse_a_wrong_checksum(lab, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    checksum = f"CHECKSUM sha256:{hashlib.sha256(b'reads').hexdigest()}"
    with Site() as site:
        site.files, site.faults = {"/get": b"reads", "/bad": b"noise"}, {"/get": [503]}
        lines = (
            f"DATA get {site.url}/$(JOB) file://{lab.folder}/reads {checksum}",
            f"DATA put reads {site.url}/copy\nPARENT get CHILD put",
            f"DATA bad {site.url}/bad noise {checksum} RETRIES 0",
        )
        lab.write("x.dag", "\n".join(lines))
        roost(lab, "dag", "submit", "x.dag", "--wait", status=1)
    assert states(lab, 1) == {"get": "Done", "put": "Done", "bad": "Failed"}
    assert site.files["/copy"] == b"reads" and not (lab.folder / "noise").exists()
    assert "checksum" in lab.read("bad.transfer.err")


def test_a_file_that_is_here_is_never_taken_for_its_namesake_elsewhere(lab):
    lab.write("a/x.dag", "JOB A none NOOP\nSCRIPT PRE A /bin/false")
    roost(lab, "dag", "submit", "a/x.dag", "--usedagdir", "--wait", status=1)
    assert states(lab, "x.dag") == {"A": "Failed"}
    assert "No workflow has run ./x.dag" in roost(lab, "dag", "status", "./x.dag", status=1)
    lab.write("x.dag", jobs("B"))
    assert "No workflow has run x.dag" in roost(lab, "dag", "retry", "x.dag", status=1)
    (lab.folder / "link").symlink_to("a")
    assert states(lab, "link/x.dag") == {"A": "Failed"}

    lab.write("a/x.dag", "JBO A none")
    assert "Did you mean JOB?" in roost(lab, "dag", "retry", 1, status=1)
    (lab.folder / "a/x.dag").unlink()
    assert "is gone or empty" in roost(lab, "dag", "retry", 1, status=1)


def test_what_a_run_without_a_rescue_file_has_done_is_told_before_the_next(lab):
    lab.write("x.dag", jobs("A C") + "JOB B gated.sub\nPARENT A CHILD B\nPARENT B CHILD C")
    roost(lab, "dag", "submit", "x.dag")
    pid_of(lab, "B")
    roost(lab, "hold", 1)
    wait_until(lambda: not runners(lab))
    roost(lab, "rm", 1)
    wait_until(lambda: not listed(lab, "q", "--constraint", "ClusterId == 1"))
    told = "By x.dag.roost.journal, 1 node is done. B was in the queue, and is left out too if it succeeded."
    plan = roost(lab, "dag", "submit", "x.dag", "--dry-run")
    assert "Would run at most 2 nodes" in plan and told in plan
    assert "Would run 3 nodes" in roost(lab, "dag", "submit", "x.dag", "--dry-run", "--force")
    assert told in roost(lab, "dag", "submit", "x.dag")


def test_a_script_that_a_node_spoils_fails_with_the_cause_and_points_to_the_workflows_log(lab):
    lab.write("after.sh", "#!/bin/sh\n")
    lab.write("spoilt", "#!/bin/sh\r\n")
    lab.write("x.dag", f"JOB A {{\nshell = cp spoilt {lab.folder}/after.sh\n}}\nSCRIPT POST A after.sh")
    said = roost(lab, "dag", "submit", "x.dag", "--wait", status=1)
    assert "its POST script could not start: after.sh has Windows (CRLF) line ends" in said
    assert "`roost logs 1` shows the workflow's log" in said


def test_a_failed_data_node_says_why(lab):
    lab.write("x.dag", "DATA put note.sh gone/copy")
    assert "there is no folder" in roost(lab, "dag", "submit", "x.dag", "--wait", status=1)
    assert "there is no folder" in listed(lab, "dag", "status", 1)[0]["Detail"]


def test_a_suspended_workflow_says_so_and_is_not_asked_to_retry(lab):
    lab.write("x.dag", "JOB A gated.sub")
    roost(lab, "dag", "submit", "x.dag")
    wait_until(lambda: states(lab, 1) == {"A": "Running"})
    pid_of(lab, "A")
    roost(lab, "suspend", 1, 2)
    wait_until(lambda: listed(lab, "dag", "status")[0]["State"] == "Suspended")
    wait_until(lambda: states(lab, 1) == {"A": "Suspended"})
    assert "`roost continue 1`" in roost(lab, "dag", "retry", 1, status=1)
    assert not listed(lab, "q", "--constraint", "DAG_RetriesAsked > 0")
    roost(lab, "continue", 1, 2)


def test_a_node_that_is_held_deep_in_subworkflows_is_among_the_troubles(lab):
    lab.write("x.dag", "SUBDAG EXTERNAL U middle.dag")
    lab.write("middle.dag", "SUBDAG EXTERNAL V inner.dag")
    lab.write("inner.dag", "JOB I {\nexecutable = note.sh\nhold = true\n}")
    roost(lab, "dag", "submit", "x.dag")
    (row,) = wait_until(lambda: listed(lab, "dag", "status", 1, "--failed"))
    assert (row["DAGNodeName"], row["State"], row["Job"]) == ("U", "Held", "2.0")
    assert row["Detail"].startswith("its node I, job 4.0, is held")


def test_a_workflow_that_is_being_removed_is_not_to_be_removed_again(lab):
    lab.write("x.dag", "JOB A gated.sub\nFINAL F gated.sub")
    roost(lab, "dag", "submit", "x.dag")
    pid_of(lab, "A")
    roost(lab, "rm", 1)
    pid_of(lab, "F")
    said = roost(lab, "dag", "submit", "x.dag", status=1)
    assert "is still ending" in said and "roost rm" not in said
    lab.tell()
