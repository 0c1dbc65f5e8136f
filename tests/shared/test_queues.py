"""Several submit hosts, and a laptop, in one pool."""

import json
import re

import pytest

from roost.pools.catalog import open_pool
from tests.support.console import open_console
from tests.support.hosts import HOST_ROOST, Visitor
from tests.support.pools import wait_until

pytestmark = pytest.mark.slow

HELD = "hold = true"


def listed(lab, who, words):
    rows = json.loads(lab.sh(who, f"roost {words} --json --attrs ClusterId,ScheddName"))
    return [f"{row['ClusterId']}@{row['ScheddName']}" for row in rows]


@pytest.fixture(scope="module")
def laptop(lab, tmp_path_factory):
    """Its user has an account on every host, and a key that opens it."""
    visitor = Visitor(lab.hosts, tmp_path_factory.mktemp("laptop"))
    uid = visitor.on_host("id -u").strip()
    for node in ("node2", "node3"):
        lab.root(node, f"useradd -l -M -N -u {uid} -s /bin/bash -p '*' {visitor.user}")
        lab.root(node, f"ln -s {HOST_ROOST} /usr/local/bin")
    return visitor


def test_every_verb_reaches_a_job_in_another_queue(lab):
    here = lab.submit("ana@node1", "echo near", HELD)
    there = f"{lab.submit('ana@node2', 'echo far; exit 3', HELD, folder='far')}@node2"
    assert listed(lab, "ana@node1", "q") == [f"{here}@node1"]
    assert listed(lab, "ana@node3", "q --global") == [f"{here}@node1", there]
    assert listed(lab, "ana@node1", f"q {there} {here} {here}@NODE1") == [f"{here}@node1", there]
    one = there.replace("@", ".0@")
    assert one in lab.sh("ana@node1", "roost q --global ana")
    assert f"roost release {one}" in lab.sh("ana@node1", f"roost why {there}")
    assert "ana's" in lab.sh("bob@node1", f"roost rm {there}", status=1)

    lab.sh("ana@node1", f"roost prio {there} 7")
    assert [row["JobPrio"] for node in "12" for row in lab.rows("jobs", who=f"ana@node{node}")] == [0, 7]
    assert "Released 2 jobs" in lab.sh("ana@node1", f"roost release {here} {one}")
    waited = lab.sh("ana@node1", f"roost wait {here} {here}@node1 {there} --timeout 100", status=1)
    assert "1 succeeded, 1 failed" in waited and f"{one} failed" in waited
    assert lab.sh("ana@node1", f"roost logs {there}") == "far\n"
    assert sorted(listed(lab, "ana@node1", "history --global")) == sorted([f"{here}@node1", there])
    assert "No queue on node9" in lab.sh("ana@node1", "roost q 1@node9", status=1)


def test_a_queue_that_is_down_is_named_and_the_others_are_listed(lab):
    here = lab.submit("ana@node1", "true", HELD)
    lab.sh("root@node1", "roost daemon stop schedd@node2")
    lab.rows_when("daemons", 'Name == "schedd@node2" && State == "Off"')
    shown = lab.sh("ana@node1", "roost q --global", status=1)
    assert f"{here}.0" in shown and "The queue on node2 is left out: its schedd is switched off." in shown
    partly = lab.sh("ana@node1", f"roost rm {here} 1@node2", status=1)
    assert "Removed 1 job" in partly and "node2: " in partly
    lab.sh("root@node1", "roost daemon start schedd@node2")
    wait_until(lambda: "left out" not in lab.sh("ana@node1", "roost q --global", status=None))


def test_a_laptop_uploads_its_inputs_and_gets_the_results(laptop):
    laptop.write("in.txt", "abc\n")
    laptop.write(
        "job.sub",
        "shell = tr a-z A-Z <in.txt >result.$(Cluster); id -un\ntransfer_input_files = in.txt\n"
        'should_transfer_files = YES\noutput = out.$(Cluster)\nrequirements = Machine == "node3"\nqueue\n',
    )
    waited = json.loads(laptop.roost("submit", "job.sub", "--wait", "--json").stdout)["cluster"]
    assert (laptop.folder / f"result.{waited}").read_text() == "ABC\n"
    assert (laptop.folder / f"out.{waited}").read_text() == f"{laptop.user}\n"

    left = json.loads(laptop.roost("submit", "job.sub", "--json").stdout)["cluster"]
    laptop.on_host(f"{HOST_ROOST} wait {left} --timeout 100")
    laptop.roost("fetch", f"{left}@node1", pool=f"ssh://{laptop.user}@node1")
    assert (laptop.folder / f"result.{left}").read_text() == "ABC\n"


def test_a_laptop_reaches_more_queues_than_sshd_allows_sessions(lab, laptop):
    port = lab.hosts.another_sshd("node1", "MaxSessions 1")
    there = f"{lab.submit('bob@node2', 'true', HELD)}.0@node2"
    laptop.configure("HostKeyAlias node1")
    assert there in laptop.roost("q", "--global", pool=f"{laptop.address}:{port}").stdout
    laptop.configure()


def test_a_shell_follows_a_job_to_the_host_that_runs_it(lab, laptop):
    who = f"{laptop.user}@node2"
    cluster = lab.submit(who, "sleep 600", 'requirements = Machine == "node3"\nenvironment = "WORD=hello"')
    lab.rows_when("jobs", f"ClusterId == {cluster} && NumJobStarts == 1", who=who)
    command = ("sh", "-c", 'echo "$WORD $1 $(hostname)"; exit 4', "sh", "it's $(me)")
    done = laptop.roost("--ssh-config", laptop.config, "shell", f"{cluster}@node2", "--", *command, status=4)
    assert done.stdout == "hello it's $(me) node3\n"
    laptop.roost("rm", f"{cluster}@node2")


async def test_the_console_shows_every_queue_and_names_one_that_goes_down(lab, laptop):
    who = laptop.user
    near = lab.submit(f"{who}@node1", "true", f"{HELD}\nbatch_name = near")
    text = 'shell = sleep 600\nbatch_name = far\nrequirements = Machine == "node3"\nqueue 2'
    laptop.tunnel()
    async with open_pool(laptop.address, laptop.config) as pool, open_console(pool, (120, 36)) as console:
        await console.press("2")
        await console.shows("near")
        far = json.loads(lab.sh(f"{who}@node2", "roost submit - --json 2>&-", text))["cluster"]
        await console.shows(f"▸ {far}@node2")
        await console.type(":machines node3\n")
        await console.shows(re.compile(rf"{far}\.1@node2 +far"))
        await console.type(f":queue {far}.1@node2\n")
        await console.selects(f"└ {far}.1@node2")
        await console.press("x")
        await console.shows("Remove 1 job?")
        await console.type("y5")
        await console.shows(re.compile(rf"{far}\.1@node2 .*removed"))

        lab.sh("root@node1", "roost daemon stop schedd@node2")
        await console.press("2")
        await console.shows("Left out, as its queue is down: node2", f"{near}.0")
        await console.press("1")
        await console.shows("node2's queue is down")
        await console.press("2")
        lab.sh("root@node1", "roost daemon start schedd@node2")
        await console.shows(f"{far}@node2")
        await console.hides("Left out")
