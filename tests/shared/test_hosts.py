"""Hosts join, leave, sleep and are turned away."""

import json
import re

import pytest

from tests.support.pools import wait_until
from tests.support.shared import CERTIFICATES, PYTHON, STATE

pytestmark = pytest.mark.slow

UNTIL_TOLD = "echo up; until test -e {0}; do sleep 0.05; done"


def on(node):
    return f'requirements = Machine == "{node}"\n'


def running(lab, who, node, signal):
    cluster = lab.submit(who, UNTIL_TOLD.format(signal), on(node))
    lab.rows_when("jobs", f"ClusterId == {cluster} && NumJobStarts == 1", who=who)
    return cluster


def ends_after_one_run(lab, who, cluster, signal):
    lab.sh(who, f"touch {signal}; roost wait {cluster} --timeout 100")
    return lab.rows("history", f"ClusterId == {cluster}", who)[0]["NumJobStarts"] == 1


def value(lab, node, name):
    return lab.sh(f"ana@{node}", f"roost config get {name}", status=None).strip()


@pytest.fixture
def outsider(lab):
    yield "node4"
    lab.stop("node4")
    lab.root("node4", f"rm -rf /etc/roost/tls /etc/roost/pool.conf {STATE}/log")


def test_any_host_lists_the_daemons_and_queues_of_all(lab):
    names = [row["Name"] for row in lab.rows("daemons", who="ana@node3")]
    assert names[:2] + names[-2:] == ["master@node1", "collector@node1", "master@node3", "startd@node3"]
    assert lab.call("ana@node2", "pool.queues()") == ["node2", "node1"]


def test_an_administrator_stops_starts_and_restarts_a_daemon_elsewhere(lab):
    startd = 'Name == "startd@node3"'
    lab.call("admin2@node1", 'pool.switch_daemon("startd@node3", False)')
    lab.rows_when("daemons", f'{startd} && State == "Off"')
    lab.rows_when("machines", "true", 2)
    lab.call("admin2@node1", 'pool.switch_daemon("startd@node3", True)')
    (before,) = lab.rows_when("daemons", f'{startd} && State == "Running"')
    lab.rows_when("machines", "true", 3)
    lab.call("admin2@node1", 'pool.restart_daemon("startd@node3")')
    lab.rows_when("daemons", f"{startd} && Pid != {before['Pid']} && Restarts == 0")


def test_a_setting_goes_to_one_host_or_all_and_a_host_that_was_down_catches_up(lab):
    lab.stop("node3")
    assert lab.set("Room", "1") == ["node3 is not answering."]
    assert lab.set("Room", "2", "node2") == []
    lab.start("node3")
    wait_until(lambda: value(lab, "node3", "Room") == "1")
    assert [value(lab, node, "Room") for node in ("node1", "node2")] == ["1", "2"]
    assert "not a whole number" in lab.call("root@node1", 'pool.configure("NUM_CPUS", "lots")', status=1)


def test_a_paused_machine_suspends_its_jobs_until_it_is_resumed(lab):
    cluster = running(lab, "ana@node1", "node3", "after-pause")
    lab.set("PAUSE", "true", "node3")
    lab.rows_when("jobs", f"ClusterId == {cluster} && JobStatus == 7")
    lab.set("PAUSE", None, "node3")
    assert ends_after_one_run(lab, "ana@node1", cluster, "after-pause")


def test_jobs_run_on_while_the_manager_is_down_and_a_submit_host_says_why_it_is_alone(lab):
    cluster = running(lab, "bob@node2", "node3", "after-manager")
    lab.stop("node1")
    try:
        assert "Cannot reach the collector at 10.77.0.1 (port 9618)" in lab.sh(
            "bob@node2", "roost status", status=1
        )
        lab.submit("bob@node2", "true", "hold = true")
        assert ends_after_one_run(lab, "bob@node2", cluster, "after-manager")
    finally:
        lab.start("node1")
    assert lab.run("bob@node2", "hostname", on("node1")) == "node1"


def test_a_host_that_wakes_with_a_new_address_carries_on(lab):
    there = running(lab, "ana@node1", "node2", "after-waking")
    lab.root("node2", "ip addr flush dev eth0; echo 127.0.1.1 node2 >/etc/hosts")
    lab.rows_when("machines", 'Name == "node2" && State == "Silent"')
    lab.root("node2", "ip addr add 10.77.0.102/24 dev eth0")
    assert lab.run("bob@node2", "hostname", on("node3")) == "node3"
    assert ends_after_one_run(lab, "ana@node1", there, "after-waking")
    lab.rows_when("daemons", 'Name == "master@node2" && Address == "10.77.0.102"')


def test_a_machine_whose_mount_is_gone_says_so_and_takes_only_jobs_that_bring_their_files(lab):
    lab.root("node3", "mkdir /data")
    lab.set("SHARED_MOUNTS", "/home, /data", "node3")
    lab.rows_when("machines", 'member("/data is not mounted.", Problems)')
    waiting = lab.submit("ana@node1", "true", on("node3"))
    assert lab.run("ana@node1", "hostname", f"{on('node3')}should_transfer_files = YES") == "node3"
    assert "/data is not mounted" in lab.sh("ana@node1", f"roost why {waiting}")
    lab.root("node3", "mount -t tmpfs data /data")
    lab.sh("ana@node1", f"roost wait {waiting} --timeout 100")

    lab.set("SHARED_MOUNTS", "/data", "node3")
    lab.set("SHARED_MOUNT_TYPE", "ramfs", "node3")
    lab.rows_when("machines", 'member("/data is not mounted.", Problems)')
    lab.root("node3", "mount -t ramfs data /data")
    assert lab.run("ana@node1", "hostname", on("node3")) == "node3"


@pytest.mark.parametrize(
    ("trusts_us", "theirs", "ours"),
    [
        (
            False,
            "its certificate is not from this pool's authority",
            "our certificate is not from its pool's",
        ),
        (True, "our certificate is not from its pool's", "its certificate is not from this pool's authority"),
    ],
)
def test_a_host_of_another_pool_is_turned_away_and_both_ends_say_why(lab, outsider, trusts_us, theirs, ours):
    lab.certify(outsider, "execute", authority=outsider)
    if trusts_us:
        lab.root(outsider, "cat >/etc/roost/tls/ca.pem", lab.root("node1", "cat /etc/roost/tls/ca.pem"))
    lab.start(outsider)
    wait_until(lambda: theirs in lab.log(outsider, "master"))
    wait_until(lambda: re.search(f"turned away 10.77.0.4: .*{ours}", lab.log("node1", "collector")))
    assert lab.rows("machines", 'Name == "node4"') == []


def test_a_caller_with_no_certificate_is_turned_away(lab):
    said = lab.sh("ana@node3", "sleep 5 | openssl s_client -connect 10.77.0.1:9619 -brief", status=None)
    assert "certificate required" in said
    wait_until(lambda: "turned away 10.77.0.3: it has no certificate" in lab.log("node1", "schedd"))


def test_a_look_at_whether_a_port_is_open_is_not_logged(lab):
    earlier = len(lab.log("node1", "collector"))
    lab.root("node3", "bash -c ': </dev/tcp/10.77.0.1/9618'")
    lab.root("node3", "bash -c 'echo some words >/dev/tcp/10.77.0.1/9618'")
    wait_until(lambda: "away 10.77.0.3: it does not speak the pool's TLS" in lab.log("node1", "collector"))
    assert "away 10.77.0.3: it did not finish" not in lab.log("node1", "collector")[earlier:]


def test_a_host_waits_for_approval_and_is_shut_out_when_its_certificate_is_revoked(lab, outsider):
    lab.set("APPROVED_HOSTS", "node1 node2 node3")
    lab.certify(outsider, "execute")
    lab.start(outsider)
    lab.rows_when("machines", 'State == "Unapproved"')
    waiting = lab.submit("ana@node1", "true", on(outsider))
    lab.run("ana@node1", "true")
    assert lab.rows("jobs", f"ClusterId == {waiting}")[0]["JobStatus"] == 1
    lab.set("APPROVED_HOSTS", None)
    lab.sh("ana@node1", f"roost wait {waiting} --timeout 100")
    lab.set("REVOKED_CERTIFICATES", lab.root("node1", f"{CERTIFICATES} forget {outsider}").strip())
    lab.rows_when("machines", 'Name == "node4" && State == "Silent"')
    wait_until(lambda: "has been revoked" in lab.log(outsider, "startd"))


def test_a_certificate_speaks_only_for_its_own_name_and_roles(lab, outsider):
    lab.certify(outsider, "execute")
    lab.root(outsider, "cat >/etc/roost/local.conf", "DAEMON_LIST = SCHEDD STARTD\nFULL_HOSTNAME = node3\n")
    lab.start(outsider)
    wait_until(lambda: "node3 is certified as node4" in lab.log(outsider, "startd"))
    wait_until(lambda: "does not have the submit role" in lab.log("node1", "collector"))
    assert lab.call("ana@node1", "pool.queues()") == ["node1", "node2"]


def test_a_host_that_is_certified_anew_while_it_runs_is_listed_with_its_new_roles(lab, outsider):
    lab.certify(outsider, "execute")
    lab.start(outsider)
    lab.rows_when("daemons", 'Name == "master@node4" && State == "Running" && size(Roles) == 1')
    lab.certify(outsider, "execute", "submit")
    lab.root(outsider, "echo 'DAEMON_LIST = STARTD' >>/etc/roost/local.conf")
    lab.root(outsider, f"kill -HUP $(cat {STATE}/run/master.pid)")
    lab.rows_when("daemons", 'Name == "master@node4" && member("submit", Roles)')


def test_a_certificate_that_will_soon_expire_is_renewed(lab, outsider):
    lab.certify(outsider, "execute")
    sign = "Certificates(Path('/etc/roost/tls')).sign('node4', ['execute'], open(0).read(), days=3)"
    program = f"from pathlib import Path; from roostd.certificates import Certificates; print({sign})"
    short_lived = lab.root(
        "node1", f'{PYTHON} -c "{program}"', lab.root(outsider, f"{CERTIFICATES} request roost")
    )
    lab.root(outsider, f"{CERTIFICATES} accept", short_lived)
    old = json.loads(lab.root(outsider, f"{CERTIFICATES} show"))
    lab.start(outsider)
    lab.rows_when("daemons", f'Name == "master@node4" && CertificateExpires > {old["expires"]} + 300 * 86400')
    lab.set("REVOKED_CERTIFICATES", old["serial"])
    assert lab.run("ana@node1", "hostname", on(outsider)) == outsider
