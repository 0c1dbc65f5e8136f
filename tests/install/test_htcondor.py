"""`engine = "htcondor"`, on real hosts with real HTCondor."""

import json

import pytest

from tests.support.installing import FIRST, NIS, bare_hosts, skip_without, verified
from tests.support.pools import wait_until
from tests.support.sites import PREFIX, skip_without_htcondor

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

SHARED = '[home]\nkind = "existing"\n[accounts]\nkind = "nis"'
ENGINE = f'engine = "htcondor"\nprefix = "{PREFIX}"\n'


def choose_htcondor(admin):
    admin.plan.write_text(admin.plan.read_text().replace("[pool]\n", f"[pool]\n{ENGINE}"))


def ask(admin, *words, status=0):
    return json.loads(admin.roost("--pool", "lab", *words, "--json", status=status).stdout)


def states(admin):
    return {node["Name"]: node["State"] for node in ask(admin, "node", "list")}


def test_bare_hosts_become_an_htcondor_pool_and_then_what_they_were(tmp_path):
    skip_without(NIS)
    skip_without_htcondor()
    with bare_hosts(tmp_path, 3, shared_home=True) as admin:
        shell = admin.hosts.shell
        shell("node1", "useradd -m -u 1500 -s /bin/bash ana; chmod 700 /home/ana")
        hosts = [FIRST, 'name = "node2"\nroles = ["submit", "execute"]', 'name = "node3"\npolicy = "always"']
        admin.write_plan(SHARED, user="admin", policy="desktop", hosts=hosts)
        choose_htcondor(admin)
        before = {node: admin.footprint(node) for node in admin.names}

        assert verified(admin.install()) == admin.names
        assert admin.pending() == []
        listed = admin.as_user("node2", "ana", "condor_status -af Machine").split()
        assert set(listed) == {f"{node}.lab" for node in admin.names}
        job = "roost run --wait --output where -- sh -c 'id -un; hostname' >&2; cat where"
        assert admin.as_user("node2", "ana", job).split() == ["ana", "node3"]

        assert "IDTOKENS" in shell("node3", "/usr/local/bin/condor_ping -verbose -type collector DAEMON")
        assert "POOL" not in shell("node3", "ls /etc/roost/htcondor/passwords.d")
        assert "Failed to start" in admin.as_user("node2", "ana", "! condor_drain node3.lab 2>&1")
        doubts = [each for each in ask(admin, "doctor") if each["Level"] != "ok"]
        assert [each for each in doubts if "condor_kbdd" not in each["Text"]] == []

        assert ask(admin, "node", "drain", "node3")["done"] == ["node3"]
        wait_until(lambda: states(admin)["node3.lab"] == "Drained")
        admin.roost("--pool", "lab", "node", "resume", "node3")
        wait_until(lambda: states(admin)["node3.lab"] == "Unclaimed")

        admin.roost("--pool", "lab", "uninstall", "--yes")
        assert {node: admin.footprint(node) for node in admin.names} == before
        assert shell("node1", "cat /home/ana/where").split() == ["ana", "node3"]


def test_a_built_in_pool_moves_once_its_queue_is_empty_and_keeps_its_history(tmp_path):
    skip_without_htcondor()
    with bare_hosts(tmp_path, 2, shared_home=True) as admin:

        def as_admin(script):
            return admin.as_user("node1", "admin", script)

        admin.write_plan('[home]\nkind = "existing"')
        admin.install()
        as_admin("roost run --wait --name early --output said -- echo before the move")
        (early,) = (job for job in json.loads(as_admin("roost history --json")) if job["Owner"] == "admin")
        as_admin("roost run --hold -- true")

        choose_htcondor(admin)
        assert "until its queues are empty" in admin.roost("install", admin.plan, "--yes", status=1).stderr
        as_admin("roost rm --all")
        assert verified(admin.install()) == admin.names

        assert as_admin(f"condor_history {early['ClusterId']} -af JobBatchName ExitCode") == "early 0\n"
        assert as_admin(f"roost logs {early['ClusterId']}.0") == "before the move\n"
        later = json.loads(as_admin("roost run --hold --json -- true"))
        assert int(later["cluster"]) > early["ClusterId"] + 1
        assert [job["Owner"] for job in ask(admin, "q")] == ["admin"]

        admin.write_plan('[home]\nkind = "existing"')
        assert "cannot move back" in admin.roost("install", admin.plan, "--yes", status=1).stderr
