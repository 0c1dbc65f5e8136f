"""A standby manager on real hosts. `tests/daemons/test_election.py` holds the takeover to its 30 s."""

import json
import re

import pytest

from tests.support.audit import UNTIL_TOLD, Audit
from tests.support.installing import verified
from tests.support.pools import wait_until
from tests.support.standby import ROLES, hosts_for_a_standby

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

HURRIED = {"MANAGER_TIMEOUT": 5, "REPLICATION_INTERVAL": 1, "CONDOR_ADMIN": "root"}

# As a master asks, when its certificate is getting old.
RENEW = """/opt/roost/current/bin/python -c '
import asyncio, pathlib, sys
from roostd.errors import RoostError
from roostd.layout import Layout
from roostd.settings import Settings
from roostd.shell.network import Network
from roostd.wire.link import Link
async def main():
    layout = Layout(pathlib.Path("/etc/roost"), pathlib.Path("/var/lib/roost"))
    streams = await Network(layout, Settings.load(layout)).dial_collector()
    print(await Link(*streams, "the collector").greet().call("renew_certificate"))
try: asyncio.run(main())
except RoostError as error: sys.exit(str(error))
'"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    with hosts_for_a_standby(tmp_path_factory.mktemp("standby")) as pool:
        assert verified(pool.install(**HURRIED)) == ["node3"]
        yield pool


@pytest.fixture
def pool(installed):
    installed.wait_until_whole()
    return installed


def run_a_job(audit, who):
    batch = audit.submit(who)
    wait_until(batch.ended, 120)


def start_a_long_job(audit):
    batch = audit.submit("ana@node3", work=UNTIL_TOLD)
    wait_until(batch.runs, 120)
    return batch


def finish(audit, long_job):
    long_job.tell()
    audit.check()
    assert long_job.runs() == [(0, 1, "node3")]


def findings(pool, node):
    return [each for each in pool.listing(node, "doctor --no-ssh") if each["Layer"] == "managers"]


def test_the_listings_and_the_doctor_say_who_leads(pool):
    def shows(pattern, *words):
        wait_until(lambda: re.search(pattern, pool.admin.roost("--pool", "lab", *words).stdout), 120)

    shows(r"node1 +Up +manager +leads.*\nnode2 +Up +\S+ +in step", "node", "list")
    shows(r"negotiator@node1 +Running +leads.*\nnegotiator@node2 +Running +in step", "daemon", "list", "neg*")
    wait_until(lambda: [each["Level"] for each in findings(pool, "node3")] == ["ok"], 120)
    assert pool.admin.pending() == []
    assert pool.root("node2", "ls /etc/roost/tls").split() == ["ca.pem", "host.key", "host.pem"]
    assert "node3" in pool.admin.roost("--pool", "lab-standby", "status").stdout


def test_the_saved_name_shows_the_pool_by_its_standby_but_never_another_queue(pool):
    def roost(*words, status=0):
        return pool.admin.roost("--pool", "lab", *words, status=status)

    usual, names = pool.admin.config.read_text(), pool.admin.folder / "roost" / "pools.toml"
    as_installed = names.read_text()
    pool.admin.roost("pools", "remove", "lab")
    pool.admin.roost("pools", "add", "lab", "ssh://root@node1")  # as if the manager had a queue
    pool.admin.config.write_text(f"Host node1\nPort 9\n{usual}")
    try:
        for words in (["status"], ["node", "list"], ["daemon", "list"], ["userprio"]):
            done = roost(*words, "--json")
            assert isinstance(json.loads(done.stdout), list)
            assert "Cannot reach node1" in done.stderr and "Going on with lab-standby." in done.stderr
        for words in (["q"], ["rm", "1"], ["daemon", "stop", "schedd"]):
            said = roost(*words, status=1).stderr
            assert "`--pool lab-standby` reaches" in said and "Going on" not in said
        found = json.loads(roost("doctor", "--json", status=1).stdout)
        levels = {each["Layer"]: each["Level"] for each in reversed(found)}
        assert levels["ssh"] == "failed" and "daemons" in levels
        assert not {"network", "system"} & {each["Layer"] for each in found if each["Level"] == "ok"}
    finally:
        pool.admin.config.write_text(usual)
        names.write_text(as_installed)


def test_the_standby_stands_in_for_a_host_that_vanishes_and_hands_back_all_that_changed(pool):
    audit = Audit(pool)
    long_job = start_a_long_job(audit)
    wait_until(lambda: pool.priorities("node1").get("ana", {}).get("WeightedAccumulatedUsage"), 120)
    used = pool.priorities("node1")["ana"]["WeightedAccumulatedUsage"]
    pool.sh("root@node1", "roost config set BEFORE 1; roost config set DROPPED 1")
    pool.sh("root@node1", "roost userprio setfactor ana 7; roost userprio setfactor bob 3")
    pool.root(
        "node2", "cat >/usr/sbin/sendmail; chmod 755 /usr/sbin/sendmail", "#!/bin/sh\ncat >>/tmp/mail\n"
    )

    pool.vanish("node1")
    run_a_job(audit, "bob@node2")
    for node in ("node2", "node3"):
        pool.wait_for_leader("node2", seen_from=node)
    assert pool.listing("node3", "node list")[0]["State"] == "Silent"
    wait_until(lambda: "standby manager has taken over" in pool.root("node2", "cat /tmp/mail 2>&- || :"), 120)
    users = pool.priorities("node3")
    assert (users["ana"]["PriorityFactor"], users["bob"]["PriorityFactor"]) == (7, 3)
    assert users["ana"]["WeightedAccumulatedUsage"] > used
    assert "The standby leads, in place of node1" in findings(pool, "node3")[0]["Text"]
    assert "Only node1 can renew a certificate" in pool.sh("root@node3", RENEW, status=1)
    pool.sh("root@node2", "roost userprio setfactor bob 9; roost config set MEANWHILE 2")
    pool.sh("root@node2", "roost config unset DROPPED")
    bobs = pool.priorities("node2")["bob"]["WeightedAccumulatedUsage"]

    pool.boot("node1")
    pool.wait_until_whole()
    users = pool.priorities("node1")
    assert (users["ana"]["PriorityFactor"], users["bob"]["PriorityFactor"]) == (7, 9)
    assert users["bob"]["WeightedAccumulatedUsage"] >= bobs
    for node in ROLES:
        assert [pool.setting(node, name) for name in ("BEFORE", "MEANWHILE", "DROPPED")] == ["1", "2", ""]
    finish(audit, long_job)


def test_a_frozen_collector_is_left_though_its_kernel_still_answers(pool):
    audit = Audit(pool)
    long_job = start_a_long_job(audit)
    frozen = pool.daemons("node1")
    for daemon in frozen:
        daemon.suspend()
    try:
        run_a_job(audit, "bob@node3")
        pool.wait_for_leader("node2")
    finally:
        for daemon in frozen:
            daemon.resume()
    pool.wait_until_whole()
    finish(audit, long_job)


def test_both_lead_while_they_are_apart_and_one_afterwards_with_the_changes_of_both(pool):
    audit = Audit(pool)
    long_job = start_a_long_job(audit)
    pool.partition("node1", "node2")
    pool.wait_for_leader("node2", seen_from="node2")
    pool.wait_for_leader("node1", seen_from="node1", in_step=False)
    assert [each["Level"] for each in findings(pool, "node1")] == ["failed"]
    for node, user in (("node1", "left"), ("node2", "right")):
        pool.sh(f"root@{node}", f"roost config set APPROVED_HOSTS '$(APPROVED_HOSTS), {user}'")
        pool.sh(f"root@{node}", f"roost config set LAST_WORD {user}; roost userprio setfactor {user} 5")
    for node in ("node2", "node3"):
        audit.submit(f"bob@{node}", jobs=5)

    pool.heal("node1", "node2")
    pool.wait_until_whole()
    users = pool.priorities("node2")
    assert (users["left"]["PriorityFactor"], users["right"]["PriorityFactor"]) == (5, 5)
    for node in ROLES:
        wait_until(lambda node=node: pool.setting(node, "APPROVED_HOSTS").endswith("left, right"), 120)
        assert pool.setting(node, "LAST_WORD") == "right"
    finish(audit, long_job)


def test_a_manager_with_no_negotiator_leaves_the_lead_until_it_has_one(pool):
    audit = Audit(pool)
    pool.sh("root@node1", "roost daemon stop negotiator")
    pool.wait_for_leader("node2", seen_from="node1")
    run_a_job(audit, "bob@node3")
    wait_until(lambda: "BEGIN CERTIFICATE" in pool.sh("root@node3", RENEW, status=None), 120)
    wait_until(lambda: "Starting" in pool.sh("root@node1", "roost daemon start negotiator", status=None), 120)
    pool.wait_until_whole()


def test_a_standby_is_dropped_from_a_pool_at_work_and_added_again(pool):
    audit, admin = Audit(pool), pool.admin
    long_job = start_a_long_job(audit)
    pool.sh("root@node1", "roost userprio setfactor kept 4")
    pool.install({**ROLES, "node2": ["submit"]}, **HURRIED)
    wait_until(lambda: not pool.daemons("node2", "collector", "negotiator"), 120)
    assert "lab-standby" not in admin.roost("pools").stdout
    wait_until(lambda: "PriorityFactor" in pool.priorities("node1").get("kept", {}), 120)
    pool.root("node2", "rm /var/lib/roost/spool/collector/*")

    added = json.loads(
        admin.roost("--pool", "lab", "node", "add", "node2", "--role=standby", "-y", "--json").stdout
    )
    assert added["Failed"] == []
    pool.wait_until_whole()
    assert pool.kill("node1") == 3
    run_a_job(audit, "bob@node2")
    pool.wait_for_leader("node2")
    assert pool.priorities("node2")["kept"]["PriorityFactor"] == 4
    pool.start("node1")
    finish(audit, long_job)

    pool.check_logs()
    admin.roost("--pool", "lab", "uninstall", "--yes")
    assert pool.daemons("node2") == []
    assert "lab" not in admin.roost("pools").stdout
