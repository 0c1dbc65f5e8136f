"""The same DAG files, run by Roost's runner and by real DAGMan."""

import hashlib

import pytest

from roost.folders import bundled
from tests.support.pools import wait_until

pytestmark = pytest.mark.slow
DATA = "some data\n"
FILES = {
    # It notes its arguments, and exits with the first unless things have been fixed.
    "note.sh": '#!/bin/sh\necho "$*" >> trace\ntest -e fixed || exit $1\n',
    "node.sub": """
        executable = note.sh
        universe = local
        x = own
        y = own
        arguments = $(code:0) $(JOB) try$(RETRY) $(x) $(y) $(z:) $(DAG_PARENT_NAMES)
        queue
    """,
    "main.dag": f"""
        VARS ALL_NODES z="all"
        JOB first node.sub
        VARS first x="early" z="of-$(JOB)" +Colour="\\"teal\\""
        VARS first APPEND y="late"
        PRIORITY first 5
        SCRIPT PRE first note.sh 0 pre $job $RETRY $MAX_RETRIES x$JOB
        SCRIPT POST first note.sh 0 post $NODE $RETURN $PRE_SCRIPT_RETURN $JOB_COUNT $SUCCESS $EXIT_CODES
        JOB flaky node.sub
        VARS flaky code="3"
        RETRY flaky 1
        JOB after node.sub
        PARENT flaky CHILD after
        JOB fatal node.sub
        VARS fatal code="9"
        RETRY fatal 3 UNLESS-EXIT 9
        JOB forgiven node.sub
        VARS forgiven code="5"
        SCRIPT POST forgiven note.sh 0 post $JOB $RETURN $PRE_SCRIPT_RETURN
        JOB unready node.sub
        SCRIPT PRE unready note.sh 4 pre $JOB
        SCRIPT POST unready note.sh 0 post $JOB
        JOB skipped node.sub
        SCRIPT PRE skipped note.sh 7 pre $JOB
        PRE_SKIP skipped 7
        JOB nothing absent.sub NOOP
        JOB before node.sub DONE
        JOB inline {{
            executable = note.sh
            arguments = 0 $(JOB) $(z)
            should_transfer_files = NO
        }}
        SPLICE part part.dag DIR sub
        PARENT first CHILD part
        SUBDAG EXTERNAL inner inner.dag DIR sub
        DATA copy data sub/copy CHECKSUM sha256:{hashlib.sha256(DATA.encode()).hexdigest()}
        FINAL last node.sub
        VARS last code="6"
        SCRIPT PRE last note.sh 0 pre $JOB $DAG_STATUS $FAILED_COUNT
        INCLUDE more.dag
    """,
    "more.dag": "\ufeffNODE more node.sub\r\nCATEGORY more one\r\nMAXJOBS one 1\r\nPARENT before CHILD more",
    "sub/part.dag": "JOB a node.sub",
    "sub/inner.dag": "JOB b node.sub",
    "data": DATA,
}


def story_of(site):
    """All that a user can see of a run that fails, and of its retry."""
    site.visitor.on_host(f"mkdir {site.on_host}/sub")
    for name, text in {**FILES, "sub/note.sh": FILES["note.sh"], "sub/node.sub": FILES["node.sub"]}.items():
        site.write(name, text)
    story = {"told": site.roost("dag", "submit", "main.dag", "--wait", status=1).count("Node ")}
    (run,) = (run for run in site.json("dag", "status") if run["Path"] == f"{site.on_host}/main.dag")
    story["counts"] = [run[f"DAG_Nodes{each}"] for each in ("Total", "Done", "Failed", "Futile")]
    nodes = site.json("dag", "status", "main.dag")
    story["nodes"] = {node["DAGNodeName"]: (node["State"], node["Retries"]) for node in nodes}
    story["why"] = [
        node["Detail"].replace(node.get("Job", "?"), "N") for node in nodes if node["State"] == "Failed"
    ]
    (rescue,) = site.folder.glob("main.dag*.rescue001")
    story["rescue"] = sorted(line for line in rescue.read_text().splitlines() if line.startswith("DONE"))
    (job,) = site.json("history", nodes[0]["Job"])
    story["job"] = [job[name] for name in ("DAGNodeName", "JobBatchName", "JobPrio", "Colour")]
    assert job["DAGManJobId"] == run["ClusterId"]
    story["first run"] = sorted((site.read("trace") + site.read("sub/trace")).splitlines())
    story["copy"] = site.read("sub/copy")
    (site.folder / "trace").unlink()
    site.write("fixed", "")
    site.roost("dag", "retry", "main.dag", "--wait")
    story["retry"] = sorted(site.read("trace").splitlines())
    story["at last"] = {node["State"] for node in site.json("dag", "status", "main.dag")}
    story["then"] = [
        node["DAGNodeName"] for node in site.json("dag", "submit", "main.dag", "--dry-run") if node["Done"]
    ]
    return story


def test_both_engines_do_the_same_with_the_same_files(site_of):
    ours, dagmans = story_of(site_of("builtin")), story_of(site_of("htcondor"))
    assert ours == dagmans
    assert ours["counts"] == [15, 10, 4, 1] and ours["copy"] == DATA and ours["at last"] == {"Done"}
    assert ours["then"] == ["before"]
    assert "0 first try0 own late of-first" in ours["first run"]
    assert {line.split()[1] for line in ours["retry"]} == {
        "flaky",
        "after",
        "fatal",
        "unready",
        "last",
        "pre",
        "post",
    }


def test_the_sample_runs_under_dagman(site_of):
    site = site_of("htcondor")
    for file in (bundled("sample_pool") / "jobs" / "pi").iterdir():
        if file.suffix in (".dag", ".sub", ".sh", ".py"):
            site.write(file.name, file.read_text())
    site.roost("dag", "submit", "pi.dag", "--wait")
    assert site.read("results/pi.txt").startswith("3.1")


@pytest.mark.parametrize("way", ["builtin", "htcondor"])
def test_an_abort_ends_the_workflow_with_its_code(site_of, way):
    site = site_of(way)
    site.write("x.dag", "JOB A none NOOP\nSCRIPT PRE A /bin/false\nABORT-DAG-ON A 1 RETURN 7")
    assert "was aborted" in site.roost("dag", "submit", "x.dag", "--wait", status=1)
    assert [run["ExitCode"] for run in site.json("dag", "status") if run["Iwd"] == site.on_host] == [7]


@pytest.mark.parametrize("way", ["builtin", "htcondor"])
@pytest.mark.parametrize(
    ("again", "ran"), [("submit x.dag", "CF"), ("retry x.dag", "CF"), ("submit x.dag --force", "ABCF")]
)
def test_a_workflow_removed_while_held_runs_no_final_node_and_the_next_run_does_the_rest(
    site_of, way, again, ran
):
    site = site_of(way)
    site.write("note.sh", "#!/bin/sh\nuntil [ -e $1.go ]; do sleep 0.05; done\nprintf $1 >> trace\n")
    site.write("node.sub", "universe = local\nexecutable = note.sh\narguments = $(JOB)\nqueue\n")
    site.write(
        "x.dag", "".join(f"JOB {name} node.sub\n" for name in "ABC") + "PARENT A CHILD B C\nFINAL F node.sub"
    )
    site.write("A.go", "")
    site.write("F.go", "")
    cluster = site.json("dag", "submit", "x.dag")["cluster"]
    wait_until(lambda: [node["State"] for node in site.json("dag", "status", cluster)].count("Running") == 2)
    site.roost("hold", cluster)
    wait_until(lambda: not site.visitor.on_host(f"pgrep -u {site.user} -f '[d]agman' || true").strip())
    site.write("B.go", "")
    site.roost("wait", site.json("dag", "status", cluster)[1]["Job"])
    site.roost("rm", cluster)
    wait_until(lambda: not site.json("q"))
    assert site.read("trace") == "AB" and not list(site.folder.glob("*.rescue*"))
    (site.folder / "trace").unlink()
    site.write("C.go", "")
    site.roost("dag", *again.split(), "--wait")
    assert "".join(sorted(site.read("trace"))) == ran


def test_htcondors_refusal_to_suspend_a_running_workflow_is_given_its_true_cause(site_of):
    site = site_of("htcondor")
    site.write("node.sub", "executable = /bin/true\nhold = true\nqueue\n")
    site.write("x.dag", "JOB A node.sub\n")
    cluster = site.json("dag", "submit", "x.dag")["cluster"]
    wait_until(lambda: site.json("q", "--constraint", f"DAGManJobId == {cluster}"))
    said = site.roost("suspend", cluster, status=1)
    assert "runs on the submit host" in said and "not running" not in said


@pytest.mark.parametrize("way", ["builtin+ssh", "htcondor+ssh"])
def test_a_folder_that_the_host_lacks_is_uploaded_on_request(site_of, way):
    site = site_of(way)
    site.write("data", DATA)
    site.write("x.dag", "DATA copy data copy")
    assert "Add --upload" in site.roost("dag", "submit", "x.dag", status=1)
    cluster = site.json("dag", "submit", "x.dag", "--upload", "--wait")["cluster"]
    assert site.read("copy") == DATA
    assert [node["State"] for node in site.json("dag", "status", cluster)] == ["Done"]
    assert site.json("dag", "status", "./x.dag") == site.json("dag", "status", cluster)


@pytest.mark.parametrize("way", ["builtin+ssh", "htcondor+ssh"])
def test_a_second_upload_goes_on_from_the_first_and_is_the_files_last_run(site_of, way):
    site = site_of(way)
    site.write("x.dag", "JOB A none NOOP\nSCRIPT PRE A /bin/mkdir made\nDATA B data made/\nPARENT A CHILD B")
    site.roost("dag", "submit", "x.dag", "--upload", "--wait", status=1)
    site.write("data", DATA)
    assert site.json("dag", "submit", "x.dag", "--upload", "--wait")["done"] == 1
    assert site.read("made/data") == DATA
    assert [node["State"] for node in site.json("dag", "status", "x.dag")] == ["Done", "Done"]
