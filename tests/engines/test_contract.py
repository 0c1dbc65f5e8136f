"""What holds of every engine, with real daemons, on the host and over SSH."""

import json
import shlex

import pytest

from tests.support.pools import wait_until

pytestmark = pytest.mark.slow

RUNNING, REMOVED, COMPLETED, HELD, SUSPENDED = 2, 3, 4, 5, 7
HOSTILE = """a'b"c $(touch pwned) `touch pwned`; \\ *"""


@pytest.fixture(params=["builtin", "builtin+ssh", "htcondor", "htcondor+ssh", "htcondor25"])
def site(request, site_of):
    return site_of(request.param)


def test_a_sweep_runs_and_is_found_in_the_history_with_its_output(site):
    site.write("data", "shared\n")
    cluster = site.submit(
        'echo "$1 $(cat data)"; echo oops >&2; echo $1 >made.$2; exit $2',
        "arguments = $(word) $(Process)\ntransfer_input_files = data\nshould_transfer_files = YES",
        "queue word in (ash, elm)",
    )
    jobs = site.finish(cluster, status=1)

    assert [(job["JobStatus"], job["ExitCode"], job["Owner"]) for job in jobs] == [
        (COMPLETED, code, site.user) for code in (0, 1)
    ]
    assert (site.read("out.0"), site.read("made.1")) == ("ash shared\n", "elm\n")
    assert site.roost("logs", f"{cluster}.1") == "elm shared\n"
    assert "oops" in site.roost("why", f"{cluster}.1")
    assert site.json("q", cluster) == []


def test_listings_are_whole_ordered_and_narrowed(site):
    cluster = site.submit(
        "true", 'hold = true\n+Tree = "$(word)"\n+Twice = 2 * ProcId', "queue word in a b c"
    )
    whole = site.json("q", cluster)
    assert [(job["ProcId"], job["JobStatus"], job["Tree"]) for job in whole] == [
        (number, HELD, word) for number, word in enumerate("abc")
    ]
    assert site.json("q", cluster, "--constraint", "Twice > 1", "--attrs", "procid,Tree") == [
        {"ProcId": 1, "Tree": "b"},
        {"ProcId": 2, "Tree": "c"},
    ]
    assert {slot["OpSys"] for slot in site.json("status")} == {"LINUX"}
    kinds = {daemon["Name"].partition("@")[0] for daemon in site.json("daemon", "list")}
    assert kinds >= {"master", "collector", "negotiator", "schedd", "startd"}


def test_actions_say_what_really_happened_to_each_job(site):
    cluster = site.submit("true", "requirements = false", "queue 3")
    assert site.json("hold", f"{cluster}.0")["done"] == 1
    refused = site.roost("release", f"{cluster}.0", f"{cluster}.1", f"{cluster}.9", status=1)
    assert all(
        words in refused for words in ("Released 1 job", f"{cluster}.1 is not held", f"no job {cluster}.9")
    )
    site.roost("prio", f"{cluster}.1", 7)
    site.roost("edit", f"{cluster}.1", "Note", '"it\'s $HOME"')
    site.jobs_when(cluster, 'JobPrio == 7 && Note == "it\'s $HOME"')
    assert "no job 99999" in site.roost("prio", 99999, 1, status=1)
    assert site.json("rm", cluster)["done"] == 3
    assert [job["JobStatus"] for job in site.finish(cluster, status=1)] == [REMOVED] * 3


def test_a_running_job_is_read_suspended_continued_and_vacated(site):
    cluster = site.submit(f"echo begun; {site.gate}", "should_transfer_files = YES")
    wait_until(lambda: site.run("logs", cluster).stdout == "begun\n")
    site.roost("suspend", cluster)
    site.jobs_when(cluster, f"JobStatus == {SUSPENDED}")
    site.roost("continue", cluster)
    site.jobs_when(cluster, f"JobStatus == {RUNNING}")
    site.roost("vacate", cluster)
    site.jobs_when(cluster, "NumShadowStarts == 2")
    site.open_gate()
    assert site.finish(cluster)[0]["ExitCode"] == 0


def test_a_job_goes_on_from_its_own_checkpoint_after_a_vacate(site):
    script = f"""
        [ -e state ] || {{ echo from the top >>{site.on_host}/starts; echo saved >state; exit 85; }}
        cat state; {site.gate}
    """
    commands = "checkpoint_exit_code = 85\ntransfer_checkpoint_files = state\nshould_transfer_files = YES"
    cluster = site.submit(script, commands)
    wait_until(lambda: "saved" in site.run("logs", cluster).stdout)
    site.roost("vacate", cluster)
    site.jobs_when(cluster, "NumShadowStarts == 2")
    site.open_gate()
    site.finish(cluster)
    assert site.visitor.on_host(f"cat {site.on_host}/starts") == "from the top\n"


def test_why_names_the_request_that_no_machine_meets(site):
    cluster = site.submit("true", "request_memory = 900TB")
    assert "memory" in site.roost("why", cluster).splitlines()[0]


def test_a_bad_file_queues_nothing_and_names_its_line(site):
    site.write("bad.sub", "executable = /bin/true\nrequest_memory = lots and lots\nqueue\n")
    assert "bad.sub:2" in site.roost("submit", "bad.sub", status=1)
    assert site.json("q", "--constraint", 'Cmd == "/bin/true"') == []


def test_users_text_reaches_the_job_and_the_queue_as_text(site):
    cluster = json.loads(site.roost("run", "--json", "--name", HOSTILE, "--", "printf", "%s|", HOSTILE, ""))[
        "cluster"
    ]
    site.roost("wait", cluster, "--timeout", 100)
    assert site.roost("logs", cluster) == f"{HOSTILE}||"
    assert site.json("history", cluster)[0]["JobBatchName"] == HOSTILE
    assert site.json("q", "--constraint", 'Owner == "\'; touch pwned; $(touch pwned)"') == []
    site.run("hold", "$(touch pwned)")
    assert site.visitor.on_host("find . /pwned -name pwned 2>&- || :") == ""


def test_a_setting_is_stored_read_and_taken_back(site):
    site.roost("config", "set", "MAX_JOBS_RUNNING", "77")
    wait_until(lambda: site.run("config", "get", "MAX_JOBS_RUNNING").stdout == "77\n")
    site.roost("config", "unset", "MAX_JOBS_RUNNING")
    wait_until(lambda: site.run("config", "get", "MAX_JOBS_RUNNING").stdout != "77\n")


def test_a_users_priority_factor_is_set(site):
    site.roost("userprio", "setfactor", site.user, 1234)
    assert [user["PriorityFactor"] for user in site.json("userprio", site.user)] == [1234]


def test_a_drained_machine_takes_no_job_until_it_is_resumed(site):
    (machine,) = {slot["Machine"] for slot in site.json("status")}
    site.roost("node", "drain", machine)
    try:
        wait_until(lambda: {slot["State"] for slot in site.json("status")} == {"Drained"})
        cluster = site.submit("true")
        assert "drain" in site.roost("why", cluster)
    finally:
        site.roost("node", "resume", machine)
    site.finish(cluster)


def test_a_daemon_is_stopped_started_and_restarted_and_its_log_read(site):
    def negotiator():
        daemons = site.json("daemon", "list")
        return next(each for each in daemons if each["Name"].startswith("negotiator"))

    name = negotiator()["Name"]
    site.roost("daemon", "stop", name)
    try:
        wait_until(lambda: negotiator()["State"] != "Running")
    finally:
        site.roost("daemon", "start", name)
    began = wait_until(lambda: negotiator().get("DaemonStartTime"))
    site.roost("daemon", "reconfigure")
    assert site.roost("daemon", "log", name)
    site.finish(site.submit("sleep 1"))
    others = {each["Name"]: each["DaemonStartTime"] for each in site.json("daemon", "list")}
    site.roost("daemon", "restart", name)
    others[name] = wait_until(lambda: (now := negotiator().get("DaemonStartTime") or 0) > began and now)
    assert {each["Name"]: each["DaemonStartTime"] for each in site.json("daemon", "list")} == others


@pytest.mark.parametrize("way", ["builtin+ssh", "htcondor"])
def test_pbs_scripts_run_as_they_were_submitted_and_wait_for_each_other(site_of, way):
    site = site_of(way)
    site.write("data", "shared\n")
    says = f"""cd "$PBS_O_WORKDIR"; echo "$PBS_JOBID $(cat data) $WORD" {shlex.quote(HOSTILE)}"""
    site.write("a.pbs", f"#!/bin/sh\r\n#PBS -N fit -h -j oe -t 3-4 -v WORD=elm\r\n{says}\r\n")
    first = int(site.roost("submit", "a.pbs", "--id"))
    site.write("a.pbs", "#!/bin/sh\n#PBS -N next -l mem=50mb\necho changed >&2")
    submits = [
        site.run("submit", "a.pbs", "--id", "--qsub", f"-W depend={kind}:{first}[].roost {more}")
        for kind, more in (("afterok", "-J 1-2%1"), ("afternotok", ""))
    ]
    assert [each.stderr for each in submits] == ["", ""]
    met, unmet = (int(each.stdout) for each in submits)
    assert f"needs job {first} to succeed first" in site.roost("why", met)
    assert "no job 9999" in site.roost("submit", "a.pbs", "--qsub", "-W depend=afterok:9999", status=1)

    site.roost("release", first)
    ends = [job["CompletionDate"] for job in site.finish(first)]
    assert min(job["JobStartDate"] for job in site.finish(met)) >= max(ends)
    assert site.read(f"fit.o{first}-4") == f"{first}[4].roost shared elm {HOSTILE}\n"
    assert site.read(f"next.e{met}.2") == "changed\n"
    (removed,) = site.finish(unmet, status=1)
    assert f"can never be met, because job {first} succeeded" in removed["RemoveReason"]
    wait_until(lambda: site.json("q") == [])


def test_on_htcondor_a_job_can_be_freed_of_its_dependencies_and_goes_with_its_gate(site_of):
    site = site_of("htcondor")
    site.write("a.pbs", "#PBS -l walltime=1\nexec sleep 1000")
    held = site.json("submit", "a.pbs", "--qsub", "-h")["cluster"]
    after = ("submit", "a.pbs", "--qsub", f"-W depend=afterany:{held}")
    freed, orphaned = (site.json(*after)["cluster"] for _ in range(2))
    assert "only be set to undefined" in site.roost("edit", freed, "JobDependencies", '"afterok:1"', status=1)
    site.roost("edit", freed, "JobDependencies", "undefined")
    site.roost("rm", "--constraint", f'JobBatchName == "gate of {orphaned}"')

    wait_until(lambda: [job["ClusterId"] for job in site.json("q")] == [held])
    assert site.finish(orphaned, status=1)[0]["NumJobStarts"] == 0
    assert "IsOverWalltime" in site.finish(freed, status=1)[0]["RemoveReason"]


def test_the_submit_filters_words_cross_ssh(site_of):
    site = site_of("builtin+ssh")
    site.roost("config", "set", "SUBMIT_FILTER", "sh -c 'echo Welcome. >&2'")
    try:
        wait_until(lambda: "filter says: Welcome." in site.run("run", "--hold", "--", "true").stderr)
    finally:
        site.roost("config", "unset", "SUBMIT_FILTER")
        wait_until(lambda: "Welcome." not in site.run("run", "--hold", "--", "true").stderr)
