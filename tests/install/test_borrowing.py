"""What a pool needs to borrow desktops: checkpoint servers, CRIU, and each machine's owners."""

import json
from dataclasses import replace

import pytest

from roost.install import checks
from roost.install.facts import Criu
from roost.install.plan import Host, Identity, Ports
from roost.install.plan_rules import faults
from roost.install.steps.daemons import UNIT_FILE, Daemons
from tests.support.installing import FIRST, bare_hosts, lab_facts, lab_plan, site, verified
from tests.support.pools import wait_until

MANAGER = Host("node1", ("manager", "submit", "execute"))
SERVER = Host("node3", ("checkpoint",), checkpoint_domain="Annex")


def notes(plan, **facts):
    return {each.host: each.message for each in checks.problems(plan, lab_facts(**facts)) if not each.blocks}


@pytest.mark.parametrize(
    ("criu", "words"),
    [
        (None, "It has no criu"),
        (Criu("/usr/bin/criu", ""), "/usr/bin/criu does not answer as CRIU"),
        (Criu("/usr/sbin/criu", "3.17.1"), "Its CRIU is 3.17.1"),
    ],
)
def test_a_poor_criu_is_noted_only_where_jobs_run(criu, words):
    found = notes(
        lab_plan(hosts=(MANAGER, Host("node2"), SERVER)), node2={"criu": criu}, node3={"criu": None}
    )
    assert list(found) == ["node2"] and words in found["node2"]


def test_a_hosts_own_criu_outranks_the_pools():
    own = Host("node2", criu="/srv/criu")
    plan = lab_plan(pool=Identity("lab", criu="/opt/bin/criu"), hosts=(MANAGER, own, SERVER))
    found = notes(plan, node1={"criu": None}, node2={"criu": None})
    assert "no program /opt/bin/criu" in found["node1"] and "no program /srv/criu" in found["node2"]


@pytest.mark.parametrize(("domain", "noted"), [("annex", []), ("attic", ["node2"])])
def test_a_domain_with_no_server_is_noted(domain, noted):
    assert list(notes(lab_plan(hosts=(MANAGER, Host("node2", checkpoint_domain=domain), SERVER)))) == noted


def test_a_checkpoint_server_opens_its_own_port_alone():
    plan = lab_plan(hosts=(MANAGER, Host("node2"), SERVER))
    assert [opening.port for opening in Daemons().openings(site("node3", plan))] == [9620]


def test_the_checkpoint_port_may_be_anothers_until_a_server_needs_it():
    plan = lab_plan(ports=Ports(schedd=9620))
    assert not any(faults(plan))
    (fault,) = faults(replace(plan, hosts=(MANAGER, SERVER)))
    assert fault.key == ("ports", "checkpoint")


def test_systemd_hands_the_daemons_their_cgroup():
    (change,) = Daemons().changes(site("node2"))
    assert change.do[0].path == UNIT_FILE and "\nDelegate=yes\n" in change.do[0].text


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_pool_gets_its_checkpoint_server_and_an_owner_their_machine(tmp_path):
    with bare_hosts(tmp_path, 2) as admin:
        shell = admin.hosts.shell

        def findings(layer, status=0):
            found = json.loads(admin.roost("doctor", "--json", status=status).stdout)
            return [(each["Level"], each["Hosts"], each["Text"]) for each in found if each["Layer"] == layer]

        shell("node2", "useradd -m -u 1500 mia; useradd -m -u 1501 raj")
        desk = 'name = "node2"\nroles = ["execute", "checkpoint"]\nowners = ["mia"]\npolicy = "desktop"'
        admin.write_plan(hosts=[FIRST, f'{desk}\ncheckpoint_domain = "Annex"\ncriu = "/srv/no-criu"'])
        admin.env["ROOST_POOL"] = "lab"
        assert verified(admin.install()) == admin.names

        assert admin.roost("config", "get", "CKPT_SERVER_DOMAIN", "--host", "node2").stdout == "Annex\n"
        assert shell("node2", "ps -o user= -p $(pgrep -of 'roostd [c]kpt_server')") == "roost\n"
        assert any("has room for" in text for _, hosts, text in findings("checkpoints") if hosts == ["node2"])
        ((_, hosts, _),) = findings("owners")
        assert hosts == ["node2"]

        assert "raj" in admin.as_user("node2", "raj", "! roost reclaim 2>&1")
        assert "Reclaimed node2" in admin.as_user("node2", "mia", "roost reclaim")
        admin.as_user("node2", "mia", "! roost reclaim node1")
        admin.as_user("node2", "mia", "roost lend")

        admin.roost("daemon", "stop", "ckpt_server@node2")
        wait_until(lambda: "Off" in admin.roost("daemon", "list", "ckpt_server").stdout)
        assert ("failed", ["node2"]) in [each[:2] for each in findings("checkpoints", status=1)]
        assert findings("network", status=1)[0][2].startswith(
            "It cannot reach the checkpoint server at node2"
        )
