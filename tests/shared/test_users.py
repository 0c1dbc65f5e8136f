"""Jobs in a shared pool run as their owners, and reach only what their owners may."""

import json

import pytest

from tests.support.pools import wait_until
from tests.support.shared import STATE

pytestmark = pytest.mark.slow

SANDBOX = "should_transfer_files = YES\n"


def on(node):
    return f'requirements = Machine == "{node}"\n'


def job(lab, who, cluster):
    (ad,) = json.loads(lab.sh(who, f"roost q {cluster} --json"))
    return ad


def test_jobs_from_two_submit_hosts_run_as_their_owners_on_every_host(lab):
    for who, user in (("ana@node1", "2001 ana /home/ana"), ("bob@node2", "2002 bob /home/bob")):
        for node in ("node1", "node2", "node3"):
            assert lab.run(who, "echo `id -u` `id -Gn` $HOME `hostname`", on(node)) == f"{user} {node}"
    assert lab.root("node1", "stat -c %U /home/ana/1.out /home/bob/1.out").split() == ["ana", "bob"]


def test_only_what_must_change_user_keeps_root(lab):
    listing = lab.root("node1", "ps -eo user=,args= | awk '$4 == \"roostd\" { print $5, $1 }'")
    users = dict(line.split() for line in listing.splitlines())
    expected = {
        "master": "root",
        "schedd": "root",
        "startd": "root",
        "collector": "roost",
        "negotiator": "roost",
    }
    assert {name: users[name] for name in expected} == expected
    ports = "ss -Hltn | awk '{ print $4 }' | sed 's/.*://' | sort -u"
    assert [lab.root(node, ports).split() for node in ("node1", "node3")] == [["22", "9618", "9619"], ["22"]]


def test_roots_jobs_are_refused(lab):
    assert "no jobs of root" in lab.sh("root@node1", "roost run -- true", status=1)


def test_files_are_used_in_place_on_the_shared_home_and_transferred_from_elsewhere(lab):
    assert lab.run("ana@node2", "pwd", on("node3"), "work") == "/home/ana/work"
    lab.sh("ana@node2", "mkdir /tmp/ana; echo 21 >/tmp/ana/in")
    commands = f"{on('node3')}transfer_input_files = in\nlog = events"
    assert lab.run("ana@node2", "expr `cat in` + 21 >made; pwd", commands, "/tmp/ana").startswith(STATE)
    assert lab.sh("ana@node2", "cd /tmp/ana; cat made; stat -c %U made events").split() == [
        "42",
        "ana",
        "ana",
    ]
    assert lab.sh("ana@node2", "grep -o '^00[0-9]' /tmp/ana/events").split() == ["000", "001", "005"]


def test_one_user_cannot_act_on_or_read_anothers_job(lab):
    cluster = lab.submit("ana@node1", "echo secret; exec sleep 1000", SANDBOX)
    wait_until(lambda: "secret" in lab.sh("ana@node1", f"roost logs {cluster}"))
    verbs = ("hold", "rm", "vacate", "suspend", "logs")
    for command in (
        *(f"{verb} {cluster}" for verb in verbs),
        f"edit {cluster} X 1",
        f"shell {cluster} -- id",
    ):
        assert "ana's, and you are bob" in lab.sh("bob@node1", f"roost {command}", status=1), command
    assert "already" not in lab.sh("bob@node1", f"roost hold {cluster}", status=1)
    assert "already" not in lab.sh("bob@node1", "roost rm --constraint true", status=None)
    assert job(lab, "bob@node1", cluster)["JobStatus"] == 2
    lab.sh("admin2@node1", f"roost rm {cluster}")


@pytest.mark.parametrize(
    ("commands", "script"),
    [
        (f"{SANDBOX}transfer_input_files = link", "cat link"),
        ("input = link", "cat"),
        (f"{SANDBOX}transfer_output_files = made", "ln -s /etc/shadow made"),
        (f'{SANDBOX}transfer_output_remaps = "made = /etc/made"', "touch made"),
        (f"{SANDBOX}output = link", "echo overwritten"),
        (f"{SANDBOX}stream_output = true\noutput = link", "echo overwritten"),
    ],
)
def test_a_jobs_paths_and_links_reach_only_what_its_owner_may(lab, commands, script):
    lab.root("node1", "echo private >/home/ana/diary; chmod 666 /home/ana/diary")
    lab.sh("bob@node1", "ln -sf /home/ana/diary link")
    cluster = lab.submit("bob@node1", script, f"skip_filechecks = true\n{commands}")
    lab.sh("bob@node1", f"roost wait {cluster} --timeout 100", status=1)
    assert "Permission denied" in job(lab, "bob@node1", cluster)["HoldReason"]
    assert "private" not in lab.sh("bob@node1", f"roost logs {cluster}; roost rm {cluster}", status=None)
    assert lab.root("node1", "cat /home/ana/diary; ls /etc/made 2>&- || :") == "private\n"


def test_output_and_the_event_log_are_opened_with_the_owners_rights(lab):
    lab.sh("bob@node1", "ln -sf /etc/motd.roost events")
    cluster = lab.submit("bob@node1", "true", "skip_filechecks = true\nlog = events")
    lab.sh("bob@node1", f"roost wait {cluster} --timeout 100; ln -sf /etc/shadow {cluster}.out")
    assert "Permission denied" in lab.sh("bob@node1", f"roost logs {cluster}", status=1)
    lab.root("node1", "test ! -e /etc/motd.roost")
    for private in ("/etc/roost/tls/host.key", "/etc/roost/tls/ca.key", f"{STATE}/spool/queue.db"):
        assert "Permission denied" in lab.sh("bob@node1", f"cat {private}", status=1)


def test_an_evicted_jobs_files_wait_in_the_spool_closed_to_users(lab):
    script = "test -e state && exec cat state; echo saved >state; echo up; exec sleep 1000"
    cluster = lab.submit("ana@node2", script, f"{SANDBOX}when_to_transfer_output = ON_EXIT_OR_EVICT")
    wait_until(lambda: "up" in lab.sh("ana@node2", f"roost logs {cluster}"))
    lab.sh("ana@node2", f"roost hold {cluster}")
    (image,) = wait_until(
        lambda: lab.root("node2", f"find {STATE}/spool/images -mindepth 3 -type f ! -name '*.part'").split()
    )
    assert "Permission denied" in lab.sh("bob@node2", f"cat {image}", status=1)
    lab.sh("ana@node2", f"roost release {cluster}; roost wait {cluster} --timeout 100")
    assert lab.sh("ana@node2", f"cat {cluster}.out").split() == ["up", "saved"]


def test_a_job_that_kills_its_starter_leaves_nothing_and_harms_nobody_else(lab):
    init_listed = 'echo 1 `cut -d" " -f22 /proc/1/stat` >$TMPDIR/../processes'
    mischief = f"ln -s /home/ana $TMPDIR; {init_listed}; kill -9 $PPID"
    script = f"test -e again && exit; touch again; sleep 999 & {mischief}"
    lab.root("node1", "touch /home/ana/kept")
    lab.run("bob@node1", f"{script}; wait", on("node3"))
    lab.root(
        "node3", f"test -e /home/ana/kept; ! pgrep -f 'sleep 99[9]'; ! ls -d {STATE}/execute/startd/*/*.0"
    )


def test_a_user_whose_uid_differs_on_a_host_never_runs_there(lab):
    for node, uid in (("node1", 3001), ("node2", 3002), ("node3", 3001)):
        lab.root(node, f"useradd -l -M -d /tmp -u {uid} -U cleo")
    assert lab.run("cleo@node1", "id -u; hostname", 'rank = Machine == "node2"').split()[0] == "3001"
    (machine,) = lab.rows_when("machines", "Problems isnt undefined")
    assert machine["Problems"] == [
        "It runs no jobs of cleo: cleo has uid 3002, and uid 3001 on the submit host."
    ]
    assert lab.run("ana@node1", "hostname", on("node2")) == "node2"


def test_deny_wins_over_allow_for_users_and_for_hosts(lab):
    lab.set("DENY_WRITE", "bob")
    lab.set("DENY_READ", "ana/node3")
    try:
        assert "DENY_WRITE" in lab.sh("bob@node2", "roost run -- true", status=1)
        assert "DENY_READ" in lab.sh("ana@node3", "roost status", status=1)
        assert "node3" in lab.sh("ana@node2", "roost status")
    finally:
        lab.set("DENY_WRITE", None)
        lab.set("DENY_READ", None)


def test_only_an_administrator_steers_and_a_machines_owner_only_opens_and_closes_it(lab):
    lab.set("ALLOW_OWNER", "ana/node2", "node2")
    for who, call, refusal in [
        ("ana@node1", 'configure("START", "false")', "CONFIG access"),
        ("ana@node2", 'configure("START", "false", "node2")', "CONFIG access"),
        ("ana@node2", 'configure("DRAIN", "true", "node3")', "OWNER access"),
        ("ana@node1", 'restart_daemon("startd@node2")', "ADMINISTRATOR access"),
        ("ana@node1", 'daemon_log("schedd@node1")', "ADMINISTRATOR access"),
        ("admin2@node2", 'restart_daemon("startd@node1")', "ADMINISTRATOR access"),
        ("root@node2", 'configure("START", "false")', "CONFIG access"),
        ("root@node3", 'restart_daemon("startd@node1")', "not a submit host"),
    ]:
        assert refusal in lab.call(who, f"pool.{call}", status=1), (who, call)
    lab.call("ana@node2", 'pool.configure("DRAIN", "true", "node2")')
    lab.rows_when("machines", 'State == "Drained" && Name == "node2"')
    lab.call("ana@node2", 'pool.configure("DRAIN", None, "node2")')
    assert "started as process" in lab.call("admin2@node1", 'pool.daemon_log("startd@node3")')[0]


def test_an_execute_host_shows_the_queue_and_takes_no_orders(lab):
    cluster = lab.submit("ana@node1", "true", "hold = true")
    assert job(lab, "ana@node3", cluster)["Owner"] == "ana"
    for command in (f"rm {cluster}", "run -- true", f"logs {cluster}"):
        assert "submit host" in lab.sh("ana@node3", f"roost {command}", status=1)
    lab.sh("ana@node1", f"roost rm {cluster}")
